/*
 * Sparse times sparse, on the host, a row at a time: one pass counts each row of the result and another fills
 * it. A row's sums gather in a dense array, and a tree of bits gives back its columns in order with no sort.
 */
#include "sparse/matrix.h"

#include "base/pool.h"

#include <string.h>
#include <tenon/grad.h>

enum { MOST_LEVELS = 11 };

/* Bit `i` of a level says whether word `i` of the level below has a bit set. The lowest has one for each
 * column. */
typedef struct {
    int levels;
    int64_t starts[MOST_LEVELS + 1]; /* in words; the last is their number */
} bit_tree;

typedef struct {
    csr_view a, b, c;
    void *a_values, *b_values, *c_values; /* in a backward pass, gradients at `a` and `c` stand for theirs */
    int64_t columns, longest_row;
    int64_t *pointers; /* of the result, while it is made */
    tn_tensor *across;
    bit_tree tree;
    char *scratch; /* for each worker, zeros: a slot of 8 bytes for each column, the tree, and two lists */
    int64_t scratch_bytes;
} product;

static bit_tree bit_tree_for(int64_t columns) {
    bit_tree tree = {0};
    do {
        columns = divide_up(larger(columns, 1), 64);
        tree.starts[tree.levels + 1] = tree.starts[tree.levels] + columns;
        tree.levels++;
    } while (columns > 1);
    return tree;
}

/* Clears the tree, and returns its columns in order, in one of the two lists. */
static const int64_t *bit_tree_drain(const bit_tree *tree, uint64_t *words, int64_t *list, int64_t *spare) {
    list[0] = 0;
    for (int64_t level = tree->levels - 1, count = 1; level >= 0; level--) {
        uint64_t *own = words + tree->starts[level];
        int64_t found = 0, *filled = spare;
        for (int64_t k = 0; k < count; k++) {
            for (uint64_t bits = own[list[k]]; bits; bits &= bits - 1)
                filled[found++] = list[k] * 64 + __builtin_ctzll(bits);
            own[list[k]] = 0;
        }
        count = found;
        spare = list;
        list = filled;
    }
    return list;
}

static SPECIALISED int64_t start_of(const csr_view *m, int64_t row) {
    return index_get(m->pointers, row, m->wide);
}

static SPECIALISED int64_t column_of(const csr_view *m, int64_t k) {
    return index_get(m->columns, k, m->wide);
}

/* Asks for the row of `b` that a later entry of `a` will meet, and for where the one after that starts. */
static SPECIALISED void fetch_row(const csr_view *a, const csr_view *b, int64_t i, const char *values,
                                  int64_t size) {
    enum { AHEAD = 8 };
    if (i + 2L * AHEAD >= a->count) return;
    int64_t index_size = b->wide ? 8 : 4, start = start_of(b, column_of(a, i + AHEAD));
    __builtin_prefetch((const char *)b->pointers + column_of(a, i + 2L * AHEAD) * index_size);
    __builtin_prefetch((const char *)b->columns + start * index_size);
    if (values) __builtin_prefetch(values + start * size);
}

static void *scratch_of(const product *p, int worker) {
    return p->scratch + worker * p->scratch_bytes;
}

static void count_task(void *context, int64_t begin, int64_t end, int worker) {
    const product *p = context;
    const csr_view a = p->a, b = p->b;
    int64_t *seen_in = scratch_of(p, worker);
    for (int64_t row = begin; row < end; row++) {
        int64_t count = 0;
        for (int64_t i = start_of(&a, row); i < start_of(&a, row + 1); i++) {
            int64_t inner = column_of(&a, i);
            fetch_row(&a, &b, i, NULL, 0);
            for (int64_t j = start_of(&b, inner), stop = start_of(&b, inner + 1); j < stop; j++) {
                int64_t column = column_of(&b, j);
                count += seen_in[column] != row + 1;
                seen_in[column] = row + 1;
            }
        }
        p->pointers[row + 1] = count;
    }
}

#define FILL_TASK(name, T)                                                                           \
    static void name(void *context, int64_t begin, int64_t end, int worker) {                        \
        const product p = *(const product *)context;                                                 \
        T *sums = scratch_of(&p, worker);                                                            \
        uint64_t *words = (uint64_t *)scratch_of(&p, worker) + p.columns;                            \
        int64_t *lists = (int64_t *)words + p.tree.starts[p.tree.levels];                            \
        for (int64_t row = begin; row < end; row++) {                                                \
            for (int64_t i = start_of(&p.a, row); i < start_of(&p.a, row + 1); i++) {                \
                T weight = ((const T *)p.a_values)[i];                                               \
                fetch_row(&p.a, &p.b, i, p.b_values, sizeof(T));                                     \
                int64_t inner = column_of(&p.a, i), stop = start_of(&p.b, inner + 1);                \
                for (int64_t j = start_of(&p.b, inner); j < stop; j++) {                             \
                    int64_t bit = column_of(&p.b, j);                                                \
                    sums[bit] += weight * ((const T *)p.b_values)[j];                                \
                    for (int level = 0; level < p.tree.levels; level++, bit >>= 6)                   \
                        words[p.tree.starts[level] + (bit >> 6)] |= (uint64_t)1 << (bit & 63);       \
                }                                                                                    \
            }                                                                                        \
            const int64_t *column = bit_tree_drain(&p.tree, words, lists, lists + p.longest_row);    \
            for (int64_t k = p.pointers[row], stop = p.pointers[row + 1]; k < stop; k++, column++) { \
                index_set(p.across->data, k, *column, p.c.wide);                                     \
                ((T *)p.c_values)[k] = sums[*column];                                                \
                sums[*column] = 0;                                                                   \
            }                                                                                        \
        }                                                                                            \
    }

