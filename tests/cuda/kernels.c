/* Each GPU kernel against the CPU, over the dtypes, sizes and layouts that choose between its paths. */
#include "backend/operations.h"
#include "cuda/gpu.h"

#include <stdio.h>
#include <string.h>

static tn_tensor *floats(tn_ints shape) {
    return random_tensor(TN_F32, shape, -2, 2);
}

static tn_tensor *eval(const char *text, tn_tensor *x, tn_tensor *y) {
    return tn_eval(s, text, TN_LIST(s, {"x", x}, {"y", y}));
}

TEST(casts_give_the_same_bits) {
    for (int from = TN_BOOL; from <= TN_F64; from++) {
        tn_tensor *values = tn_dtype_kind(from) == TN_KIND_FLOAT
                                ? VECTOR(from, 0, -0.0, 0.7, -1.5, 2049, 65520, 3e9, -3e9, 2e19, 1e-7,
                                         1 + 0x1p-11 + 0x1p-30, NAN, INFINITY)
                                : VECTOR(from, 0, 1, -1, 127, 128, 2051, -32768, 0x1p31 + 0x1p23 + 1,
                                         0x1p62L + 0x1p54L + 1, 0x1p63);
        for (int to = TN_BOOL; to <= TN_F64; to++)
            if (is_real_gpu() || to == TN_BOOL + (from * 5) % 13)
                assert_agrees(tn_astype(s, x, to), values, values, 0);
    }
}

static tn_tensor *parts_of(tn_tensor *z) {
    return tn_stack(s, TN_TENSORS(tn_real(s, z), tn_imag(s, z)), 0);
}

TEST(complex_numbers_and_8_bit_floats_agree) {
    tn_tensor *a = random_tensor(TN_F64, TN_SHAPE(20), -2, 2),
              *b = random_tensor(TN_F64, TN_SHAPE(20), -2, 2);
    assert_agrees(eval("f32(f8_e4m3(x * 300)) + f32(f8_e5m2(f32(y)))", x, y), a, b, 0);
    assert_agrees(parts_of(eval("acosh(x + 1j) ** tan(c128(y)) - atan(c64(x) / complex(y, x))", x, y)), a, b,
                  1e-12);
    tn_tensor *z = tn_complex(s, a, b);
    assert_agrees(parts_of(tn_take(s, x, y, 0)), z, VECTOR(TN_I64, 7, 0, 7), 0);
}

TEST(exact_formulas_give_the_same_bits_in_every_dtype) {
    for (int dtype = TN_I8; dtype <= TN_F64; dtype += is_real_gpu() ? 1 : 3) {
        tn_tensor *a = random_tensor(dtype, TN_SHAPE(7, 33), -100, 100),
                  *b = random_tensor(dtype, TN_SHAPE(33), -4, 4);
        assert_agrees(eval("where(x > y, x*y + 3, abs(x) // y - x % y) + maximum(x, y) - sign(y)", x, y), a,
                      b, 0);
        if (tn_dtype_kind(dtype) != TN_KIND_FLOAT)
            assert_agrees(eval("(x << y) ^ (x >> y) | ~x & x**3", x, y), a, b, 0);
    }
}

static tn_tensor *gradient_of(const char *text, tn_tensor *x, tn_tensor *y, size_t by) {
    tn_list *variables = tn_variables(s, TN_LIST(s, {"x", x}, {"y", y}));
    tn_tensor *total = tn_sum(s, tn_eval(s, text, variables), TN_ALL_AXES, TN_DROP_AXES);
    return tn_list_at(s, tn_grad(s, total, variables, NULL), by);
}

static void check_formula(const char *text, tn_dtype dtype) {
    double low = dtype == TN_F64 ? 0.1 : dtype != TN_BOOL, high = dtype == TN_F64 ? 0.9 : 2 + 4 * low;
    tn_tensor *a = random_tensor(dtype, TN_SHAPE(20), low, high),
              *b = random_tensor(dtype, TN_SHAPE(20), low, high);
    assert_agrees(eval(text, x, y), a, b, 1e-12);
    for (size_t by = 0; by < 2 && dtype == TN_F64; by++)
        assert_agrees(gradient_of(text, x, y, by), a, b, 1e-12);
}

/* The table covers f32. A formula's text can compile for one type and not another, so here are the other
 * sorts. */
