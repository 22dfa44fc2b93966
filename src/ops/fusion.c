/* Running a fusion, and its gradient. */
#include "ops/fusion.h"

#include "backend/complex_steps.h"
#include "ops/complex.h"
#include "ops/pull_back.h"

#include <string.h>
#include <tenon/view.h>

/* What a record keeps of a pruned program, whose inputs are the record's own. Only the steps in use are
 * stored. */
typedef struct {
    shape_buffer shape;
    int step_count;
    program_step steps[PROGRAM_STEPS];
} saved_program;

static void restore(fusion *f, tn_scope *s, const grad_node *node) {
    const saved_program *saved = node->settings;
    program *p = &f->program;
    f->s = s;
    p->shape = saved->shape;
    p->input_count = (int)node->input_count;
    p->output_count = 1;
    p->step_count = saved->step_count;
    memcpy(p->inputs, node->inputs, node->input_count * sizeof(tn_tensor *));
    memcpy(p->steps, saved->steps, (size_t)saved->step_count * sizeof *saved->steps);
}

/* The gradient of a sum is that of a map with `dy` broadcast, so this serves both. */
static void fusion_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const saved_program *saved = node->settings;
    fusion f;
    if (s->recording) {
        restore(&f, s, node);
        pull_back_program(s, &f.program, node, dy, grads);
        return;
    }
    dy = tn_astype(s, dy, saved->steps[saved->step_count - 1].dtype);
    for (size_t i = 0; i < node->input_count && scope_ok(s); i++) {
        restore(&f, s, node);
        if (!grad_wanted(node, i) || !program_differentiate(&f.program, (int)i, dy, node->result)) continue;
        if (f.program.step_count == 1)
            grads[i] = tn_broadcast_to(s, dy, shape_ints(&saved->shape));
        else
            grads[i] = fusion_sum_to(&f, fusion_result(&f), node->inputs[i]);
    }
}

/* Differentiates once now, only to learn what will have to be kept. */
static uint64_t gradient_reads(const program *forward, tn_tensor *y) {
    tn_tensor dy = {.dtype = forward->steps[forward->step_count - 1].dtype};
    uint64_t reads = 0;
    for (int i = 0; i < forward->input_count; i++) {
        if (!forward->inputs[i]->node) continue;
        program backward = *forward;
        if (!program_differentiate(&backward, i, &dy, y)) continue;
        for (int k = 0; k < backward.input_count; k++) {
            if (backward.inputs[k] == y) reads |= READS_RESULT;
            for (int input = 0; input < forward->input_count; input++)
                if (backward.inputs[k] == forward->inputs[input]) reads |= READS_INPUT(input);
        }
    }
    return reads;
}

static bool is_recorded(const fusion *f, const tn_tensor *result) {
    return record_needed(f->s, f->program.inputs, (size_t)f->program.input_count) &&
           dtype_is_inexact(result->dtype);
}

/* `y` is the result if it holds the last step's values, which then need not be computed again. */
static tn_tensor *record(fusion *f, tn_tensor *result, tn_tensor *y) {
    program *p = &f->program;
    /* As between separate operations, no record passes through a comparison or an integer. */
    for (int i = 0; i < p->input_count; i++)
        if (p->inputs[i]->node && !program_carries_floats(p, i))
            p->inputs[i] = tensor_alias(f->s, p->inputs[i]);
    if (!record_needed(f->s, p->inputs, (size_t)p->input_count)) return result;
    if (complex_weighted_steps(p) > PROGRAM_FORWARD_STEPS) {
        tn_fail(f->s, TN_ERR_LIMIT, "a recorded formula is past %d steps", PROGRAM_FORWARD_STEPS);
        return NULL;
    }
    saved_program saved;
    size_t step_bytes = (size_t)p->step_count * sizeof *p->steps;
    saved.shape = p->shape;
    saved.step_count = p->step_count;
    memcpy(saved.steps, p->steps, step_bytes);
    grad_rule rule = {fusion_backward, gradient_reads(p, y), &saved,
                      offsetof(saved_program, steps) + step_bytes, NULL};
    return record_result(f->s, result, p->inputs, (size_t)p->input_count, &rule);
}

/* Prunes the program down to its outputs. Returns the back end if there is anything for it to do. */
static const backend *prepare(fusion *f) {
    if (!scope_ok(f->s)) return NULL;
    program_prune(&f->program);
    return f->program.outputs[0]->count ? backend_of(f->s) : NULL;
}

static void set_output(fusion *f, int output, tn_tensor *tensor, int step) {
    f->program.outputs[output] = tensor;
    f->program.results[output] = (uint8_t)step;
    f->program.output_count = output + 1;
}

