/* Making encoded weights, and getting their values and blocks back. */
#include "ops/encoding.h"

#include "backend/products.h"

#include <tenon/view.h>

enum { ELEMENTS_READ_AT_ONCE = 2 << 20 };

static const struct encoding_entries *encodings(tn_scope *s) {
    const struct product_entries *products = backend_products(s);
    if (products && !products->encodings) backend_lacks_kernel(s);
    return products ? products->encodings : NULL;
}

static int64_t row_length(tn_ints shape) {
    return shape.values[shape.count - 1];
}

static int64_t row_count(tn_ints shape) {
    return shape_product(shape, 0, (int)shape.count - 1);
}

/* The quantised encoding that the caller named, if rows of this shape are whole blocks of it. */
static const encoding_info *quantised(tn_scope *s, tn_encoding encoding, tn_ints shape) {
    const encoding_info *info = encoding_find(encoding, 0);
    if (!info)
        tn_fail(s, encoding > TN_PACKED ? TN_ERR_UNSUPPORTED : TN_ERR_ARGUMENT,
                "%d is not a quantised encoding that Tenon knows", (int)encoding);
    if (!info || shape_check(s, shape, sizeof(float)) < 0) return NULL;
    if (!shape.count || row_length(shape) % info->block_elements)
        tn_fail(s, TN_ERR_SHAPE, "the last axis of %s is no whole number of %s's blocks of %" PRId64,
                SHAPE_LABEL(shape), info->name, info->block_elements);
    return scope_ok(s) ? info : NULL;
}

static int64_t row_bytes(const encoding_info *encoding, tn_ints shape) {
    return row_length(shape) / encoding->block_elements * encoding->block_bytes;
}

/* A weight whose rows are yet to be encoded. */
static tn_tensor *allocated(tn_scope *s, const encoding_info *encoding, tn_ints shape) {
    const struct encoding_entries *entries = scope_ok(s) ? encodings(s) : NULL;
    storage *blocks = entries ? entries->allocate(s, encoding, row_count(shape), row_length(shape)) : NULL;
    tn_tensor *weight = blocks ? tensor_over(s, blocks, blocks->data, encoding->dtype, shape, NULL) : NULL;
    if (weight) weight->read_only = true;
    return weight;
}

/* `rows` is as the back end's `encode` takes it. */
static tn_tensor *encoded(tn_scope *s, const encoding_info *encoding, tn_ints shape, const tn_tensor *rows) {
    tn_tensor *weight = allocated(s, encoding, shape);
    if (tn_count(weight)) encodings(s)->encode(s, weight->storage, 0, rows);
    return weight;
}

static void require_rounding(tn_scope *s, const encoding_info *encoding) {
    const struct encoding_entries *entries = encodings(s);
    if (entries && !entries->can_round_to(encoding))
        tn_fail(s, TN_ERR_UNSUPPORTED, "Tenon reads and multiplies %s, but cannot quantise to it",
                encoding->name);
}

static tn_tensor *rows_of(tn_scope *s, tn_tensor *weight) {
    return tn_reshape(s, tn_dequantize(s, weight),
                      TN_SHAPE(row_count(tn_shape(weight)), row_length(tn_shape(weight))));
}

static bool check_weight(tn_scope *s, const tn_tensor *weight) {
    if (!dtype_is_float(weight->dtype))
        tn_fail(s, TN_ERR_DTYPE, "the weight must be of floats, got %s", LABEL(weight));
    if (weight->node && s->recording)
        tn_fail(s, TN_ERR_ARGUMENT, "no gradient can reach the recorded %s once it is encoded; detach it",
                LABEL(weight));
    return op_require_rank(s, weight, "weight", 1, TN_MAX_RANK);
}