TEST(every_formula_compiles_and_agrees_in_other_dtypes) {
#define FACTS(name, operands, takes, gives) {#name, operands, TAKES_##takes, GIVES_##gives},
    static const operation_info all[] = {ELEMENTWISE_OPERATIONS(FACTS)};
    const tn_dtype dtypes[] = {TN_F64, TN_I64, TN_U8, TN_BOOL};
    enum { TO_A_KERNEL = 12 };
    for (size_t d = 0; d < LENGTH(dtypes); d++) {
        char text[1000] = "f64(x)";
        for (size_t op = 0, terms = 0; op < LENGTH(all); op++) {
            const operation_info *f = &all[op];
            if (!(f->takes >> tn_dtype_kind(dtypes[d]) & 1) ||
                (f->gives == GIVES_REAL && dtypes[d] != TN_F64))
                continue;
            const char *operands = f->operands == 2 ? "x, y" : strcmp(f->name, "acosh") == 0 ? "x + 1" : "x";
            snprintf(text + strlen(text), sizeof text - strlen(text), " + f64(%s(%s))", f->name, operands);
            if (++terms % TO_A_KERNEL) continue;
            check_formula(text, dtypes[d]);
            text[strlen("f64(x)")] = '\0';
        }
        check_formula(text, dtypes[d]);
    }
}

TEST(integers_and_floats_are_compared_exactly) {
    tn_tensor *whole = VECTOR(TN_I64, 1700000001, 9007199254740993, INT64_MAX, INT64_MAX);
    tn_tensor *real = VECTOR(TN_F64, 1700000001.5, 0x1p53, 0x1p63, NAN);
    assert_same(tn_to_device(s, tn_less(s, on_gpu(whole), on_gpu(real)), TN_CPU),
                VECTOR(TN_BOOL, 1, 0, 1, 0));
    assert_agrees(tn_searchsorted(s, x, y, TN_RIGHT), whole, real, 0);
}

TEST(intermediates_stay_in_range) {
    tn_tensor *tiny = VECTOR(TN_F32, 3e-25, 4e-25), *huge = VECTOR(TN_F64, 1e308, 1e308, 1e-310);
    assert_agrees(gradient_of("atan2(x, y) + tanh(x * 1e26) + gelu(y)", x, y, 0), tiny, tiny, 1e-6);
    assert_agrees(tn_mean(s, x, TN_ALL_AXES, TN_DROP_AXES), huge, huge, 1e-15);
    assert_agrees(tn_prod(s, x, TN_ALL_AXES, TN_DROP_AXES), huge, huge, 1e-15);
}

TEST(maps_take_wide_loads_tails_and_any_alignment) {
    const char *chain = "where(x > 0, x*y + 1, 0.01*x)";
    assert_agrees(eval(chain, x, y), floats(TN_SHAPE(40003)), floats(TN_SHAPE(40003)), 0);
    assert_agrees(eval(chain, x, y), floats(TN_SHAPE(300, 128)), floats(TN_SHAPE(300, 1)), 0);
    assert_agrees(eval(chain, x, y), floats(TN_SHAPE(300, 127)), floats(TN_SHAPE(127)), 0);
    assert_agrees(eval(chain, tn_slice(s, x, 0, 1, TN_END, 1), y), floats(TN_SHAPE(40001)), floats(TN_SCALAR),
                  0);
    assert_agrees(eval(chain, tn_matrix_transpose(s, x), tn_flip(s, y, TN_ALL_AXES)),
                  floats(TN_SHAPE(2, 9, 5)), floats(TN_SHAPE(5, 9)), 0);
    assert_agrees(eval(chain, x, y), floats(TN_SHAPE(0, 4)), floats(TN_SHAPE(4)), 0);
}

TEST(reductions_of_every_outline) {
    const int64_t shapes[][3] = {{1, 1, 1},    {3, 5, 7}, {1, 1, 9001},  {2, 3000, 3},
                                 {300, 2, 40}, {5, 0, 2}, {64, 300, 257}};
    const tn_ints axes[] = {TN_ALL_AXES, TN_AXES(0), TN_AXES(1), TN_AXES(2), TN_AXES(0, 2)};
    for (size_t i = 0; i < LENGTH(shapes) - !is_real_gpu(); i++)
        for (size_t k = 0; k < LENGTH(axes); k++) {
            tn_tensor *t = floats((tn_ints){shapes[i], 3});
            assert_agrees(tn_sum(s, x, axes[k], TN_DROP_AXES), t, t, 1e-6);
            if (tn_count(t) && is_real_gpu()) assert_agrees(tn_max(s, x, axes[k], TN_KEEP_AXES), t, t, 0);
        }
    tn_tensor *with_nan = VECTOR(TN_F16, 1, NAN, 3),
              *small = random_tensor(TN_I8, TN_SHAPE(50, 9), -128, 128);
    assert_agrees(tn_min(s, x, TN_ALL_AXES, TN_DROP_AXES), with_nan, with_nan, 0);
    assert_agrees(tn_prod(s, x, TN_AXES(0), TN_DROP_AXES), small, small, 0);
    assert_agrees(eval("max(x, axis=1)", x, y), small, small, 0);
}

