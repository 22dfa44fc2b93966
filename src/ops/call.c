/* The checks and inferences that operations share. */
#include "ops/call.h"

#include <string.h>

static void fail_for_null(tn_scope *s, op_operands operands, size_t index) {
    if (!operands.names) {
        tn_fail(s, TN_ERR_ARGUMENT, "operand %zu is NULL", index);
        return;
    }
    const char *name = operands.names;
    while (index--)
        name += strcspn(name, ",") + 2;
    tn_fail(s, TN_ERR_ARGUMENT, "%.*s is NULL", (int)strcspn(name, ","), name);
}

bool op_read_options(tn_scope *s, const char *name, void *ours, size_t size, const void *theirs) {
    scope_call call;
    if (!scope_enter(&call, s, name)) return false;
    scope_read_options(s, ours, size, theirs);
    return scope_finish(&call) == TN_OK;
}

bool op_begin(op_call *call, tn_scope *s, const char *name, op_operands operands) {
    return op_begin_taking(call, s, name, operands, 0, OP_TAKES_REAL);
}

bool op_begin_complex(op_call *call, tn_scope *s, const char *name, op_operands operands) {
    return op_begin_taking(call, s, name, operands, 0, OP_TAKES_COMPLEX);
}

bool op_begin_any(op_call *call, tn_scope *s, const char *name, op_operands operands) {
    return op_begin_taking(call, s, name, operands, 0, OP_TAKES_ANY);
}

bool op_begin_with_weights(op_call *call, tn_scope *s, const char *name, op_operands operands,
                           size_t weights) {
    return op_begin_taking(call, s, name, operands, weights, OP_TAKES_REAL);
}

bool op_begin_taking(op_call *call, tn_scope *s, const char *name, op_operands operands, size_t weights,
                     op_dtypes takes) {
    if (!scope_enter(&call->scope, s, name)) return false;
    call->operands = operands;
    bool placed = false;
    if (operands.count && !operands.tensors) tn_fail(s, TN_ERR_ARGUMENT, "the operands are NULL");
    for (size_t i = 0; i < operands.count && operands.tensors && scope_ok(s); i++) {
        tn_tensor *t = operands.tensors[i];
        if (operands.count <= COUNT_OF(call->few)) call->few[i] = t;
        if (!t) {
            fail_for_null(s, operands, i);
        } else if (!t->storage) {
            tn_fail(s, TN_ERR_ARGUMENT, "the elements of %s were not kept for the gradient", LABEL(t));
        } else if (t->storage->encoding && i >= weights) {
            tn_fail(s, TN_ERR_ARGUMENT, "%s is a weight encoded as %s; tn_dequantize gives its values",
                    LABEL(t), t->storage->encoding->name);
        } else if ((t->dtype <= TN_F64 || op_require_taken(s, t->dtype, takes)) && !tensor_is_weak(t)) {
            if (placed && t->storage->device != s->device)
                tn_fail(s, TN_ERR_ARGUMENT, "the operands are on both %s and %s; move them with to_device",
                        DEVICE_LABEL(s->device), DEVICE_LABEL(t->storage->device));
            s->device = t->storage->device;
            placed = true;
        }
    }
    if (operands.count <= COUNT_OF(call->few)) call->operands.tensors = call->few;
    if (scope_ok(s)) return true;
    op_finish(call);
    return false;
}

tn_tensor *op_allocate(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    int64_t count = dtype_check(s, dtype) ? shape_check(s, shape, dtype_size(dtype)) : -1;
    return count < 0 ? NULL : op_allocate_checked(s, backend_of(s), dtype, shape, count);
}

tn_dtype op_promote(tn_scope *s, op_operands operands) {
    /* The others settle among themselves before any weak scalar has a say. */
    tn_dtype found[2] = {0, 0};
    for (size_t i = 0; i < operands.count && scope_ok(s); i++) {
        const tn_tensor *t = operands.tensors[i];
        bool weak = tensor_is_weak(t);
        found[weak] = found[weak] ? dtype_promote(s, found[weak], weak, t->dtype, weak) : t->dtype;
    }
    if (!scope_ok(s)) return 0;
    if (!found[0] || !found[1]) return found[0] ? found[0] : found[1];
    return dtype_promote(s, found[0], false, found[1], true);
}

tn_tensor *op_strong(tn_scope *s, tn_tensor *t) {
    return t && tensor_is_weak(t) ? tn_copy(s, t) : t;
}

tn_tensor *op_contiguous(tn_scope *s, tn_tensor *t, tn_dtype dtype) {
    if (!scope_ok(s)) return NULL;
    if (t->dtype != dtype) return tn_astype(s, t, dtype);
    return t->contiguous && !tensor_is_weak(t) ? t : tn_copy(s, t);
}

bool op_require_dtype(tn_scope *s, const tn_tensor *t, const char *name, tn_dtype dtype) {
    if (tn_dtype_of(t) != dtype)
        tn_fail(s, TN_ERR_DTYPE, "%s must be %s, got %s", name, tn_dtype_name(dtype), LABEL(t));
    return scope_ok(s);
}

bool op_require_taken(tn_scope *s, tn_dtype dtype, op_dtypes takes) {
    if (dtype_is_float8(dtype) && takes != OP_TAKES_ANY)
        tn_fail(s, TN_ERR_DTYPE, "%s is only for storage; convert it with astype", tn_dtype_name(dtype));
    if (takes == OP_TAKES_REAL && (dtype == TN_C64 || dtype == TN_C128))
        tn_fail(s, TN_ERR_DTYPE, "it takes no complex numbers, got %s", tn_dtype_name(dtype));
    return scope_ok(s);
}

bool op_require_rank(tn_scope *s, const tn_tensor *t, const char *name, int lowest, int highest) {
    if (tn_rank(t) >= lowest && tn_rank(t) <= highest) return scope_ok(s);
    if (lowest == highest || highest == TN_MAX_RANK)
        tn_fail(s, TN_ERR_SHAPE, "%s must have rank %d%s, got %s", name, lowest,
                lowest < highest ? " or more" : "", LABEL(t));
    else
        tn_fail(s, TN_ERR_SHAPE, "%s must have rank %d to %d, got %s", name, lowest, highest, LABEL(t));
    return false;
}

bool op_require_result_rank(tn_scope *s, int rank) {
    if (rank > TN_MAX_RANK)
        tn_fail(s, TN_ERR_LIMIT, "the result would be past the limit of %d axes", TN_MAX_RANK);
    return scope_ok(s);
}

bool op_require_writable(tn_scope *s, const tn_tensor *target, const tn_tensor *source) {
    if (!scope_ok(s)) return false;
    if (target->read_only)
        tn_fail(s, TN_ERR_READ_ONLY, "%s is %s; unshare gives a writable copy", LABEL(target),
                tensor_overlaps_itself(target) ? "broadcast, so its elements share memory" : "read-only");
    else if (s->recording && (target->node || (source && source->node)))
        tn_fail(s, TN_ERR_ARGUMENT,
                "no gradient can follow a write %s the recorded %s; make a new tensor, as index_put and "
                "x = x + y do, or detach it, or switch recording off",
                target->node ? "into" : "from", LABEL(target->node ? target : source));
    return scope_ok(s);
}

bool op_begin_write(tn_scope *s, tn_tensor *target, const tn_tensor *source) {
    if (op_require_writable(s, target, source) && scope_commit(s))
        atomic_fetch_add(&target->storage->version, 1);
    return scope_ok(s);
}
