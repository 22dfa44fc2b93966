/* Filling, copying and converting: new tensors from old values, and writes into existing ones. */
#include "ops/encoding.h"
#include "ops/fusion.h"

#include <tenon/grad.h>
#include <tenon/view.h>

tn_tensor *tn_empty(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "empty", NO_OPERANDS)) return NULL;
    return op_end(&call, op_allocate(s, dtype, shape));
}

/* A new tensor that holds `value`, or `number` if that is NULL. */
static tn_tensor *filled(tn_scope *s, tn_dtype dtype, tn_ints shape, tn_tensor *value, int64_t number) {
    if (shape_check(s, shape, 1) < 0) return NULL;
    if (!shape_broadcasts_to(tn_shape(value), shape))
        tn_fail(s, TN_ERR_SHAPE, "%s does not broadcast to %s", LABEL(value), SHAPE_LABEL(shape));
    fusion f;
    fusion_begin(&f, s);
    fusion_cover(&f, shape);
    return fusion_map(&f, term_cast(&f, value ? term_of(&f, value) : term_int(number), dtype));
}

tn_tensor *tn_zeros(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "zeros", NO_OPERANDS)) return NULL;
    return op_end(&call, filled(s, dtype, shape, NULL, 0));
}

tn_tensor *tn_ones(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "ones", NO_OPERANDS)) return NULL;
    return op_end(&call, filled(s, dtype, shape, NULL, 1));
}

tn_tensor *tn_full(tn_scope *s, tn_dtype dtype, tn_ints shape, tn_tensor *value) {
    op_call call;
    if (!op_begin_any(&call, s, "full", OPERANDS(value))) return NULL;
    return op_end(&call, filled(s, dtype, shape, value, 0));
}

tn_tensor *tn_copy(tn_scope *s, tn_tensor *t) {
    op_call call;
    if (!op_begin_any(&call, s, "copy", OPERANDS(t))) return NULL;
    return op_end(&call, filled(s, t->dtype, tn_shape(t), t, 0));
}

tn_tensor *tn_contiguous(tn_scope *s, tn_tensor *t) {
    op_call call;
    if (!op_begin_any(&call, s, "contiguous", OPERANDS(t))) return NULL;
    return op_end(&call, op_contiguous(s, t, t->dtype));
}

tn_tensor *tn_astype(tn_scope *s, tn_tensor *t, tn_dtype dtype) {
    op_call call;
    if (!op_begin_taking(&call, s, "astype", OPERANDS(t), 1, OP_TAKES_ANY)) return NULL;
    if (tensor_encoding(t)) return op_end(&call, encoding_decode(s, t, dtype));
    return op_end(&call, t->dtype == dtype ? op_strong(s, t) : filled(s, dtype, tn_shape(t), t, 0));
}

tn_status tn_unshare(tn_scope *s, tn_tensor **t) {
    op_call call;
    if (!op_begin_any(&call, s, "unshare", (op_operands){t, 1, "*t"})) return tn_error(s);
    if (tensor_is_unshared(*t) && scope_find(s, *t)) return op_finish(&call);
    if (record_needed(s, t, 1))
        tn_fail(s, TN_ERR_ARGUMENT,
                "no gradient can follow a copy of the recorded %s that is for writing; detach it, or switch "
                "recording off",
                LABEL(*t));
    tn_tensor *copy = op_end(&call, tn_copy(s, *t));
    if (!copy) return tn_error(s);
    /* In the old tensor's place, the copy is on the same side of every mark. */
    scope_slot *old = scope_find(s, *t);
    if (!scope_ok(s)) return tn_error(s);
    if (old) scope_replace(s, old);
    *t = copy;
    return TN_OK;
}

void fusion_assign(fusion *f, tn_tensor *target, term x) {
    const program *p = &f->program;
    tn_ints shape = shape_ints(&p->shape);
    if (!shape_broadcasts_to(shape, tn_shape(target)))
        tn_fail(f->s, TN_ERR_SHAPE, "%s does not broadcast to %s", shape_describe(x.dtype, shape).text,
                LABEL(target));
    if (dtype_level(x.dtype) > dtype_level(target->dtype))
        tn_fail(f->s, TN_ERR_DTYPE, "%s would lose values in %s; convert it with astype",
                shape_describe(x.dtype, shape).text, LABEL(target));
    const tn_tensor *recorded = NULL;
    for (int i = 0; i < p->input_count; i++)
        if (p->inputs[i]->node) recorded = p->inputs[i];
    if (op_begin_write(f->s, target, recorded)) fusion_store(f, &x, &target, 1);
}

tn_status tn_assign(tn_scope *s, tn_tensor *target, tn_tensor *source) {
    op_call call;
    if (!op_begin_any(&call, s, "assign", OPERANDS(target, source))) return tn_error(s);
    fusion f;
    fusion_begin(&f, s);
    fusion_assign(&f, target, term_of(&f, source));
    return op_finish(&call);
}