TEST(rows_of_every_length) {
    const int64_t lengths[] = {1, 5, 33, 700, 20000};
    for (size_t i = 0; i < LENGTH(lengths) - !is_real_gpu(); i++) {
        int64_t n = lengths[i];
        tn_tensor *t = floats(TN_SHAPE(3, n)), *ties = random_tensor(TN_I16, TN_SHAPE(3, n), -9, 9);
        tn_tensor *holes = tn_log(s, t); /* NaN where it is negative */
        assert_agrees(tn_softmax(s, x, 1), t, t, 1e-6);
        assert_agrees(tn_log_softmax(s, x, 1), t, t, 1e-6);
        assert_agrees(tn_argmax(s, x, 1, TN_DROP_AXES), holes, t, 0);
        assert_agrees(tn_argsort(s, x, 1, TN_DESCENDING), holes, t, 0);
        assert_agrees(tn_list_get(s, tn_topk(s, x, n < 5 ? n : 5, 1, TN_SMALLEST), "indices"), ties, t, 0);
        assert_agrees(tn_cumulative_sum(s, x, 1, true), ties, t, 0);
        assert_agrees(tn_cumulative_sum(s, x, 0, false), t, t, 1e-6);
        assert_agrees(tn_searchsorted(s, tn_sort(s, tn_select(s, x, 0, 0), 0, TN_ASCENDING), x, TN_RIGHT),
                      ties, t, 0);
        assert_agrees(tn_list_at(s, tn_nonzero(s, x), 1), ties, t, 0);
    }
}

static tn_tensor *stored(tn_tensor *x, tn_tensor *indices) {
    tn_tensor *target = tn_zeros_like(s, x);
    tn_index_assign(s, target, TN_INDEX(TN_BY(indices)), x);
    return target;
}

TEST(indices_may_repeat) {
    const tn_dtype dtypes[] = {TN_F32, TN_U8, TN_I64, TN_F16, TN_F64, TN_I32};
    for (size_t i = 0; i < (is_real_gpu() ? LENGTH(dtypes) : 2); i++) {
        tn_tensor *t = random_tensor(dtypes[i], TN_SHAPE(90, 3), 0, 9),
                  *indices = random_tensor(TN_I8, TN_SHAPE(90), -20, 20);
        assert_agrees(tn_take(s, x, y, 0), t, indices, 0);
        assert_agrees(tn_scatter_add(s, x, y, x, 0), t, indices, 1e-6);
        assert_agrees(stored(x, y), t, indices, 0);
    }
}

TEST(products_of_every_layout) {
    const tn_dtype dtypes[] = {TN_F32, TN_I32, TN_F64, TN_BF16, TN_U8};
    for (size_t i = 0; i < (is_real_gpu() ? LENGTH(dtypes) : 2); i++) {
        double tolerance = dtypes[i] == TN_BF16 ? 0x1p-7 : 1e-5;
        tn_tensor *a = random_tensor(dtypes[i], TN_SHAPE(2, 3, 6, 6), -3, 3),
                  *b = random_tensor(dtypes[i], TN_SHAPE(3, 6, 6), -3, 3);
        assert_agrees(tn_matmul(s, x, y), a, b, tolerance);
        assert_agrees(tn_matmul(s, tn_matrix_transpose(s, x), tn_matrix_transpose(s, y)), a, b, tolerance);
        assert_agrees(tn_matmul(s, tn_flip(s, x, TN_AXES(1)), tn_slice(s, y, 2, 0, 5, 2)), a, b, tolerance);
        assert_agrees(tn_matmul(s, tn_slice(s, x, 2, 0, 1, 1), tn_slice(s, y, 2, 3, 4, 1)), a, b, tolerance);
        assert_agrees(tn_matmul(s, tn_slice(s, x, 3, 0, 1, 1), tn_slice(s, y, 1, 3, 4, 1)), a, b, tolerance);
        assert_agrees(tn_matmul(s, tn_broadcast_to(s, tn_slice(s, y, 1, 0, 1, 1), TN_SHAPE(3, 4, 6)), y), a,
                      b, tolerance);
    }
}

