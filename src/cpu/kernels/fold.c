/* Sums, products and extremes of blocks. */
#include "cpu/kernels/fold.h"

#include "base/arithmetic.h"
#include "cpu/combine.h"
#include "cpu/kernels/halves.h"
#include "cpu/kernels/permute.h"
#include "tensor/convert.h"

#include <math.h>

#define ROW(T, row) ((const T *)((const char *)x + (row)*row_stride))

#define AS_IT_IS(x) (x)

/* Folds `count` elements, a multiple of `width`, into as many lanes, and then halves those down to one. */
#define FOLD_LANES(name, T, read, Lane, combine, width)                      \
    static ALWAYS_INLINE Lane name(const T *run, int64_t count) {            \
        Lane lanes[width];                                                   \
        VECTORISE for (int i = 0; i < (width); i++) lanes[i] = read(run[i]); \
        for (int64_t at = (width); at < count; at += (width)) {              \
            VECTORISE for (int i = 0; i < (width); i++) {                    \
                Lane next = read(run[at + i]);                               \
                lanes[i] = combine(lanes[i], next);                          \
            }                                                                \
        }                                                                    \
        UNROLL for (int level = 1; level <= __builtin_ctz(width); level++) { \
            VECTORISE for (int i = 0; i < (width) >> level; i++) {           \
                Lane other = lanes[i + ((width) >> level)];                  \
                lanes[i] = combine(lanes[i], other);                         \
            }                                                                \
        }                                                                    \
        return lanes[0];                                                     \
    }

/* The bulk of the work across. Four vectors of lanes hide the latency of `combine`. */
#define FOLD_WIDE(name, T, read, Lane, combine) \
    FOLD_LANES(name##_wide, T, read, Lane, combine, 4 * LANES(Lane))

/* The bulk of the work down. Four rows share a load and a store. */
#define FOLD_FOUR_ROWS(name, T, read, Lane, combine)                                             \
    static ALWAYS_INLINE void name##_four_rows(Lane totals[], const void *x, int64_t row_stride, \
                                               int64_t columns) {                                \
        VECTORISE for (int64_t i = 0; i < columns; i++) {                                        \
            Lane a = read(ROW(T, 0)[i]), b = read(ROW(T, 1)[i]), c = read(ROW(T, 2)[i]),         \
                 d = read(ROW(T, 3)[i]);                                                         \
            Lane upper = combine(a, b), lower = combine(c, d);                                   \
            Lane four = combine(upper, lower), total = totals[i];                                \
            totals[i] = combine(total, four);                                                    \
        }                                                                                        \
    }

/* The kernels, which give what is left over from the bulk narrower loops. */
#define FOLD_KERNELS(name, T, read, Lane, combine)                                                \
    FOLD_LANES(name##_narrow, T, read, Lane, combine, 8)                                          \
    static void name##_across(void *results, const void *x, int64_t row_stride, int64_t rows,     \
                              int64_t columns) {                                                  \
        int64_t wide = columns - columns % (4L * LANES(Lane)), narrow = (columns - wide) / 8 * 8; \
        for (int64_t row = 0; row < rows; row++) {                                                \
            const T *run = ROW(T, row);                                                           \
            Lane total = ((Lane *)results)[row], part;                                            \
            for (int64_t i = wide + narrow; i < columns; i++)                                     \
                part = read(run[i]), total = combine(total, part);                                \
            if (narrow) part = name##_narrow(run + wide, narrow), total = combine(total, part);   \
            if (wide) part = name##_wide(run, wide), total = combine(total, part);                \
            ((Lane *)results)[row] = total;                                                       \
        }                                                                                         \
    }                                                                                             \
    static void name##_down(void *results, const void *x, int64_t row_stride, int64_t rows,       \
                            int64_t columns) {                                                    \
        int64_t row = 0;                                                                          \
        for (; row + 4 <= rows; row += 4)                                                         \
            name##_four_rows(results, ROW(T, row), row_stride, columns);                          \
        for (; row < rows; row++) {                                                               \
            VECTORISE for (int64_t i = 0; i < columns; i++) {                                     \
                Lane total = ((Lane *)results)[i], next = read(ROW(T, row)[i]);                   \
                ((Lane *)results)[i] = combine(total, next);                                      \
            }                                                                                     \
        }                                                                                         \
    }

/* The commonest fold has its bulk written out: compilers would load whole vectors of floats, and split them
 * on the very pipes that widening keeps busy. */
