/*
 * Convolution as a matrix product. The output is cut into patches of bounded size. A patch's windows are
 * copied into the columns of a matrix for each group, which that group's filters multiply.
 */
#include "nn/window.h"
#include "ops/fusion.h"

#include <tenon/grad.h>
#include <tenon/layers.h>
#include <tenon/products.h>
#include <tenon/view.h>

/* The most elements in a patch's matrices: on the CPU they should stay cached, and a GPU needs filling. */
enum { CPU_PATCH = 1 << 20, DEVICE_PATCH = 1 << 26 };

/* However large the filters are, they should be read once for this many columns at least. */
enum { FEWEST_COLUMNS = 256 };

typedef struct {
    window windows[2];
    int64_t images, channels, outputs, groups;
    int64_t depth;  /* the weights in one filter */
    tn_dtype dtype; /* that the work is done in */
} convolution;

/* A part of the output. */
typedef struct {
    window_range images, rows, columns;
    tn_tensor
        *unfolded; /* the windows of its images, once they are needed: [images, channels, places, taps] */
} patch;

typedef struct {
    tn_scope *s;
    const convolution *c;
    tn_tensor *x;
    patch patch;
    int64_t most_images, most_rows, most_columns;
    tn_mark mark;
} patch_walk;

static patch_walk walk_begin(tn_scope *s, const convolution *c, tn_tensor *x) {
    int64_t per_column = larger(larger(c->groups * c->depth, c->outputs), 1);
    int64_t room = larger((s->device == TN_CPU ? CPU_PATCH : DEVICE_PATCH) / per_column, FEWEST_COLUMNS);
    int64_t rows = room / c->windows[1].places, images = rows / c->windows[0].places;
    return (patch_walk){.s = s,
                        .c = c,
                        .x = x,
                        .most_images = larger(images, 1),
                        .most_rows = larger(rows, 1),
                        .most_columns = room,
                        .mark = tn_scope_mark(s)};
}

/* Moves a range on along an axis of `size`. Returns false if it has to start again. */
static bool advance(window_range *range, int64_t size, int64_t most) {
    int64_t next = range->first + range->count;
    bool more = range->count && next < size;
    range->first = more ? next : 0;
    range->count = smaller(most, size - range->first);
    return more;
}

/* Goes to the next patch, and frees what was made for the last. Returns false at the end, or on an error. */
static bool walk_next(patch_walk *w) {
    patch *p = &w->patch;
    bool first = !p->images.count;
    bool same_images = advance(&p->columns, w->c->windows[1].places, w->most_columns) ||
                       advance(&p->rows, w->c->windows[0].places, w->most_rows);
    if (!same_images) p->unfolded = NULL;
    tn_scope_tidy(w->s, w->mark, TN_KEEP(p->unfolded));
    return (same_images || advance(&p->images, w->c->images, w->most_images) || first) && scope_ok(w->s);
}

/* The patch's part of a tensor whose axes start like the output's. */
static tn_tensor *part_of(tn_scope *s, const patch *p, tn_tensor *t) {
    return window_slice(s, window_slice(s, window_slice(s, t, 0, p->images), 2, p->rows), 3, p->columns);
}

static int64_t column_count(const patch *p) {
    return p->images.count * p->rows.count * p->columns.count;
}

/* [groups, depth, columns] */
static tn_tensor *window_matrices(patch_walk *w) {
    tn_scope *s = w->s;
    const convolution *c = w->c;
    patch *p = &w->patch;
    if (!p->unfolded) {
        tn_tensor *images = tn_astype(s, window_slice(s, w->x, 0, p->images), c->dtype);
        tn_tensor *padded = window_pad(s, images, c->windows, 2, 0);
        p->unfolded = window_unfold(s, window_unfold(s, padded, &c->windows[0]), &c->windows[1]);
    }
    tn_tensor *part = window_slice(s, window_slice(s, p->unfolded, 2, p->rows), 3, p->columns);
    return tn_reshape(s, tn_permute_dims(s, part, TN_AXES(1, 4, 5, 0, 2, 3)),
                      TN_SHAPE(c->groups, c->depth, column_count(p)));
}

/* [groups, outputs / groups, depth] */
static tn_tensor *filter_matrices(tn_scope *s, const convolution *c, tn_tensor *weight) {
    return tn_reshape(s, tn_astype(s, weight, c->dtype),
                      TN_SHAPE(c->groups, c->outputs / c->groups, c->depth));
}

static tn_tensor *channels_first(tn_scope *s, tn_tensor *t) {
    return tn_permute_dims(s, t, TN_AXES(1, 0, 2, 3));
}

static void convolve(tn_scope *s, const convolution *c, tn_tensor *out, tn_tensor *x, tn_tensor *weight,
                     tn_tensor *bias) {
    tn_tensor *filters = filter_matrices(s, c, weight);
    if (bias) bias = tn_reshape(s, bias, TN_SHAPE(c->outputs, 1, 1, 1));
    for (patch_walk w = walk_begin(s, c, x); walk_next(&w);) {
        tn_tensor *target = channels_first(s, part_of(s, &w.patch, out));
        tn_tensor *sums = tn_reshape(s, tn_matmul(s, filters, window_matrices(&w)), tn_shape(target));
        fusion f;
        fusion_begin(&f, s);
        term value = term_of(&f, sums);
        if (bias) value = term_binary(&f, OP_add, value, term_of(&f, bias));
        fusion_store(&f, &value, &target, 1);
    }
}