TEST(random_streams_are_those_of_the_cpu) {
    tn_scope *there = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = GPU));
    tn_generator *g = tn_generator_new(s, 7, 1), *h = tn_generator_new(s, 7, 1);
    tn_ints shape = TN_SHAPE(1001);
    assert_same(tn_random_uniform(there, h, TN_F32, shape, -1, 3),
                tn_random_uniform(s, g, TN_F32, shape, -1, 3));
    assert_same(tn_random_uniform(there, h, TN_F64, shape, 0, 1),
                tn_random_uniform(s, g, TN_F64, shape, 0, 1));
    assert_same(tn_random_integer(there, h, TN_I32, shape, -5, 99),
                tn_random_integer(s, g, TN_I32, shape, -5, 99));
    assert_near(tn_random_normal(there, h, TN_F32, shape, 0, 1), tn_random_normal(s, g, TN_F32, shape, 0, 1),
                1e-6, 1e-6);
    assert_same(tn_random_permutation(there, h, 100), tn_random_permutation(s, g, 100));
    tn_scope_free(there);
}

/* Positions are unsorted and repeat, and the last rows are empty. */
TEST(sparse_products_small_and_large) {
    const int64_t sizes[][3] = {
        {9, 20, 1}, {20, 900, 3}, {30, 100, 40}, {5000, 300000, 1}, {5000, 300000, 16}};
    for (size_t i = 0; i < LENGTH(sizes) - (is_real_gpu() ? 0 : 2); i++) {
        int64_t n = sizes[i][0], count = sizes[i][1];
        tn_tensor *values = floats(TN_SHAPE(count)), *dense = floats(TN_SHAPE(n, sizes[i][2]));
        tn_sparse *a =
            tn_sparse_from_coo(s, TN_SHAPE(n, n), random_tensor(TN_I64, TN_SHAPE(count), 0, (double)n - 2),
                               random_tensor(TN_I64, TN_SHAPE(count), 0, (double)n), values);
        assert_agrees(tn_spmm(s, tn_sparse_with_values(s, a, x), y), values, dense, 5e-5);
        assert_agrees(tn_spmm(s, tn_sparse_transpose(s, tn_sparse_with_values(s, a, x)), y), values, dense,
                      5e-5);
        assert_agrees(tn_sparse_sum(s, tn_sparse_with_values(s, a, x), TN_AXES(1)), values, dense, 1e-6);
        assert_agrees(tn_sparse_max(s, tn_sparse_with_values(s, a, x), TN_AXES(0)), values, dense, 0);
        assert_agrees(
            tn_sparse_values(s, tn_sddmm(s, tn_sparse_with_values(s, a, x), y, tn_matrix_transpose(s, y))),
            values, dense, 5e-5);
    }
}

/* Row 1 has all the entries but the last, and rows 0 and 2 have none. */
static tn_sparse *skewed(tn_tensor *values) {
    int64_t count = tn_dim(s, values, 0);
    tn_tensor *is_last = tn_equal(s, tn_arange(s, TN_I32, 0, count, 1), tn_int(s, count - 1));
    return tn_sparse_from_coo(s, TN_SHAPE(400, 1), tn_where(s, is_last, tn_int(s, 3), tn_int(s, 1)),
                              tn_zeros(s, TN_I32, TN_SHAPE(count)), values);
}

TEST(long_sparse_sums_do_not_drift) {
    int64_t many = is_real_gpu() ? 3000000 : 60000;
    tn_tensor *tenths = tn_full(s, TN_F32, TN_SHAPE(many), tn_float(s, 0.1));
    assert_agrees(tn_spmm(s, skewed(x), y), tenths, tn_ones(s, TN_F32, TN_SHAPE(1, 2)), 3e-6);
    assert_agrees(tn_sparse_values(s, tn_sddmm(s, tn_sparse_from_diagonal(s, TN_INFER_SHAPE, y),
                                               tn_reshape(s, x, TN_SHAPE(1, -1)),
                                               tn_broadcast_to(s, y, TN_SHAPE(many, 1)))),
                  tenths, VECTOR(TN_F32, 1), 5e-7);
}

