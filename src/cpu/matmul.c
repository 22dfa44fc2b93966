/* Running a matrix product by its plan. */
#include "cpu/matmul.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"

typedef struct {
    matmul_plan plan;
    const tn_scope *s;
    const product *product;
    char *room;              /* for packing and for sums, by thread */
    int64_t partial_step;    /* bytes from one part's result to the next */
    const void *activations; /* for MATMUL_PANELS */
} matmul_job;

/* Where cut number `index` of `cuts` falls in `total`, at a multiple of `unit`. */
static int64_t cut_at(int64_t total, int64_t unit, int64_t cuts, int64_t index) {
    int64_t units = divide_up(total, unit);
    return smaller((units / cuts * index + smaller(index, units % cuts)) * unit, total);
}

/* Narrows a whole product to one task's piece. Returns the product's place in the batch. */
static int64_t narrow(const matmul_plan *plan, int64_t task, matmul_piece *p) {
    int64_t pieces = plan->row_pieces * plan->column_pieces, piece = task % pieces, whole = task / pieces;
    int64_t i = plan->down ? piece % plan->row_pieces : piece / plan->column_pieces;
    int64_t j = plan->down ? piece / plan->row_pieces : piece % plan->column_pieces;
    p->row = cut_at(plan->m, plan->row_unit, plan->row_pieces, i);
    p->rows = cut_at(plan->m, plan->row_unit, plan->row_pieces, i + 1) - p->row;
    p->column = cut_at(plan->n, plan->column_unit, plan->column_pieces, j);
    p->columns = cut_at(plan->n, plan->column_unit, plan->column_pieces, j + 1) - p->column;
    p->k = whole % plan->parts * plan->part_depth;
    p->depth = smaller(plan->part_depth, plan->k - p->k);
    return whole / plan->parts;
}

static void run_task(const matmul_job *job, int64_t task, char *room) {
    const matmul_plan *plan = &job->plan;
    matmul_piece p = {plan->a, plan->b, plan->out.elements, 0, 0, 0, plan->m, plan->n, plan->k};
    bool whole = plan->row_pieces * plan->column_pieces * plan->parts == 1;
    product_offsets offsets = product_locate(job->product, whole ? task : narrow(plan, task, &p));
    if (plan->symmetric && p.column >= p.row + p.rows) return;
    p.a.elements.data += (plan->transposed ? offsets.b : offsets.a) * dtype_size(p.a.dtype);
    p.b.elements.data += (plan->transposed ? offsets.a : offsets.b) * dtype_size(p.b.dtype);
    if (plan->buffered) {
        p.sums =
            (block){room + plan->a_bytes + plan->b_bytes, p.columns * plan->tiles.size, plan->tiles.size};
    } else {
        p.sums = block_from(p.sums, p.row, p.column);
        p.sums.data +=
            offsets.out * plan->tiles.size + (p.k ? p.k / plan->part_depth * job->partial_step : 0);
    }
    if (plan->method == MATMUL_PANELS)
        matmul_by_panels(plan, &p, job->activations);
    else if (!matmul_by_slices(job->s, plan, &p, room))
        return;
    if (!plan->buffered) return;
    if (plan->transposed) /* NOLINTNEXTLINE(readability-suspicious-call-argument) */
        matmul_finish(job->product, block_transposed(p.sums), offsets.out, p.column, p.row, p.columns,
                      p.rows);
    else
        matmul_finish(job->product, p.sums, offsets.out, p.row, p.column, p.rows, p.columns);
}

static int64_t room_bytes(const matmul_plan *plan) {
    return plan->a_bytes + plan->b_bytes + plan->sum_bytes;
}

/* For products so small that nothing is cut, packed or converted, where each call on the way would show. */
static void run_in_place(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const matmul_job *job = context;
    const matmul_plan *plan = &job->plan;
    for (int64_t place = begin; place < end; place++) {
        product_offsets at = product_locate(job->product, place);
        tile t = {plan->out.elements, plan->a.elements, plan->b.elements, plan->m, plan->k, plan->n, false};
        t.out.data += at.out * plan->tiles.size;
        t.a.data += at.a * plan->tiles.size;
        t.b.data += at.b * plan->tiles.size;
        tiles_multiply(&plan->tiles, &t, 0);
    }
}

static bool runs_in_place(const matmul_plan *plan) {
    return plan->grain > 1 && plan->row_pieces * plan->column_pieces == 1 && plan->k <= plan->depth &&
           plan->method == MATMUL_TILES && !plan->transposed && !plan->symmetric && !room_bytes(plan);
}

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
    const matmul_job *job = context;
    for (int64_t task = begin; task < end; task++)
        run_task(job, task, job->room ? job->room + worker * room_bytes(&job->plan) : NULL);
}

enum { MIRRORED_COLUMNS = 16 };

