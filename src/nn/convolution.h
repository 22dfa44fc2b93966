/* The three products that a convolution, its transpose and their gradients are made of. None is recorded. */
#ifndef TENON_NN_CONVOLUTION_H
#define TENON_NN_CONVOLUTION_H

#include "backend/convolution.h"
#include "ops/call.h"

/* Each writes one tensor of `c`, which is of f32 or f64, from the other two. Any of them may be empty. */
void convolution_write_y(tn_scope *s, convolution c);
void convolution_write_x(tn_scope *s, convolution c);
void convolution_write_weight(tn_scope *s, convolution c);

/* Where the back end has kernels, writes `y`, of any float dtype, through an epilogue such as the back end
 * takes. */
void convolution_by_kernels(tn_scope *s, convolution c, const program *epilogue);

/* The definitions, as matrix products. No tensor is empty or encoded. */
void convolution_composite_y(tn_scope *s, const convolution *c);
void convolution_composite_weight(tn_scope *s, const convolution *c);

#endif
