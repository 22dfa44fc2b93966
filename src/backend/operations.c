/* The table of element-wise operations, as data. */
#include "backend/operations.h"

#define INFO(name, operands, takes, gives) {#name, operands, TAKES_##takes, GIVES_##gives},
const operation_info operation_table[OP_COUNT] = {ELEMENTWISE_OPERATIONS(INFO) COMPLEX_OPERATIONS(INFO)
                                                      INTERNAL_OPERATIONS(INFO)};

enum { NOTHING = 0, A = DERIVATIVE_A, B = DERIVATIVE_B, Y = DERIVATIVE_Y };

const uint8_t operation_derivatives[OP_COUNT][2] = {
#define FORMULA(name, kinds, formula)
#define PREDICATE(name, kinds, formula)
#define GRADIENT(name, by, reads, formula) [OP_##name][by] = DERIVATIVE_DY | (reads),
#define PASSES_GRADIENT(name, by) [OP_##name][by] = DERIVATIVE_IS_ONE,
#include "backend/formulas.def"
};
