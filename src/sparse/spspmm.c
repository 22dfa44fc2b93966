/* Sparse times sparse, on the host, a row at a time: one pass counts each row of the result and another fills
 * it. */
#include "sparse/matrix.h"

#include "base/pool.h"
#include "cpu/kernels/sparse_product.h"

#include <string.h>
#include <tenon/grad.h>

typedef struct {
    const spspmm_job *job;
    spspmm_kernel *kernel;
    uint64_t *rooms;
    int64_t room_words;
} row_share;

static void row_task(void *context, int64_t begin, int64_t end, int worker) {
    const row_share *share = context;
    share->kernel(share->job, begin, end, share->rooms + worker * share->room_words);
}

/* Runs `kernel` over the rows of `a`, in chunks of about equal work, with zeroed words for each worker. */
static void run_rows(tn_scope *s, const spspmm_job *job, int64_t words, spspmm_kernel *kernel) {
    tn_mark mark = tn_scope_mark(s);
    int64_t rows = job->a.rows;
    int64_t per_row = (1 + job->a.count / larger(rows, 1)) * (1 + job->b.count / larger(job->b.rows, 1));
    int64_t grain = divide_up(POOL_GRAIN / 2, per_row);
    size_t workers = rows > grain ? (size_t)tn_scope_threads(s) : 1;
    row_share share = {job, kernel, NULL, round_up(words, MEMORY_ALIGNMENT / 8)};
    share.rooms = scope_scratch(s, workers, (size_t)share.room_words * 8);
    if (!share.rooms) return;
    memset(share.rooms, 0, workers * (size_t)share.room_words * 8);
    pool_run(s, rows, grain, row_task, &share);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

/* The values of a matrix in sorted order, unrecorded. */
static void *sorted_values(tn_scope *s, grid g, tn_tensor *values, tn_dtype dtype) {
    return index_data(
        op_packed(s, sparse_pick(s, tn_detach(s, values), grid_array(s, g, ARRAY_ORDER)), dtype));
}

/* The factors, with the gradient at the result `c` in sorted order, and that at `a` in stored order. */
typedef struct {
    spspmm_job factors;
    csr_view c;
    const double *dc;
    double *da;
} gradient_job;

static int64_t start_of(const csr_view *m, int64_t row) {
    return index_get(m->pointers, row, m->wide);
}

static int64_t column_of(const csr_view *m, int64_t k) {
    return index_get(m->columns, k, m->wide);
}

/* The room is a dense row of `dc`. Each column of `b` that a row of `a` meets is in that row of `c`. */
static void gradient_rows(const spspmm_job *factors, int64_t begin, int64_t end, uint64_t *room) {
    const gradient_job *job = (const gradient_job *)factors;
    const csr_view a = factors->a, b = factors->b, c = job->c;
    const double *b_values = factors->b_values;
    double *dense = (double *)room;
    for (int64_t row = begin; row < end; row++) {
        for (int64_t k = start_of(&c, row); k < start_of(&c, row + 1); k++)
            dense[column_of(&c, k)] = job->dc[k];
        for (int64_t i = start_of(&a, row); i < start_of(&a, row + 1); i++) {
            double total = 0;
            for (int64_t inner = column_of(&a, i), j = start_of(&b, inner); j < start_of(&b, inner + 1); j++)
                total += dense[column_of(&b, j)] * b_values[j];
            job->da[csr_entry(&a, i)] = total;
        }
    }
}

static tn_tensor *left_gradient(tn_scope *s, grid a, grid b, grid c, tn_tensor *b_values, tn_tensor *dc) {
    tn_tensor *da = op_allocate(s, TN_F64, TN_SHAPE(a.pattern->count));
    gradient_job job = {
        .factors = {.a = grid_csr(s, a), .b = grid_csr(s, b)}, .c = grid_csr(s, c), .da = index_data(da)};
    job.dc = sorted_values(s, c, dc, TN_F64);
    job.factors.b_values = sorted_values(s, b, b_values, TN_F64);
    run_rows(s, &job.factors, grid_size(b, 1), gradient_rows);
    return da;
}

/* What a record keeps of the factors and the result. */
typedef struct {
    handle handle;
    grid a, b, c;
} held_grids;

static void held_grids_destroy(void *object) {
    held_grids *held = object;
    tn_release(held->a.pattern);
    tn_release(held->b.pattern);
    tn_release(held->c.pattern);
}

static void spspmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const held_grids *g = node->held;
    if (grad_wanted(node, 0)) grads[0] = left_gradient(s, g->a, g->b, g->c, node->inputs[1], dy);
    if (grad_wanted(node, 1))
        grads[1] = left_gradient(s, grid_along(g->b, 1), grid_along(g->a, 1), grid_along(g->c, 1),
                                 node->inputs[0], dy);
}

