/* A slicer: indices, ranges and new axes, taken along a tensor's axes in order, which together make one view.
 */
#ifndef TENON_OPS_SLICER_H
#define TENON_OPS_SLICER_H

#include "ops/call.h"

#include <tenon/view.h>

typedef struct {
    int64_t start, step, count;
    bool takes_axis, gives_axis; /* of the tensor, and to the view */
} slice_part;

static inline int64_t slice_clamp(int64_t place, int64_t size, bool backward) {
    return smaller(larger(place < 0 ? place + size : place, -backward), size - backward);
}

/* What a range, whose step is not 0, takes of an axis of `size`. */
static inline slice_part slice_part_of_range(int64_t size, int64_t start, int64_t stop, int64_t step) {
    bool backward = step < 0;
    start = slice_clamp(start, size, backward);
    stop = backward && stop == TN_END ? -1 : slice_clamp(stop, size, backward);
    int64_t count = larger(backward ? start - stop : stop - start, 0);
    if (count && step != 1) count = magnitude((count - 1) / step) + 1;
    /* What is never used must not overflow the offset or the stride. */
    return (slice_part){count ? start : 0, count > 1 ? step : 1, count, true, true};
}

typedef struct {
    tn_scope *s;
    tn_tensor *x;
    int axis; /* of `x`, where the next part applies */
    int rank; /* of the view so far */
    int count;
    slice_part parts[2 * TN_MAX_RANK];
} slicer;

/* The caller ensures that the parts take no more axes than `x` has. Each does nothing in a failed scope. */
void slicer_begin(slicer *c, tn_scope *s, tn_tensor *x);
void slicer_whole(slicer *c, int axes);
void slicer_at(slicer *c, int64_t index);
void slicer_range(slicer *c, int64_t start, int64_t stop, int64_t step);
void slicer_new_axis(slicer *c);

/* The view, with the axes that are left taken whole. Recorded if `x` is. */
tn_tensor *slicer_end(slicer *c);

#endif
