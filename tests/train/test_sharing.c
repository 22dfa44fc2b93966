/* Steps and clipping over tensors that share memory, and steps that fail on the way. */
#include "support/faults.h"

static tn_list *pair(tn_tensor *a, tn_tensor *b) {
    return TN_LIST(s, {"a", a}, {"b", b});
}

/* Those of sum(2 a) + sum(3 b). */
static tn_list *gradients_of(tn_list *parameters) {
    tn_tensor *loss = tn_int(s, 0);
    for (size_t i = 0; i < 2; i++) {
        tn_tensor *terms = tn_multiply(s, tn_list_at(s, parameters, i), tn_int(s, 2 + (int64_t)i));
        loss = tn_add(s, loss, tn_sum(s, terms, TN_ALL_AXES, TN_DROP_AXES));
    }
    return tn_grad(s, loss, parameters, NULL);
}

TEST(a_tied_weight_is_stepped_once_by_its_whole_gradient) {
    for (int separate = 0; separate < 2; separate++) {
        tn_tensor *w = VECTOR(TN_F64, 1), *variable = tn_variable(s, w);
        tn_list *tied = pair(variable, separate ? tn_variable(s, w) : variable), *kept = tn_list_new(s);
        tn_sgd_step(s, tied, gradients_of(tied), kept, 0.1, NULL);
        assert_tensor(w, TN_F64, TN_SHAPE(1), VALUES(0.5));
        tn_adamw_step(s, tied, gradients_of(tied), kept, 0.125,
                      TN_OPTIONS(tn_adam_options, .epsilon = 0, .weight_decay = 1));
        assert_tensor_near(w, TN_F64, TN_SHAPE(1), VALUES(0.5 * 0.875 - 0.125), 1e-14, 0);
        assert_tensor_near(tn_list_get(s, kept, "a.mean"), TN_F64, TN_SHAPE(1), VALUES(0.5), 1e-14, 0);
        assert_int_equal(tn_list_count(kept), 3);
    }
}

TEST(without_records_the_gradients_say_whether_they_are_shares) {
    tn_tensor *w = VECTOR(TN_F32, 1), *two = VECTOR(TN_F32, 2);
    tn_sgd_step(s, pair(w, w), pair(two, VECTOR(TN_F32, 3)), tn_list_new(s), 1, NULL);
    assert_tensor(w, TN_F32, TN_SHAPE(1), VALUES(-4));
    tn_sgd_step(s, pair(w, w), pair(two, two), tn_list_new(s), 1, NULL);
    assert_tensor(w, TN_F32, TN_SHAPE(1), VALUES(-6));
}

TEST(views_that_share_some_elements_step_each_once) {
    const tn_adam_options *options = TN_OPTIONS(tn_adam_options, .epsilon = 1);
    tn_tensor *w = tn_zeros(s, TN_F64, TN_SHAPE(2, 2)),
              *g = tensor_of(TN_F64, TN_SHAPE(2, 2), VALUES(1, 2, 5, 3));
    tn_adam_step(s, tn_variables(s, pair(w, tn_matrix_transpose(s, w))), pair(g, g), tn_list_new(s), 1,
                 options);
    assert_tensor_near(w, TN_F64, TN_SHAPE(2, 2), VALUES(-2.0 / 3, -0.875, -0.875, -6.0 / 7), 1e-14, 0);

    w = tn_ones(s, TN_BF16, TN_SHAPE(3));
    tn_list *halves =
        tn_variables(s, pair(tn_flip(s, tn_slice(s, w, 0, 0, 2, 1), TN_AXES(0)), tn_slice(s, w, 0, 1, 3, 1)));
    tn_sgd_step(s, halves, gradients_of(halves), tn_list_new(s), 1,
                TN_OPTIONS(tn_sgd_options, .weight_decay = 1));
    assert_tensor(w, TN_BF16, TN_SHAPE(3), VALUES(-2, -5, -3));

    w = tn_zeros(s, TN_F32, TN_SHAPE(2, 2));
    tn_list *columns = tn_variables(s, pair(tn_select(s, w, 1, 0), tn_select(s, w, 1, 1)));
    tn_sgd_step(s, columns, gradients_of(columns), tn_list_new(s), 1, NULL);
    assert_tensor(w, TN_F32, TN_SHAPE(2, 2), VALUES(-2, -3, -2, -3));
}

