/* Encoded weights as tensors: making them, what takes them, and what refuses them. */
#include "support/cases.h"
#include "support/testing.h"

#include <string.h>

static tn_tensor *filled(int64_t rows, int64_t columns, double value) {
    return tn_full(s, TN_F32, TN_SHAPE(rows, columns), tn_float(s, value));
}

TEST(names_go_both_ways) {
    assert_string_equal(tn_encoding_name(TN_Q4_K), "q4_k");
    assert_string_equal(tn_encoding_name(TN_PACKED), "packed");
    assert_null(tn_encoding_name(TN_UNENCODED));
    assert_int_equal(tn_encoding_from_name("Q8_0"), TN_Q8_0);
    assert_int_equal(tn_encoding_from_name("q3_k"), TN_UNENCODED);
    assert_int_equal(tn_encoding_of(filled(1, 1, 0)), TN_UNENCODED);
}

TEST(a_block_of_zeros_is_zero_bytes_and_zeros_give_zero) {
    uint8_t blocks[34], zeros[34] = {0};
    tn_read_blocks(s, tn_quantize(s, filled(1, 32, 0), TN_Q8_0), blocks, sizeof blocks);
    assert_memory_equal(blocks, zeros, sizeof blocks);
    tn_tensor *w = tn_quantize(s, random_tensor(TN_F32, TN_SHAPE(2, 32), -1, 1), TN_Q4_1);
    assert_same(tn_linear(s, filled(1, 32, 0), w, NULL), filled(1, 2, 0));
}

TEST(activations_keep_their_range) {
    /* A scale of 1 and a minimum of 1, with levels of 0 for the first sixteen and of 1 for the rest. */
    uint8_t block[20] = {0x00, 0x3c, 0x00, 0x3c};
    memset(block + 4, 0x10, 16);
    tn_tensor *w = tn_from_blocks(s, TN_Q4_1, TN_SHAPE(1, 32), block, sizeof block);
    static const double sizes[] = {4000, 1e30, 1e-35};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        assert_near(tn_linear(s, filled(1, 32, sizes[i]), w, NULL), filled(1, 1, 48 * sizes[i]), 1e-6, 0);
    assert_same(tn_linear(s, filled(1, 32, INFINITY), w, NULL), filled(1, 1, NAN));
    assert_same(tn_linear(s, filled(2, 32, NAN), w, NULL), filled(2, 1, NAN));
}

TEST(quantising_errs_by_at_most_a_level) {
    static const struct {
        tn_encoding encoding;
        double level;
    } cases[] = {{TN_Q8_0, 1.0 / 127},
                 {TN_Q5_0, 1.0 / 16},
                 {TN_Q5_1, 2.0 / 31},
                 {TN_Q4_0, 1.0 / 8},
                 {TN_Q4_1, 2.0 / 15}};
    tn_tensor *w = random_tensor(TN_F32, TN_SHAPE(2, 35, 1056), -1, 1);
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_near(tn_dequantize(s, tn_quantize(s, w, cases[i].encoding)), w, 1e-3, cases[i].level);
}

