/* Running programs: each map or reduction is one kernel, cached by its steps. */
#include "cuda/source.h"

#include <string.h>

enum {
    WIDTH = 4,            /* elements to a thread, where they can be moved in one instruction */
    WIDE_FROM = 1 << 15,  /* below this a kernel is all launch, and a second variant not worth compiling */
    ARGUMENT_WORDS = 500, /* a kernel may have 4 KiB of parameters */
    BLOCKS_WANTED = 1024, /* with fewer, a reduction is split into parts */
    ITEMS_PER_PART = 16,  /* for each thread, at the least */
};

typedef struct {
    const program *program;
    nest nest;
    program_key key;
    bool dry_run;
} program_launch;

static void describe(program_launch *l, const program *p) {
    l->program = p;
    l->dry_run = false;
    memset(&l->key, 0, offsetof(program_key, steps));
    l->key.width = 1;
    l->key.rank = (uint8_t)l->nest.rank;
    l->key.wide_counts = nest_count(&l->nest, 0, l->nest.rank) > INT32_MAX;
    l->key.input_count = (uint8_t)p->input_count;
    l->key.output_count = (uint8_t)p->output_count;
    l->key.step_count = (uint8_t)p->step_count;
    memcpy(l->key.results, p->results, (size_t)p->output_count);
    for (int i = 0; i < p->step_count; i++) {
        l->key.steps[i] = p->steps[i];
        l->key.steps[i].constant.u64 = 0;
    }
}

/* Passes `struct arguments` of kernels/program.cuh, and then the others. */
static void start(tn_scope *s, const program_launch *l, int64_t threads, kernel_arguments arguments) {
    const nest *n = &l->nest;
    const program *p = l->program;
    kernel_word words[NEST_OPERANDS + NEST_AXES * (NEST_OPERANDS + 1) + PROGRAM_STEPS + 1], *next = words;
    for (int k = 0; k < n->operand_count; k++)
        *next++ = AT(n->bases[k]);
    for (int axis = 0; axis < n->rank; axis++)
        for (int k = -1; k < n->operand_count; k++)
            *next++ = INTEGER(k < 0 ? n->axes[axis].size : n->axes[axis].strides[k]);
    for (int i = 0; i < p->step_count; i++)
        if (p->steps[i].kind == STEP_CONSTANT) *next++ = INTEGER((int64_t)p->steps[i].constant.u64);
    *next++ = INTEGER(0);
    if (next - words > ARGUMENT_WORDS)
        tn_fail(s, TN_ERR_LIMIT, "%d operands of %d unmergeable axes are too many for one GPU kernel",
                n->operand_count, n->rank);
    arguments.first = words;
    size_t key_size = offsetof(program_key, steps) + (size_t)p->step_count * sizeof(program_step);
    kernel_recipe recipe = {&l->key, key_size, source_of_program};
    if (!l->dry_run)
        launch_recipe(s, recipe, threads, arguments);
    else if (threads)
        launch_prepare(s, recipe);
}

/* Whether each operand is contiguous or constant along the last axis, and aligned for WIDTH elements. */
static bool can_widen(const nest *n) {
    const nest_axis *inner = &n->axes[n->rank - 1];
    bool can = nest_count(n, 0, n->rank) >= WIDE_FROM && (n->rank == 1 || inner->size % WIDTH == 0);
    for (int k = 0; k < n->operand_count && can; k++) {
        if (inner->strides[k] == 0) continue;
        int64_t pack = WIDTH * n->element_sizes[k];
        can = inner->strides[k] == n->element_sizes[k] && (uintptr_t)n->bases[k] % (size_t)pack == 0;
        for (int axis = 0; axis < n->rank - 1; axis++)
            can &= n->axes[axis].strides[k] % pack == 0;
    }
    return can;
}

