/* Running a matrix product by its plan. */
#include "cpu/matmul.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"

enum {
    TRANSPOSED_ROWS = 64
}; /* of a panel, so that what a transposing copy writes stays in the first cache */

typedef struct {
    matmul_plan plan;
    const product *product;
    const tile_set *set;
    copy_kernel *copy;
    char *room;           /* for packing, by thread */
    int64_t partial_step; /* bytes from one part's result to the next */
} matmul_job;

/* Some rows and columns of `out`, and a range of k. */
typedef struct {
    block a, b, out;
    int64_t rows, columns, depth;
    bool add;
} piece;

/* Returns the first panel. */
static block pack_panels(const matmul_job *job, const piece *slice, char *room) {
    const matmul_plan *plan = &job->plan;
    int64_t whole = slice->b.column_stride == plan->size ? slice->columns / plan->panel : 0;
    if (whole) plan->kernels->pack(room, slice->b, slice->depth, whole);
    block first = {room, plan->panel * plan->size, plan->size};
    for (int64_t panel = whole; panel * plan->panel < slice->columns; panel++) {
        int64_t column = panel * plan->panel, width = smaller(plan->panel, slice->columns - column);
        for (int64_t k = 0; k < slice->depth; k += TRANSPOSED_ROWS)
            job->copy(block_from(first, panel * slice->depth + k, 0), block_from(slice->b, k, column),
                      smaller(TRANSPOSED_ROWS, slice->depth - k), width);
    }
    return first;
}

/* Runs one strip of rows over all the panels, which are `panel_step` bytes apart. */
static void multiply_strip(const matmul_plan *plan, tile_kernel *const *by_width, tile *t, int64_t columns,
                           int64_t panel_step) {
    for (; columns >= plan->panel; columns -= plan->panel) {
        by_width[plan->kernels->vectors](t);
        if (columns == plan->panel) return;
        t->b.data += panel_step;
        t->out.data += plan->panel * plan->size;
    }
    int64_t vectors = columns >> __builtin_ctzll((uint64_t)plan->lanes);
    if (vectors) by_width[vectors](t);
    t->columns = columns - vectors * plan->lanes;
    if (!t->columns) return;
    t->b.data += vectors * plan->kernels->vector_bytes;
    t->out.data += vectors * plan->kernels->vector_bytes;
    by_width[0](t);
}

/* The last two strips share their rows, since one of a row or two has too few sums to keep a core busy. */
static int64_t strip_rows(int64_t left) {
    return left <= TILE_ROWS ? left : left < 2L * TILE_ROWS ? (left + 1) / 2 : TILE_ROWS;
}

static void multiply_by_tiles(const matmul_job *job, const piece *slice, char *room) {
    const matmul_plan *plan = &job->plan;
    block b = plan->pack_b ? pack_panels(job, slice, room + plan->a_bytes) : slice->b;
    int64_t panel_step = plan->panel * plan->size * (plan->pack_b ? slice->depth : 1);
    int64_t group = plan->pack_a ? MATMUL_PACKED_ROWS : slice->rows;
    for (int64_t first = 0; first < slice->rows; first += group) {
        int64_t rows = smaller(group, slice->rows - first);
        block a = block_from(slice->a, first, 0);
        if (plan->pack_a) {
            block packed = {room, plan->a_bytes / MATMUL_PACKED_ROWS, plan->size};
            job->copy(packed, a, rows, slice->depth);
            a = packed;
        }
        for (int64_t row = 0, count; row < rows; row += count) {
            count = strip_rows(rows - row);
            tile t = {block_from(slice->out, first + row, 0),
                      block_from(a, row, 0),
                      b,
                      slice->depth,
                      0,
                      slice->add};
            multiply_strip(plan, job->set->tiles[count - 1], &t, slice->columns, panel_step);
        }
    }
}

static void multiply_by_dots(const matmul_job *job, const piece *slice, char *room) {
    const matmul_plan *plan = &job->plan;
    block b = slice->b;
    if (plan->pack_b) {
        b = (block){room, plan->size, plan->b_bytes / plan->n};
        job->copy(block_turned(b), block_turned(slice->b), slice->columns, slice->depth);
    }
    for (int64_t row = 0; row < slice->rows;) {
        bool many = row + DOT_ROWS <= slice->rows;
        for (int64_t column = 0; column < slice->columns; column++)
            job->set->dots[many](&(tile){block_from(slice->out, row, column), block_from(slice->a, row, 0),
                                         block_from(b, 0, column), slice->depth, 0, slice->add});
        row += many ? DOT_ROWS : 1;
    }
}

/* Where cut number `index` of `cuts` falls in `total`, at a multiple of `unit`. */
static int64_t cut_at(int64_t total, int64_t unit, int64_t cuts, int64_t index) {
    int64_t units = divide_up(total, unit);
    return smaller((units / cuts * index + smaller(index, units % cuts)) * unit, total);
}

