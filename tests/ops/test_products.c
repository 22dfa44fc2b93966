/* matmul, tensordot and vecdot: shapes, dtypes, gradients and errors. */
#include "support/system.h"

#include <pthread.h>
#include <unistd.h>

static tn_tensor *whole(tn_ints shape) {
    return tn_astype(s, random_tensor(TN_I32, shape, -9, 9), TN_F32);
}

/* The product by its definition, through broadcasting and a sum. */
static tn_tensor *by_definition(tn_tensor *a, tn_tensor *b) {
    tn_tensor *terms = tn_multiply(s, tn_expand_dims(s, a, TN_AXES(-1)), tn_expand_dims(s, b, TN_AXES(-3)));
    return tn_sum(s, terms, TN_AXES(-2), TN_DROP_AXES);
}

TEST(batches_broadcast_in_any_layout) {
    for (int trial = 0; trial < 300; trial++) {
        int64_t batch[] = {1 + random_below(3), 1 + random_below(3), 1 + random_below(4)};
        int64_t sides[] = {1 + random_below(8), 1 + random_below(40), 1 + random_below(20)};
        tn_tensor *operands[2];
        for (int i = 0; i < 2; i++) {
            int64_t shape[] = {1, 1, 1, sides[i], sides[i + 1]}, skipped = random_below(4);
            for (int axis = 0; axis < 3; axis++)
                if (random_below(3)) shape[axis] = batch[axis];
            operands[i] = laid_out(whole((tn_ints){shape + skipped, (size_t)(5 - skipped)}),
                                   (layout)random_below(LAYOUT_COUNT));
        }
        assert_near(tn_matmul(s, operands[0], operands[1]), by_definition(operands[0], operands[1]), 0, 1e-9);
    }
}

TEST(a_batch_with_a_long_inner_axis_is_summed_matrix_by_matrix) {
    tn_tensor *a = whole(TN_SHAPE(2, 1, 3, 9000)), *b = whole(TN_SHAPE(3, 9000, 2));
    assert_same(tn_matmul(s, a, b), by_definition(a, b));
}

TEST(broadcast_operands_are_read_in_place) {
    tn_tensor *a = tn_broadcast_to(s, whole(TN_SHAPE(20, 1)), TN_SHAPE(20, 70));
    tn_tensor *b = tn_broadcast_to(s, whole(TN_SHAPE(70, 1)), TN_SHAPE(3, 70, 90));
    assert_near(tn_matmul(s, a, b), by_definition(a, b), 0, 1e-9);
}

TEST(a_vector_is_a_row_on_the_left_and_a_column_on_the_right) {
    tn_tensor *v = VECTOR(TN_I32, 1, 10),
              *stack = tensor_of(TN_I32, TN_SHAPE(2, 2, 2), VALUES(1, 2, 3, 4, 5, 6, 7, 8));
    assert_tensor(tn_matmul(s, v, v), TN_I32, TN_SCALAR, VALUES(101));
    assert_tensor(tn_matmul(s, v, stack), TN_I32, TN_SHAPE(2, 2), VALUES(31, 42, 75, 86));
    assert_tensor(tn_matmul(s, stack, v), TN_I32, TN_SHAPE(2, 2), VALUES(21, 43, 65, 87));
}

TEST(dtypes_promote_wrap_and_round_once) {
    assert_tensor(tn_matmul(s, VECTOR(TN_I8, -100, 3), VECTOR(TN_U8, 200, 1)), TN_I16, TN_SCALAR,
                  VALUES(-19997));
    assert_tensor(tn_matmul(s, VECTOR(TN_I8, 100, 100), VECTOR(TN_I8, 1, 1)), TN_I8, TN_SCALAR, VALUES(-56));
    assert_tensor(tn_matmul(s, VECTOR(TN_U16, 65535), VECTOR(TN_U16, 65535)), TN_U16, TN_SCALAR, VALUES(1));
    assert_tensor(tn_matmul(s, VECTOR(TN_I64, INT64_MAX, 1), VECTOR(TN_I64, 1, 1)), TN_I64, TN_SCALAR,
                  VALUES(INT64_MIN));
    assert_tensor(tn_matmul(s, VECTOR(TN_BOOL, 1, 0), VECTOR(TN_F64, 2.5, 3)), TN_F64, TN_SCALAR,
                  VALUES(2.5));
    tn_tensor *ones = tn_ones(s, TN_F16, TN_SHAPE(3000));
    assert_tensor(tn_matmul(s, ones, ones), TN_F16, TN_SCALAR, VALUES(3000));
    assert_tensor(tn_vecdot(s, ones, ones, -1), TN_F16, TN_SCALAR, VALUES(3000));
}