/* Each item fills in the upper triangle in a band of columns, of one part's result. */
static void mirror_bands(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const matmul_job *job = context;
    const matmul_plan *plan = &job->plan;
    for (int64_t item = begin, bands = divide_up(plan->n, MIRRORED_COLUMNS); item < end; item++) {
        block sums = plan->out.elements;
        sums.data += item / bands * job->partial_step;
        matrix lower = matrix_over(block_transposed(sums), plan->dtype);
        int64_t first = item % bands * MIRRORED_COLUMNS,
                last = smaller(first + MIRRORED_COLUMNS, plan->n) - 1;
        if (first)
            matrix_read(block_from(sums, 0, first), plan->dtype, &lower, 0, first, first, last + 1 - first);
        for (int64_t row = first; row < last; row++)
            matrix_read(block_from(sums, row, row + 1), plan->dtype, &lower, row, row + 1, 1, last - row);
    }
}

static void run_job(tn_scope *s, matmul_job *job) {
    const matmul_plan *plan = &job->plan;
    size_t workers = plan->tasks <= plan->grain ? 1 : (size_t)tn_scope_threads(s);
    if (room_bytes(plan)) job->room = scope_scratch(s, workers, room_bytes(plan));
    if (plan->method == MATMUL_PANELS) job->activations = matmul_activations(s, plan, &plan->a);
    pool_run_cancellable(s, plan->tasks, plan->grain, runs_in_place(plan) ? run_in_place : run_tasks, job);
    if (plan->symmetric)
        pool_run_cancellable(s, plan->parts * divide_up(plan->n, MIRRORED_COLUMNS),
                             divide_up(POOL_GRAIN, 2 * plan->n), mirror_bands, job);
}

/* Makes `p` write its bare sums to `copies` contiguous results in working memory. Returns the elements in
 * one. */
static int64_t divert(tn_scope *s, product *p, int64_t copies) {
    int64_t count = p->m * p->n;
    for (int axis = p->batch_rank - 1; axis >= 0; axis--) {
        p->batch[axis].out_stride = count;
        count *= p->batch[axis].size;
    }
    char *sums = scope_scratch(s, copies * count, dtype_size(p->dtype));
    p->out = (product_matrix){sums, p->n, 1, .dtype = p->dtype};
    p->epilogue = NULL;
    return count;
}

/* Each part goes to a contiguous result of its own. Their sum is a product too, with a row of ones. */
static void run_in_parts(tn_scope *s, matmul_job *job) {
    const product *p = job->product;
    matmul_plan *plan = &job->plan;
    product partial = *p, total = *p;
    int64_t count = divert(s, &partial, plan->parts);
    if (!scope_ok(s)) return;
    plan->out = matrix_of(partial.out, p->m, p->n);
    if (plan->transposed) plan->out = matrix_transposed(plan->out);
    job->product = &partial;
    job->partial_step = count * plan->tiles.size;
    run_job(s, job);

    for (int axis = 0; axis < p->batch_rank; axis++) {
        total.batch[axis].a_stride = 0;
        total.batch[axis].b_stride = partial.batch[axis].out_stride;
    }
    element one = scalar_to_element(s, (scalar){TN_I64, .integer = 1}, p->dtype);
    total.batch[total.batch_rank++] = (product_axis){p->m, 0, p->n, p->out.row_stride};
    total.m = 1;
    total.k = plan->parts;
    total.a = (product_matrix){(char *)&one, 1, 0, .dtype = p->dtype};
    total.b = (product_matrix){partial.out.data, count, 1, .dtype = p->dtype};
    *job = (matmul_job){.s = s, .product = &total};
    matmul_make_plan(plan, &total, 1);
    run_job(s, job);
}

static void matmul(tn_scope *s, const product *p);

/* An encoding's kernel has its activations made for one matrix, so it takes a batch a matrix at a time. */
static void run_one_by_one(tn_scope *s, const product *p) {
    tn_mark mark = tn_scope_mark(s);
    for (int64_t place = 0, count = product_batch_count(p); place < count && scope_ok(s); place++) {
        product_offsets at = product_locate(p, place);
        product one = *p;
        one.batch_rank = 0;
        one.a.data += at.a * dtype_size(p->a.dtype);
        one.b.data += at.b * dtype_size(p->b.dtype);
        one.out.data += at.out * dtype_size(p->out.dtype);
        matmul(s, &one);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

/* Few results are finished all at once, which costs less than piece by piece and lets k be cut into parts. */
static void run_then_finish(tn_scope *s, const product *p) {
    product bare = *p;
    divert(s, &bare, 1);
    if (scope_ok(s)) matmul(s, &bare);
    block sums = matrix_of(bare.out, p->m, p->n).elements;
    for (int64_t place = 0, count = product_batch_count(p); place < count && scope_ok(s); place++)
        matmul_finish(p, block_from(sums, place * p->m, 0), product_locate(p, place).out, 0, 0, p->m, p->n);
}

static void matmul(tn_scope *s, const product *p) {
    if ((p->epilogue || p->out.dtype != p->dtype) &&
        product_batch_count(p) * p->m * p->n <= MATMUL_FEW_RESULTS) {
        run_then_finish(s, p);
        return;
    }
    if (matmul_by_cblas(p)) return;
    matmul_job job = {.s = s, .product = p};
    matmul_make_plan(&job.plan, p, tn_scope_threads(s));
    if (job.plan.method == MATMUL_PANELS && p->batch_rank)
        run_one_by_one(s, p);
    else
        (job.plan.parts > 1 ? run_in_parts : run_job)(s, &job);
}

const struct product_entries cpu_products = {matmul, true, &cpu_encodings};