FILL_TASK(fill_f32, float)
FILL_TASK(fill_f64, double)
FILL_TASK(fill_u64, uint64_t)

/* Runs `task` over the rows of `a`, in chunks of about equal work, with `slots` zeroed words for each worker.
 */
static void run_rows(tn_scope *s, product *p, int64_t slots, pool_task *task) {
    tn_mark mark = tn_scope_mark(s);
    int64_t rows = p->a.rows,
            per_row = (1 + p->a.count / larger(rows, 1)) * (1 + p->b.count / larger(p->b.rows, 1));
    int64_t grain = divide_up(POOL_GRAIN / 4, per_row);
    size_t workers = rows > grain ? (size_t)tn_scope_threads(s) : 1;
    p->scratch_bytes = round_up(slots * 8, MEMORY_ALIGNMENT);
    p->scratch = scope_scratch(s, workers, (size_t)p->scratch_bytes);
    if (!p->scratch) return;
    memset(p->scratch, 0, workers * (size_t)p->scratch_bytes);
    pool_run(s, rows, grain, task, p);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

/* The values of a matrix in sorted order, unrecorded. */
static void *sorted_values(tn_scope *s, grid g, tn_tensor *values, tn_dtype dtype) {
    return index_data(
        op_packed(s, sparse_pick(s, tn_detach(s, values), grid_array(s, g, ARRAY_ORDER)), dtype));
}

/* Sets the gradient at `a`, in stored order, from that at `c`. Each column of `b` that it meets is in `c`. */
static void gradient_task(void *context, int64_t begin, int64_t end, int worker) {
    const product *p = context;
    const double *b_values = p->b_values, *dc = p->c_values;
    double *dense = scratch_of(p, worker), *da = p->a_values;
    for (int64_t row = begin; row < end; row++) {
        for (int64_t k = start_of(&p->c, row); k < start_of(&p->c, row + 1); k++)
            dense[column_of(&p->c, k)] = dc[k];
        for (int64_t i = start_of(&p->a, row); i < start_of(&p->a, row + 1); i++) {
            double total = 0;
            for (int64_t inner = column_of(&p->a, i), j = start_of(&p->b, inner);
                 j < start_of(&p->b, inner + 1); j++)
                total += dense[column_of(&p->b, j)] * b_values[j];
            da[csr_entry(&p->a, i)] = total;
        }
    }
}

static tn_tensor *left_gradient(tn_scope *s, grid a, grid b, grid c, tn_tensor *b_values, tn_tensor *dc) {
    tn_tensor *da = op_allocate(s, TN_F64, TN_SHAPE(a.pattern->count));
    product p = {.a = grid_csr(s, a), .b = grid_csr(s, b), .c = grid_csr(s, c), .a_values = index_data(da)};
    p.c_values = sorted_values(s, c, dc, TN_F64);
    p.b_values = sorted_values(s, b, b_values, TN_F64);
    run_rows(s, &p, grid_size(b, 1), gradient_task);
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
    product p = {
        .a = grid_csr(s, a->grid), .b = grid_csr(s, b->grid), .columns = b->shape[1], .longest_row = 1};
    p.pointers = index_data(pointers);
    run_rows(s, &p, p.columns, count_task);
    if (!scope_ok(s)) return NULL;
    p.pointers[0] = 0;
    for (int64_t row = 0; row < p.a.rows; row++) {
        p.longest_row = larger(p.longest_row, p.pointers[row + 1]);
        p.pointers[row + 1] += p.pointers[row];
    }

    int64_t count = p.pointers[p.a.rows];
    tn_tensor *values = op_allocate(s, dtype, TN_SHAPE(count));
    p.c.wide = index_needs_wide(p.a.rows, p.columns, count);
    p.across = index_array_new(s, count, p.c.wide);
    p.a_values = sorted_values(s, a->grid, a->values, dtype);
    p.b_values = sorted_values(s, b->grid, b->values, dtype);
    p.c_values = index_data(values);
    p.tree = bit_tree_for(p.columns);
    run_rows(s, &p, p.columns + p.tree.starts[p.tree.levels] + 2 * p.longest_row,
             dtype == TN_F32   ? fill_f32
             : dtype == TN_F64 ? fill_f64
                               : fill_u64);
    grid c = grid_from_pointers(s, TN_SHAPE(p.a.rows, p.columns), pointers, p.across, FACTS_COALESCED);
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