static tn_tensor *recorded(tn_scope *s, tn_tensor *values, const tn_sparse *a, const tn_sparse *b, grid c) {
    held_grids *held = handle_new(s, sizeof *held, 0, held_grids_destroy);
    if (!held) return NULL;
    held->a = (grid){handle_retain(a->grid.pattern), a->grid.axis};
    held->b = (grid){handle_retain(b->grid.pattern), b->grid.axis};
    held->c = (grid){handle_retain(c.pattern), c.axis};
    grad_rule rule = {.backward = spspmm_backward, .reads = READS_ALL_INPUTS, .held = held};
    return record_result(s, values, (tn_tensor *[]){a->values, b->values}, 2, &rule);
}

/* For matrices on the host, none of whose sizes is out of proportion to its entries. */
static tn_sparse *multiply(tn_scope *s, const tn_sparse *a, const tn_sparse *b, tn_dtype dtype) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *pointers = index_array_new(s, a->shape[0] + 1, true);
    if (!pointers) return NULL;
    spspmm_job job = {.a = grid_csr(s, a->grid),
                      .b = grid_csr(s, b->grid),
                      .width = b->shape[1],
                      .pointers = (int64_t *)pointers->data};
    run_rows(s, &job, bit_tree_room(job.width), spspmm_kernels()->count);
    if (!scope_ok(s)) return NULL;
    job.pointers[0] = 0;
    for (int64_t row = 0; row < job.a.rows; row++)
        job.pointers[row + 1] += job.pointers[row];

    int64_t count = job.pointers[job.a.rows];
    job.wide = index_needs_wide(job.a.rows, job.width, count);
    tn_tensor *columns = index_array_new(s, count, job.wide),
              *values = op_allocate(s, dtype, TN_SHAPE(count));
    job.dtype = dtype;
    job.columns = index_data(columns);
    job.values = index_data(values);
    job.a_values = sorted_values(s, a->grid, a->values, dtype);
    job.b_values = sorted_values(s, b->grid, b->values, dtype);
    run_rows(s, &job, bit_tree_room(job.width), spspmm_kernels()->fill);
    grid c = grid_from_pointers(s, TN_SHAPE(job.a.rows, job.width), pointers, columns, FACTS_COALESCED);
    return sparse_new(s, c, recorded(s, values, a, b, c));
}

static tn_sparse *compacted(tn_scope *s, const tn_sparse *a, int axis, tn_tensor **origins) {
    if (!scope_ok(s)) return NULL;
    return sparse_new(s, grid_along(grid_compacted(s, grid_along(a->grid, axis), NULL, origins), axis),
                      a->values);
}

/* Leaves out the empty lines of all three axes, which keeps the others in order, and numbers them back after.
 */
static tn_sparse *multiply_compacted(tn_scope *s, const tn_sparse *a, tn_sparse *b, tn_dtype dtype) {
    tn_tensor *rows = NULL, *inner = NULL, *columns = NULL;
    const tn_sparse *left = compacted(s, compacted(s, a, 0, &rows), 1, &inner);
    tn_sparse *c = multiply(s, left, compacted(s, tn_sparse_take(s, b, inner, 0), 1, &columns), dtype);
    grid g =
        grid_new(s, TN_SHAPE(a->shape[0], b->shape[1]), sparse_pick(s, rows, tn_sparse_row_indices(s, c)),
                 sparse_pick(s, columns, tn_sparse_column_indices(s, c)), FACTS_COALESCED);
    return sparse_new(s, g, sparse_operand(c));
}

tn_sparse *tn_spspmm(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, "spspmm", MATRICES(a, b))) return NULL;
    if (sparse_require_scalar_values(s, a) && sparse_require_scalar_values(s, b) &&
        a->shape[1] != b->shape[0])
        tn_fail(s, TN_ERR_SHAPE, "inner sizes differ: %s and %s", SPARSE_LABEL(a), SPARSE_LABEL(b));
    tn_dtype dtype = op_promote(s, call.operands), working = sparse_product_dtype(dtype);
    if (s->device != TN_CPU) backend_lacks_kernel(s);
    if (!scope_ok(s)) return op_end(&call, NULL);
    bool scattered = grid_is_mostly_empty(a->grid) || grid_is_mostly_empty(b->grid) ||
                     grid_is_mostly_empty(grid_along(b->grid, 1));
    tn_sparse *c = scattered ? multiply_compacted(s, a, b, working) : multiply(s, a, b, working);
    tn_tensor *values = tn_astype(s, sparse_operand(c), dtype);
    return op_end(&call, tn_sparse_with_values(s, c, values));
}
