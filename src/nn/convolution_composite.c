/*
 * Convolution as a matrix product. The output is cut into patches of bounded size. A patch's windows are
 * copied into the rows of a matrix for each group, which multiplies that group's filters.
 */
#include "nn/convolution.h"
#include "nn/window.h"
#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/products.h>
#include <tenon/view.h>

/* The most elements in a patch's matrices: on the CPU they should stay cached, and a GPU needs filling. */
enum { CPU_PATCH = 1 << 20, DEVICE_PATCH = 1 << 26 };

/* However large the filters are, they should be read once for this many windows at least. */
enum { FEWEST_WINDOWS = 256 };

typedef struct {
    tn_scope *s;
    const convolution *c;
    tn_dtype dtype;
    int64_t depth;         /* the weights in one filter */
    window_range patch[3]; /* its images, rows and columns */
    int64_t most[3];
    tn_tensor *unfolded; /* the windows of its images: [images, places, places, channels, taps, taps] */
    tn_mark mark;
} patch_walk;

static patch_walk walk_begin(tn_scope *s, const convolution *c, tn_dtype dtype) {
    int64_t depth = c->weight->count / c->weight->shape[0];
    int64_t per_window = larger(c->groups * depth, c->y->shape[3]);
    int64_t room = larger((s->device == TN_CPU ? CPU_PATCH : DEVICE_PATCH) / per_window, FEWEST_WINDOWS);
    int64_t rows = room / c->y->shape[2], images = rows / c->y->shape[1];
    return (patch_walk){
        s, c, dtype, depth, .most = {larger(images, 1), larger(rows, 1), room}, .mark = tn_scope_mark(s)};
}

/* Moves the patch on along an axis. Returns false if it has to start again. */
static bool advance(patch_walk *w, int axis) {
    window_range *range = &w->patch[axis];
    int64_t next = range->first + range->count, size = w->c->y->shape[axis];
    bool more = range->count && next < size;
    range->first = more ? next : 0;
    range->count = smaller(w->most[axis], size - range->first);
    return more;
}

/* Goes to the next patch, and frees what was made for the last. Returns false at the end, or on an error. */
static bool walk_next(patch_walk *w) {
    bool first = !w->patch[0].count, same_images = advance(w, 2) || advance(w, 1);
    if (!same_images) w->unfolded = NULL;
    tn_scope_tidy(w->s, w->mark, TN_KEEP(w->unfolded));
    return (same_images || advance(w, 0) || first) && scope_ok(w->s);
}

/* The patch's part of a tensor, along the axes from `first` to its columns. */
static tn_tensor *part_of(const patch_walk *w, tn_tensor *t, int first) {
    for (int axis = first; axis < 3; axis++)
        t = window_slice(w->s, t, axis, w->patch[axis]);
    return t;
}

static int64_t window_count(const patch_walk *w) {
    return w->patch[0].count * w->patch[1].count * w->patch[2].count;
}

static tn_tensor *unfolded(const patch_walk *w) {
    tn_scope *s = w->s;
    tn_tensor *x = tn_astype(s, window_slice(s, w->c->x, 0, w->patch[0]), w->dtype);
    int64_t before[4] = {0}, after[4] = {0};
    window windows[2];
    for (int axis = 1; axis <= 2; axis++) {
        convolution_axis a = axis == 1 ? w->c->down : w->c->across;
        int64_t taps = w->c->weight->shape[axis], places = w->c->y->shape[axis],
                length = w->c->x->shape[axis];
        int64_t span = (places - 1) * a.stride + (taps - 1) * a.dilation + 1;
        int64_t begin = smaller(larger(a.first, 0), length), end = smaller(larger(a.first + span, 0), length);
        x = window_slice(s, x, axis, (window_range){begin, end - begin});
        before[axis] = begin < end ? begin - a.first : 0;
        after[axis] = span - before[axis] - (end - begin);
        windows[axis - 1] = (window){
            .axis = axis, .taps = taps, .stride = a.stride, .dilation = a.dilation, .places = places};
    }
    if (before[1] || before[2] || after[1] || after[2])
        x = tn_pad(s, x, (tn_ints){before, 4}, (tn_ints){after, 4}, tn_int(s, 0));
    return window_unfold(s, window_unfold(s, x, &windows[0]), &windows[1]);
}

/* [groups, windows, depth] */
static tn_tensor *window_matrices(patch_walk *w) {
    tn_scope *s = w->s;
    if (!w->unfolded) w->unfolded = unfolded(w);
    const int64_t *filter = w->c->weight->shape;
    tn_tensor *by_group = tn_reshape(s, part_of(w, w->unfolded, 1),
                                     TN_SHAPE(w->patch[0].count, w->patch[1].count, w->patch[2].count,
                                              w->c->groups, filter[3], filter[1], filter[2]));
    return tn_reshape(s, tn_permute_dims(s, by_group, TN_AXES(3, 0, 1, 2, 5, 6, 4)),
                      TN_SHAPE(w->c->groups, window_count(w), w->depth));
}

/* A view of the patch's part of y: [groups, images, rows, columns, outputs / groups]. */
static tn_tensor *results_by_group(const patch_walk *w) {
    tn_tensor *part = part_of(w, w->c->y, 0);
    if (!part) return NULL;
    int64_t outputs = part->shape[3] / w->c->groups, *step = part->strides;
    return tensor_view(w->s, part,
                       TN_SHAPE(w->c->groups, part->shape[0], part->shape[1], part->shape[2], outputs),
                       (int64_t[]){outputs * step[3], step[0], step[1], step[2], step[3]}, 0);
}

void convolution_composite_y(tn_scope *s, const convolution *c) {
    tn_ints by_group = TN_SHAPE(c->groups, c->weight->shape[0] / c->groups, -1);
    tn_tensor *filters =
        tn_matrix_transpose(s, tn_reshape(s, tn_astype(s, c->weight, c->y->dtype), by_group));
    for (patch_walk w = walk_begin(s, c, c->y->dtype); walk_next(&w);) {
        tn_tensor *target = results_by_group(&w), *sums = tn_matmul(s, window_matrices(&w), filters);
        fusion_copy(s, target, tn_reshape(s, sums, tn_shape(target)));
    }
}

void convolution_composite_weight(tn_scope *s, const convolution *c) {
    fusion_copy(s, c->weight, tn_int(s, 0));
    for (patch_walk w = walk_begin(s, c, c->weight->dtype); walk_next(&w);) {
        tn_tensor *dy = tn_reshape(s, tn_astype(s, results_by_group(&w), w.dtype),
                                   TN_SHAPE(c->groups, window_count(&w), -1));
        tn_tensor *part = tn_matmul(s, tn_matrix_transpose(s, dy), window_matrices(&w));
        fusion_add(s, c->weight, tn_reshape(s, part, tn_shape(c->weight)));
    }
}