static ALWAYS_INLINE double sum_f32_wide(const float *run, int64_t count) {
    f64_vector sums[4];
    UNROLL for (int64_t j = 0; j < 4; j++) sums[j] = f64_load_f32(run + j * LANES(double));
    for (int64_t at = 4L * LANES(double); at < count; at += 4L * LANES(double)) {
        prefetch_lines(run + at, 2L * FETCH_AHEAD_BYTES, 2L * VECTOR_BYTES);
        UNROLL for (int64_t j = 0; j < 4; j++) sums[j] += f64_load_f32(run + at + j * LANES(double));
    }
    return f64_total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* Adds a vector's worth of columns of two or four rows. */
static ALWAYS_INLINE void add_rows(double *totals, const float *x, int64_t row_stride, int rows) {
    f64_vector sum = f64_load_f32(x) + f64_load_f32(ROW(float, 1));
    if (rows == 4) sum += f64_load_f32(ROW(float, 2)) + f64_load_f32(ROW(float, 3));
    f64_store(totals, f64_load(totals) + sum);
}

/* Long rows come from the last-level cache faster two at a time, with the next two prefetched. */
static ALWAYS_INLINE void sum_f32_four_rows(double *totals, const void *x, int64_t row_stride,
                                            int64_t columns) {
    enum { LINE = LINE_BYTES / sizeof(float), SHORT_ROW = 256 };
    int64_t done = columns > SHORT_ROW ? columns / LINE * LINE : 0;
    for (int row = 0; row < 4; row += 2)
        for (int64_t i = 0; i < done; i += LINE) {
            const float *first = ROW(float, row) + i;
            prefetch_lines(first, 2 * row_stride, LINE_BYTES);
            prefetch_lines(first, 3 * row_stride, LINE_BYTES);
            UNROLL for (int64_t j = 0; j < LINE; j += LANES(double))
                add_rows(totals + i + j, first + j, row_stride, 2);
        }
    for (; done + LANES(double) <= columns; done += LANES(double))
        add_rows(totals + done, ROW(float, 0) + done, row_stride, 4);
    for (int64_t i = done; i < columns; i++)
        totals[i] = totals[i] + ROW(float, 0)[i] + ROW(float, 1)[i] + ROW(float, 2)[i] + ROW(float, 3)[i];
}

static ALWAYS_INLINE void add_widened(f64_vector sums[2], f32_vector v) {
    sums[0] += f64_load_f32((const float *)&v);
    sums[1] += f64_load_f32((const float *)&v + LANES(double));
}

static ALWAYS_INLINE double sum_f16_run(const uint16_t *run, int64_t count) {
    f64_vector sums[4] = {{0}};
    int64_t at = 0;
    for (; at + 2L * LANES(float) <= count; at += 2L * LANES(float)) {
        add_widened(sums, f32_load_f16(run + at));
        add_widened(sums + 2, f32_load_f16(run + at + LANES(float)));
    }
    /* The last vector steps back to end with the run, and drops what has been added already. */
    for (; at < count; at += LANES(float)) {
        int64_t start = smaller(at, count - LANES(float));
        i32_vector is_new = (i32_vector)lane_numbers() >= (int32_t)(at - start);
        add_widened(sums, (f32_vector)((i32_vector)f32_load_f16(run + start) & is_new));
    }
    return f64_total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void sum_f16_across(void *results, const void *x, int64_t row_stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        double *total = (double *)results + row;
        if (columns >= LANES(float))
            *total += sum_f16_run(ROW(uint16_t, row), columns);
        else
            for (int64_t i = 0; i < columns; i++)
                *total += f32_from_f16(ROW(uint16_t, row)[i]);
    }
}

FOLD_WIDE(exact_sum_bf16, uint16_t, f32_from_bf16, double, SUM)
FOLD_LANES(quick_sum_bf16, uint16_t, f32_from_bf16, float, SUM, 4 * LANES(float))

/* Twice as many lanes fit in f32. But bf16 has the whole range of f32, so a run may overflow there. */
static ALWAYS_INLINE double sum_bf16_wide(const uint16_t *run, int64_t count) {
    int64_t done = count - count % (4L * LANES(float));
    double total = done ? quick_sum_bf16(run, done) : 0;
    if (!isfinite(total)) return exact_sum_bf16_wide(run, count);
    return done < count ? total + exact_sum_bf16_wide(run + done, count - done) : total;
}

/* As many products as there are lanes of f64. */
static ALWAYS_INLINE f64_vector f32_products(const float *a, const float *b) {
    float __attribute__((vector_size(VECTOR_BYTES / 2))) p, q;
    memcpy(&p, a, sizeof p);
    memcpy(&q, b, sizeof q);
    p *= q;
    return f64_load_f32((const float *)&p);
}

static ALWAYS_INLINE f64_vector f64_products(const double *a, const double *b) {
    return f64_load(a) * f64_load(b);
}

#define DOT(name, T)                                                                                    \
    static void dot_##name(double *results, block a, block b, int64_t rows, int64_t columns) {          \
        for (int64_t row = 0; row < rows; row++) {                                                      \
            const T *x = (const T *)block_at(a, row, 0), *y = (const T *)block_at(b, row, 0);           \
            f64_vector sums[4] = {{0}};                                                                 \
            int64_t at = 0;                                                                             \
            for (; at + 4L * LANES(double) <= columns; at += 4L * LANES(double)) {                      \
                UNROLL for (int64_t j = 0; j < 4; j++) {                                                \
                    sums[j] += name##_products(x + at + j * LANES(double), y + at + j * LANES(double)); \
                }                                                                                       \
            }                                                                                           \
            for (; at + LANES(double) <= columns; at += LANES(double))                                  \
                sums[0] += name##_products(x + at, y + at);                                             \
            double total = f64_total((sums[0] + sums[1]) + (sums[2] + sums[3]));                        \
            for (; at < columns; at++)                                                                  \
                total += (T)(x[at] * y[at]);                                                            \
            results[row] += total;                                                                      \
        }                                                                                               \
    }

