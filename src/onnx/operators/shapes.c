/* Asking for a shape, and giving the same elements another. */
#include "onnx/operators/family.h"

static tn_tensor *identity(onnx_call *c) {
    return c->inputs[0];
}

static int clamped_axis(int64_t axis, int rank) {
    return (int)larger(0, smaller(rank, axis < 0 ? axis + rank : axis));
}

static tn_tensor *shape_of(onnx_call *c) {
    int rank = tn_rank(c->inputs[0]);
    int start = clamped_axis(onnx_int(c, "start", 0), rank),
        end = clamped_axis(onnx_int(c, "end", rank), rank);
    return onnx_vector(c, onnx_sizes(c->inputs[0], start, end));
}

static tn_tensor *size_of(onnx_call *c) {
    int64_t count = tn_count(c->inputs[0]);
    return tn_from_data(c->s, TN_I64, TN_SCALAR, &count, sizeof count);
}

static tn_tensor *reshape(onnx_call *c) {
    tn_tensor *x = c->inputs[0];
    tn_ints shape = onnx_input_ints(c, 1);
    int64_t sizes[TN_MAX_RANK];
    bool zero_copies = !onnx_int(c, "allowzero", 0);
    if (!onnx_require(c, shape.count <= TN_MAX_RANK, TN_ERR_LIMIT, "rank %zu is too high", shape.count))
        return NULL;
    for (size_t i = 0; i < shape.count; i++)
        sizes[i] = !shape.values[i] && zero_copies ? tn_dim(c->s, x, (int)i) : shape.values[i];
    return tn_reshape(c->s, x, (tn_ints){sizes, shape.count});
}

static tn_tensor *flatten(onnx_call *c) {
    int rank = tn_rank(c->inputs[0]);
    return onnx_matrix(c, c->inputs[0], onnx_int(c, "axis", 1) == rank ? rank : onnx_axis_attribute(c, 1));
}

static tn_tensor *squeeze(onnx_call *c) {
    tn_ints axes = onnx_ints_or_input(c, "axes", 1);
    return tn_squeeze(c->s, c->inputs[0], axes.count ? onnx_axis_set(c, axes) : TN_ALL_AXES);
}

static tn_tensor *unsqueeze(onnx_call *c) {
    tn_ints axes = onnx_ints_or_input(c, "axes", 1);
    onnx_require(c, axes.values, TN_ERR_FORMAT, "the axes are missing");
    return tn_expand_dims(c->s, c->inputs[0], axes);
}

static tn_tensor *transpose(onnx_call *c) {
    tn_ints order = onnx_ints(c, "perm");
    int64_t reversed[TN_MAX_RANK];
    int rank = tn_rank(c->inputs[0]);
    for (int i = 0; i < rank; i++)
        reversed[i] = rank - 1 - i;
    return tn_permute_dims(c->s, c->inputs[0], order.values ? order : (tn_ints){reversed, (size_t)rank});
}

static tn_tensor *expand(onnx_call *c) {
    int64_t sizes[TN_MAX_RANK];
    int rank =
        tn_broadcast_shapes(c->s, (tn_ints[]){tn_shape(c->inputs[0]), onnx_input_ints(c, 1)}, 2, sizes);
    return tn_broadcast_to(c->s, c->inputs[0], (tn_ints){sizes, (size_t)rank});
}

static tn_tensor *tile(onnx_call *c) {
    tn_ints repeats = onnx_input_ints(c, 1);
    onnx_require(c, repeats.count == tn_shape(c->inputs[0]).count, TN_ERR_SHAPE,
                 "each axis needs one repeat");
    return tn_tile(c->s, c->inputs[0], repeats);
}

static tn_tensor *depth_to_space(onnx_call *c) {
    if (!onnx_require_rank(c, 0, 4, 4)) return NULL;
    tn_scope *s = c->s;
    const int64_t *size = tn_shape(c->inputs[0]).values;
    int64_t b = onnx_positive(c, "blocksize", 0), depth = size[1] / (b * b);
    bool depth_first = onnx_is(c, "mode", "CRD");
    tn_tensor *blocks = tn_reshape(s, c->inputs[0],
                                   depth_first ? TN_SHAPE(size[0], depth, b, b, size[2], size[3])
                                               : TN_SHAPE(size[0], b, b, depth, size[2], size[3]));
    blocks = tn_permute_dims(s, blocks, depth_first ? TN_AXES(0, 1, 4, 2, 5, 3) : TN_AXES(0, 3, 4, 1, 5, 2));
    return tn_reshape(s, blocks,
                      TN_SHAPE(size[0], depth, ONNX_TIMES(c, size[2], b), ONNX_TIMES(c, size[3], b)));
}

static tn_tensor *space_to_depth(onnx_call *c) {
    if (!onnx_require_rank(c, 0, 4, 4)) return NULL;
    tn_scope *s = c->s;
    const int64_t *size = tn_shape(c->inputs[0]).values;
    int64_t b = onnx_positive(c, "blocksize", 0), height = size[2] / b, width = size[3] / b;
    tn_tensor *blocks = tn_reshape(s, c->inputs[0], TN_SHAPE(size[0], size[1], height, b, width, b));
    blocks = tn_permute_dims(
        s, blocks, onnx_is(c, "mode", "CRD") ? TN_AXES(0, 1, 3, 5, 2, 4) : TN_AXES(0, 3, 5, 1, 2, 4));
    return tn_reshape(s, blocks, TN_SHAPE(size[0], ONNX_TIMES(c, size[1], b, b), height, width));
}

const onnx_operator onnx_shapes[] = {
    {"Identity", 1, 1, 1, .run = identity},
    {"Shape", 1, 1, 1, shape_of, .attributes = "start end"},
    {"Size", 1, 1, 1, .run = size_of},
    {"Reshape", 5, 2, 2, reshape, .attributes = "allowzero"},
    {"Flatten", 1, 1, 1, flatten, .attributes = "axis"},
    {"Squeeze", 1, 1, 2, squeeze, .attributes = "axes"},
    {"Unsqueeze", 1, 1, 2, unsqueeze, .attributes = "axes"},
    {"Transpose", 1, 1, 1, transpose, .attributes = "perm"},
    {"Expand", 8, 2, 2, .run = expand},
    {"Tile", 6, 2, 2, .run = tile},
    {"DepthToSpace", 1, 1, 1, depth_to_space, .attributes = "blocksize mode=DCR|CRD"},
    {"SpaceToDepth", 1, 1, 1, space_to_depth, .attributes = "blocksize mode=DCR|CRD"},
    {0}};
