/*
 * Fourier transforms on the CPU. Nothing is kept between calls: a plan's tables come from about 2 sqrt(n)
 * sines, and live in the scope's scratch memory.
 */
#ifndef TENON_CPU_FOURIER_H
#define TENON_CPU_FOURIER_H

#include "base/scope.h"
#include "cpu/kernels/fourier.h"
#include "tensor/convert.h"

/* The roots of unity exp(sign 2 pi i k / order), to be stored as complex numbers of `size` bytes. */
typedef struct {
    int64_t order, size;
    int sign, shift;
    complex_f64 *coarse; /* for the high bits of k */
    complex_f64 *fine;   /* for the low bits, less 1, which keeps their digits */
} root_table;

bool root_table_make(tn_scope *s, root_table *c, int64_t order, int sign, int64_t size);

/* For k below the order. */
static inline complex_f64 root_table_at(const root_table *c, int64_t k) {
    complex_f64 a = c->coarse[k >> c->shift], b = c->fine[k & (((int64_t)1 << c->shift) - 1)];
    return (complex_f64){a.re + (a.re * b.re - a.im * b.im), a.im + (a.re * b.im + a.im * b.re)};
}

static inline complex_f64 complex_load(const void *from, int64_t size) {
    if (size == sizeof(complex_f64)) return *(const complex_f64 *)from;
    return (complex_f64){((const float *)from)[0], ((const float *)from)[1]};
}

static inline void complex_store(void *to, complex_f64 z, int64_t size) {
    if (size == sizeof z)
        *(complex_f64 *)to = z;
    else
        ((float *)to)[0] = (float)z.re, ((float *)to)[1] = (float)z.im;
}

/* Stores roots 0, step, 2 step and so on, all below the order. */
void root_table_fill(const root_table *c, void *to, int64_t count, int64_t step);

static inline const fourier_steps *fourier_steps_for(int64_t size) {
    return size == sizeof(complex_f64) ? fourier_kernels()->f64 : fourier_kernels()->f32;
}

/* A transform whose length has no factor above FOURIER_LARGEST_RADIX. A long one is a matrix of two short. */
typedef struct {
    root_table roots; /* whose order is a multiple of the length */
    int64_t length;
    strip_plan first, second; /* the second has length 0 unless the transform is long */
    const void *by_lane;      /* the twiddles between the two, for the first strip */
} fourier_plan;

enum { FOURIER_LONGEST_STRIP = 4096 };

bool fourier_is_smooth(int64_t length);
bool fourier_plan_make(tn_scope *s, fourier_plan *plan, const root_table *c, int64_t length);

/* Transforms of complex rows, each of which lies in one run. `to` and `from` are apart. */
typedef struct {
    block to, from;
    int64_t rows;
    double scale;
} fourier_batch;

/* Work on some rows while they are in the cache. `to` may be `from`. */
typedef struct {
    void (*run)(const void *context, block to, block from, int64_t rows);
    const void *context;
    bool before; /* the transform; otherwise after it */
} fourier_extra;

/* `extra` may be NULL, and must be for a long transform. */
void fourier_run(tn_scope *s, const fourier_plan *plan, fourier_batch batch, const fourier_extra *extra);

/* A short transform down the columns of `matrices` contiguous matrices. */
void fourier_run_columns(tn_scope *s, const fourier_plan *plan, void *to, void *from, int64_t matrices,
                         int64_t columns, double scale);

/* For any length, with the sign and precision of `c`. */
void fourier_run_chirp(tn_scope *s, const root_table *c, int64_t length, fourier_batch batch);

#endif
