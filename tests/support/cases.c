/* Joins the families in tests/cases/ into one table. */
#include "support/cases.h"

#include "case_families.h"

#define DECLARE(family) extern const op_case family##_cases[];
CASE_FAMILIES(DECLARE)

const op_case *case_at(size_t index) {
#define LIST(family) family##_cases,
    static const op_case *const families[] = {CASE_FAMILIES(LIST)};
    for (size_t family = 0; family < LENGTH(families); family++)
        for (const op_case *row = families[family]; row->function; row++)
            if (index-- == 0) return row;
    return NULL;
}

void case_inputs(const op_case *row, tn_dtype dtype, tn_tensor *in[CASE_INPUTS]) {
    for (size_t i = 0; i < row->input_count; i++) {
        const case_input *input = &row->inputs[i];
        tn_ints shape = {input->shape, 0};
        while (input->shape[shape.count])
            shape.count++;
        bool ranged = input->low != 0 || input->high != 0;
        in[i] = random_tensor(dtype, shape, ranged ? input->low : -2, ranged ? input->high : 2);
    }
}

tn_tensor *case_integers(tn_ints values) {
    return tn_from_data(s, TN_I64, TN_SHAPE((int64_t)values.count), values.values,
                        values.count * sizeof *values.values);
}

tn_list *case_outcome(const op_case *row, tn_tensor *const *in) {
    tn_tensor *recorded[CASE_INPUTS];
    tn_list *all = tn_list_new(s);
    for (size_t k = 0; k < row->input_count; k++)
        tn_list_append(s, all, k ? NULL : "first", recorded[k] = tn_variable(s, in[k]));
    tn_tensor *result = row->run(recorded);
    all = row->no_gradient ? tn_list_new(s)
                           : tn_grad(s, tn_sum(s, result, TN_ALL_AXES, TN_DROP_AXES), all, NULL);
    return tn_list_append(s, all, NULL, result) == TN_OK ? all : NULL;
}
