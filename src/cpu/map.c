/* Running a program over its shape, into its outputs. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/cpu.h"
#include "cpu/kernels/broadcast.h"
#include "cpu/loop.h"
#include "cpu/prefetch.h"
#include "tensor/convert.h"

enum {
    TILE_BYTES = 4096,          /* a few tiles of this size stay in the first-level cache */
    STREAMED_TILE_BYTES = 1024, /* short enough that reading and writing memory overlap */
    REPEATED_TILE_BYTES = 512,  /* better still, where a row is long enough to repeat many */
    LONG_ROW = 64,              /* worth a kernel call of its own */
    TINY_TILE = 64,         /* with fewer elements in its last two axes, a tile takes a long axis instead */
    CROSSED_TILE_SIDE = 64, /* whole cache lines along both axes */
    STREAM_FROM_BYTES = 12 << 20, /* an output this large would only push its inputs out of the cache */
};

typedef struct {
    loop loop;
    bool streams;
    bool writes_in_place; /* the last step goes straight to the one output */
    bool repeats;         /* loop_repeat may be used */
} map_job;

static void store(const map_job *job, const loop_cursor *c, int output) {
    const loop *l = &job->loop;
    int operand = l->program->input_count + output;
    int64_t size = l->nest.element_sizes[operand], rows = c->rows, columns = c->columns;
    if (l->in_one_run[operand]) {
        columns *= rows;
        rows = 1;
    }
    block to = loop_block(c, operand),
          from = {(char *)c->values[l->program->results[output]], columns * size, size};
    if (l->in_one_run[operand]) to.column_stride = size;
    if (to.data != from.data)
        (job->streams ? l->copies->stream : l->copies->copy[size])(to, from, rows, columns);
}

/* Steps take turns on a tile, so memory would stand idle during most of them unless it is asked ahead. */
static ALWAYS_INLINE void fetch_ahead(const loop_cursor *c, int input) {
    const loop *l = c->loop;
    block tile = loop_block(c, input);
    int64_t size = l->nest.element_sizes[input], next = l->nest.axes[l->column_axis].strides[input];
    bool crossed = !l->in_one_run[input];
    if (crossed && tile.row_stride != size) return;
    int64_t runs = crossed ? c->columns : 1, bytes = c->rows * (crossed ? 1 : c->columns) * size;
    for (int64_t run = 0, at = crossed ? next : 2 * next; run < runs; run++, at += tile.column_stride)
        prefetch_lines_l2(tile.data, at, bytes);
}

static void map_tiles(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const map_job *job = context;
    const program *p = job->loop.program;
    loop_cursor c;
    loop_start(&c, &job->loop);
    loop_seek(&c, begin);
    for (int64_t tile = begin; tile < end; tile++) {
        if (tile > begin) loop_advance(&c);
        for (int input = 0; job->streams && input < p->input_count; input++)
            fetch_ahead(&c, input);
        loop_evaluate(&c, job->writes_in_place ? loop_block(&c, p->input_count).data : NULL);
        for (int output = 0; output < p->output_count; output++)
            store(job, &c, output);
        if (job->repeats) tile += loop_repeat(&c, end - tile - 1, job->streams);
    }
    if (job->streams) job->loop.copies->finish_streaming();
}

/* An axis along which some input is contiguous, while it strides over cache lines along the last; or -1. */
static int crossing_axis(const loop *l) {
    const nest_axis *inner = &l->nest.axes[l->nest.rank - 1];
    for (int k = 0; k < l->program->input_count; k++)
        for (int axis = 0; axis < l->nest.rank - 1 && magnitude(inner->strides[k]) > l->nest.element_sizes[k];
             axis++)
            if (l->nest.axes[axis].strides[k] == l->nest.element_sizes[k]) return axis;
    return -1;
}

/* Whether tiles that run down the last axis but one would leave fewer operands to be transposed. */
static bool most_run_down(const loop *l) {
    const nest_axis *last = &l->nest.axes[l->nest.rank - 1];
    int lead = 0;
    for (int k = 0; k < l->nest.operand_count; k++)
        lead += (last[-1].strides[k] == l->nest.element_sizes[k]) -
                (last->strides[k] == l->nest.element_sizes[k]);
    return lead > 0;
}

