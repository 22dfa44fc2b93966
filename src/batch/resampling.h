/* How one axis of a resized image draws on the same axis of the original. */
#ifndef TENON_BATCH_RESAMPLING_H
#define TENON_BATCH_RESAMPLING_H

#include <tenon/scope.h>

/* A run of the original's pixels, whose weights add up to 1. It is empty where the image does not reach. */
typedef struct {
    int64_t first, count;
    const float *weights;
} footprint;

/* One for each of `places` at the centre of an axis that is scaled from `from` pixels to `to`. Scratch. */
footprint *resampling_footprints(tn_scope *s, int64_t from, int64_t to, int64_t places);

#endif
