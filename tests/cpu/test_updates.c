/* The optimisers' kernels against their composite, which is what a parameter with gaps in its memory gets. */
#include "support/testing.h"

/* The pool takes its size once, on first use. */
POOL_THREADS(3)

enum { RECIPES = 6 };

static void step(tn_scope *in, int recipe, tn_tensor *parameter, tn_tensor *gradient, tn_list *state) {
    tn_list *parameters = TN_LIST(in, {"w", parameter}), *gradients = TN_LIST(in, {"w", gradient});
    if (recipe < 3)
        tn_sgd_step(in, parameters, gradients, state, 0.01,
                    TN_OPTIONS(tn_sgd_options, .momentum = 0.4 * recipe,
                               .weight_decay = recipe == 1 ? 0 : 0.1, .nesterov = recipe == 2));
    else
        (recipe == 3 ? tn_adamw_step
                     : tn_adam_step)(in, parameters, gradients, state, 0.01,
                                     TN_OPTIONS(tn_adam_options, .weight_decay = recipe == 4 ? 0 : 0.1));
}

static void check(int recipe, tn_dtype dtype, tn_dtype of_gradient, int64_t count) {
    tn_mark mark = tn_scope_mark(s);
    tn_scope *alone = one_thread_scope();
    tn_tensor *start = random_tensor(dtype, TN_SHAPE(count), -1, 1), *packed = tn_copy(s, start),
              *spaced = laid_out(start, STEPPED);
    tn_list *packed_state = tn_list_new(s), *spaced_state = tn_list_new(s);
    for (int t = 0; t < 3; t++) {
        tn_tensor *gradient = tn_relu(s, random_tensor(of_gradient, TN_SHAPE(count), t ? -0.3 : 0.5, 1));
        step(s, recipe, packed, gradient, packed_state);
        step(alone, recipe, spaced, gradient, spaced_state);
    }
    assert_same(packed, spaced);
    assert_true(is_same_list(packed_state, spaced_state));
    assert_int_equal(tn_error(alone), TN_OK);
    tn_scope_free(alone);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(kernels_give_the_composite_s_bits_at_every_size_on_any_number_of_threads) {
    const int64_t counts[] = {2, 7, 63, 64, 65, 511, 512, 513, 1100, 40001};
    const tn_dtype pairs[][2] = {{TN_F32, TN_F32}, {TN_F64, TN_F64},  {TN_BF16, TN_BF16},
                                 {TN_F16, TN_F16}, {TN_F32, TN_BF16}, {TN_F16, TN_F32}};
    for (int recipe = 0; recipe < RECIPES; recipe++)
        for (size_t k = 0; k < LENGTH(pairs); k++)
            for (size_t i = 0; i < LENGTH(counts); i++)
                check(recipe, pairs[k][0], pairs[k][1], counts[i]);
}

/* Each element has its own size of gradient, which also swings from step to step. */
static void check_range(tn_dtype dtype, layout how, double epsilon) {
    enum { COUNT = 200 };
    int highest = dtype == TN_F64 ? 1000 : 105;
    tn_tensor *w = laid_out(tn_zeros(s, dtype, TN_SHAPE(COUNT)), how);
    tn_list *state = tn_list_new(s);
    number expected[COUNT] = {0}, mean[COUNT] = {0}, square[COUNT] = {0}, g[COUNT];
    for (int t = 1; t <= 40; t++) {
        for (int i = 0; i < COUNT; i++) {
            g[i] = ldexpl(1.5, highest * (2 * i - COUNT) / COUNT + (t == 2 ? 20 : 0));
            mean[i] = (mean[i] + g[i]) / 2;
            square[i] = (square[i] + g[i] * g[i]) / 2;
            expected[i] -= mean[i] / (1 - ldexpl(1, -t)) / (sqrtl(square[i] / (1 - ldexpl(1, -t))) + epsilon);
        }
        tn_adam_step(s, TN_LIST(s, {"w", w}),
                     TN_LIST(s, {"w", tensor_of(dtype, TN_SHAPE(COUNT), (numbers){g, COUNT})}), state, 1,
                     TN_OPTIONS(tn_adam_options, .beta1 = 0.5, .beta2 = 0.5, .epsilon = epsilon));
        assert_tensor_near(w, dtype, TN_SHAPE(COUNT), ((numbers){expected, COUNT}),
                           dtype == TN_F64 ? 1e-14 : 2e-6, 0);
    }
}

TEST(adam_takes_gradients_whose_squares_are_out_of_range) {
    for (int variant = 0; variant < 8; variant++)
        check_range(variant & 1 ? TN_F64 : TN_F32, variant & 2 ? STEPPED : CONTIGUOUS,
                    variant & 4 ? 1e-8 : 0);
}

RUN_TESTS(CASE(kernels_give_the_composite_s_bits_at_every_size_on_any_number_of_threads),
          CASE(adam_takes_gradients_whose_squares_are_out_of_range))