/* Whether one kernel can take the operands as they lie, so that nothing bounds a tile. */
static bool needs_no_buffers(const loop *l) {
    const program *p = l->program;
    bool direct = p->output_count == 1 && p->step_count <= p->input_count + 1;
    for (int k = 0; k < l->nest.operand_count; k++)
        direct &= l->nest.axes[l->nest.rank - 1].strides[k] == l->nest.element_sizes[k];
    return direct;
}

/*
 * If the program is one formula whose kernel can take an input that is broadcast along the last axis as it
 * lies, gives the step that kernel and returns the input's number. Otherwise returns -1.
 */
static int use_broadcast_kernel(loop *l) {
    const program *p = l->program;
    const program_step *step = &p->steps[2];
    const nest_axis *last = &l->nest.axes[l->nest.rank - 1];
    if (p->output_count > 1 || p->input_count != 2 || p->step_count != 3 || step->kind != STEP_APPLY ||
        p->steps[0].dtype != TN_F32 || last->size < LONG_ROW || last->strides[2] != sizeof(float))
        return -1;
    int single = last->strides[step->arguments[0]] != 0;
    if (last->strides[step->arguments[single]] || last->strides[step->arguments[!single]] != sizeof(float))
        return -1;
    map_kernel *kernel = broadcast_kernels()->find(step->operation, single);
    if (!kernel) return -1;
    l->steps[2].kernel = kernel;
    return step->arguments[single];
}

static bool should_stream(const loop *l) {
    const program *p = l->program;
    int output = p->input_count;
    bool streams =
        p->output_count == 1 && tn_bytes(p->outputs[0]) >= STREAM_FROM_BYTES && p->outputs[0]->contiguous;
    for (int k = 0; k < output && streams; k++)
        streams = l->nest.bases[k] != l->nest.bases[output];
    return streams;
}

/* If the last two axes make only a tiny tile, the nearest long axis; or -1. */
static int long_outer_axis(const loop *l) {
    if (nest_count(&l->nest, l->nest.rank - 2, l->nest.rank) >= TINY_TILE) return -1;
    int axis = l->nest.rank - 3;
    while (axis >= 0 && l->nest.axes[axis].size < TINY_TILE)
        axis--;
    return axis;
}

static int64_t cut_into_tiles(loop *l, bool streams) {
    int row_axis = l->nest.rank - 2, column_axis = l->nest.rank - 1, crossing = crossing_axis(l);
    int64_t columns = l->nest.axes[column_axis].size;
    if (!streams && needs_no_buffers(l) && (columns >= LONG_ROW || l->nest.axes[row_axis].size == 1))
        return loop_cut(l, row_axis, column_axis, 1, POOL_GRAIN);
    int single = streams ? -1 : use_broadcast_kernel(l);
    if (single >= 0) {
        int64_t tiles = loop_cut(l, row_axis, column_axis, 1, POOL_GRAIN);
        l->in_one_run[single] = true; /* of one element */
        return tiles;
    }

    int64_t bytes = !streams ? TILE_BYTES : columns >= POOL_GRAIN ? REPEATED_TILE_BYTES : STREAMED_TILE_BYTES;
    int64_t elements = smaller(l->capacity, bytes / l->widest);
    if (crossing >= 0) {
        nest_move_axis(&l->nest, crossing, row_axis);
        if (!streams && most_run_down(l)) nest_move_axis(&l->nest, row_axis, column_axis);
        elements = smaller(l->capacity, (int64_t)CROSSED_TILE_SIDE * CROSSED_TILE_SIDE);
        columns = smaller(l->nest.axes[column_axis].size,
                          larger(CROSSED_TILE_SIDE, elements / l->nest.axes[row_axis].size));
    }
    columns = smaller(columns, elements);
    int64_t rows = elements / columns;
    int long_axis = crossing >= 0 ? -1 : long_outer_axis(l);
    if (long_axis >= 0) return loop_cut(l, l->nest.rank - 1, long_axis, columns, rows);
    return loop_cut(l, row_axis, column_axis, rows > 16 ? rows / 16 * 16 : rows, columns);
}

