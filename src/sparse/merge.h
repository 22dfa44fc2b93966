/* Merging the positions of two coalesced matrices of one shape, on the host. */
#ifndef TENON_SPARSE_MERGE_H
#define TENON_SPARSE_MERGE_H

#include "sparse/matrix.h"

/*
 * a + b or a - b on the union of their positions, or a * b on the intersection. Their values have one dtype,
 * which is not bool, and the same lanes. The result is recorded.
 */
tn_sparse *sparse_merge(tn_scope *s, operation op, const tn_sparse *a, const tn_sparse *b);

#endif
