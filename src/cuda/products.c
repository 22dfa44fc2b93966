/* Products of dense matrices: floats through cuBLAS, and integers, which it lacks, through a plain kernel. */
#include "backend/products.h"

#include "cuda/launch.h"

#define BLAS_FUNCTIONS(X)                                                                                 \
    X(int, cublasCreate_v2, (void **))                                                                    \
    X(const char *, cublasGetStatusString, (int))                                                         \
    X(int, cublasGemmEx,                                                                                  \
      (void *, int, int, int, int, int, const void *, const void *, int, int, const void *, int, int,     \
       const void *, void *, int, int, int, int))                                                         \
    X(int, cublasGemmStridedBatchedEx,                                                                    \
      (void *, int, int, int, int, int, const void *, const void *, int, int, int64_t, const void *, int, \
       int, int64_t, const void *, void *, int, int, int64_t, int, int, int))

/* From cublas_api.h and library_types.h. These compute types never drop to a lower precision. */
enum { REAL_32 = 0, REAL_64 = 1, COMPUTE_32 = 68, COMPUTE_64 = 70, DEFAULT_ALGORITHM = -1 };

static struct { BLAS_FUNCTIONS(LIBRARY_MEMBER) } blas;

static cuda_library library = {{"libcublas.so.13", "libcublas.so.12", "libcublas.so"},
                               "install the CUDA toolkit, or put its cuBLAS on the library path",
                               BLAS_FUNCTIONS(LIBRARY_SYMBOL),
                               &blas,
                               false};

static void check(tn_scope *s, int status) {
    if (status) tn_fail(s, TN_ERR_BACKEND, "cuBLAS failed: %s", blas.cublasGetStatusString(status));
}

static void *handle_for(tn_scope *s, gpu *g) {
    if (g->blas || !library_load(s, &library)) return g->blas;
    library_lock();
    void *made = NULL;
    if (!g->blas) check(s, blas.cublasCreate_v2(&made));
    if (made && scope_ok(s)) g->blas = made;
    library_unlock();
    return g->blas;
}

/* Leaves `a`, or else `b`, in a layout that cuBLAS takes, by copying it if need be. */
static blas_layout conform(tn_scope *s, product *p, bool is_a) {
    product_matrix *m = is_a ? &p->a : &p->b;
    int rank = p->batch_rank;
    int64_t shape[TN_MAX_RANK + 2], strides[TN_MAX_RANK + 2], *steps[TN_MAX_RANK];
    shape[rank] = is_a ? p->m : p->k;
    shape[rank + 1] = is_a ? p->k : p->n;
    strides[rank] = m->row_stride;
    strides[rank + 1] = m->column_stride;
    blas_layout layout = product_blas_layout(*m, shape[rank], shape[rank + 1]);
    for (int axis = 0; axis < rank; axis++) {
        steps[axis] = is_a ? &p->batch[axis].a_stride : &p->batch[axis].b_stride;
        strides[axis] = *steps[axis];
        shape[axis] = strides[axis] ? p->batch[axis].size : 1;
        if (strides[axis] < 0) layout.leading = 0;
    }
    if (layout.leading) return layout;

    tn_ints sizes = {shape, (size_t)rank + 2};
    tn_tensor *copy = cuda_scratch(s, p->dtype, sizes);
    cuda_copy(s, copy, tensor_over(s, NULL, m->data, p->dtype, sizes, strides));
    if (!scope_ok(s)) return layout;
    *m = (product_matrix){copy->data, shape[rank + 1], 1, .dtype = p->dtype};
    for (int axis = 0; axis < rank; axis++)
        if (*steps[axis]) *steps[axis] = copy->strides[axis];
    return (blas_layout){false, (int)m->row_stride};
}

/* cuBLAS is column-major, so it is asked for the transpose of the result: b's transpose times a's. */
static int multiply_floats(void *context, const product *p, blas_layout a, blas_layout b, product_offsets at,
                           product_axis batch) {
    bool wide = p->dtype == TN_F64;
    element one = wide ? (element){.f64 = 1} : (element){.f32 = 1}, zero = {.u64 = 0};
    int type = wide ? REAL_64 : REAL_32, compute = wide ? COMPUTE_64 : COMPUTE_32;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, leading = m == 1 ? n : (int)p->out.row_stride;
    int64_t size = dtype_size(p->dtype);
    char *first = p->b.data + at.b * size;
    char *second = p->a.data + at.a * size;
    char *out = p->out.data + at.out * size;
    if (batch.size == 1)
        return blas.cublasGemmEx(context, b.transposed, a.transposed, n, m, k, &one, first, type, b.leading,
                                 second, type, a.leading, &zero, out, type, leading, compute,
                                 DEFAULT_ALGORITHM);
    return blas.cublasGemmStridedBatchedEx(context, b.transposed, a.transposed, n, m, k, &one, first, type,
                                           b.leading, batch.b_stride, second, type, a.leading, batch.a_stride,
                                           &zero, out, type, leading, batch.out_stride, (int)batch.size,
                                           compute, DEFAULT_ALGORITHM);
}

static void multiply_plainly(tn_scope *s, const product *p, product_offsets at, product_axis batch) {
    int64_t size = dtype_size(p->dtype), count = batch.size * p->m * p->n;
    tn_dtype dtype = dtype_is_float(p->dtype) ? p->dtype : size == 4 ? TN_U32 : TN_U64;
    launch(s, (kernel_name){"matmul", dtype, 0, 0}, count,
           ARGUMENTS(INTEGER(count), INTEGER(p->m), INTEGER(p->n), INTEGER(p->k),
                     AT(p->out.data + at.out * size), INTEGER(batch.out_stride), INTEGER(p->out.row_stride),
                     AT(p->a.data + at.a * size), INTEGER(batch.a_stride), INTEGER(p->a.row_stride),
                     INTEGER(p->a.column_stride), AT(p->b.data + at.b * size), INTEGER(batch.b_stride),
                     INTEGER(p->b.row_stride), INTEGER(p->b.column_stride)));
}

/* One call covers the last axis of the batch, and the host loops over any others. */
static void matmul(tn_scope *s, const product *given) {
    gpu *g = gpu_enter(s);
    if (!g) return;
    product p = *given;
    int64_t count = product_batch_count(&p);
    int64_t largest = larger(larger(p.m, p.out.row_stride), larger(larger(p.n, p.k), count));
    void *context = dtype_is_float(p.dtype) && largest <= INT32_MAX ? handle_for(s, g) : NULL;
    blas_layout a = context ? conform(s, &p, true) : (blas_layout){0},
                b = context ? conform(s, &p, false) : a;
    product_axis last = p.batch_rank ? p.batch[p.batch_rank - 1] : (product_axis){.size = 1};
    for (int64_t place = 0; place < count && scope_ok(s); place += last.size) {
        if (context)
            check(s, multiply_floats(context, &p, a, b, product_locate(&p, place), last));
        else
            multiply_plainly(s, &p, product_locate(&p, place), last);
    }
    gpu_leave();
}

const struct product_entries cuda_products = {.matmul = matmul};