TEST(infinities_and_nans_stay_in_their_rows_and_columns) {
    tn_tensor *a = tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(INFINITY, 1, 1, 1));
    tn_tensor *b = tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(1, 0, 1, 1, 1, NAN));
    assert_tensor(tn_matmul(s, a, b), TN_F32, TN_SHAPE(2, 3), VALUES(INFINITY, NAN, NAN, 2, 1, NAN));
}

TEST(a_long_sum_keeps_its_accuracy) {
    tn_tensor *x = tn_full(s, TN_F32, TN_SHAPE(3000000, 2), tn_float(s, 0.1));
    assert_tensor_near(tn_matmul(s, tn_ones(s, TN_F32, TN_SHAPE(3000000)), x), TN_F32, TN_SHAPE(2),
                       VALUES(300000, 300000), 1e-5, 0);
}

TEST(empty_operands_keep_their_checks_and_gradients) {
    assert_tensor(tn_matmul(s, whole(TN_SHAPE(0, 2, 3)), whole(TN_SHAPE(1, 3, 4))), TN_F32, TN_SHAPE(0, 2, 4),
                  NO_VALUES);
    assert_fails(tn_matmul(s, whole(TN_SHAPE(0, 2)), whole(TN_SHAPE(3, 4))), TN_ERR_SHAPE,
                 "inner sizes differ");
    tn_tensor *a = tn_variable(s, whole(TN_SHAPE(2, 0))), *b = tn_variable(s, whole(TN_SHAPE(0, 3)));
    tn_tensor *out = tn_matmul(s, a, b);
    assert_same(out, tn_zeros(s, TN_F32, TN_SHAPE(2, 3)));
    tn_list *grads =
        tn_grad(s, tn_sum(s, out, TN_ALL_AXES, TN_DROP_AXES), TN_LIST(s, {"a", a}, {"b", b}), NULL);
    assert_tensor(tn_list_get(s, grads, "a"), TN_F32, TN_SHAPE(2, 0), NO_VALUES);
    assert_tensor(tn_list_get(s, grads, "b"), TN_F32, TN_SHAPE(0, 3), NO_VALUES);

    tn_tensor *w = tn_variable(s, whole(TN_SHAPE(3, 4)));
    tn_tensor *loss = tn_sum(s, tn_matmul(s, whole(TN_SHAPE(0, 2, 3)), w), TN_ALL_AXES, TN_DROP_AXES);
    assert_same(tn_list_at(s, tn_grad(s, loss, TN_LIST(s, {"w", w}), NULL), 0),
                tn_zeros(s, TN_F32, TN_SHAPE(3, 4)));
}

TEST(a_shared_weight_gets_its_gradient_without_a_copy_for_each_sample) {
    /* 2000 gradients of 128 x 128 would take 131 MB. */
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 16 << 20, .threads = 2));
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(2000, 2, 128)),
              *w = tn_variable(s, tn_ones(s, TN_F32, TN_SHAPE(128, 128)));
    tn_tensor *loss = tn_sum(capped, tn_matmul(capped, x, w), TN_ALL_AXES, TN_DROP_AXES);
    tn_tensor *dw = tn_list_at(capped, tn_grad(capped, loss, TN_LIST(s, {"w", w}), NULL), 0);
    assert_string_equal(tn_error_message(capped), "");
    assert_same(dw, tn_full(s, TN_F32, TN_SHAPE(128, 128), tn_int(s, 4000)));
    tn_scope_free(capped);
}

typedef struct {
    tn_tensor *a, *b, *expected;
    bool agreed;
} caller;

static void *multiply_often(void *context) {
    caller *c = context;
    tn_scope *own = tn_scope_new(NULL);
    c->agreed = true;
    for (int i = 0; i < 20; i++)
        c->agreed &= tn_allclose(own, tn_matmul(own, c->a, c->b), c->expected, 0, 0);
    tn_scope_free(own);
    return NULL;
}

TEST(concurrent_callers_share_no_working_memory) {
    caller callers[3];
    pthread_t threads[LENGTH(callers)];
    for (size_t i = 0; i < LENGTH(callers); i++) {
        tn_tensor *a = whole(TN_SHAPE(90, 100)), *b = laid_out(whole(TN_SHAPE(100, 140)), TRANSPOSED);
        callers[i] = (caller){a, b, by_definition(a, b), false};
    }
    for (size_t i = 0; i < LENGTH(callers); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, multiply_often, &callers[i]), 0);
    for (size_t i = 0; i < LENGTH(callers); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < LENGTH(callers); i++)
        assert_true(callers[i].agreed);
}

