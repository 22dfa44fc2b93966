/* The kernel that makes a row of a resized image: blended down the columns, then along itself. */
#ifndef TENON_CPU_KERNELS_IMAGE_H
#define TENON_CPU_KERNELS_IMAGE_H

#include "backend/images.h"
#include "cpu/isa.h"

enum { SHORT_FOOTPRINT = 256 }; /* a longer one is added up in f64, this many pixels at a time */

/* A run of the original's pixels, whose weights add up to 1. It is empty where the image does not reach. */
typedef struct {
    int64_t first, count;
    const float *weights;
} footprint;

typedef struct {
    const tn_scope *s;
    const tn_tensor *out, *pixels;
    const image_plan *plan;
    const footprint *rows, *columns;
} resize_job;

/* A worker's room for a row of the original, all channels; `totals` only if some footprint in `rows` is long.
 */
typedef struct {
    float *blend;
    double *totals;
} resize_room;

struct image_kernels {
    void (*make_row)(const resize_job *job, int64_t image, int64_t y, resize_room room);
};

DECLARE_KERNELS(struct image_kernels, image_kernels)

#endif
