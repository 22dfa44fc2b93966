/* The record of how a result was made, which tn_grad walks backwards. */
#ifndef TENON_TENSOR_RECORD_H
#define TENON_TENSOR_RECORD_H

#include "tensor/tensor.h"

typedef struct grad_node grad_node;

/*
 * Given the gradient `dy` at the result, sets grads[i] for each input that grad_wanted; NULL stands for zero.
 * A gradient may be any view, of any float dtype, and of a shape that broadcasts to or from the input's: the
 * caller sums and converts it.
 *
 * Recording is on only under tn_grad's `record`. Then `dy` and the node's inputs and result are recorded, and
 * the gradients must come from them by recorded work alone: no write, tensor_view, tn_detach or held value
 * that depends on them. A rule that needs those has a composite (record_composite), or else refuses
 * (grad_refuse_recording).
 */
typedef void grad_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]);

/* Takes from `x`, of the input's shape, the view that the operation took. NULL if no strides can express it.
 */
typedef tn_tensor *grad_view(tn_scope *s, const grad_node *node, tn_tensor *x);

/*
 * Makes the node's result again from `inputs`, by operations that are recorded. It may be of a wider dtype.
 * An input that the rule does not read is given as zeros.
 */
typedef tn_tensor *grad_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs);

/* Which tensors' elements a backward function reads. Only those are kept alive and checked for writes. */
#define READS_INPUT(index) ((uint64_t)1 << (index))
#define READS_RESULT ((uint64_t)1 << 63)
#define READS_ALL_INPUTS (~READS_RESULT)

typedef struct {
    grad_backward *backward;
    uint64_t reads;
    const void *settings; /* plain data for the backward function, which is copied */
    size_t settings_size;
    void *held; /* a handle for the backward function, which is retained */
} grad_rule;

struct grad_node {
    handle handle;
    const char *operation;
    grad_backward *backward;   /* NULL for a variable, and for a view of a part */
    grad_view *view;           /* see record_view and record_gather */
    grad_composite *composite; /* see record_composite */
    int64_t gathered;          /* see record_gather; 0 for other records */
    bool freed;                /* an earlier tn_grad has used the record up */
    bool is_gradient;          /* tn_grad gave it, so it may be constant in what it is differentiated by */
    size_t input_count;
    tn_tensor **inputs; /* unrecorded aliases; one that is not read has a dtype and a shape but no elements */
    grad_node **parents; /* the inputs' own records */
    uint64_t *versions;  /* of the storage of each input, and then of the result */
    tn_tensor *result;   /* only with READS_RESULT */
    const void *settings;
    size_t settings_size;
    void *held;
};

static inline bool grad_wanted(const grad_node *node, size_t input) {
    return node->parents[input] != NULL;
}

/* For a backward function that cannot be recorded: fails if this pass is. Returns whether the scope is good.
 */
bool grad_refuse_recording(tn_scope *s);

/* Whether an operation on these inputs has to be recorded. */
bool record_needed(const tn_scope *s, tn_tensor *const *inputs, size_t count);

/*
 * Returns `result`, or an alias of it, with a record of coming from `inputs` in one step. Any record that it
 * had is dropped. Does nothing unless record_needed and the result is of floats.
 */
tn_tensor *record_result(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                         const grad_rule *rule);

/*
 * record_result for a backward function that cannot be recorded. A pass that is differentiates `composite`
 * instead, so every other keeps its speed.
 */
tn_tensor *record_composite(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                            const grad_rule *rule, grad_composite *composite);

/*
 * The gradient of a part of a tensor is added in place to that of the whole, through any views in between, so
 * that many small parts of one large tensor cost only their own size.
 *
 * record_view is record_result for a view that repeats no element. If it leaves some out, it has no backward
 * function.
 */
tn_tensor *record_view(tn_scope *s, tn_tensor *result, tn_tensor *x, const grad_rule *rule, grad_view *view);

/*
 * record_result for elements picked from the first input, each at most `repeats` times. The backward function
 * finds in grads[0] that input's gradient so far, of f32 or f64 and with any strides, and adds `dy` to it.
 * Recording is off meanwhile. `pick` takes the same elements from another tensor, and records that.
 */
tn_tensor *record_gather(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                         const grad_rule *rule, int64_t repeats, grad_view *pick);

/* record_result for a result that does not change with its inputs: their gradient is zero. */
tn_tensor *record_constant(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count);

/* An alias of `t` with a record that starts there. */
tn_tensor *record_variable(tn_scope *s, tn_tensor *t);

/* A copy of `node` for a backward pass that is recorded: its inputs and its result have their records. */
grad_node *record_reopened(tn_scope *s, grad_node *node);

/* Fails if a tensor that the record reads has been written since. */
bool record_check(tn_scope *s, const grad_node *node);

/* Lets go of all that the record holds. */
void record_free(grad_node *node);

#endif