#if TEST_HAS_64_BITS
static void *cancel_soon(void *scope) {
    usleep(20000);
    tn_scope_cancel(scope);
    return NULL;
}

static tn_tensor *broadcast_ones(tn_dtype dtype, int64_t rows, int64_t columns) {
    return tn_broadcast_to(s, tn_ones(s, dtype, TN_SHAPE(1)), TN_SHAPE(rows, columns));
}

/* Each has few tasks, and any one of those would take days. */
TEST(products_and_attention_stop_in_the_middle_of_a_task) {
    const int64_t endless = (int64_t)1 << 54;
    tn_tensor *keys = broadcast_ones(TN_F32, endless, 8);
    tn_tensor *products[][2] = {{broadcast_ones(TN_F32, 1, endless), broadcast_ones(TN_F32, endless, 1)},
                                {broadcast_ones(TN_BF16, 99, endless), broadcast_ones(TN_BF16, endless, 99)}};
    tn_tensor *queries[] = {broadcast_ones(TN_F32, 1, 8), broadcast_ones(TN_F32, 64, 8)};
    for (size_t i = 0; i < 4; i++) {
        tn_scope *busy = tn_scope_new(NULL);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_soon, busy), 0);
        assert_null(i < 2 ? tn_matmul(busy, products[i][0], products[i][1])
                          : tn_attention(busy, queries[i - 2], keys, keys, NULL));
        assert_int_equal(tn_error(busy), TN_ERR_CANCELLED);
        pthread_join(thread, NULL);
        tn_scope_free(busy);
    }
}
#endif

TEST(matmul_names_what_is_wrong) {
    tn_tensor *a = whole(TN_SHAPE(2, 3)), *truth = VECTOR(TN_BOOL, 1);
    assert_fails(tn_matmul(s, a, whole(TN_SHAPE(4, 5))), TN_ERR_SHAPE,
                 "matmul: inner sizes differ: f32[2, 3] and f32[4, 5]");
    assert_fails(tn_matmul(s, a, tn_float(s, 2)), TN_ERR_SHAPE, "rank 1 or more");
    assert_fails(tn_matmul(s, whole(TN_SHAPE(2, 1, 1)), whole(TN_SHAPE(3, 1, 1))), TN_ERR_SHAPE,
                 "do not broadcast");
    assert_fails(tn_matmul(s, truth, truth), TN_ERR_DTYPE, "needs numbers");
    assert_fails(tn_matmul(s, VECTOR(TN_U64, 1), VECTOR(TN_I8, 1)), TN_ERR_DTYPE, "u64");
    assert_fails(tn_matmul(s, a, NULL), TN_ERR_ARGUMENT, "b is NULL");
    tn_tensor *tall =
        tn_broadcast_to(s, VECTOR(TN_F32, 1), TN_SHAPE(TEST_HAS_64_BITS ? 1LL << 40 : 1 << 20, 1));
    assert_fails(tn_matmul(s, tall, tn_matrix_transpose(s, tall)), TN_ERR_LIMIT, "matmul");
}

TEST(tensordot_pairs_axes_in_order) {
    tn_tensor *a = whole(TN_SHAPE(2, 3, 4)), *b = whole(TN_SHAPE(4, 5, 2));
    const number *x = values_of(a), *y = values_of(b);
    number expected[15] = {0};
    for (int i = 0; i < 15; i++)
        for (int p = 0; p < 2; p++)
            for (int q = 0; q < 4; q++)
                expected[i] += x[p * 12 + i / 5 * 4 + q] * y[q * 10 + i % 5 * 2 + p];
    assert_tensor(tn_tensordot(s, a, b, TN_AXES(-1, 0), TN_AXES(0, 2)), TN_F32, TN_SHAPE(3, 5),
                  ((numbers){expected, 15}));

    tn_tensor *v = VECTOR(TN_I8, 1, 2);
    assert_tensor(tn_tensordot(s, v, VECTOR(TN_I8, 3, 4), TN_SCALAR, TN_SCALAR), TN_I8, TN_SHAPE(2, 2),
                  VALUES(3, 4, 6, 8));
    assert_tensor(tn_tensordot(s, v, tn_int(s, 3), TN_SCALAR, TN_SCALAR), TN_I8, TN_SHAPE(2), VALUES(3, 6));
    assert_tensor(tn_tensordot(s, whole(TN_SHAPE(0, 2)), whole(TN_SHAPE(0)), TN_AXES(0), TN_AXES(0)), TN_F32,
                  TN_SHAPE(2), VALUES(0, 0));
}

