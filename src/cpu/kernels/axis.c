/* Running sums and products, and the steps of softmax. */
#include "cpu/kernels/axis.h"

#include "backend/maths.h"
#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

/* A slice is always taken in order, so vectors go across slices. `start` leaves even a negative zero as it
 * is.
 */
#define SCAN(name, T, Total, combine, identity, start)                                                      \
    static void name(void *out, const void *x, int64_t length, int64_t stride, int64_t width,               \
                     bool initial) {                                                                        \
        const T *from = x;                                                                                  \
        T *to = (T *)out + initial * stride;                                                                \
        for (int64_t i = 0; initial && i < width; i++)                                                      \
            ((T *)out)[i] = (identity);                                                                     \
        if (width == 1) {                                                                                   \
            Total total = (start);                                                                          \
            for (int64_t at = 0; at < length * stride; at += stride)                                        \
                to[at] = (T)(total combine from[at]);                                                       \
            return;                                                                                         \
        }                                                                                                   \
        Total totals[SCAN_WIDTH];                                                                           \
        for (int64_t i = 0; i < width; i++)                                                                 \
            totals[i] = (start);                                                                            \
        for (int64_t at = 0; at < length * stride; at += stride) {                                          \
            VECTORISE for (int64_t i = 0; i < width; i++) to[at + i] = (T)(totals[i] combine from[at + i]); \
        }                                                                                                   \
    }

SCAN(sum_f32, float, double, +=, 0, -0.0)
SCAN(sum_f64, double, double, +=, 0, -0.0)
SCAN(sum_u64, uint64_t, uint64_t, +=, 0, 0)
SCAN(product_f32, float, double, *=, 1, 1)
SCAN(product_f64, double, double, *=, 1, 1)
SCAN(product_u64, uint64_t, uint64_t, *=, 1, 1)

enum { STRETCH = 64 };

/* Short rows have their exponentials taken in one run, so that they fill vectors too. Meanwhile memory
 * fetches the rows that come next. */
#define SOFTMAX(name, T)                                                                                     \
    static ALWAYS_INLINE void name##_decay_run(T y[], const T *x, T maximum, int64_t count, int64_t ahead) { \
        int64_t at = 0;                                                                                      \
        for (; at + STRETCH <= count; at += STRETCH) {                                                       \
            prefetch_lines_l2(x + at, ahead, STRETCH * sizeof(T));                                           \
            prefetch_lines_l2(y + at, ahead, STRETCH * sizeof(T));                                           \
            VECTORISE for (int64_t i = 0; i < STRETCH; i++) y[at + i] = decay_##name(maximum - x[at + i]);   \
        }                                                                                                    \
        VECTORISE for (int64_t i = at; i < count; i++) y[i] = decay_##name(maximum - x[i]);                  \
    }                                                                                                        \
    static void name##_exponentiate(void *out, const void *from, const void *maxima, int64_t rows,           \
                                    int64_t columns) {                                                       \
        T *y = out;                                                                                          \
        const T *x = from, *maximum = maxima;                                                                \
        int64_t count = rows * columns, ahead = count * (int64_t)sizeof(T);                                  \
        bool is_short = columns < 4L * STRETCH;                                                              \
        for (int64_t row = 0, at = 0; row < rows; row++, at += columns) {                                    \
            if (!is_short)                                                                                   \
                name##_decay_run(y + at, x + at, maximum[row], columns, ahead);                              \
            else {                                                                                           \
                VECTORISE for (int64_t i = at; i < at + columns; i++) y[i] = x[i] - maximum[row];            \
            }                                                                                                \
        }                                                                                                    \
        if (is_short) name##_decay_run(y, y, 0, count, ahead);                                               \
    }                                                                                                        \
    static void name##_scale(void *out, const double *sums, int64_t rows, int64_t columns) {                 \
        for (int64_t row = 0, at = 0; row < rows; row++, at += columns) {                                    \
            T factor = (T)(1 / sums[row]);                                                                   \
            VECTORISE for (int64_t i = at; i < at + columns; i++)((T *)out)[i] *= factor;                    \
        }                                                                                                    \
    }                                                                                                        \
    static void name##_shift(void *out, const void *x, const void *maxima, const double *sums, int64_t rows, \
                             int64_t columns) {                                                              \
        for (int64_t row = 0, at = 0; row < rows; row++, at += columns) {                                    \
            T maximum = ((const T *)maxima)[row], logarithm = (T)log(sums[row]);                             \
            VECTORISE for (int64_t i = at; i < at + columns; i++)((T *)out)[i] =                             \
                ((const T *)x)[i] - maximum - logarithm;                                                     \
        }                                                                                                    \
    }

SOFTMAX(f32, float)
SOFTMAX(f64, double)

#define SCANS(kind) [TN_F32] = kind##_f32, [TN_F64] = kind##_f64, [TN_I64] = kind##_u64, [TN_U64] = kind##_u64

const struct axis_kernels KERNEL_TABLE(axis_kernels) = {
    .scans = {[REDUCE_SUM] = {SCANS(sum)}, [REDUCE_PRODUCT] = {SCANS(product)}},
    .softmax = {[TN_F32] = {f32_exponentiate, f32_scale, f32_shift},
                [TN_F64] = {f64_exponentiate, f64_scale, f64_shift}},
};
