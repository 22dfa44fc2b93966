/* Every row of the table of operations against central differences, in f64. */
#include "support/cases.h"

static const double STEP = 1e-6, TOLERANCE = 1e-6;

static number weighted_result(const op_case *row, tn_tensor *const *in, const number *weights) {
    tn_tensor *result = row->run(in);
    const number *values = values_of(result);
    number total = 0;
    for (int64_t i = 0; i < tn_count(result); i++)
        total += values[i] * weights[i];
    return total;
}

static number slope(const op_case *row, tn_tensor *const *in, double *element, const number *weights) {
    tn_mark mark = tn_scope_mark(s);
    double middle = *element;
    *element = middle + STEP;
    number above = weighted_result(row, in, weights);
    *element = middle - STEP;
    number below = weighted_result(row, in, weights);
    *element = middle;
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return (above - below) / (2 * STEP);
}

/* `only` is the one input to record, or the count of inputs for all: what is kept may differ between the two.
 */
static void check_gradients(const op_case *row, size_t only, layout how) {
    tn_tensor *in[CASE_INPUTS], *recorded[CASE_INPUTS];
    case_inputs(row, TN_F64, in);
    tn_list *variables = tn_list_new(s);
    for (size_t k = 0; k < row->input_count; k++) {
        recorded[k] = laid_out(in[k], how);
        if (only == k || only == row->input_count)
            tn_list_append(s, variables, NULL, recorded[k] = tn_variable(s, recorded[k]));
    }
    tn_tensor *result = row->run(recorded);
    if (tn_error(s)) fail_msg("%s: %s", row->function, tn_error_message(s));
    if (!tn_is_recorded(result)) fail_msg("%s does not record its result", row->function);
    tn_tensor *dy = laid_out(random_tensor(TN_F64, tn_shape(result), -1, 1), how);
    tn_list *grads = tn_grad(s, result, variables, TN_OPTIONS(tn_grad_options, .gradient = dy));
    if (tn_error(s)) fail_msg("%s: %s", row->function, tn_error_message(s));

    const number *weights = values_of(dy);
    for (size_t place = 0; place < tn_list_count(grads); place++) {
        size_t k = only == row->input_count ? place : only;
        const number *gradient = values_of(tn_list_at(s, grads, place));
        double *elements = tn_data_mut(s, in[k], TN_F64);
        for (int64_t i = 0; i < tn_count(in[k]); i++) {
            number expected = slope(row, in, &elements[i], weights);
            if (!(fabsl(gradient[i] - expected) <= TOLERANCE * (1 + fabsl(expected))))
                fail_msg("%s: input %zu, element %d: %Lg, expected %Lg", row->function, k, (int)i,
                         gradient[i], expected);
        }
    }
}

TEST(every_gradient_matches_central_differences) {
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; case_at(i); i++) {
        const op_case *row = case_at(i);
        for (size_t only = 0; !row->no_gradient && only <= row->input_count; only++)
            check_gradients(row, only, only == row->input_count ? TRANSPOSED : CONTIGUOUS);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

RUN_TESTS(CASE(every_gradient_matches_central_differences))
