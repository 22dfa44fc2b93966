/* Operations with the user's own gradient. */
#include "support/testing.h"

typedef struct {
    tn_tensor *answer; /* what the backward function gives; NULL for `dy` times the result */
    bool fails;
    int releases;
} script;

static void backward(tn_scope *scope, void *context, tn_tensor *const *inputs, tn_tensor *result,
                     tn_tensor *dy, tn_tensor **gradients) {
    const script *plan = context;
    assert_false(tn_is_recorded(inputs[0]) || tn_is_recorded(result));
    if (plan->fails) tn_fail(scope, TN_ERR_BACKEND, "the callback gave up");
    gradients[0] = plan->answer ? plan->answer : tn_multiply(scope, dy, result);
}

static void release(void *context) {
    ((script *)context)->releases++;
}

static tn_tensor *scripted(script *plan, tn_tensor *result, tn_tensors inputs) {
    return tn_with_gradient(
        s, result, inputs,
        TN_OPTIONS(tn_gradient_rule, .backward = backward, .release = release, .context = plan));
}

TEST(the_rule_replaces_the_recorded_gradient) {
    script plan = {0};
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 3)), *other = tn_variable(s, VECTOR(TN_F32, 5));
    tn_tensor *y = scripted(&plan, tn_multiply(s, x, other), TN_TENSORS(x, other, VECTOR(TN_I8, 1)));
    assert_tensor(y, TN_F32, TN_SHAPE(1), VALUES(15));
    assert_int_equal(plan.releases, 0);
    tn_list *grads = tn_grad(s, tn_add(s, y, y), TN_LIST(s, {"x", x}, {"other", other}), NULL);
    assert_tensor(tn_list_get(s, grads, "x"), TN_F32, TN_SHAPE(1), VALUES(30));
    assert_tensor(tn_list_get(s, grads, "other"), TN_F32, TN_SHAPE(1), VALUES(0));
    assert_int_equal(plan.releases, 1);
}

TEST(the_context_is_released_once_when_nothing_is_recorded_or_the_call_fails) {
    script plan = {0};
    tn_tensor *x = VECTOR(TN_F32, 3), *whole = VECTOR(TN_I8, 1);
    assert_false(tn_is_recorded(scripted(&plan, tn_variable(s, x), TN_TENSORS(x))));
    assert_fails(scripted(&plan, whole, TN_TENSORS(x)), TN_ERR_DTYPE, "only floats");
    assert_fails(scripted(&plan, NULL, TN_TENSORS(x)), TN_ERR_ARGUMENT, "result is NULL");
    assert_fails(scripted(&plan, x, TN_TENSORS(x, NULL)), TN_ERR_ARGUMENT, "operand 1 is NULL");
    tn_fail(s, TN_ERR_IO, "earlier");
    assert_fails(scripted(&plan, x, TN_TENSORS(x)), TN_ERR_IO, "earlier");
    assert_int_equal(plan.releases, 5);
    assert_fails(tn_with_gradient(s, x, TN_TENSORS(x), NULL), TN_ERR_ARGUMENT, "the rule");
}

TEST(a_faulty_rule_or_a_later_write_is_an_error) {
    static script plan;
    tn_tensor *plain = VECTOR(TN_F32, 3), *x = tn_variable(s, plain);
    tn_list *variables = TN_LIST(s, {"x", x});
    plan = (script){.answer = VECTOR(TN_F32, 1, 2)};
    assert_fails(tn_grad(s, scripted(&plan, x, TN_TENSORS(x)), variables, NULL), TN_ERR_SHAPE,
                 "gradient 0 is f32[2], but its input f32[1]");
    plan = (script){.answer = VECTOR(TN_I8, 1)};
    assert_fails(tn_grad(s, scripted(&plan, x, TN_TENSORS(x)), variables, NULL), TN_ERR_DTYPE, "i8[1]");
    plan = (script){.fails = true};
    assert_fails(tn_grad(s, scripted(&plan, x, TN_TENSORS(x)), variables, NULL), TN_ERR_BACKEND, "gave up");
    tn_tensor *y = scripted(&plan, tn_copy(s, x), TN_TENSORS(x));
    tn_assign(s, plain, tn_int(s, 0));
    assert_fails(tn_grad(s, y, variables, NULL), TN_ERR_ARGUMENT, "written to since");
}

/* Zeroes its context, or without one `dy`. */
static void overwrite(tn_scope *scope, void *context, tn_tensor *const *inputs, tn_tensor *result,
                      tn_tensor *dy, tn_tensor **gradients) {
    (void)inputs, (void)result;
    tn_assign(scope, context ? context : dy, tn_int(scope, 0));
    gradients[0] = dy;
}

static tn_list *grad_after_overwriting(tn_tensor *factor, tn_tensor *target) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 3)), *product = tn_multiply(s, x, factor);
    tn_tensor *y = tn_with_gradient(s, tn_copy(s, product), TN_TENSORS(product),
                                    TN_OPTIONS(tn_gradient_rule, .backward = overwrite, .context = target));
    return tn_grad(s, tn_add(s, x, y), TN_LIST(s, {"x", x}), NULL);
}

TEST(a_rule_cannot_spoil_what_other_records_need) {
    tn_tensor *factor = VECTOR(TN_F32, 5);
    assert_fails(grad_after_overwriting(factor, NULL), TN_ERR_READ_ONLY, "read-only");
    assert_fails(grad_after_overwriting(factor, factor), TN_ERR_ARGUMENT, "written to since");
}

RUN_TESTS(CASE(a_rule_cannot_spoil_what_other_records_need), CASE(the_rule_replaces_the_recorded_gradient),
          CASE(the_context_is_released_once_when_nothing_is_recorded_or_the_call_fails),
          CASE(a_faulty_rule_or_a_later_write_is_an_error))
