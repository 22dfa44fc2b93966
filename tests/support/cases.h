/*
 * The one table of operations. Each row calls a public function on random inputs. It drives the
 * finite-difference check of gradients, the comparison of each device with the CPU, and tests/faults/. So a
 * row asserts nothing, and must come through any of its calls failing.
 */
#ifndef TENON_TESTS_CASES_H
#define TENON_TESTS_CASES_H

#include "support/testing.h"

enum { CASE_INPUTS = 6, CASE_RANK = 5 };

/* An input of floats, uniform in [low, high), or in [-2, 2) if both are 0. */
typedef struct {
    int64_t shape[CASE_RANK + 1]; /* ends at the first 0 */
    double low, high;
} case_input;

typedef struct {
    const char *function; /* the public name, less "tn_"; several rows may share one */
    /* Works in the test's scope, on its device and in the inputs' dtype. The same inputs give the same
     * result. */
    tn_tensor *(*run)(tn_tensor *const *in);
    size_t input_count;
    case_input inputs[CASE_INPUTS];
    const char *no_gradient; /* why there is none, if so */
} op_case;

/* A family's rows end with one of zeros. */
#define CASES(family)                      \
    extern const op_case family##_cases[]; \
    const op_case family##_cases[]

/* Defines the `run` of a row. */
#define RUN(name, expression)                                              \
    static tn_tensor *name(__attribute__((unused)) tn_tensor *const *in) { \
        return expression;                                                 \
    }

#define ROW(name, call, ...) \
    { #name, call, LENGTH(((case_input[]){__VA_ARGS__})), {__VA_ARGS__ }, NULL }
#define CONSTANT_ROW(name, why, call, ...) \
    { #name, call, LENGTH(((case_input[]){__VA_ARGS__})), {__VA_ARGS__ }, why }
#define INPUT(...) \
    { {__VA_ARGS__}, 0, 0 }
#define INPUT_BETWEEN(low, high, ...) \
    { {__VA_ARGS__}, low, high }

/* The result of a row whose calls give integers. */
#define FACTS(...) case_integers(TN_INTS(__VA_ARGS__))
tn_tensor *case_integers(tn_ints values);

/* Row number `index` of the whole table, or NULL past its end. */
const op_case *case_at(size_t index);

/* Fresh inputs for a row. */
void case_inputs(const op_case *row, tn_dtype dtype, tn_tensor *in[CASE_INPUTS]);

/* The gradient of the sum of a row's result at each input, if it has one, and then the result. NULL on
 * failure. */
tn_list *case_outcome(const op_case *row, tn_tensor *const *in);

/* Not part of the table, whose rows are small. */
extern const op_case large_cases[];

#endif
