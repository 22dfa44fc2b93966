/* Sparse kernels. Only large products of floats go to cuSPARSE, whose set-up would outweigh small ones. */
#include "backend/sparse.h"

#include "cuda/launch.h"

#define SPARSE_FUNCTIONS(X)                                                                               \
    X(int, cusparseCreate, (void **))                                                                     \
    X(const char *, cusparseGetErrorString, (int))                                                        \
    X(int, cusparseCreateCsr,                                                                             \
      (void **, int64_t, int64_t, int64_t, const void *, const void *, const void *, int, int, int, int)) \
    X(int, cusparseCreateDnMat, (void **, int64_t, int64_t, int64_t, const void *, int, int))             \
    X(int, cusparseDestroySpMat, (void *))                                                                \
    X(int, cusparseDestroyDnMat, (void *))                                                                \
    X(int, cusparseSpMM_bufferSize,                                                                       \
      (void *, int, int, const void *, void *, void *, const void *, void *, int, int, size_t *))         \
    X(int, cusparseSpMM,                                                                                  \
      (void *, int, int, const void *, void *, void *, const void *, void *, int, int, void *))

/* From cusparse.h and library_types.h. */
enum { REAL_32 = 0, REAL_64 = 1, INDEX_32 = 2, INDEX_64 = 3, ROW_MAJOR = 2, CSR_ALGORITHM_2 = 6 };

enum { LIBRARY_FROM = 1 << 18 };        /* entries */
enum { MULTIPLYING = REDUCTION_COUNT }; /* the variant of kernels/rows.cu that follows the reductions */

static struct { SPARSE_FUNCTIONS(LIBRARY_MEMBER) } sparse;

static cuda_library library = {{"libcusparse.so.12", "libcusparse.so"},
                               "install the CUDA toolkit, or put its cuSPARSE on the library path",
                               SPARSE_FUNCTIONS(LIBRARY_SYMBOL),
                               &sparse,
                               false};

static bool check(tn_scope *s, int status) {
    if (status) tn_fail(s, TN_ERR_BACKEND, "cuSPARSE failed: %s", sparse.cusparseGetErrorString(status));
    return scope_ok(s);
}

/* A team for each element of `out`, as large as the mean row needs. Its neighbours take the same row. */
static void walk_rows(tn_scope *s, int variant, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                      const tn_tensor *x) {
    int64_t width = out->count / a->rows, channels = x ? out->shape[2] : width;
    int64_t team = team_for(a->count / a->rows), spacing = 1;
    while (spacing < smaller(width, WARP))
        spacing *= 2;
    team = smaller(team, BLOCK_THREADS / spacing);
    launch(s, (kernel_name){"rows", out->dtype, a->wide ? TN_I64 : TN_I32, variant},
           round_up(out->count, spacing) * team,
           ARGUMENTS(AT(out->data), AT(a->pointers), AT(a->columns), AT(a->order), AT(values->data),
                     AT(x ? x->data : NULL), INTEGER(out->count), INTEGER(width), INTEGER(channels),
                     INTEGER(team), INTEGER(spacing)));
}

static void fold(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, reduction kind) {
    walk_rows(s, kind, out, a, values, NULL);
}

/* The values in the order of the rows. */
static const tn_tensor *in_order(tn_scope *s, const csr_view *a, const tn_tensor *values) {
    if (!a->order) return values;
    tn_tensor *ordered = cuda_scratch(s, values->dtype, TN_SHAPE(a->count));
    if (ordered)
        launch(s, (kernel_name){"reorder", values->dtype, a->wide ? TN_I64 : TN_I32, 0}, a->count,
               ARGUMENTS(AT(ordered->data), AT(values->data), AT(a->order), INTEGER(a->count)));
    return ordered;
}