/* Runs as much of the last axis as divides by WIDTH, and leaves the nest with the rest. */
static void map_wide(tn_scope *s, program_launch *l) {
    nest_axis *inner = &l->nest.axes[l->nest.rank - 1], whole = *inner;
    l->key.width = WIDTH;
    inner->size /= WIDTH;
    for (int k = 0; k < l->nest.operand_count; k++) {
        l->key.splats |= (uint32_t)(inner->strides[k] == 0) << k;
        inner->strides[k] *= WIDTH;
    }
    int64_t threads = nest_count(&l->nest, 0, l->nest.rank);
    start(s, l, threads, ARGUMENTS(INTEGER(threads)));
    for (int k = 0; k < l->nest.operand_count; k++)
        l->nest.bases[k] += inner->size * inner->strides[k];
    *inner = whole;
    inner->size %= WIDTH;
    l->key.width = 1;
    l->key.splats = 0;
}

static void map(tn_scope *s, const program *p, bool dry_run) {
    program_launch l;
    nest_for_map(&l.nest, p, 1);
    describe(&l, p);
    l.dry_run = dry_run;
    if (can_widen(&l.nest)) map_wide(s, &l);
    int64_t threads = nest_count(&l.nest, 0, l.nest.rank);
    start(s, &l, threads, ARGUMENTS(INTEGER(threads)));
}

void cuda_map(tn_scope *s, const program *p) {
    map(s, p, false);
}

void cuda_prepare_map(tn_scope *s, const program *p) {
    map(s, p, true);
}

/* A program that takes `from` to `to`, over `shape`. */
static void plan_copy(program *p, tn_tensor *to, tn_tensor *from, tn_ints shape) {
    p->shape = shape_copy(shape);
    p->input_count = p->step_count = 0;
    p->output_count = 1;
    p->outputs[0] = to;
    p->results[0] = (uint8_t)program_cast(p, program_input(p, from), to->dtype);
}

void cuda_copy(tn_scope *s, tn_tensor *to, tn_tensor *from) {
    if (!scope_ok(s) || to->count == 0) return;
    program p;
    plan_copy(&p, to, from, tn_shape(to));
    cuda_map(s, &p);
}

static void reduce_in_parts(tn_scope *s, const program *p, reduction kind, int64_t most_parts) {
    program_launch l;
    nest_split split = nest_for_reduction(&l.nest, p);
    describe(&l, p);
    l.key.kept_rank = (uint8_t)split.kept_rank;
    l.key.reduction = kind;
    tn_tensor *out = p->outputs[0];
    int64_t items = nest_count(&l.nest, split.kept_rank, l.nest.rank), team = team_for(items);
    /* Neighbouring threads read neighbouring memory: within a team, or else across a warp of teams. */
    while (!split.reduces_innermost && team > 1 && BLOCK_THREADS / team < smaller(out->count, WARP))
        team /= 2;
    int64_t spacing = split.reduces_innermost ? 1 : BLOCK_THREADS / team;
    int64_t blocks = divide_up(out->count, BLOCK_THREADS / team);
    int64_t parts = larger(1, smaller(most_parts / blocks, items / (team * ITEMS_PER_PART)));

    tn_tensor *partials = parts > 1 ? cuda_scratch(s, out->dtype, TN_SHAPE(parts, out->count)) : out;
    if (!partials) return;
    l.nest.bases[p->input_count] = partials->data;
    start(s, &l, blocks * parts * BLOCK_THREADS,
          ARGUMENTS(INTEGER(out->count), INTEGER(items), INTEGER(parts), INTEGER(team), INTEGER(spacing),
                    INTEGER((int64_t)reduction_identity(kind, out->dtype).u64)));
    tn_tensor *flat = parts > 1 ? tensor_view(s, out, TN_SHAPE(out->count), NULL, 0) : NULL;
    if (!flat) return;
    program rest;
    plan_copy(&rest, flat, partials, tn_shape(partials));
    reduce_in_parts(s, &rest, kind, 1);
}

void cuda_reduce(tn_scope *s, const program *p, reduction kind) {
    reduce_in_parts(s, p, kind, BLOCKS_WANTED);
}