/* The values of an sddmm with `factor` on both sides, and then its gradient there. */
static tn_tensor *sampled_with_gradient(tn_tensor *values, tn_tensor *factor) {
    tn_tensor *left = tn_variable(s, factor);
    tn_tensor *out =
        tn_sparse_values(s, tn_sddmm(s, tn_sparse_from_diagonal(s, TN_INFER_SHAPE, values), left, factor));
    tn_list *gradients =
        tn_grad(s, out, TN_LIST(s, {"left", left}), TN_OPTIONS(tn_grad_options, .gradient = values));
    return tn_log2(s, tn_concat(s, TN_TENSORS(tn_detach(s, out), tn_list_at(s, gradients, 0)), 0));
}

TEST(sparse_intermediates_may_leave_the_range) {
    assert_agrees(sampled_with_gradient(x, y), VECTOR(TN_F32, 0x1p100, 3, 0x1p-100),
                  VECTOR(TN_F32, 0x1p-100, 5, 0x1p100), 1e-6);
    tn_tensor *factors = VECTOR(TN_F64, 0x1p900, 0x1p900, 0x1p-900, 0x1p-900, -3, 7);
    assert_agrees(tn_sparse_prod(s, skewed(x), TN_AXES(1)), factors, factors, 0);
}

TEST(mixing_devices_is_an_error) {
    tn_tensor *here = VECTOR(TN_F32, 1, 2), *there = on_gpu(here);
    assert_fails(tn_add(s, here, there), TN_ERR_ARGUMENT, "add: the operands are on both cpu and cuda:0");
    tn_tensor *variable = tn_variable(s, there);
    assert_fails(tn_grad(s, tn_square(s, variable), TN_LIST(s, {"x", variable}),
                         TN_OPTIONS(tn_grad_options, .gradient = here)),
                 TN_ERR_ARGUMENT, "the gradient is on cpu but the loss on cuda:0");
    assert_fails(tn_data(s, there, TN_F32), TN_ERR_ARGUMENT, "is on cuda:0");
    assert_tensor(tn_multiply(s, there, tn_float(s, 0.5)), TN_F32, TN_SHAPE(2), VALUES(0.5, 1));
    assert_true(tn_item_float(s, tn_sum(s, there, TN_ALL_AXES, TN_DROP_AXES)) == 3);
    if (tn_cuda_count() < 2) return;
    tn_tensor *further = tn_to_device(s, there, TN_CUDA(1));
    assert_same(further, here);
    assert_fails(tn_add(s, there, further), TN_ERR_ARGUMENT, "both cuda:0 and cuda:1");
}

TEST(weights_are_not_fetched_to_the_host_for_sampling) {
    tn_sparse *a = tn_sparse_from_diagonal(s, TN_INFER_SHAPE, on_gpu(VECTOR(TN_F32, 1, 2)));
    assert_fails(tn_sparse_sample(s, tn_generator_new(s, 0, 0), a, VECTOR(TN_I64, 1), 0, 1,
                                  TN_OPTIONS(tn_sparse_sample_options, .weighted = true)),
                 TN_ERR_UNSUPPORTED, "no kernel for this on cuda:0");
}

TEST(an_operation_without_a_kernel_says_so) {
    tn_sparse *a = tn_sparse_from_diagonal(s, TN_SHAPE(2, 2), on_gpu(VECTOR(TN_F32, 1, 2)));
    assert_fails(tn_spspmm(s, a, a), TN_ERR_UNSUPPORTED, "spspmm: there is no kernel for this on cuda:0");
}

TEST(a_bad_index_fails_its_own_call_in_its_own_scope) {
    tn_tensor *x = on_gpu(VECTOR(TN_F32, 1, 2, 3)), *bad = on_gpu(VECTOR(TN_I64, 0, -4, 3));
    const char *words = "index -4 is out of range for an axis of size 3";
    tn_scope *other = tn_scope_new(NULL);
    assert_null(tn_take(other, x, bad, 0));
    assert_int_equal(tn_device_wait(s, GPU), TN_OK);
    assert_non_null(strstr(tn_error_message(other), words));
    tn_scope_free(other);
    assert_fails(tn_scatter_add(s, x, bad, x, 0), TN_ERR_INDEX, words);
    assert_fails(tn_index_assign(s, x, TN_INDEX(TN_BY(bad)), tn_float(s, 9)), TN_ERR_INDEX, words);
    assert_fails(tn_take(s, tn_slice(s, x, 0, 0, 0, 1), bad, 0), TN_ERR_INDEX, "index 0 is out of range");
    assert_tensor(x, TN_F32, TN_SHAPE(3), VALUES(1, 2, 3));
}

