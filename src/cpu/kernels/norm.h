/* Kernels for layer and RMS normalisation, a row of f32 at a time. */
#ifndef TENON_CPU_KERNELS_NORM_H
#define TENON_CPU_KERNELS_NORM_H

#include "cpu/isa.h"

#include <stdint.h>

/* What all rows share. */
typedef struct {
    const float *weight, *bias; /* each may be NULL */
    int64_t width;
    double epsilon;
    bool centres;
    bool streams;  /* results are aligned whole vectors, and too many to cache */
    int64_t ahead; /* bytes from a row of each input to the next */
} norm_plan;

/* The gradients by the weight and then by the bias, each a row: of the last few rows, and of all before. */
typedef struct {
    float *recent;
    double *totals;
} norm_sums;

struct norm_kernels {
    /* `y` may be `x`. */
    void (*forward)(const norm_plan *p, float *y, const float *x);
    /* `dx` may be `x`. Adds to `sums`, unless that is NULL. */
    void (*backward)(const norm_plan *p, float *dx, const norm_sums *sums, const float *x, const float *dy);
    /* Moves the recent sums to the totals. */
    void (*settle)(const norm_sums *sums, int64_t width);
};

DECLARE_KERNELS(struct norm_kernels, norm_kernels)

#endif
