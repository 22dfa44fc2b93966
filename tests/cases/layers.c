/* Rows for convolution and pooling. */
#include "support/cases.h"

RUN(conv2d_plain, tn_conv2d(s, in[0], in[1], NULL))
RUN(conv2d_grouped, tn_conv2d(s, in[0], in[1],
                              TN_OPTIONS(tn_conv2d_options, .bias = in[2], .stride = {2, 1},
                                         .padding = {1, 2}, .dilation = {1, 2}, .groups = 2)))
RUN(max_pool2d,
    tn_max_pool2d(s, in[0], 3, 2,
                  TN_OPTIONS(tn_pool2d_options, .stride = {2, 1}, .padding = {1, 1}, .dilation = {1, 2})))
RUN(avg_pool2d,
    tn_avg_pool2d(s, in[0], 2, 9, TN_OPTIONS(tn_pool2d_options, .stride = {0, 2}, .padding = {1, 3})))

CASES(layers) = {
    ROW(conv2d, conv2d_plain, INPUT(2, 2, 4, 5), INPUT(3, 2, 2, 3)),
    ROW(conv2d, conv2d_grouped, INPUT(2, 4, 5, 4), INPUT(6, 2, 3, 2), INPUT(6)),
    ROW(max_pool2d, max_pool2d, INPUT(2, 2, 6, 5)),
    ROW(avg_pool2d, avg_pool2d, INPUT(2, 5, 8)),
    {0},
};