TEST(a_bad_label_stops_the_step) {
    tn_list *weights =
        tn_variables(s, TN_LIST(s, {"w", on_gpu(tensor_of(TN_F32, TN_SHAPE(1, 2), VALUES(1, 2)))}));
    tn_tensor *w = tn_list_at(s, weights, 0), *loss = tn_cross_entropy(s, w, on_gpu(VECTOR(TN_I64, 2)));
    assert_fails(tn_sgd_step(s, weights, tn_grad(s, loss, weights, NULL), tn_list_new(s), 1, NULL),
                 TN_ERR_INDEX, "out of range");
    assert_tensor(w, TN_F32, TN_SHAPE(1, 2), VALUES(1, 2));
}

TEST(gpu_memory_is_counted_and_may_run_out) {
    assert_fails(tn_to_device(s, tn_ones(s, TN_U8, TN_SCALAR), TN_CUDA(99)), TN_ERR_UNSUPPORTED,
                 "the driver sees");
    tn_tensor *huge = tn_broadcast_to(s, on_gpu(VECTOR(TN_U8, 1)), TN_SHAPE(1LL << 42));
    assert_fails(tn_copy(s, huge), TN_ERR_MEMORY, "out of memory");

    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20, .device = GPU));
    tn_mark mark = tn_scope_mark(capped);
    for (int turn = 0; turn < 3; turn++, tn_scope_tidy(capped, mark, TN_KEEP_NOTHING))
        assert_non_null(tn_empty(capped, TN_U8, TN_SHAPE(900000)));
    assert_null(tn_empty(capped, TN_U8, TN_SHAPE(1 << 20)));
    assert_int_equal(tn_error(capped), TN_ERR_MEMORY);
    tn_scope_free(capped);
}

TEST(a_step_that_cannot_compile_its_second_kernel_writes_nothing) {
    tn_tensor *a = on_gpu(VECTOR(TN_F32, 1, 2)), *b = on_gpu(VECTOR(TN_F64, 1, 2));
    const tn_sgd_options *options = TN_OPTIONS(tn_sgd_options, .weight_decay = 0.5);
    tn_list *first = TN_LIST(s, {"a", a}), *both = TN_LIST(s, {"a", a}, {"b", b}), *kept = tn_list_new(s);
    tn_list *gradients = TN_LIST(s, {"a", tn_copy(s, a)}, {"b", tn_copy(s, b)});
    tn_sgd_step(s, first, TN_LIST(s, {"a", tn_copy(s, a)}), kept, 0, options);
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 16));
    assert_int_equal(tn_sgd_step(capped, both, gradients, kept, 1, options), TN_ERR_MEMORY);
    tn_scope_free(capped);
    assert_tensor(tn_to_device(s, a, TN_CPU), TN_F32, TN_SHAPE(2), VALUES(1, 2));
}

TEST(counts_may_pass_32_bits_on_a_real_gpu) {
    int64_t rows = is_real_gpu() ? 65537 : 1;
    tn_tensor *ones = tn_broadcast_to(s, on_gpu(VECTOR(TN_U8, 1)), TN_SHAPE(rows, 65539));
    tn_tensor *twos = tn_add(s, ones, ones);
    assert_int_equal(tn_item_int(s, tn_sum(s, twos, TN_ALL_AXES, TN_DROP_AXES)), 2 * rows * 65539);
}

RUN_TESTS(CASE(casts_give_the_same_bits), CASE(complex_numbers_and_8_bit_floats_agree),
          CASE(exact_formulas_give_the_same_bits_in_every_dtype),
          CASE(every_formula_compiles_and_agrees_in_other_dtypes),
          CASE(integers_and_floats_are_compared_exactly), CASE(intermediates_stay_in_range),
          CASE(maps_take_wide_loads_tails_and_any_alignment), CASE(reductions_of_every_outline),
          CASE(rows_of_every_length), CASE(indices_may_repeat), CASE(products_of_every_layout),
          CASE(random_streams_are_those_of_the_cpu), CASE(sparse_products_small_and_large),
          CASE(long_sparse_sums_do_not_drift), CASE(sparse_intermediates_may_leave_the_range),
          CASE(mixing_devices_is_an_error), CASE(an_operation_without_a_kernel_says_so),
          CASE(weights_are_not_fetched_to_the_host_for_sampling),
          CASE(a_bad_index_fails_its_own_call_in_its_own_scope), CASE(a_bad_label_stops_the_step),
          CASE(gpu_memory_is_counted_and_may_run_out),
          CASE(a_step_that_cannot_compile_its_second_kernel_writes_nothing),
          CASE(counts_may_pass_32_bits_on_a_real_gpu))
