/* The boxes that a detector finds. */
#ifndef TENON_BOXES_H
#define TENON_BOXES_H

#include <tenon/tensor.h>

/** For tn_non_max_suppression. */
typedef struct tn_suppression_options {
    size_t size;
    tn_tensor *classes;    /**< Integers [count]. A box suppresses only those of its own class. */
    tn_tensor *candidates; /**< Bool [count], such as scores > 0.25. Other boxes are ignored. */
    int64_t limit;         /**< Stop once this many are kept; 0 for no limit. */
} tn_suppression_options;

/**
 * Goes through `boxes` [count, 4], each the x and y of two opposite corners, from the highest of `scores`
 * [count] down. Keeps a box unless its intersection over union with one that is kept exceeds `threshold`,
 * which is from 0 to 1. Gives the i64 indices of those kept, in that order. Of equal scores the lower index
 * comes first, and NaN comes last. The host does the work, in time proportional to the candidates times the
 * boxes kept.
 */
TN_API tn_tensor *tn_non_max_suppression(tn_scope *s, tn_tensor *boxes, tn_tensor *scores, double threshold,
                                         const tn_suppression_options *options);

#endif
