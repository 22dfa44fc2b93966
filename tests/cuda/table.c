/* The table of operations on a GPU against the CPU: results, and gradients. */
#include "cuda/gpu.h"
#include "support/cases.h"

/* The result, and then the gradient at each input if there are any. */
static tn_list *outcome(const op_case *row, tn_tensor *const *in, tn_tensor **dy, bool strided) {
    tn_device device = tn_device_of(tn_empty(s, TN_U8, TN_SCALAR));
    tn_tensor *placed[CASE_INPUTS];
    tn_list *variables = tn_list_new(s);
    for (size_t k = 0; k < row->input_count; k++) {
        placed[k] = tn_variable(s, strided ? strided_on_gpu(in[k]) : tn_to_device(s, in[k], device));
        tn_list_append(s, variables, NULL, placed[k]);
    }
    tn_tensor *result = row->run(placed);
    if (row->no_gradient || !result) return TN_LIST(s, {NULL, result});
    if (!*dy) *dy = random_tensor(tn_dtype_of(result), tn_shape(result), -1, 1);
    tn_tensor *given = tn_to_device(s, *dy, tn_device_of(result));
    tn_list *all = tn_grad(s, result, variables, TN_OPTIONS(tn_grad_options, .gradient = given));
    tn_list_append(s, all, NULL, result);
    return all;
}

/* Returns false if the operation says that it has no kernel there. */
static bool check_row(const op_case *row, tn_dtype dtype, double tolerance, bool strided) {
    tn_tensor *in[CASE_INPUTS], *dy = NULL;
    case_inputs(row, dtype, in);
    tn_list *expected = outcome(row, in, &dy, false);
    assert_ok();

    tn_scope *host = s;
    s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = GPU));
    tn_list *got = outcome(row, in, &dy, strided);
    bool has_kernel = tn_error(s) != TN_ERR_UNSUPPORTED;
    if (tn_error(s)) print_message("%s: %s\n", row->function, tn_error_message(s));
    for (size_t k = 0; has_kernel && k < tn_list_count(expected); k++) {
        assert_ok();
        tn_tensor *wanted = tn_list_at(s, expected, k),
                  *fetched = tn_to_device(s, tn_list_at(s, got, k), TN_CPU);
        if (!tn_allclose(s, fetched, wanted, tolerance, tolerance))
            print_message("%s, part %zu\n", row->function, k);
        assert_near(fetched, wanted, tolerance, tolerance);
    }
    tn_scope_free(s);
    s = host;
    return has_kernel;
}

static void check_table(tn_dtype dtype, double tolerance, bool strided) {
    tn_mark mark = tn_scope_mark(s);
    int agreed = 0, without = 0;
    for (size_t i = 0; case_at(i); i++) {
        ++*(check_row(case_at(i), dtype, tolerance, strided) ? &agreed : &without);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    print_message("%s: %d rows agree, and %d have no GPU kernel\n", tn_dtype_name(dtype), agreed, without);
    assert_true(agreed > 10 * without);
}

TEST(every_operation_agrees_with_the_cpu) {
    check_table(TN_F32, 2e-5, false);
    if (is_real_gpu()) check_table(TN_F64, 1e-12, true);
}

RUN_TESTS(CASE(every_operation_agrees_with_the_cpu))
