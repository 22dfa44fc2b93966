/* Drawing classes by their weights: a uniform point is looked up among the running sums of those. */
#include "ops/fusion.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/random.h>
#include <tenon/sort.h>
#include <tenon/view.h>

static void check_weights(tn_scope *s, tn_tensor *rows, tn_tensor *totals) {
    if (!tn_count(rows)) return;
    double least = tn_item_float(s, tn_min(s, rows, TN_ALL_AXES, TN_DROP_AXES));
    if (!(least >= 0)) tn_fail(s, TN_ERR_ARGUMENT, "a weight is %s", isnan(least) ? "NaN" : "negative");
    if (isinf(tn_item_float(s, tn_max(s, totals, TN_ALL_AXES, TN_DROP_AXES))))
        tn_fail(s, TN_ERR_ARGUMENT, "the sum of the weights is not finite");
    if (tn_item_float(s, tn_min(s, totals, TN_ALL_AXES, TN_DROP_AXES)) == 0)
        tn_fail(s, TN_ERR_ARGUMENT, "every weight of row %" PRId64 " is 0, so no class can be drawn",
                tn_item_int(s, tn_argmin(s, totals, 0, TN_DROP_AXES)));
}

/*
 * Where each class's share of a row ends. The shares are whole numbers, whose sums are exact in any order, so
 * the ends never fall and a weight of 0 gets no room.
 */
static tn_tensor *share_ends(tn_scope *s, tn_tensor *rows) {
    tn_tensor *totals = tn_sum(s, rows, TN_AXES(1), TN_KEEP_AXES);
    check_weights(s, rows, totals);
    fusion f;
    fusion_begin(&f, s);
    term weight = term_of(&f, rows), chance = term_binary(&f, OP_divide, weight, term_of(&f, totals));
    term share = term_unary(&f, OP_round, term_binary(&f, OP_multiply, chance, term_float(0x1p52)));
    return tn_cumulative_sum(s, fusion_map(&f, share), 1, false);
}

/* How many of its row's ends each point has reached. All rows are bisected at once. */
static tn_tensor *ends_reached(tn_scope *s, tn_tensor *ends, tn_tensor *points) {
    if (tn_dim(s, ends, 0) == 1) return tn_searchsorted(s, tn_select(s, ends, 0, 0), points, TN_RIGHT);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *reached = tn_zeros(s, TN_I64, tn_shape(points));
    for (int64_t left = tn_dim(s, ends, 1); left > 1 && scope_ok(s); left -= left / 2) {
        tn_tensor *end = tn_take_along_axis(s, tn_slice(s, ends, 1, left / 2 - 1, TN_END, 1), reached, 1);
        reached =
            tn_where(s, tn_less_equal(s, end, points), tn_add(s, reached, tn_int(s, left / 2)), reached);
        tn_scope_tidy(s, mark, TN_KEEP(reached));
    }
    return reached;
}

tn_tensor *tn_random_categorical(tn_scope *s, tn_generator *generator, tn_tensor *weights, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "random_categorical", OPERANDS(weights))) return NULL;
    int64_t draws = shape_check(s, shape, sizeof(int64_t));
    if (weights->rank == 0 || weights->shape[weights->rank - 1] == 0)
        tn_fail(s, TN_ERR_SHAPE, "the weights need a last axis with at least one class, got %s",
                LABEL(weights));
    if (scope_ok(s)) op_require_result_rank(s, weights->rank - 1 + (int)shape.count);
    if (!scope_require(s, generator, "generator")) return op_end(&call, NULL);

    shape_buffer result = shape_copy(tn_shape(weights));
    int64_t classes = result.values[--result.rank];
    for (size_t axis = 0; axis < shape.count; axis++)
        result.values[result.rank++] = shape.values[axis];
    tn_tensor *rows = tn_reshape(s, tn_astype(s, tn_detach(s, weights), TN_F64), TN_SHAPE(-1, classes));
    tn_tensor *ends = share_ends(s, rows);
    tn_tensor *unit = tn_random_uniform(s, generator, TN_F64, TN_SHAPE(tn_dim(s, rows, 0), draws), 0, 1);
    tn_tensor *points = tn_multiply(s, unit, tn_slice(s, ends, 1, -1, TN_END, 1));
    return op_end(&call, tn_reshape(s, ends_reached(s, ends, points), shape_ints(&result)));
}