/* Narrows a whole product to one task's piece. The piece's number is the fastest in a task's, then the part.
 */
static int64_t narrow(const matmul_job *job, int64_t task, piece *p) {
    const matmul_plan *plan = &job->plan;
    int64_t j = task % plan->column_pieces, i = task / plan->column_pieces % plan->row_pieces;
    int64_t matrix = task / plan->column_pieces / plan->row_pieces, part = matrix % plan->parts;
    int64_t row = cut_at(plan->m, TILE_ROWS, plan->row_pieces, i), k = part * plan->part_depth;
    int64_t column = cut_at(plan->n, plan->lanes, plan->column_pieces, j);
    p->rows = cut_at(plan->m, TILE_ROWS, plan->row_pieces, i + 1) - row;
    p->columns = cut_at(plan->n, plan->lanes, plan->column_pieces, j + 1) - column;
    p->depth = smaller(plan->part_depth, plan->k - k);
    p->a = block_from(p->a, row, k);
    p->b = block_from(p->b, k, column);
    p->out = block_from(p->out, row, column);
    p->out.data += part * job->partial_step;
    return matrix / plan->parts;
}

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
    const matmul_job *job = context;
    const matmul_plan *plan = &job->plan;
    char *room = job->room ? job->room + worker * (plan->a_bytes + plan->b_bytes) : NULL;
    bool whole = plan->row_pieces * plan->column_pieces * plan->parts == 1;
    for (int64_t task = begin; task < end; task++) {
        piece p = {plan->a, plan->b, plan->out, plan->m, plan->n, plan->k, false};
        product_offsets offsets = product_locate(job->product, whole ? task : narrow(job, task, &p));
        p.a.data += (plan->transposed ? offsets.b : offsets.a) * plan->size;
        p.b.data += (plan->transposed ? offsets.a : offsets.b) * plan->size;
        p.out.data += offsets.out * plan->size;
        for (int64_t k = 0; k < p.depth; k += plan->depth) {
            piece slice = {block_from(p.a, 0, k),
                           block_from(p.b, k, 0),
                           p.out,
                           p.rows,
                           p.columns,
                           smaller(plan->depth, p.depth - k),
                           k > 0};
            (plan->method == MATMUL_DOTS ? multiply_by_dots : multiply_by_tiles)(job, &slice, room);
        }
    }
}

static void run_job(tn_scope *s, matmul_job *job) {
    const matmul_plan *plan = &job->plan;
    job->set = job->product->paired ? plan->kernels->pairs : plan->kernels->by_dtype[job->product->dtype];
    job->copy = copy_kernels()->copy[plan->size];
    size_t workers = plan->tasks <= plan->grain ? 1 : (size_t)tn_scope_threads(s);
    if (plan->pack_a || plan->pack_b)
        job->room = scope_scratch(s, workers, (size_t)(plan->a_bytes + plan->b_bytes));
    pool_run_cancellable(s, plan->tasks, plan->grain, run_tasks, job);
}

/* Each part goes to a contiguous result of its own. Their sum is a product too, with a row of ones. */
static void run_in_parts(tn_scope *s, matmul_job *job) {
    const product *p = job->product;
    matmul_plan *plan = &job->plan;
    product partial = *p, total = *p;
    int64_t count = p->m * p->n;
    for (int axis = p->batch_rank - 1; axis >= 0; axis--) {
        partial.batch[axis].out_stride = total.batch[axis].b_stride = count;
        total.batch[axis].a_stride = 0;
        count *= p->batch[axis].size;
    }
    char *partials = scope_scratch(s, (size_t)(plan->parts * count), (size_t)plan->size);
    if (!partials) return;
    int64_t row_stride = p->n * plan->size;
    plan->out = plan->transposed ? (block){partials, plan->size, row_stride}
                                 : (block){partials, row_stride, plan->size};
    job->product = &partial;
    job->partial_step = count * plan->size;
    run_job(s, job);

    element one = scalar_to_element(s, (scalar){TN_I64, .integer = 1}, p->dtype);
    total.batch[total.batch_rank++] = (product_axis){p->m, 0, p->n, p->out.row_stride};
    total.paired = false;
    total.m = 1;
    total.k = plan->parts;
    total.a = (product_matrix){(char *)&one, 1, 0};
    total.b = (product_matrix){partials, count, 1};
    *job = (matmul_job){.product = &total};
    matmul_make_plan(plan, &total, 1);
    run_job(s, job);
}

static void matmul(tn_scope *s, const product *p) {
    if (matmul_by_cblas(p)) return;
    matmul_job job = {.product = p};
    matmul_make_plan(&job.plan, p, tn_scope_threads(s));
    (job.plan.parts > 1 ? run_in_parts : run_job)(s, &job);
}

const struct product_entries cpu_products = {matmul, isa_favours_bf16};