tn_tensor *fusion_map(fusion *f, term x) {
    tn_tensor *out = op_allocate(f->s, x.dtype, shape_ints(&f->program.shape));
    set_output(f, 0, out, term_step(f, x, x.dtype));
    const backend *device = prepare(f);
    if (device) device->map(f->s, &f->program);
    return is_recorded(f, out) ? record(f, out, out) : out;
}

const program *fusion_program(fusion *f, term x, tn_tensor *out) {
    set_output(f, 0, out, term_step(f, x, out->dtype));
    return prepare(f) ? &f->program : NULL;
}

tn_tensor *fusion_reduce(fusion *f, term x, reduction kind, axis_set axes) {
    tn_ints shape = shape_ints(&f->program.shape);
    if (dtype_is_complex(x.dtype) && kind != REDUCE_SUM) op_require_taken(f->s, x.dtype, OP_TAKES_REAL);
    if (shape_check(f->s, shape, 1) < 0) return NULL;
    if (dtype_is_complex(x.dtype)) return complex_sum(f, x, axes);
    tn_dtype dtype = reduction_dtype(kind, x.dtype);
    shape_buffer reduced = shape_reduced(f->s, shape, axes, TN_KEEP_AXES);
    tn_tensor *out = op_allocate(f->s, dtype, shape_ints(&reduced));
    set_output(f, 0, out, term_step(f, x, dtype_working(x.dtype) == TN_F32 ? TN_F32 : dtype));
    const backend *device = prepare(f);
    if (device) device->reduce(f->s, &f->program, kind);
    return kind == REDUCE_SUM && is_recorded(f, out) ? record(f, out, NULL) : out;
}

term fusion_result(const fusion *f) {
    int last = f->program.step_count - 1;
    return scope_ok(f->s) ? (term){f->program.steps[last].dtype, last, {0}} : (term){0};
}

tn_tensor *fusion_sum_to(fusion *f, term x, const tn_tensor *like) {
    if (!scope_ok(f->s)) return NULL;
    if (dtype_is_complex(x.dtype) && !dtype_is_complex(like->dtype)) x = term_unary(f, OP_real, x);
    fusion_cover(f, tn_shape(like));
    const shape_buffer *shape = &f->program.shape;
    axis_set axes = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int own = axis - (shape->rank - like->rank);
        if (shape->values[axis] != (own < 0 ? 1 : like->shape[own])) axes |= (axis_set)1 << axis;
    }
    tn_tensor *total = axes ? tn_astype(f->s, fusion_reduce(f, x, REDUCE_SUM, axes), like->dtype)
                            : fusion_map(f, term_cast(f, x, like->dtype));
    return shape->rank == like->rank ? total : tn_reshape(f->s, total, tn_shape(like));
}

/* Whether writing `target` element by element could change what is yet to be read from `input`. */
static bool clobbers(const tn_tensor *target, const tn_tensor *input) {
    bool in_step = target->data == input->data && dtype_size(target->dtype) == dtype_size(input->dtype);
    for (int axis = 0; axis < target->rank; axis++)
        in_step &= tensor_broadcast_stride(target, axis, target->rank) ==
                   tensor_broadcast_stride(input, axis, target->rank);
    return !in_step && tensor_overlaps(target, input);
}

static const backend *prepare_store(fusion *f, const term *terms, tn_tensor *const *targets, int count) {
    for (int i = 0; i < count && scope_ok(f->s); i++) {
        fusion_cover(f, tn_shape(targets[i]));
        set_output(f, i, targets[i], term_step(f, terms[i], targets[i]->dtype));
    }
    return prepare(f);
}

void fusion_prepare_store(fusion *f, const term *terms, tn_tensor *const *targets, int count) {
    const backend *device = prepare_store(f, terms, targets, count);
    if (device && device->prepare_map) device->prepare_map(f->s, &f->program);
}

void fusion_store(fusion *f, const term *terms, tn_tensor *const *targets, int count) {
    program *p = &f->program;
    const backend *device = prepare_store(f, terms, targets, count);
    for (int i = 0; i < count; i++)
        for (int k = 0; device && k < p->input_count && scope_ok(f->s); k++)
            if (clobbers(targets[i], p->inputs[k])) p->inputs[k] = tn_copy(f->s, p->inputs[k]);
    if (device && scope_ok(f->s)) device->map(f->s, p);
}

void fusion_copy(tn_scope *s, tn_tensor *target, tn_tensor *source) {
    fusion f;
    fusion_begin(&f, s);
    term value = term_of(&f, source);
    fusion_store(&f, &value, &target, 1);
}

void fusion_add(tn_scope *s, tn_tensor *target, tn_tensor *source) {
    fusion f;
    fusion_begin(&f, s);
    term so_far = term_of(&f, target), sum = term_binary(&f, OP_add, so_far, term_of(&f, source));
    fusion_store(&f, &sum, &target, 1);
}