TEST(what_cannot_be_encoded_is_refused) {
    tn_tensor *w = filled(70, 32, 1);
    assert_fails(tn_quantize(s, filled(2, 48, 1), TN_Q8_0), TN_ERR_SHAPE,
                 "no whole number of q8_0's blocks of 32");
    assert_fails(tn_quantize(s, filled(1, 256, 1), TN_Q4_K), TN_ERR_UNSUPPORTED, "cannot quantise");
    assert_fails(tn_quantize(s, w, TN_PACKED), TN_ERR_ARGUMENT, "not a quantised");
    assert_fails(tn_quantize(s, tn_astype(s, w, TN_I8), TN_Q8_0), TN_ERR_DTYPE, "floats");
    assert_fails(tn_pack(s, tn_astype(s, w, TN_F64)), TN_ERR_DTYPE, "f32, f16 or bf16");
    assert_fails(tn_pack(s, tn_variable(s, w)), TN_ERR_ARGUMENT, "detach");
    static const double bad[] = {NAN, -INFINITY, 1e7};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        ((float *)tn_data_mut(s, w, TN_F32))[67 * 32 + 5] = (float)bad[i];
        assert_fails(tn_quantize(s, w, TN_Q8_0), TN_ERR_ARGUMENT, "row 67 of the weight");
    }
    uint8_t blocks[36] = {[19] = 0x7c};
    assert_fails(tn_from_blocks(s, TN_Q4_0, TN_SHAPE(2, 32), blocks, 36), TN_ERR_FORMAT, "row 1");
    assert_fails(tn_from_blocks(s, TN_Q4_0, TN_SHAPE(2, 32), blocks, 35), TN_ERR_SHAPE, "needs 36 bytes");
    assert_fails(tn_read_blocks(s, tn_pack(s, w), blocks, 36), TN_ERR_ARGUMENT, "not quantised");
}

TEST(other_operations_refuse_one_and_name_the_way_out) {
    tn_tensor *plain = filled(2, 32, 1), *w = tn_pack(s, plain);
    assert_fails(tn_add(s, w, plain), TN_ERR_ARGUMENT, "tn_dequantize");
    assert_fails(tn_reshape(s, w, TN_SHAPE(-1)), TN_ERR_ARGUMENT, "tn_dequantize");
    assert_fails(tn_data(s, w, TN_F32), TN_ERR_ARGUMENT, "tn_dequantize");
    assert_fails(tn_linear(s, w, plain, NULL), TN_ERR_ARGUMENT, "tn_dequantize");
    assert_fails(tn_embedding(s, w, VECTOR(TN_I64, 2)), TN_ERR_INDEX, "index 2");
    assert_true(tn_is_read_only(w) && !tn_address(w) && !tn_is_contiguous(w));
}

TEST(an_optimiser_refuses_one_as_a_gradient) {
    tn_list *parameters = TN_LIST(s, {"w", filled(64, 64, 1)});
    tn_list *gradients = TN_LIST(s, {"w", tn_quantize(s, filled(64, 64, 1), TN_Q4_0)});
    assert_int_equal(tn_sgd_step(s, parameters, gradients, tn_list_new(s), 1, NULL), TN_ERR_ARGUMENT);
    assert_non_null(strstr(tn_error_message(s), "tn_dequantize"));
    tn_error_clear(s);
}

static bool differ(tn_tensor *a, tn_tensor *b) {
    tn_tensor *gaps = tn_abs(s, tn_subtract(s, tn_astype(s, a, TN_F64), tn_astype(s, b, TN_F64)));
    return tn_item_int(s, tn_any(s, tn_greater(s, gaps, tn_float(s, 1e-4)), TN_ALL_AXES, TN_DROP_AXES));
}

