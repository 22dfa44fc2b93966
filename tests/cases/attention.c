/* Rows for attention. */
#include "support/cases.h"

static tn_tensor *attend(tn_tensor *const *in, tn_tensor *mask, bool causal) {
    return tn_attention(s, in[0], in[1], in[2],
                        TN_OPTIONS(tn_attention_options, .mask = mask, .causal = causal));
}

RUN(plain, tn_attention(s, in[0], in[1], in[2], NULL))
RUN(causal, attend(in, NULL, true))
RUN(added_mask, attend(in, in[3], false))
RUN(bool_mask, attend(in, tn_tril(s, tn_ones(s, TN_BOOL, TN_SHAPE(3, 4)), -1), false))

CASES(attention) = {
    ROW(attention, plain, INPUT(3, 4), INPUT(5, 4), INPUT(5, 2)),
    ROW(attention, causal, INPUT(2, 4, 7, 3), INPUT(2, 9, 3), INPUT(1, 2, 9, 2)),
    ROW(attention, causal, INPUT(2, 1, 3), INPUT(2, 4, 3), INPUT(2, 4, 3)),
    ROW(attention, added_mask, INPUT(2, 3, 2), INPUT(2, 4, 2), INPUT(2, 4, 2), INPUT(3, 4)),
    ROW(attention, bool_mask, INPUT(2, 3, 2), INPUT(1, 4, 2), INPUT(1, 4, 2)),
    {0},
};