/* Call with the lock held: a cuSPARSE handle serves one thread at a time. */
static void multiply_by_library(tn_scope *s, void *context, tn_tensor *out, const csr_view *a,
                                const tn_tensor *values, const tn_tensor *x) {
    int type = out->dtype == TN_F64 ? REAL_64 : REAL_32, index = a->wide ? INDEX_64 : INDEX_32;
    element one = type == REAL_64 ? (element){.f64 = 1} : (element){.f32 = 1}, zero = {.u64 = 0};
    int64_t width = out->shape[1];
    void *matrix = NULL, *dense = NULL, *result = NULL;
    size_t bytes = 0;
    if (check(s, sparse.cusparseCreateCsr(&matrix, a->rows, x->shape[0], a->count, a->pointers, a->columns,
                                          values->data, index, index, 0, type)) &&
        check(s, sparse.cusparseCreateDnMat(&dense, x->shape[0], width, width, x->data, type, ROW_MAJOR)) &&
        check(s, sparse.cusparseCreateDnMat(&result, a->rows, width, width, out->data, type, ROW_MAJOR)))
        check(s, sparse.cusparseSpMM_bufferSize(context, 0, 0, &one, matrix, dense, &zero, result, type,
                                                CSR_ALGORITHM_2, &bytes));
    storage *work = cuda_allocate(s, bytes);
    if (work)
        check(s, sparse.cusparseSpMM(context, 0, 0, &one, matrix, dense, &zero, result, type, CSR_ALGORITHM_2,
                                     work->data));
    if (matrix) sparse.cusparseDestroySpMat(matrix);
    if (dense) sparse.cusparseDestroyDnMat(dense);
    if (result) sparse.cusparseDestroyDnMat(result);
}

static void spmm(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                 const tn_tensor *x) {
    /* cuSPARSE refuses more entries than a matrix has positions, which duplicates can come to. */
    bool suits = dtype_is_float(out->dtype) && out->shape[2] == 1 && a->count >= LIBRARY_FROM &&
                 a->count / a->rows < x->shape[0];
    if (!suits) {
        walk_rows(s, MULTIPLYING, out, a, values, x);
        return;
    }
    values = in_order(s, a, values);
    gpu *g = library_load(s, &library) ? gpu_enter(s) : NULL;
    if (!g) return;
    library_lock();
    void *made = NULL;
    if (!g->sparse && check(s, sparse.cusparseCreate(&made))) g->sparse = made;
    if (g->sparse) multiply_by_library(s, g->sparse, out, a, values, x);
    library_unlock();
    gpu_leave();
}

/* cuSPARSE takes only compressed rows here, and these positions may be in any order. */
static void sddmm(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *left,
                  const tn_tensor *right) {
    int64_t width = left->shape[1], channels = left->shape[2], team = smaller(team_for(width), WARP);
    launch(s, (kernel_name){"sddmm", out->dtype, a->wide ? TN_I64 : TN_I32, 0}, out->count * team,
           ARGUMENTS(AT(out->data), AT(a->rows), AT(a->columns), AT(left->data), AT(right->data),
                     INTEGER(out->count), INTEGER(width), INTEGER(channels), INTEGER(team)));
}

static void weigh(tn_scope *s, tn_tensor *out, const coo_view *a, const weighted_dots *of) {
    launch(s, (kernel_name){"weigh", out->dtype, a->wide ? TN_I64 : TN_I32, 0}, out->count,
           ARGUMENTS(AT(out->data), AT(a->rows), AT(a->columns), AT(of->weights->data), AT(of->dots->data),
                     AT(of->left->data), AT(of->right->data), INTEGER(out->count),
                     INTEGER(of->left->shape[1]), INTEGER(out->shape[1]), INTEGER(of->dots->shape[1])));
}

static void add_out_of_range(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *u,
                             const tn_tensor *v, const tn_tensor *x) {
    int64_t team = team_for(a->count / a->rows);
    launch(s, (kernel_name){"out_of_range", out->dtype, a->wide ? TN_I64 : TN_I32, 0}, a->rows * team,
           ARGUMENTS(AT(out->data), AT(a->pointers), AT(a->columns), AT(a->order), AT(u->data), AT(v->data),
                     AT(x->data), INTEGER(a->rows), INTEGER(out->count / a->rows), INTEGER(u->shape[1]),
                     INTEGER(x->shape[2]), INTEGER(team)));
}

/* cuSPARSE adds f32 up in f32, and a team is only as large as the mean row needs, so both want short rows. */
const struct sparse_entries cuda_sparse = {.fold = fold,
                                           .spmm = spmm,
                                           .needs_short_rows = true,
                                           .sddmm = sddmm,
                                           .weigh = weigh,
                                           .add_out_of_range = add_out_of_range};