TEST(tensordot_names_what_is_wrong) {
    tn_tensor *a = whole(TN_SHAPE(2, 2, 3));
    assert_fails(tn_tensordot(s, a, a, TN_AXES(0), TN_AXES(2)), TN_ERR_SHAPE, "differ in size");
    assert_fails(tn_tensordot(s, a, a, TN_AXES(0), TN_AXES(0, 1)), TN_ERR_SHAPE, "differ in length");
    assert_fails(tn_tensordot(s, a, a, TN_AXES(0, 0), TN_AXES(0, 1)), TN_ERR_SHAPE, "axis 0");
    assert_fails(tn_tensordot(s, a, a, TN_AXES(3), TN_AXES(0)), TN_ERR_SHAPE, "axis 3");
    tn_tensor *deep = tn_ones(s, TN_F32, TN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
    assert_fails(tn_tensordot(s, deep, deep, TN_SCALAR, TN_SCALAR), TN_ERR_LIMIT, "more than 32 axes");
}

TEST(vecdot_broadcasts_all_but_its_axis) {
    tn_tensor *a = tensor_of(TN_I8, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
    assert_tensor(tn_vecdot(s, a, VECTOR(TN_I8, 1, 10, 20), -1), TN_I8, TN_SHAPE(2), VALUES(81, -82));
    assert_tensor(tn_vecdot(s, a, tensor_of(TN_F64, TN_SHAPE(2, 1), VALUES(1, 0.5)), 0), TN_F64, TN_SHAPE(3),
                  VALUES(3, 4.5, 6));
    assert_fails(tn_vecdot(s, a, VECTOR(TN_I8, 1), -1), TN_ERR_SHAPE, "differ in size");
    assert_fails(tn_vecdot(s, a, VECTOR(TN_I8, 1, 2), -2), TN_ERR_SHAPE, "axis -2");
    assert_fails(tn_vecdot(s, a, tn_ones(s, TN_I8, TN_SHAPE(4, 3)), 1), TN_ERR_SHAPE, "broadcast");
}

TEST(einsum_of_many_operands_is_the_chain_of_products) {
    tn_tensor *operands[12], *expected = tn_eye(s, TN_I64, 3, 3, 0);
    for (int i = 0; i < 11; i++) {
        operands[i] = random_tensor(TN_I64, TN_SHAPE(tn_dim(s, expected, 1), 2 + i % 3), -3, 4);
        expected = tn_matmul(s, expected, operands[i]);
    }
    /* With no arrow, the result has the labels that stand once, in order. */
    assert_same(tn_einsum(s, "ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl", (tn_tensors){operands, 11}), expected);
    assert_same(tn_einsum(s, "zb,bc,cd,de,ef,fg,gh,hi,ij,jk,kl", (tn_tensors){operands, 11}),
                tn_matrix_transpose(s, expected));
    operands[11] = VECTOR(TN_I64, 2, -5);
    assert_same(tn_einsum(s, "ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,m->mal", (tn_tensors){operands, 12}),
                tn_multiply(s, tn_reshape(s, operands[11], TN_SHAPE(2, 1, 1)), expected));
}

RUN_TESTS(CASE(einsum_of_many_operands_is_the_chain_of_products), CASE(batches_broadcast_in_any_layout),
          CASE(a_batch_with_a_long_inner_axis_is_summed_matrix_by_matrix),
          CASE(broadcast_operands_are_read_in_place),
          CASE(a_vector_is_a_row_on_the_left_and_a_column_on_the_right),
          CASE(dtypes_promote_wrap_and_round_once), CASE(infinities_and_nans_stay_in_their_rows_and_columns),
          CASE(a_long_sum_keeps_its_accuracy), CASE(empty_operands_keep_their_checks_and_gradients),
          CASE(a_shared_weight_gets_its_gradient_without_a_copy_for_each_sample),
          CASE(concurrent_callers_share_no_working_memory),
          CASE_IF(TEST_HAS_64_BITS, products_and_attention_stop_in_the_middle_of_a_task),
          CASE(matmul_names_what_is_wrong), CASE(tensordot_pairs_axes_in_order),
          CASE(tensordot_names_what_is_wrong), CASE(vecdot_broadcasts_all_but_its_axis))
