/* What training needs: losses, clipping of gradients, and optimisers over lists of parameters. */
#ifndef TENON_TRAIN_H
#define TENON_TRAIN_H

#include <tenon/list.h>
#include <tenon/losses.h>

/**
 * The L2 norm of all the gradients taken as one vector: an f64 of rank 0 on their device. A tensor under
 * several names counts once, as do the copies that tn_grad or tn_clip_gradients gives for a tied weight.
 * Integers and bool are left out.
 */
TN_API tn_tensor *tn_gradient_norm(tn_scope *s, tn_list *gradients);

/** The gradients under the same names, all scaled down by one factor if their norm exceeds `max_norm`. */
TN_API tn_list *tn_clip_gradients(tn_scope *s, tn_list *gradients, double max_norm);

/*
 * Optimisers. A step writes to each of `parameters` in place, in one pass, whether or not it is a variable.
 * `gradients` has the same names, shapes and order, as tn_grad gives them. `state` starts as an empty list,
 * which the first step fills; save and load it like any other. All are on one device, and a step reads
 * nothing back from it. A step that fails or is cancelled has changed nothing. Parameters that are not of
 * floats are left alone.
 *
 * A tensor under several names is one parameter, and is stepped once. One variable takes the gradient under
 * its first name, where tn_grad puts its whole gradient. The gradients of separate variables over the same
 * elements are added. A 16-bit parameter keeps the bits that it cannot hold in the state, so small steps add
 * up.
 */

/** For tn_sgd_step. */
typedef struct tn_sgd_options {
    size_t size;
    double momentum;     /**< From 0 to below 1. */
    double weight_decay; /**< Times the parameter, added to the gradient. */
    bool nesterov;       /**< Step along gradient + momentum * velocity. */
    uint8_t reserved[7];
} tn_sgd_options;

/** velocity = momentum * velocity + gradient; parameter -= rate * velocity. */
TN_API tn_status tn_sgd_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state,
                             double rate, const tn_sgd_options *options);

/** For tn_adam_step and tn_adamw_step. */
typedef struct tn_adam_options {
    size_t size;
    double beta1 TN_DEFAULT_(0.9);    /**< From 0 to below 1; by default 0.9. */
    double beta2 TN_DEFAULT_(0.999);  /**< From 0 to below 1; by default 0.999. */
    double epsilon TN_DEFAULT_(1e-8); /**< 0 or more; by default 1e-8. */
    double weight_decay;              /**< By default none, for AdamW too. */
    bool preset TN_DEFAULT_(true);    /**< Set by TN_OPTIONS. Without it, a zero means the default. */
    uint8_t reserved[7];
} tn_adam_options;
#define TN_DEFAULTS_tn_adam_options_ (.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8)

/** Adam with bias correction. Weight decay is added to the gradient. */
TN_API tn_status tn_adam_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state,
                              double rate, const tn_adam_options *options);

/**
 * As tn_adam_step, but weight decay scales the parameter by 1 - rate * weight_decay and stays out of the
 * moments.
 */
TN_API tn_status tn_adamw_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state,
                               double rate, const tn_adam_options *options);

#endif
