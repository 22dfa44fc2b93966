/*
 * Reverse-mode automatic differentiation. An operation is recorded in the autograd graph only if an operand
 * comes from tn_variable.
 */
#ifndef TENON_GRAD_H
#define TENON_GRAD_H

#include <tenon/list.h>

/**
 * A view of the float or complex tensor `t`, whose use is recorded so that tn_grad can differentiate with
 * respect to it. It is a leaf of the graph, as after tn_detach, however `t` was computed.
 */
TN_API tn_tensor *tn_variable(tn_scope *s, tn_tensor *t);

/**
 * A list of the same names, with tn_variable of each float or complex tensor. Each name has its own variable.
 * Integers and bool, such as a checkpoint's counters and masks, pass through as they are.
 */
TN_API tn_list *tn_variables(tn_scope *s, tn_list *list);

/** A view of `t` through which no gradient flows. */
TN_API tn_tensor *tn_detach(tn_scope *s, tn_tensor *t);

/** Whether `t` is a variable, or was computed from one while recording; false for NULL. */
TN_API bool tn_is_recorded(const tn_tensor *t);

/**
 * Switches recording on or off, even in a scope that has failed, and returns the previous setting. It starts
 * on.
 */
TN_API bool tn_set_recording(tn_scope *s, bool on);

/** For tn_grad. */
typedef struct tn_grad_options {
    size_t size;
    tn_tensor *gradient; /**< The gradient at `loss`, of its shape. Needed unless `loss` has one element. */
    bool keep_records;   /**< Keep the autograd graph, for another backward pass or for other threads. */
    /**
     * Record the backward pass like any other work, so that the gradients can be differentiated again, also
     * with respect to `gradient`. Differentiating a constant gradient gives zeros. It implies `keep_records`.
     */
    bool record;
    uint8_t reserved[6];
} tn_grad_options;

/**
 * The gradient of `loss` with respect to each of `variables`, under the same names: contiguous, unrecorded by
 * default, and zeros for one that `loss` does not use or that is neither float nor complex. A variable under
 * several names has a copy of its whole gradient under each. Frees the part of the autograd graph that it
 * visits, even if it then fails. Fails if `loss` is not recorded or uses none of the variables, or if a
 * tensor that it needs has been written since it was recorded.
 */
TN_API tn_list *tn_grad(tn_scope *s, tn_tensor *loss, tn_list *variables, const tn_grad_options *options);

/** A custom backward function. Make one with TN_OPTIONS. */
typedef struct tn_gradient_rule {
    size_t size;
    /**
     * Called by tn_grad, in its scope, with `dy` the gradient at `result`. Sets gradients[i] to floats of the
     * shape of inputs[i], or leaves it NULL for zero. Reports failure with tn_fail. The arguments are
     * borrowed and unrecorded, and must not be written to.
     */
    void (*backward)(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor *result, tn_tensor *dy,
                     tn_tensor **gradients);
    /** May be NULL. Called exactly once, on any thread: when no graph needs `context`, or the call fails. */
    void (*release)(void *context);
    void *context;
    /**
     * Promises that `backward` computes the gradients from its arguments by Tenon's operations alone. Under
     * tn_grad's `record` those arguments are then recorded. Without this promise, such a call fails.
     */
    bool differentiable;
    uint8_t reserved[7];
} tn_gradient_rule;

/**
 * A view of the floats `result`, recorded as coming from `inputs` in one step, however it was really made.
 * The inputs, of any dtype, and the result are kept for `backward` and checked for writes.
 */
TN_API tn_tensor *tn_with_gradient(tn_scope *s, tn_tensor *result, tn_tensors inputs,
                                   const tn_gradient_rule *rule);

#endif