tn_tensor *tn_pack(tn_scope *s, tn_tensor *weight) {
    op_call call;
    if (!op_begin_with_weights(&call, s, "pack", OPERANDS(weight), 1)) return NULL;
    const encoding_info *encoding = encoding_find(TN_PACKED, weight->dtype);
    if (!encoding) tn_fail(s, TN_ERR_DTYPE, "takes f32, f16 or bf16, got %s", LABEL(weight));
    if (!encoding || !check_weight(s, weight) || tensor_encoding(weight) || s->device != TN_CPU)
        return op_end(&call, weight);
    if (weight->rank < 3) return op_end(&call, encoded(s, encoding, tn_shape(weight), rows_of(s, weight)));
    /* A convolution takes a row for each output. */
    tn_ints filters = TN_SHAPE(weight->shape[0], shape_product(tn_shape(weight), 1, weight->rank));
    tn_tensor *packed = encoded(s, encoding, filters, tn_reshape(s, weight, filters));
    return op_end(&call, packed ? tensor_view(s, packed, tn_shape(weight), NULL, 0) : NULL);
}

tn_tensor *tn_quantize(tn_scope *s, tn_tensor *weight, tn_encoding to) {
    op_call call;
    if (!op_begin_with_weights(&call, s, "quantize", OPERANDS(weight), 1)) return NULL;
    const encoding_info *encoding = check_weight(s, weight) ? quantised(s, to, tn_shape(weight)) : NULL;
    const struct encoding_entries *entries = encodings(s);
    if (!encoding || !entries || tensor_encoding(weight) == encoding) return op_end(&call, weight);
    require_rounding(s, encoding);
    return op_end(&call, encoded(s, encoding, tn_shape(weight), rows_of(s, weight)));
}

size_t tn_encoded_bytes(tn_scope *s, tn_encoding encoding, tn_ints shape) {
    scope_call call;
    if (!scope_enter(&call, s, "encoded_bytes")) return 0;
    const encoding_info *info = quantised(s, encoding, shape);
    scope_finish(&call);
    return info ? (size_t)(row_count(shape) * row_bytes(info, shape)) : 0;
}

tn_tensor *tn_from_blocks(tn_scope *s, tn_encoding encoding, tn_ints shape, const void *blocks,
                          size_t bytes) {
    op_call call;
    if (!op_begin(&call, s, "from_blocks", NO_OPERANDS)) return NULL;
    const encoding_info *info = quantised(s, encoding, shape);
    if (!info) return op_end(&call, NULL);
    size_t needed = tn_encoded_bytes(s, encoding, shape);
    if (bytes != needed)
        tn_fail(s, TN_ERR_SHAPE, "%s as %s needs %zu bytes, got %zu", SHAPE_LABEL(shape), info->name, needed,
                bytes);
    if (bytes) scope_require(s, blocks, "blocks");
    tn_tensor *rows = tn_borrow(s, TN_U8, TN_SHAPE(row_count(shape), row_bytes(info, shape)), blocks, bytes);
    return op_end(&call, encoded(s, info, shape, rows));
}

/* The encoding that rows of `dtype` are to get. */
static const encoding_info *encoding_for_rows(tn_scope *s, tn_encoding to, tn_dtype dtype, tn_ints shape) {
    if (!dtype_check(s, dtype) || !op_require_taken(s, dtype, OP_TAKES_REAL) ||
        shape_check(s, shape, sizeof(float)) < 0)
        return NULL;
    if (!shape.count) tn_fail(s, TN_ERR_SHAPE, "a weight must have an axis");
    const encoding_info *encoding = to == TN_PACKED ? encoding_find(to, dtype) : quantised(s, to, shape);
    if (!encoding || (!dtype_is_float(dtype) && dtype != TN_U8))
        tn_fail(s, TN_ERR_DTYPE, "rows of %s cannot be %s", tn_dtype_name(dtype),
                to == TN_PACKED ? "packed, only of f32, f16 or bf16" : "quantised");
    else if (dtype != TN_U8)
        require_rounding(s, encoding);
    return scope_ok(s) ? encoding : NULL;
}

/* What a tn_row_reader gave, as the back end's `encode` takes it. */
static tn_tensor *checked_rows(tn_scope *s, tn_tensor *rows, tn_dtype dtype, tn_ints shape) {
    if (!scope_require(s, rows, "what 'read' gave") || !op_require_dtype(s, rows, "the rows", dtype))
        return NULL;
    if (!shape_equal(tn_shape(rows), shape))
        tn_fail(s, TN_ERR_SHAPE, "the rows must be %s, got %s", SHAPE_LABEL(shape), LABEL(rows));
    if (dtype != TN_U8) check_weight(s, rows);
    rows = tn_to_device(s, tn_dequantize(s, rows), s->device);
    return dtype == TN_U8 ? tn_contiguous(s, rows) : rows;
}

