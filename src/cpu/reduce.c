/*
 * Folding a program's result along some axes. A tile pairs one kept axis with one reduced axis. The kept axes
 * come first, so the tiles of one block of results follow each other.
 */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"
#include "cpu/kernels/fold.h"
#include "cpu/loop.h"

enum {
    BLOCK = 1024,       /* the most results that are carried at once */
    LONG_RUN = 8192,    /* the most elements that one kernel call adds in a row */
    TILES_PER_SUM = 64, /* sums are kept on two levels, so that rounding does not pile up */
    TASKS_WANTED = 64,  /* with fewer blocks than this, the reduced axes are split as well */
    NARROW = 16,        /* rows no longer than this are joined, to fill vectors */
    TASK_ELEMENTS = 2 * POOL_GRAIN,
};

typedef struct {
    loop loop;
    const tn_scope *scope;
    fold_kernel *fold, *merge;
    dot_fold_kernel *dot; /* if not NULL, it takes the program's two factors where they lie */
    element identity;
    bool across;    /* the reduced axis is the tile's columns, rather than its rows */
    bool in_place;  /* the kernel reads the one input where it lies */
    int64_t joined; /* how many narrow rows are taken as one, or 0 */
    int64_t tiles_per_block, parts;
    char *partials; /* [parts, results] */
    int64_t size, result_count;
} reduce_job;

static void fill(const reduce_job *job, void *results, int64_t count) {
    block identity = {(char *)&job->identity, 0, 0};
    job->loop.copies->copy[job->size]((block){results, 0, job->size}, identity, 1, count);
}

static void fold_joined_rows(const reduce_job *job, void *results, block x, int64_t rows, int64_t columns) {
    alignas(64) element totals[NARROW * NARROW];
    int64_t groups = rows / job->joined, done = groups * job->joined;
    fill(job, totals, job->joined * columns);
    job->fold(totals, x.data, job->joined * x.row_stride, groups, job->joined * columns);
    job->merge(results, totals, columns * job->size, job->joined, columns);
    if (done < rows) job->fold(results, block_at(x, done, 0), x.row_stride, rows - done, columns);
}

static void fold_tiles(const reduce_job *job, loop_cursor *c, int64_t tiles, void *results) {
    const program *p = job->loop.program;
    for (int64_t tile = 0; tile < tiles; tile++, loop_advance(c)) {
        if (job->dot) {
            job->dot(results, loop_block(c, 0), loop_block(c, p->input_count - 1), c->rows, c->columns);
        } else if (job->joined) {
            fold_joined_rows(job, results, loop_block(c, 0), c->rows, c->columns);
        } else if (job->in_place) {
            block x = loop_block(c, 0);
            job->fold(results, x.data, x.row_stride, c->rows, c->columns);
        } else {
            loop_evaluate(c, NULL);
            int64_t row_stride = c->columns * dtype_size(p->steps[p->results[0]].dtype);
            job->fold(results, c->values[p->results[0]], row_stride, c->rows, c->columns);
        }
    }
}

/* A task is one part of the reduced axes, for one block of results. */
static void reduce_tasks(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const reduce_job *job = context;
    const loop *l = &job->loop;
    int output = l->program->input_count;
    int64_t per_part = divide_up(job->tiles_per_block, job->parts);
    alignas(64) element total[BLOCK], recent[BLOCK];
    loop_cursor c;
    loop_start(&c, l);
    for (int64_t task = begin; task < end; task++) {
        int64_t part = task % job->parts, first = part * per_part;
        int64_t tiles = smaller(per_part, job->tiles_per_block - first);
        loop_seek(&c, task / job->parts * job->tiles_per_block + first);
        int64_t count = job->across ? c.rows : c.columns;
        block to = {job->partials + part * job->result_count * job->size + c.offsets[output], 0,
                    (job->across ? &l->rows : &l->columns)->strides[output]};
        fill(job, total, count);
        fold_tiles(job, &c, smaller(tiles, TILES_PER_SUM), total);
        for (tiles -= TILES_PER_SUM; tiles > 0; tiles -= TILES_PER_SUM) {
            if (scope_should_stop(job->scope)) return;
            fill(job, recent, count);
            fold_tiles(job, &c, smaller(tiles, TILES_PER_SUM), recent);
            job->merge(total, recent, 0, 1, count);
        }
        l->copies->copy[job->size](to, (block){(char *)total, 0, job->size}, 1, count);
    }
}

/* Whether the program is only an input, which a kernel takes as it is. */
static bool folds_its_input(const program *p, reduction kind, bool across) {
    bool widens = p->step_count == 2 && p->steps[1].kind == STEP_CAST && dtype_is_half(p->steps[0].dtype);
    const fold_pair *pair = &fold_kernels()->folds[kind][p->steps[0].dtype];
    return p->input_count == 1 && (p->step_count == 1 || widens) && (across ? pair->across : pair->down);
}