/* Adds the gradient of a patch's matrices to that of the images, a tap at a time since windows overlap. */
static void fold_back(tn_scope *s, const convolution *c, const patch *p, tn_tensor *matrices, tn_tensor *dx) {
    const window *down = &c->windows[0], *across = &c->windows[1];
    tn_tensor *taps = tn_reshape(
        s, matrices,
        TN_SHAPE(c->channels, down->taps * across->taps, p->images.count, p->rows.count, p->columns.count));
    dx = window_slice(s, dx, 0, p->images);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t tap = 0; tap < down->taps * across->taps && scope_ok(s); tap++) {
        int64_t i = tap / across->taps, j = tap % across->taps;
        window_range rows = window_reach(down, i, p->rows), columns = window_reach(across, j, p->columns);
        if (!rows.count || !columns.count) continue;
        patch within = {{0, p->images.count},
                        {rows.first - p->rows.first, rows.count},
                        {columns.first - p->columns.first, columns.count},
                        NULL};
        window_add(s, window_tap(s, window_tap(s, dx, down, i, rows), across, j, columns),
                   part_of(s, &within, channels_first(s, tn_select(s, taps, 1, tap))));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static void conv2d_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const convolution *c = node->settings;
    tn_tensor *x = node->inputs[0], *weight = node->inputs[1], *filters = NULL;
    for (size_t i = 0; i < 2; i++)
        if (grad_wanted(node, i)) grads[i] = tn_zeros(s, c->dtype, tn_shape(node->inputs[i]));
    if (node->input_count > 2 && grad_wanted(node, 2))
        grads[2] = tn_sum(s, dy, TN_AXES(0, 2, 3), TN_DROP_AXES);
    if (!dy->count || !c->depth || !(grads[0] || grads[1])) return;
    if (grads[0]) filters = tn_matrix_transpose(s, filter_matrices(s, c, weight));
    for (patch_walk w = walk_begin(s, c, x); walk_next(&w);) {
        tn_tensor *part = tn_astype(s, channels_first(s, part_of(s, &w.patch, dy)), c->dtype);
        part = tn_reshape(s, part, TN_SHAPE(c->groups, c->outputs / c->groups, column_count(&w.patch)));
        if (grads[0]) fold_back(s, c, &w.patch, tn_matmul(s, filters, part), grads[0]);
        if (!grads[1]) continue;
        tn_tensor *dw = tn_matmul(s, part, tn_matrix_transpose(s, window_matrices(&w)));
        window_add(s, grads[1], tn_reshape(s, dw, tn_shape(weight)));
    }
}

static convolution checked(tn_scope *s, const tn_tensor *x, const tn_tensor *weight,
                           const tn_conv2d_options *o) {
    convolution c = {.groups = o->groups ? o->groups : 1};
    if (c.groups < 0) tn_fail(s, TN_ERR_ARGUMENT, "groups must be 1 or more, got %" PRId64, c.groups);
    c.images = x->shape[0];
    c.channels = x->shape[1];
    c.outputs = weight->shape[0];
    c.depth = shape_product(tn_shape(weight), 1, 4);
    if (c.channels % c.groups || c.outputs % c.groups || c.channels / c.groups != weight->shape[1])
        tn_fail(s, TN_ERR_SHAPE,
                "the weight %s is [outputs, channels / groups, rows, columns], and does not take %s with "
                "groups = %" PRId64,
                LABEL(weight), LABEL(x), c.groups);
    if (o->bias && !shape_equal(tn_shape(o->bias), TN_SHAPE(c.outputs)))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not match the outputs of the weight %s", LABEL(o->bias),
                LABEL(weight));
    for (int side = 0; side < 2; side++)
        c.windows[side] = window_over(s, x,
                                      (window){.axis = 2 + side,
                                               .taps = weight->shape[2 + side],
                                               .stride = o->stride[side],
                                               .padding = o->padding[side],
                                               .dilation = o->dilation[side]});
    return c;
}

tn_tensor *tn_conv2d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv2d_options *options) {
    op_call call;
    tn_conv2d_options o;
    if (!op_read_options(s, "conv2d", &o, sizeof o, options) ||
        !op_begin(&call, s, "conv2d", o.bias ? OPERANDS(x, weight, o.bias) : OPERANDS(x, weight)))
        return NULL;
    if (!op_require_rank(s, x, "x", 4, 4) || !op_require_rank(s, weight, "weight", 4, 4))
        return op_end(&call, NULL);
    convolution c = checked(s, x, weight, &o);
    tn_dtype dtype = op_promote(s, call.operands);
    if (!dtype_is_float(dtype))
        tn_fail(s, TN_ERR_DTYPE, "needs floats, got %s and %s", LABEL(x), LABEL(weight));
    c.dtype = dtype_working(dtype);
    tn_tensor *out =
        op_allocate(s, dtype, TN_SHAPE(c.images, c.outputs, c.windows[0].places, c.windows[1].places));
    if (tn_count(out))
        convolve(s, &c, out, tn_detach(s, x), tn_detach(s, weight), o.bias ? tn_detach(s, o.bias) : NULL);
    uint64_t reads = (weight->node ? READS_INPUT(0) : 0) | (x->node ? READS_INPUT(1) : 0);
    return op_end(&call, op_record(&call, out, &(grad_rule){conv2d_backward, reads, &c, sizeof c, NULL}));
}