tn_tensor *tn_encode_rows(tn_scope *s, tn_encoding encoding, tn_dtype dtype, tn_ints shape,
                          tn_row_reader read, void *context) {
    op_call call;
    if (!op_begin(&call, s, "encode_rows", NO_OPERANDS)) return NULL;
    s->device = TN_CPU;
    if (!read) tn_fail(s, TN_ERR_ARGUMENT, "read is NULL");
    const encoding_info *info = encoding_for_rows(s, encoding, dtype, shape);
    tn_tensor *weight = info ? allocated(s, info, shape) : NULL;
    if (!read || !weight || !weight->count) return op_end(&call, weight);
    int64_t step = round_up(divide_up(ELEMENTS_READ_AT_ONCE, row_length(shape)), encodings(s)->panel());
    int64_t width = dtype == TN_U8 ? row_bytes(info, shape) : row_length(shape);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t first = 0; first < row_count(shape) && scope_poll(s); first += step) {
        int64_t count = smaller(step, row_count(shape) - first);
        tn_tensor *rows = checked_rows(s, read(s, context, first, count), dtype, TN_SHAPE(count, width));
        if (rows) encodings(s)->encode(s, weight->storage, first, rows);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return op_end(&call, weight);
}

tn_status tn_read_blocks(tn_scope *s, tn_tensor *weight, void *out, size_t bytes) {
    op_call call;
    if (!op_begin_with_weights(&call, s, "read_blocks", OPERANDS(weight), 1)) return tn_error(s);
    if (!tensor_encoding(weight) || !encoding_is_quantised(tensor_encoding(weight)))
        tn_fail(s, TN_ERR_ARGUMENT, "%s is not quantised, so it has no blocks", LABEL(weight));
    size_t needed = tn_encoded_bytes(s, tn_encoding_of(weight), tn_shape(weight));
    if (bytes < needed) tn_fail(s, TN_ERR_SHAPE, "%s needs %zu bytes, got %zu", LABEL(weight), needed, bytes);
    const struct encoding_entries *entries = needed && scope_require(s, out, "out") ? encodings(s) : NULL;
    if (entries) entries->read_blocks(s, out, weight);
    return op_finish(&call);
}

static tn_tensor *decoded(tn_scope *s, const tn_tensor *weight, tn_dtype dtype, tn_ints shape,
                          const int64_t *picked) {
    tn_tensor *out = op_allocate(s, dtype, shape);
    if (tn_count(out)) encodings(s)->decode(s, out, weight, picked);
    return out;
}

tn_tensor *encoding_decode(tn_scope *s, const tn_tensor *weight, tn_dtype dtype) {
    return decoded(s, weight, dtype, tn_shape(weight), NULL);
}

tn_tensor *encoding_take_rows(tn_scope *s, const tn_tensor *weight, tn_tensor *ids) {
    if (!dtype_is_integer(ids->dtype)) tn_fail(s, TN_ERR_DTYPE, "ids must be integers, got %s", LABEL(ids));
    op_require_rank(s, ids, "ids", 0, TN_MAX_RANK - 1);
    const int64_t *picked = tn_data(s, op_contiguous(s, ids, TN_I64), TN_I64);
    if (!picked) return NULL;
    for (int64_t i = 0; i < ids->count && scope_ok(s); i++)
        if ((uint64_t)picked[i] >= (uint64_t)weight->shape[0])
            tn_fail(s, TN_ERR_INDEX, "index %" PRIu64 " is out of range for the rows of %s",
                    (uint64_t)picked[i], LABEL(weight));
    shape_buffer shape = shape_copy(tn_shape(ids));
    shape.values[shape.rank++] = weight->shape[1];
    return decoded(s, weight, weight->dtype, shape_ints(&shape), picked);
}

tn_tensor *tn_dequantize(tn_scope *s, tn_tensor *weight) {
    op_call call;
    if (!op_begin_taking(&call, s, "dequantize", OPERANDS(weight), 1, OP_TAKES_ANY)) return NULL;
    return op_end(&call, tn_astype(s, weight, weight->dtype));
}