/* The kernel for a program that only multiplies its inputs, if they are contiguous along `axis`; or NULL. */
static dot_fold_kernel *dot_kernel(const loop *l, int axis) {
    const program *p = l->program;
    const program_step *last = &p->steps[p->step_count - 1];
    if (p->step_count != p->input_count + 1 || last->kind != STEP_APPLY || last->operation != OP_multiply)
        return NULL;
    for (int k = 0; k < p->input_count; k++)
        if (l->nest.axes[axis].strides[k] != l->nest.element_sizes[k]) return NULL;
    return p->input_count ? fold_kernels()->dots[last->dtype] : NULL;
}

/* How many rows to take as one, if they are many and narrow and follow each other in memory; or 0. */
static int64_t rows_to_join(const nest *n, const nest_axis *rows, const nest_axis *columns) {
    bool follow =
        columns->strides[0] == n->element_sizes[0] && rows->strides[0] == columns->size * n->element_sizes[0];
    if (!follow || columns->size > NARROW || rows->size < (int64_t)NARROW * NARROW) return 0;
    return NARROW * divide_up(4, columns->size);
}

/* Runs along memory, unless that way is too short to fill a vector and the other is longer. Returns the
 * number of blocks. */
static int64_t cut_into_tiles(reduce_job *job, reduction kind) {
    loop *l = &job->loop;
    const program *p = l->program;
    nest_split split = nest_for_reduction(&l->nest, p);
    bool inner_is_reduced = split.reduces_innermost;
    int kept = split.kept_rank - 1, reduced = l->nest.rank - 1;
    int64_t kept_size = l->nest.axes[kept].size, reduced_size = l->nest.axes[reduced].size;
    job->joined = folds_its_input(p, kind, false)
                      ? rows_to_join(&l->nest, &l->nest.axes[reduced], &l->nest.axes[kept])
                      : 0;
    job->across = inner_is_reduced ? reduced_size >= smaller(24, kept_size)
                                   : !job->joined && kept_size < smaller(4, reduced_size);

    int row_axis = job->across ? kept : reduced, column_axis = job->across ? reduced : kept;
    job->dot = job->across && kind == REDUCE_SUM ? dot_kernel(l, column_axis) : NULL;
    job->in_place = job->dot || (folds_its_input(p, kind, job->across) &&
                                 l->nest.axes[column_axis].strides[0] == l->nest.element_sizes[0]);
    int64_t elements = job->in_place ? LONG_RUN : smaller(l->capacity, job->across ? 2 * BLOCK : BLOCK);
    int64_t columns =
        smaller(l->nest.axes[column_axis].size, job->across ? elements : smaller(elements, BLOCK));
    /* Short rows are gathered together, so that their cache lines are fetched once. */
    if (job->across != inner_is_reduced && !job->in_place)
        columns = smaller(columns, larger(elements / l->nest.axes[row_axis].size / 16 * 16, 16));
    int64_t rows = elements / columns;
    loop_cut(l, row_axis, column_axis,
             job->joined ? round_up(rows, 4 * job->joined) : smaller(rows, BLOCK / 4), columns);
    job->tiles_per_block = nest_count(&l->nest, kept + 1, l->nest.rank);
    return nest_count(&l->nest, 0, kept + 1);
}

void cpu_reduce(tn_scope *s, const program *p, reduction kind) {
    tn_tensor *out = p->outputs[0];
    reduce_job job;
    loop *l = &job.loop;
    loop_open(l, p);
    job.scope = s;
    job.identity = reduction_identity(kind, out->dtype);
    job.size = dtype_size(out->dtype);
    job.result_count = out->count;
    if (shape_product(shape_ints(&p->shape), 0, p->shape.rank) == 0) {
        fill(&job, out->data, out->count);
        return;
    }
    int64_t blocks = cut_into_tiles(&job, kind);
    const fold_pair *folds = fold_kernels()->folds[kind];
    const fold_pair *pair = &folds[p->steps[job.in_place ? 0 : p->results[0]].dtype];
    job.fold = job.across ? pair->across : pair->down;
    job.merge = folds[out->dtype].down;

    int64_t tiles_per_task = divide_up(TASK_ELEMENTS, l->tile_rows * l->tile_columns);
    int64_t tasks_wanted =
        out->count < BLOCK / 4 ? TASKS_WANTED : TASKS_WANTED / 4; /* parts have to be merged */
    int64_t per_part =
        larger(tiles_per_task, divide_up(job.tiles_per_block, divide_up(tasks_wanted, blocks)));
    job.parts = divide_up(job.tiles_per_block, per_part);
    job.partials = job.parts == 1 ? out->data : scope_scratch(s, job.parts, tn_bytes(out));
    if (!job.partials) return;
    pool_run_cancellable(s, blocks * job.parts, tiles_per_task / job.tiles_per_block, reduce_tasks, &job);
    if (job.parts == 1 || !scope_ok(s)) return;
    fill(&job, out->data, out->count);
    job.merge(out->data, job.partials, (int64_t)tn_bytes(out), job.parts, out->count);
}
