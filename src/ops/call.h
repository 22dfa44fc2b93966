/*
 * What every operation is made of. One reads in this order: check, infer, run, record.
 *
 *     op_call call;
 *     if (!op_begin(&call, s, "name", OPERANDS(a, b))) return NULL;
 *     ...checks, each a tn_fail...
 *     tn_tensor *out = op_allocate(s, dtype, shape);
 *     ...a back-end entry, or other operations...
 *     return op_end(&call, op_record(&call, out, &(grad_rule){backward, READS_INPUT(0)}));
 *
 * Between the two, errors carry the operation's name, new tensors go to the operands' device, and whatever is
 * made is freed at the end. After a failure every function does nothing and gives NULL, so there is no
 * clean-up.
 */
#ifndef TENON_OPS_CALL_H
#define TENON_OPS_CALL_H

#include "backend/backend.h"
#include "base/arithmetic.h"
#include "base/scope.h"
#include "tensor/record.h"

#include <inttypes.h>

typedef struct {
    tn_tensor *const *tensors;
    size_t count;
    const char *names; /* separated by ", "; NULL to go by number */
} op_operands;

#define OPERANDS(...)                                                                                \
    ((op_operands){(tn_tensor *const[]){__VA_ARGS__}, COUNT_OF(((tn_tensor *const[]){__VA_ARGS__})), \
                   #__VA_ARGS__})
#define NO_OPERANDS ((op_operands){NULL, 0, NULL})

typedef struct {
    scope_call scope;
    op_operands operands;
    tn_tensor *few[8]; /* a copy of OPERANDS, which die with the `if` around op_begin */
} op_call;

/* scope_read_options before op_begin, for options that hold operands. */
bool op_read_options(tn_scope *s, const char *name, void *ours, size_t size, const void *theirs);

/* Checks that the operands are there, on one device, and neither complex nor 8-bit floats. If it returns
 * false there is nothing to end. */
bool op_begin(op_call *call, tn_scope *s, const char *name, op_operands operands);

/* The same for an operation that takes complex operands. */
bool op_begin_complex(op_call *call, tn_scope *s, const char *name, op_operands operands);

/* The same for one that only moves or casts elements, and so takes every dtype. */
bool op_begin_any(op_call *call, tn_scope *s, const char *name, op_operands operands);

typedef enum { OP_TAKES_REAL, OP_TAKES_COMPLEX, OP_TAKES_ANY } op_dtypes;

/* Any of those, for an operation whose first `weights` operands may be encoded, which they refuse. */
bool op_begin_taking(op_call *call, tn_scope *s, const char *name, op_operands operands, size_t weights,
                     op_dtypes takes);

/* op_begin_taking for OP_TAKES_REAL. */
bool op_begin_with_weights(op_call *call, tn_scope *s, const char *name, op_operands operands,
                           size_t weights);

/* Gives `result` a record of coming from the operands in one step. An operation made of others needs none. */
static inline tn_tensor *op_record(op_call *call, tn_tensor *result, const grad_rule *rule) {
    return record_result(call->scope.s, result, call->operands.tensors, call->operands.count, rule);
}

/* Leaves only `result`, a handle of any type, in the scope. Returns it, or NULL if anything failed. */
static inline void *op_end(op_call *call, void *result) {
    return scope_leave(&call->scope, result);
}

/* Ends an operation that has no result. */
static inline tn_status op_finish(op_call *call) {
    return scope_finish(&call->scope);
}

/* An uninitialised, contiguous tensor on the operation's device. Checks the dtype and the shape. */
tn_tensor *op_allocate(tn_scope *s, tn_dtype dtype, tn_ints shape);

/* The same for a dtype and a shape, of `count` elements, that are known to be good. */
static inline tn_tensor *op_allocate_checked(tn_scope *s, const backend *device, tn_dtype dtype,
                                             tn_ints shape, int64_t count) {
    storage *memory = device ? device->allocate(s, (size_t)(count * dtype_size(dtype))) : NULL;
    return memory ? tensor_over(s, memory, memory->data, dtype, shape, NULL) : NULL;
}

/* The dtype in which some operands meet, weak ones giving way; 0 on failure. */
tn_dtype op_promote(tn_scope *s, op_operands operands);

/* The dtype for a sum of so many terms, added one at a time: in f32 a long one would drift. */
static inline tn_dtype op_running_dtype(tn_dtype dtype, double terms) {
    return dtype_is_inexact(dtype) && terms > 1024 ? tn_result_type(dtype_working(dtype), TN_F64)
                                                   : dtype_working(dtype);
}

/* `t` itself, or for a weak scalar an ordinary tensor on the operation's device. */
tn_tensor *op_strong(tn_scope *s, tn_tensor *t);

/* `t` as most back-end entries want it: of `dtype`, contiguous and not weak. Copies at most once. */
tn_tensor *op_contiguous(tn_scope *s, tn_tensor *t, tn_dtype dtype);

/* Each returns whether the scope is still good. `name` is the operand's, for the message. */
bool op_require_dtype(tn_scope *s, const tn_tensor *t, const char *name, tn_dtype dtype);
bool op_require_taken(tn_scope *s, tn_dtype dtype, op_dtypes takes);
bool op_require_rank(tn_scope *s, const tn_tensor *t, const char *name, int lowest, int highest);
bool op_require_result_rank(tn_scope *s, int rank);

/* Whether `target` may be written, from `source` if there is one. */
bool op_require_writable(tn_scope *s, const tn_tensor *target, const tn_tensor *source);

/* Call before writing. Makes the same check, raises the version of `target`, and commits the call. */
bool op_begin_write(tn_scope *s, tn_tensor *target, const tn_tensor *source);

#endif
