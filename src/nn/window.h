/*
 * A window that slides along one axis, which convolution and pooling have one of for each axis of an image.
 * It stops at `places`, and reads `taps` elements at each.
 */
#ifndef TENON_NN_WINDOW_H
#define TENON_NN_WINDOW_H

#include "ops/call.h"

typedef struct {
    int axis;
    int64_t taps, stride, padding, dilation;
    int64_t extra_padding;  /* added to `padding` at the far end */
    bool ceil_mode;         /* the last place may hang over the padding */
    int64_t length, places; /* of the input before padding, and of the output */
} window;

typedef struct {
    int64_t first, count;
} window_range;

static inline int64_t window_span(const window *w) {
    return (w->taps - 1) * w->dilation + 1;
}

/* Fails unless a setting is from `lowest` to 2^31 - 1, so that products of two cannot overflow. */
void window_require(tn_scope *s, const char *name, int64_t value, int64_t lowest);

/* Takes 1 for a stride or a dilation of 0, checks the caller's settings, and fills in the last two fields. */
window window_over(tn_scope *s, const tn_tensor *x, window settings);

/* `x` with `fill` wherever the window reaches past its ends; `x` itself if it never does. */
tn_tensor *window_pad(tn_scope *s, tn_tensor *x, const window *w, double fill);

/* An unrecorded view of `padded`, with the places along the window's axis and the taps along a new last. */
tn_tensor *window_unfold(tn_scope *s, const tn_tensor *padded, const window *w);

/* Those of `places` at which a tap reads the input and not its padding. */
window_range window_reach(const window *w, int64_t tap, window_range places);

/* The view of an unpadded tensor that a tap reads at `places`, which are within its reach. */
tn_tensor *window_tap(tn_scope *s, tn_tensor *x, const window *w, int64_t tap, window_range places);

/* The view of a range along any axis. */
tn_tensor *window_slice(tn_scope *s, tn_tensor *t, int axis, window_range range);

#endif
