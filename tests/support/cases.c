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