TEST(a_gradient_is_read_before_the_step_writes_to_it) {
    tn_tensor *a = VECTOR(TN_F32, 1), *b = VECTOR(TN_F32, 10);
    tn_sgd_step(s, pair(a, b), pair(b, a), tn_list_new(s), 1, NULL);
    assert_tensor(a, TN_F32, TN_SHAPE(1), VALUES(-9));
    assert_tensor(b, TN_F32, TN_SHAPE(1), VALUES(9));
}

TEST(sharing_that_has_no_meaning_is_refused) {
    tn_tensor *w = tn_variable(s, tn_ones(s, TN_F32, TN_SHAPE(2, 2))),
              *zeros = tn_zeros(s, TN_F32, TN_SHAPE(2, 2));
    tn_list *derived = pair(w, tn_matrix_transpose(s, w)), *alone = TN_LIST(s, {"a", w});
    assert_fails(tn_sgd_step(s, derived, gradients_of(derived), tn_list_new(s), 1, NULL), TN_ERR_ARGUMENT,
                 "'b' is a recorded view in the memory of the variable 'a'");
    tn_list *kept =
        TN_LIST(s, {"a.mean", zeros}, {"a.square", zeros}, {"step", tn_zeros(s, TN_I64, TN_SCALAR)});
    assert_fails(tn_adam_step(s, alone, alone, kept, 1, NULL), TN_ERR_ARGUMENT,
                 "'a.mean' and 'a.square' are one tensor");
}

TEST(a_gradient_under_two_names_counts_once_and_stays_one) {
    tn_tensor *g = VECTOR(TN_F32, 3, 4);
    assert_tensor(tn_gradient_norm(s, pair(g, g)), TN_F64, TN_SCALAR, VALUES(5));
    tn_list *clipped = tn_clip_gradients(s, pair(g, g), 2.5);
    assert_tensor(tn_list_get(s, clipped, "b"), TN_F32, TN_SHAPE(2), VALUES(1.5, 2));
    assert_tensor(tn_gradient_norm(s, clipped), TN_F64, TN_SCALAR, VALUES(2.5));
}

TEST(a_tie_lasts_from_the_variables_to_the_clipped_gradients) {
    tn_tensor *w = VECTOR(TN_F32, 1), *variable = tn_variable(s, w);
    tn_list *tied = pair(variable, variable), *gradients = gradients_of(tied);
    assert_tensor(tn_gradient_norm(s, gradients), TN_F64, TN_SCALAR, VALUES(5));
    tn_sgd_step(s, tied, tn_clip_gradients(s, gradients, 2.5), tn_list_new(s), 1, NULL);
    assert_tensor(w, TN_F32, TN_SHAPE(1), VALUES(-1.5));
}

TEST(variables_of_one_tensor_each_have_their_own_gradient) {
    tn_tensor *x = VECTOR(TN_F32, 1);
    tn_list *gradients = gradients_of(tn_variables(s, pair(x, x)));
    assert_tensor(tn_list_get(s, gradients, "a"), TN_F32, TN_SHAPE(1), VALUES(2));
    assert_tensor(tn_list_get(s, gradients, "b"), TN_F32, TN_SHAPE(1), VALUES(3));
}

