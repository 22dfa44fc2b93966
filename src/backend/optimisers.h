/* An entry that is a quicker way to the update that src/train/update.c defines. */
#ifndef TENON_BACKEND_OPTIMISERS_H
#define TENON_BACKEND_OPTIMISERS_H

#include "backend/backend.h"

#include <float.h>

/* What a step writes for one parameter. All but the first are of its working dtype, and may be NULL. */
typedef enum {
    UPDATE_PARAMETER,
    UPDATE_MEAN,      /* of the gradients; for SGD, the velocity */
    UPDATE_SQUARE,    /* the mean of their squares, or minus its root where that is out of range */
    UPDATE_REMAINDER, /* what rounding the parameter to 16 bits left out */
    UPDATE_TARGETS
} update_target;

/*
 * A parameter falls by stride * direction + shrinkage * parameter. For SGD the direction is the velocity, and
 * for Adam mean / (sqrt(square) + offset).
 */
typedef struct {
    double beta1; /* for SGD, the momentum */
    double beta2, epsilon;
    double decay; /* times the parameter, added to the gradient */
    double shrinkage;
    bool nesterov;
    double rate;                      /* SGD's stride */
    tn_tensor *stride[2], *offset[2]; /* Adam's, as scalars of f32 and of f64; NULL for SGD */
} update_rule;

/* The least mean square that is kept as it is. Beside an ordinary epsilon, one that underflows is nothing. */
static inline double update_least_square(const update_rule *rule, tn_dtype working) {
    double least = working == TN_F64 ? DBL_MIN : FLT_MIN, unfelt = rule->epsilon * 0x1p-30;
    return unfelt * unfelt >= least ? 0 : least;
}

struct optimiser_entries {
    /*
     * All are contiguous and apart from each other, and `gradient` has the parameter's working dtype, or is
     * 16-bit beside f32. Takes no memory and cannot fail.
     */
    void (*update)(const tn_scope *s, const update_rule *rule, tn_tensor *const targets[UPDATE_TARGETS],
                   const tn_tensor *gradient);
};

#endif
