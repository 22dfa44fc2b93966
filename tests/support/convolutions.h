/* Checking a convolution and its gradients against a plain loop. */
#ifndef TENON_TESTS_CONVOLUTIONS_H
#define TENON_TESTS_CONVOLUTIONS_H

#include "support/testing.h"

/* `length` is that of the larger image: the input, or the result of a transposed convolution. */
typedef struct {
    int64_t length, taps, stride, padding, dilation, extra_padding;
} side;

typedef enum {
    BIAS_ONLY,
    NO_BIAS,
    RESIDUAL_AND_RELU,
    SCALED_BY_PIXEL,
    RELU_ALONE,
    EPILOGUE_COUNT
} case_epilogue;

typedef struct {
    tn_dtype dtype;
    case_epilogue epilogue;
    int64_t images, groups, inputs, outputs; /* the last two in each group, of the untransposed convolution */
    side down, across;                       /* with no taps down, it has one dimension */
    bool transposed, channels_last, packed, direct;
    bool any_layout, gradients;
    double tolerance; /* as a share of the largest value. Operands are whole numbers, so sums can be exact. */
} convolution_case;

void check_convolution(convolution_case c);

#endif