TEST(tied_gradients_may_be_scaled_in_place_under_each_name) {
    tn_tensor *w = VECTOR(TN_F32, 1), *variable = tn_variable(s, w);
    tn_list *tied = pair(variable, variable), *gradients = gradients_of(tied);
    for (int clipped = 0; clipped < 2; clipped++) {
        if (clipped) gradients = tn_clip_gradients(s, gradients, 5);
        for (size_t i = 0; i < 2; i++) {
            tn_tensor *gradient = tn_list_at(s, gradients, i);
            tn_assign(s, gradient, tn_multiply(s, gradient, tn_int(s, 2)));
        }
        assert_tensor(tn_gradient_norm(s, gradients), TN_F64, TN_SCALAR, VALUES(10));
    }
    tn_sgd_step(s, pair(w, w), gradients, tn_list_new(s), 1, NULL);
    assert_tensor(w, TN_F32, TN_SHAPE(1), VALUES(-9));
}

/* Everything that takes memory in a step: state to make, a tie, and columns of one buffer. */
typedef struct {
    tn_list *parameters, *gradients, *state;
} training;

static training tangled(int steps_before) {
    tn_tensor *buffer = tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)),
              *half = VECTOR(TN_BF16, 1, 2);
    training t = {TN_LIST(s, {"a", half}, {"b", tn_select(s, buffer, 1, 0)}, {"c", half},
                          {"d", tn_select(s, buffer, 1, 2)}),
                  TN_LIST(s, {"a", VECTOR(TN_BF16, 1, 1)}, {"b", tn_select(s, buffer, 1, 1)},
                          {"c", VECTOR(TN_F32, 2, 2)}, {"d", tn_select(s, buffer, 1, 0)}),
                  tn_list_new(s)};
    for (int i = 0; i < steps_before; i++)
        tn_adam_step(s, t.parameters, t.gradients, t.state, 0.5, NULL);
    return t;
}

static tn_scope *stepping;

static void *allocate_and_cancel(void *context, size_t bytes) {
    if (fault_strikes(CANCELLATION)) tn_scope_cancel(stepping);
    return ledger.allocate(context, bytes);
}

static void fail_each_allocation(fault_kind kind, int steps_before) {
    training before = tangled(steps_before), after = tangled(steps_before + 1);
    tn_allocator allocator = {allocate_and_cancel, ledger.release, NULL};
    tn_mark mark = tn_scope_mark(s);
    for (fault f = EACH_FAULT(kind); fault_next(&f);) {
        fault_end();
        training t = tangled(steps_before);
        stepping = tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = allocator));
        fault_begin(f);
        tn_status status = tn_adam_step(stepping, t.parameters, t.gradients, t.state, 0.5, NULL);
        assert_int_equal(status, !fault_end()           ? TN_OK
                                 : kind == CANCELLATION ? TN_ERR_CANCELLED
                                                        : TN_ERR_MEMORY);
        assert_true(is_same_list(t.parameters, (status ? before : after).parameters));
        assert_true(is_same_list(t.state, (status ? before : after).state));
        tn_scope_free(stepping);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        assert_int_equal(ledger_bytes(), 0);
    }
    assert_true(faults_tried() > 10);
}

TEST(a_step_is_all_or_nothing) {
    for (int steps_before = 0; steps_before < 2; steps_before++) {
        fail_each_allocation(SCOPE_ALLOCATION, steps_before);
        fail_each_allocation(CANCELLATION, steps_before);
    }
}

RUN_TESTS(CASE(a_tied_weight_is_stepped_once_by_its_whole_gradient),
          CASE(without_records_the_gradients_say_whether_they_are_shares),
          CASE(views_that_share_some_elements_step_each_once),
          CASE(a_gradient_is_read_before_the_step_writes_to_it), CASE(sharing_that_has_no_meaning_is_refused),
          CASE(a_gradient_under_two_names_counts_once_and_stays_one),
          CASE(a_tie_lasts_from_the_variables_to_the_clipped_gradients),
          CASE(variables_of_one_tensor_each_have_their_own_gradient),
          CASE(tied_gradients_may_be_scaled_in_place_under_each_name), CASE(a_step_is_all_or_nothing))
