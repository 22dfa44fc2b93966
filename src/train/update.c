/* The formulas of SGD and Adam. A back end's kernel is a quicker way to the same values. */
#include "train/update.h"

#include "ops/fusion.h"

#include <math.h>

typedef struct {
    fusion fusion;
    const update_rule *rule;
    const step_entry *entry;
    tn_dtype working;
    term next[UPDATE_TARGETS];
} update;

static term times(fusion *f, double factor, term x) {
    return term_binary(f, OP_multiply, x, term_float(factor));
}

static term plus_share(fusion *f, term x, double factor, term of) {
    return factor == 0 ? x : term_binary(f, OP_add, x, times(f, factor, of));
}

static term source(update *u, update_target target) {
    return term_cast(&u->fusion, term_of(&u->fusion, u->entry->sources[target]), u->working);
}

static term rounded(update *u, term x) {
    return term_cast(&u->fusion, term_cast(&u->fusion, x, u->entry->targets[UPDATE_PARAMETER]->dtype),
                     u->working);
}

/* The remainder is stale if it no longer rounds away, since somebody else has written the parameter. */
static term exact_parameter(update *u) {
    fusion *f = &u->fusion;
    term own = source(u, UPDATE_PARAMETER);
    if (!u->entry->sources[UPDATE_REMAINDER]) return own;
    term sum = term_binary(f, OP_add, own, source(u, UPDATE_REMAINDER));
    return term_where(f, term_binary(f, OP_equal, rounded(u, sum), own), sum, own);
}

static term sgd_change(update *u, term gradient) {
    fusion *f = &u->fusion;
    const update_rule *rule = u->rule;
    if (!u->entry->sources[UPDATE_MEAN]) return times(f, rule->rate, gradient);
    term velocity = u->next[UPDATE_MEAN] = plus_share(f, gradient, rule->beta1, source(u, UPDATE_MEAN));
    return times(f, rule->rate, rule->nesterov ? plus_share(f, gradient, rule->beta1, velocity) : velocity);
}

static term moving_average(fusion *f, term average, double beta, term x) {
    return term_binary(f, OP_add, times(f, beta, average), times(f, 1 - beta, x));
}

static term in_range(update *u, term square) {
    fusion *f = &u->fusion;
    term least = term_float(update_least_square(u->rule, u->working));
    return term_binary(f, OP_logical_and, term_binary(f, OP_greater_equal, square, least),
                       term_unary(f, OP_isfinite, square));
}

/* The root of the next mean square. It is in range whenever the gradients are, which their squares need not
 * be. */
static term next_root(update *u, term gradient) {
    fusion *f = &u->fusion;
    double beta = u->rule->beta2;
    term stored = source(u, UPDATE_SQUARE), zero = term_int(0),
         is_root = term_binary(f, OP_less, stored, zero);
    term square = moving_average(f, stored, beta, term_unary(f, OP_square, gradient));
    term direct = term_binary(f, OP_logical_and, term_unary(f, OP_logical_not, is_root), in_range(u, square));

    term before = term_where(f, is_root, term_unary(f, OP_negative, stored), term_unary(f, OP_sqrt, stored));
    term root = term_binary(f, OP_hypot, times(f, sqrt(beta), before), times(f, sqrt(1 - beta), gradient));
    term again = term_unary(f, OP_square, root);
    term kept = term_where(f, in_range(u, again), again, term_binary(f, OP_subtract, zero, root));
    u->next[UPDATE_SQUARE] = term_where(f, direct, square, kept);
    return term_where(f, direct, term_unary(f, OP_sqrt, square), root);
}

static term adam_change(update *u, term gradient) {
    fusion *f = &u->fusion;
    bool wide = u->working == TN_F64;
    term mean = u->next[UPDATE_MEAN] = moving_average(f, source(u, UPDATE_MEAN), u->rule->beta1, gradient);
    term spread = term_binary(f, OP_add, next_root(u, gradient), term_of(f, u->rule->offset[wide]));
    return term_binary(f, OP_multiply, term_binary(f, OP_divide, mean, spread),
                       term_of(f, u->rule->stride[wide]));
}

static void run_formula(tn_scope *s, const update_rule *rule, const step_entry *e, bool dry_run) {
    update u = {.rule = rule, .entry = e, .working = dtype_working(e->targets[UPDATE_PARAMETER]->dtype)};
    fusion *f = &u.fusion;
    fusion_begin(f, s);
    term start = exact_parameter(&u);
    term gradient = plus_share(f, term_cast(f, term_of(f, e->gradient), u.working), rule->decay, start);
    term change = e->targets[UPDATE_SQUARE] ? adam_change(&u, gradient) : sgd_change(&u, gradient);
    term end = u.next[UPDATE_PARAMETER] =
        term_binary(f, OP_subtract, start, plus_share(f, change, rule->shrinkage, start));
    if (e->targets[UPDATE_REMAINDER])
        u.next[UPDATE_REMAINDER] = term_binary(f, OP_subtract, end, rounded(&u, end));

    tn_tensor *targets[UPDATE_TARGETS];
    int count = 0;
    for (int k = 0; k < UPDATE_TARGETS; k++)
        if (e->targets[k]) targets[count] = e->targets[k], u.next[count++] = u.next[k];
    (dry_run ? fusion_prepare_store : fusion_store)(f, u.next, targets, count);
}

static bool suits_kernel(const step_entry *e) {
    bool suits = e->gradient->contiguous && !tensor_is_weak(e->gradient) &&
                 dtype_working(e->gradient->dtype) == dtype_working(e->targets[UPDATE_PARAMETER]->dtype);
    for (int k = 0; k < UPDATE_TARGETS; k++)
        suits &= !e->targets[k] || (e->targets[k]->contiguous && e->sources[k] == e->targets[k]);
    return suits;
}

void update_entry(tn_scope *s, const update_rule *rule, const step_entry *e, bool dry_run) {
    const backend *device = backend_of(s);
    if (device && !dry_run && device->optimisers && suits_kernel(e))
        device->optimisers->update(s, rule, e->targets, e->gradient);
    else if (device)
        run_formula(s, rule, e, dry_run);
}
