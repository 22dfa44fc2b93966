/* Describing a product to the back end, and running it. */
#include "backend/products.h"
#include "ops/matmul.h"

static int64_t stride_back(const tn_tensor *t, int back, int64_t if_single) {
    return size_back(t, back) == 1 ? if_single : t->strides[t->rank - back];
}

static void add_batch_axis(product *p, product_axis inner) {
    if (inner.size == 1) return;
    product_axis *outer = p->batch_rank ? &p->batch[p->batch_rank - 1] : NULL;
    if (outer && outer->a_stride == inner.size * inner.a_stride &&
        outer->b_stride == inner.size * inner.b_stride && outer->out_stride == inner.size * inner.out_stride)
        inner.size *= p->batch[--p->batch_rank].size;
    p->batch[p->batch_rank++] = inner;
}

/* Evenly stacked matrices that all meet the same `b` are one tall matrix. */
static void stack_rows(product *p) {
    if (!p->batch_rank) return;
    product_axis inner = p->batch[p->batch_rank - 1];
    bool even = inner.a_stride == p->m * p->a.row_stride && inner.out_stride == p->m * p->out.row_stride;
    if (inner.b_stride || !(even || p->m == 1)) return;
    if (p->m == 1) {
        p->a.row_stride = inner.a_stride;
        p->out.row_stride = inner.out_stride;
    }
    p->m *= inner.size;
    p->batch_rank--;
}

static product_matrix matrix_in(const tn_tensor *t, int64_t row_stride, int64_t column_stride) {
    const encoding_info *encoding = tensor_encoding(t);
    bool transposed = encoding && (!t->contiguous || size_back(t, 1) != t->storage->encoded_row);
    return (product_matrix){t->data, row_stride, column_stride, t->dtype, transposed, encoding};
}

static void describe(product *p, tn_dtype dtype, tn_tensor *out, const tn_tensor *a, const tn_tensor *b) {
    bool has_rows = a->rank > 1, has_columns = b->rank > 1;
    int batch_rank = out->rank - has_rows - has_columns;
    p->dtype = matmul_sum_dtype(dtype);
    p->epilogue = NULL;
    p->m = size_back(a, 2);
    p->k = size_back(a, 1);
    p->n = has_columns ? size_back(b, 1) : 1;
    p->a = matrix_in(a, stride_back(a, 2, 1), stride_back(a, 1, 1));
    p->b = matrix_in(b, stride_back(b, 1 + has_columns, 1), has_columns ? stride_back(b, 1, 1) : 1);
    p->out = matrix_in(out, p->m > 1 ? out->strides[batch_rank] : p->n, 1);
    p->batch_rank = 0;
    for (int axis = 0; axis < batch_rank; axis++) {
        int back = batch_rank - axis + 2;
        add_batch_axis(p, (product_axis){out->shape[axis], stride_back(a, back, 0), stride_back(b, back, 0),
                                         out->strides[axis]});
    }
    if (!p->a.encoding) stack_rows(p);
}

/* An operand as the back end takes it. Integers that meet 16-bit floats are first rounded to those. */
static tn_tensor *conformed(tn_scope *s, const struct product_entries *entries, tn_tensor *t,
                            tn_dtype dtype) {
    if (dtype_is_half(dtype) && t->dtype != dtype) t = tn_astype(s, t, dtype);
    return entries->converts ? t : tn_astype(s, t, matmul_sum_dtype(dtype));
}

tn_tensor *matmul_as(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_dtype dtype) {
    shape_buffer shape = matmul_shape(s, a, b);
    tn_dtype promoted = matmul_promote(s, a, b);
    const struct product_entries *entries = backend_products(s);
    if (!entries) return NULL;
    if (!a->count || !b->count) return tn_zeros(s, dtype, shape_ints(&shape));
    tn_tensor *left = conformed(s, entries, a, promoted), *right = conformed(s, entries, b, promoted);
    tn_tensor *out =
        op_allocate(s, entries->converts ? dtype : matmul_sum_dtype(promoted), shape_ints(&shape));
    if (!out) return NULL;
    product p;
    describe(&p, promoted, out, left, right);
    entries->matmul(s, &p);
    return out->dtype == dtype ? out : tn_astype(s, out, dtype);
}

tn_tensor *matmul_placeholder(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    shape_buffer shape = matmul_shape(s, a, b);
    tn_dtype dtype = matmul_sum_dtype(matmul_promote(s, a, b));
    if (shape_check(s, shape_ints(&shape), dtype_size(dtype)) < 0) return NULL;
    return tensor_over(s, NULL, NULL, dtype, shape_ints(&shape), NULL);
}

/* Sees `t`, broadcast to `out`, as a matrix with all axes but the last as its rows, if they are evenly
 * spaced. */
static bool as_rows(const tn_tensor *t, const tn_tensor *out, product_matrix *matrix) {
    int64_t stride = 0, rows = 1;
    for (int axis = out->rank - 2; axis >= 0; axis--) {
        int64_t own = tensor_broadcast_stride(t, axis, out->rank);
        if (rows == 1) stride = own;
        if (out->shape[axis] != 1 && own != stride * rows) return false;
        rows *= out->shape[axis];
    }
    *matrix = matrix_in(t, stride, tensor_broadcast_stride(t, out->rank - 1, out->rank));
    return true;
}

/* Returns NULL, with no error, if the back end cannot. */
static tn_tensor *with_epilogue(fusion *f, term x, tn_tensor *a, tn_tensor *b) {
    tn_scope *s = f->s;
    const struct product_entries *entries = backend_products(s);
    if (!entries || !entries->converts || !a->count || !b->count || b->rank != 2) return NULL;
    tn_dtype promoted = matmul_promote(s, a, b);
    tn_tensor *left = conformed(s, entries, a, promoted), *right = conformed(s, entries, b, promoted);
    tn_tensor *out = op_allocate(s, x.dtype, shape_ints(&f->program.shape));
    if (!out) return NULL;
    product p;
    describe(&p, promoted, out, left, right);
    product_epilogue epilogue;
    for (int i = 0; i < f->program.input_count; i++)
        if (p.batch_rank || !as_rows(f->program.inputs[i], out, &epilogue.inputs[i])) return NULL;
    epilogue.program = fusion_program(f, x, out);
    /* Pruning may have dropped some inputs. */
    for (int i = 0; epilogue.program && i < f->program.input_count; i++)
        as_rows(f->program.inputs[i], out, &epilogue.inputs[i]);
    p.epilogue = &epilogue;
    if (epilogue.program) entries->matmul(s, &p);
    return out;
}

tn_tensor *matmul_map(fusion *f, term x, tn_tensor *a, tn_tensor *b) {
    tn_mark mark = tn_scope_mark(f->s);
    tn_tensor *out = with_epilogue(f, x, a, b);
    if (out) return out;
    tn_scope_tidy(f->s, mark, TN_KEEP_NOTHING);
    for (int i = 0; i < f->program.input_count && scope_ok(f->s); i++) {
        tn_tensor **input = &f->program.inputs[i];
        if (!(*input)->storage) *input = matmul_as(f->s, a, b, (*input)->dtype);
    }
    return fusion_map(f, x);
}