/* A packed weight has its source's values in another order, so to read it as plain memory would show. */
TEST(every_row_of_the_table_refuses_one_or_takes_its_values) {
    for (size_t index = 0; case_at(index); index++) {
        const op_case *row = case_at(index);
        for (size_t i = 0; i < row->input_count; i++) {
            tn_mark mark = tn_scope_mark(s);
            tn_tensor *in[CASE_INPUTS];
            case_inputs(row, TN_F32, in);
            tn_tensor *expected = row->run(in);
            in[i] = tn_pack(s, in[i]);
            assert_ok();
            if (differ(row->run(in), expected) || (tn_error(s) && !strstr(tn_error_message(s), "encoded")))
                fail_msg("%s misreads its input %zu. %s", row->function, i, tn_error_message(s));
            tn_error_clear(s);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(one_prints_with_its_encoding) {
    char text[64];
    tn_format(s, tn_pack(s, VECTOR(TN_BF16, 1, 2.5, 3)), text, sizeof text, NULL);
    assert_string_equal(text, "bf16[3] as packed\n[1.0, 2.5, 3.0]");
}

TEST(a_gradient_goes_through_one_to_the_other_operand) {
    tn_tensor *w = tn_quantize(s, random_tensor(TN_F32, TN_SHAPE(5, 64), -1, 1), TN_Q4_0);
    tn_tensor *x = tn_variable(s, random_tensor(TN_F32, TN_SHAPE(2, 3, 64), -1, 1));
    tn_tensor *dy = random_tensor(TN_F32, TN_SHAPE(2, 3, 5), -1, 1);
    tn_tensor *expected = tn_matmul(s, dy, tn_dequantize(s, w));
    tn_tensor *ways[] = {tn_linear(s, x, w, NULL),
                         tn_matrix_transpose(s, tn_matmul(s, w, tn_matrix_transpose(s, x)))};
    for (size_t i = 0; i < LENGTH(ways); i++) {
        tn_list *found =
            tn_grad(s, ways[i], TN_LIST(s, {"x", x}), TN_OPTIONS(tn_grad_options, .gradient = dy));
        assert_near(tn_list_at(s, found, 0), expected, 1e-5, 1e-6);
    }
    assert_same(tn_detach(s, ways[0]), tn_detach(s, ways[1]));
}

/* The weight is 4 MB in bf16. */
TEST(no_product_copies_a_whole_weight) {
    tn_tensor *plain = tn_ones(s, TN_BF16, TN_SHAPE(2048, 1024));
    tn_tensor *weights[] = {plain, tn_pack(s, plain), tn_quantize(s, plain, TN_Q8_0)};
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1800 << 10, .threads = 1));
    tn_mark mark = tn_scope_mark(capped);
    for (size_t i = 0; i < LENGTH(weights); i++)
        for (tn_dtype dtype = TN_BF16; dtype <= TN_F32; dtype++)
            for (int64_t rows = 1; rows <= 32; rows += 31) {
                tn_tensor *y = tn_linear(capped, tn_ones(s, dtype, TN_SHAPE(rows, 1024)), weights[i], NULL);
                tn_matmul(capped, y, weights[i]);
                assert_string_equal(tn_error_message(capped), "");
                tn_scope_tidy(capped, mark, TN_KEEP_NOTHING);
            }
    tn_scope_free(capped);
}

/* Together they take several of the mappings that they are cut from. */
TEST(freeing_a_weight_leaves_its_neighbours_whole) {
    enum { COUNT = 40 };
    size_t before = tn_scope_bytes(s);
    tn_tensor *weights[COUNT];
    tn_mark mark = tn_scope_mark(s);
    for (int i = 0; i < COUNT; i++) {
        tn_tensor *value = tn_broadcast_to(s, tn_float(s, i), TN_SHAPE(i % 3 ? 64 : 4096, 501 + i));
        tn_retain(weights[i] = tn_pack(s, value));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    for (int turn = 0; turn < COUNT; turn++) {
        int i = turn * 7 % COUNT;
        tn_tensor *rows = tn_embedding(s, weights[i], VECTOR(TN_I64, 0, tn_dim(s, weights[i], 0) - 1));
        assert_same(rows, filled(2, 501 + i, i));
        tn_release(weights[i]);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    assert_true(tn_scope_bytes(s) < before + (64 << 10));
}

RUN_TESTS(CASE(freeing_a_weight_leaves_its_neighbours_whole), CASE(names_go_both_ways),
          CASE(a_block_of_zeros_is_zero_bytes_and_zeros_give_zero), CASE(activations_keep_their_range),
          CASE(quantising_errs_by_at_most_a_level), CASE(what_cannot_be_encoded_is_refused),
          CASE(other_operations_refuse_one_and_name_the_way_out),
          CASE(every_row_of_the_table_refuses_one_or_takes_its_values),
          CASE(an_optimiser_refuses_one_as_a_gradient), CASE(one_prints_with_its_encoding),
          CASE(a_gradient_goes_through_one_to_the_other_operand), CASE(no_product_copies_a_whole_weight))