DOT(f32, float)
DOT(f64, double)

#define FOLD_AS(...) FOLD_WIDE(__VA_ARGS__) FOLD_FOUR_ROWS(__VA_ARGS__) FOLD_KERNELS(__VA_ARGS__)
#define FOLD(name, T, Result, combine) FOLD_AS(name, T, AS_IT_IS, Result, combine)
#define ARITHMETIC(name, T) FOLD(sum_##name, T, T, SUM) FOLD(product_##name, T, T, PRODUCT)
#define EXTREMES(name, T, nan) FOLD(min_##name, T, T, MIN##nan) FOLD(max_##name, T, T, MAX##nan)

FOLD_KERNELS(sum_f32, float, AS_IT_IS, double, SUM)
FOLD_FOUR_ROWS(sum_bf16, uint16_t, f32_from_bf16, double, SUM)
FOLD_KERNELS(sum_bf16, uint16_t, f32_from_bf16, double, SUM)
FOLD(product_f32, float, double, PRODUCT)
ARITHMETIC(f64, double)
ARITHMETIC(u64, uint64_t)
EXTREMES(f32, float, _OR_NAN)
EXTREMES(f64, double, _OR_NAN)
EXTREMES(i8, int8_t, )
EXTREMES(i16, int16_t, )
EXTREMES(i32, int32_t, )
EXTREMES(i64, int64_t, )
EXTREMES(u8, uint8_t, )
EXTREMES(u16, uint16_t, )
EXTREMES(u32, uint32_t, )
EXTREMES(u64, uint64_t, )

#define PAIR(dtype, name) [TN_##dtype] = {name##_across, name##_down}
#define ARITHMETIC_ROW(fold) \
    PAIR(F32, fold##_f32), PAIR(F64, fold##_f64), PAIR(I64, fold##_u64), PAIR(U64, fold##_u64)
#define EXTREMES_ROW(fold)                                                                        \
    PAIR(F32, fold##_f32), PAIR(F64, fold##_f64), PAIR(BOOL, fold##_u8), PAIR(I8, fold##_i8),     \
        PAIR(I16, fold##_i16), PAIR(I32, fold##_i32), PAIR(I64, fold##_i64), PAIR(U8, fold##_u8), \
        PAIR(U16, fold##_u16), PAIR(U32, fold##_u32), PAIR(U64, fold##_u64)

const struct fold_kernels KERNEL_TABLE(fold_kernels) = {
    .folds =
        {
            [REDUCE_SUM] = {ARITHMETIC_ROW(sum), PAIR(BF16, sum_bf16), [TN_F16] = {sum_f16_across, NULL}},
            [REDUCE_PRODUCT] = {ARITHMETIC_ROW(product)},
            [REDUCE_MIN] = {EXTREMES_ROW(min)},
            [REDUCE_MAX] = {EXTREMES_ROW(max)},
        },
    .dots = {[TN_F32] = dot_f32, [TN_F64] = dot_f64}};