static void map_in_tiles(tn_scope *s, const program *p) {
    map_job job;
    loop *l = &job.loop;
    loop_open(l, p);
    nest_for_map(&l->nest, p, 2);
    job.streams = should_stream(l) && long_outer_axis(l) < 0;
    int64_t tiles = cut_into_tiles(l, job.streams);
    job.writes_in_place = p->output_count == 1 && !job.streams && l->in_one_run[p->input_count];
    job.repeats = p->output_count == 1 && l->in_one_run[p->input_count] &&
                  !step_is_leaf(&p->steps[p->step_count - 1]) && !(job.streams && l->tile_rows > 1);
    /* Each chunk fills its constants and finds its place anew, so chunks grow once there are enough. */
    int64_t share = p->outputs[0]->count / (8L * tn_scope_threads(s));
    int64_t chunk = job.streams ? 8L * POOL_GRAIN : smaller(larger(share, POOL_GRAIN), 4L * POOL_GRAIN);
    pool_run_cancellable(s, tiles, tiles == 1 ? 1 : chunk / (l->tile_rows * l->tile_columns), map_tiles,
                         &job);
}

/* Whether the program is one tile, and one step on inputs that lie as its output does. */
static bool needs_no_plan(const program *p) {
    const tn_tensor *out = p->outputs[0];
    if (p->output_count > 1 || p->step_count != p->input_count + 1 || !p->input_count ||
        out->count > POOL_GRAIN || !out->contiguous)
        return false;
    for (int k = 0; k < p->input_count; k++)
        if (p->inputs[k]->count != out->count || !p->inputs[k]->contiguous) return false;
    return true;
}

/* Makes the 16-bit operand that step `number` of `p` widens, or equals, a step of `direct`. Returns that, or
 * -1. */
static int narrow_operand(program *direct, const program *p, int number, tn_dtype dtype) {
    const program_step *step = &p->steps[number], *input = &p->steps[step->arguments[0]];
    if (step->kind == STEP_CAST && input->kind == STEP_INPUT && input->dtype == dtype)
        return program_input(direct, p->inputs[input->index]);
    if (step->kind != STEP_CONSTANT) return -1;
    float value = step->constant.f32;
    element half = {.u64 = 0};
    half.u16 = dtype == TN_F16 ? f16_from_f32(value) : bf16_from_f32(value);
    bool exact = value == (dtype == TN_F16 ? f32_from_f16(half.u16) : f32_from_bf16(half.u16));
    return exact ? program_constant(direct, dtype, half) : -1;
}

/* Writes `p` without its casts, if it is a lone formula on 16-bit floats that one kernel does. */
static bool drop_casts(program *direct, const program *p) {
    const program_step *last = &p->steps[p->step_count - 1], *apply = &p->steps[last->arguments[0]];
    tn_dtype dtype = last->dtype;
    if (p->output_count > 1 || last->kind != STEP_CAST || !dtype_is_half(dtype) ||
        apply->kind != STEP_APPLY || apply->dtype != TN_F32 || !formula_kernels_for(dtype) ||
        !formula_kernel(apply->operation, dtype))
        return false;
    direct->shape = p->shape;
    direct->input_count = direct->step_count = 0;
    int a = narrow_operand(direct, p, apply->arguments[0], dtype);
    int b = narrow_operand(direct, p, apply->arguments[1], dtype);
    if (a < 0 || b < 0) return false;
    direct->output_count = 1;
    direct->outputs[0] = p->outputs[0];
    direct->results[0] = (uint8_t)program_apply(direct, apply->operation, a, b);
    return true;
}

/* Kept out of line for its stack. */
static NEVER_INLINE void map_planned(tn_scope *s, const program *p) {
    program direct;
    map_in_tiles(s, drop_casts(&direct, p) ? &direct : p);
}

void cpu_map(tn_scope *s, const program *p) {
    if (!needs_no_plan(p)) {
        map_planned(s, p);
        return;
    }
    /* Inputs are numbered as their steps are, since they all come before the one other step. */
    const program_step *step = &p->steps[p->input_count];
    const uint8_t *in = step->arguments;
    loop_kernel(p, step)(p->outputs[0]->data, p->inputs[in[0]]->data, p->inputs[in[1]]->data,
                         p->inputs[in[2]]->data, p->inputs[in[3]]->data, p->outputs[0]->count);
}
