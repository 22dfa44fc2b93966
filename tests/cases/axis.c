/* Rows for work along an axis: order, sets, running results and softmax. */
#include "support/cases.h"

/* Whole numbers, so that some are equal. */
static tn_tensor *coarse(tn_tensor *x) {
    return tn_round(s, x);
}

static tn_tensor *part(tn_list *list, const char *name) {
    return tn_list_get(s, list, name);
}

RUN(argmax, tn_argmax(s, coarse(in[0]), 1, TN_DROP_AXES))
RUN(argmin, tn_argmin(s, coarse(in[0]), -1, TN_KEEP_AXES))
RUN(topk, part(tn_topk(s, in[0], 2, 1, TN_LARGEST), "values"))
RUN(topk_indices, part(tn_topk(s, coarse(in[0]), 3, -1, TN_SMALLEST), "indices"))
RUN(sort, tn_sort(s, in[0], 1, TN_DESCENDING))
RUN(argsort, tn_argsort(s, coarse(in[0]), -1, TN_ASCENDING))
RUN(searchsorted, tn_searchsorted(s, tn_sort(s, coarse(in[0]), 0, TN_ASCENDING), coarse(in[1]), TN_RIGHT))
RUN(isin, tn_isin(s, coarse(in[0]), coarse(in[1])))
RUN(unique_values, tn_unique_values(s, in[0]))
RUN(unique_all, part(tn_unique_all(s, in[0]), "values"))
RUN(unique_counts, part(tn_unique_counts(s, coarse(in[0])), "counts"))
RUN(unique_inverse, part(tn_unique_inverse(s, coarse(in[0])), "inverse_indices"))
RUN(running_sum, tn_cumulative_sum(s, in[0], 1, true))
RUN(running_product, tn_cumulative_prod(s, in[0], -1, false))
RUN(running_product_from_one, tn_cumulative_prod(s, in[0], 0, true))
RUN(diff, tn_diff(s, in[0], 2, 2))
RUN(softmax, tn_softmax(s, in[0], 1))
RUN(log_softmax, tn_log_softmax(s, in[0], -1))
RUN(logsumexp, tn_logsumexp(s, in[0], TN_AXES(0, 2), TN_DROP_AXES))

CASES(axis) = {
    CONSTANT_ROW(argmax, "gives no floats", argmax, INPUT(2, 70, 3)),
    CONSTANT_ROW(argmin, "gives no floats", argmin, INPUT(2, 3, 4)),
    ROW(topk, topk, INPUT(2, 5, 3)),
    CONSTANT_ROW(topk, "gives no floats", topk_indices, INPUT(3, 300)),
    ROW(sort, sort, INPUT(2, 5, 3)),
    CONSTANT_ROW(argsort, "gives no floats", argsort, INPUT(3, 300)),
    CONSTANT_ROW(searchsorted, "gives no floats", searchsorted, INPUT(9), INPUT(3, 4)),
    CONSTANT_ROW(isin, "gives no floats", isin, INPUT(3, 4), INPUT(2)),
    ROW(unique_values, unique_values, INPUT(3, 4)),
    ROW(unique_all, unique_all, INPUT(3, 4)),
    CONSTANT_ROW(unique_counts, "gives no floats", unique_counts, INPUT(3, 4)),
    CONSTANT_ROW(unique_inverse, "gives no floats", unique_inverse, INPUT(3, 4)),
    ROW(cumulative_sum, running_sum, INPUT(2, 3, 4)),
    ROW(cumulative_prod, running_product, INPUT(2, 3, 4)),
    ROW(cumulative_prod, running_product_from_one, INPUT(3, 4)),
    ROW(diff, diff, INPUT(2, 3, 4)),
    ROW(softmax, softmax, INPUT(2, 3, 4)),
    ROW(log_softmax, log_softmax, INPUT(2, 3, 4)),
    ROW(logsumexp, logsumexp, INPUT(2, 3, 4)),
    {0},
};
