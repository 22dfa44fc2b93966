/* Seeded random formulas, over random dtypes, shapes and strides, against the same operations one at a time.
 */
#include "backend/operations.h"
#include "support/testing.h"

#include <string.h>

enum { VARIABLES = 5, LONGEST = 1 << 16 };

typedef struct {
    const char *name;
    tn_tensor *(*unary)(tn_scope *, tn_tensor *);
    tn_tensor *(*binary)(tn_scope *, tn_tensor *, tn_tensor *);
} function;

#define FUNCTION_1(name) {#name, tn_##name, NULL},
#define FUNCTION_2(name) {#name, NULL, tn_##name},
#define FUNCTION(name, operands, takes, gives) FUNCTION_##operands(name)
static const function everything[] = {ELEMENTWISE_OPERATIONS(FUNCTION)};

/* These do not magnify a rounding error much, so that formulas which round differently can be compared. */
static const function gentle[] = {
    FUNCTION_2(add) FUNCTION_2(subtract) FUNCTION_2(multiply) FUNCTION_2(logaddexp) FUNCTION_1(tanh)
        FUNCTION_1(sin) FUNCTION_1(sigmoid) FUNCTION_1(erf) FUNCTION_1(atan) FUNCTION_1(negative)};

static struct {
    const function *functions;
    int64_t function_count;
    tn_list *variables;
    char text[LONGEST], *end;
} formula;

static void say(const char *words) {
    formula.end = stpcpy(formula.end, words);
}

static tn_tensor *grow(int depth);

static tn_tensor *grow_leaf(void) {
    size_t chosen = (size_t)random_below(VARIABLES);
    say(tn_list_name(formula.variables, chosen));
    return tn_list_at(s, formula.variables, chosen);
}

static tn_tensor *grow_where(int depth) {
    say("where(");
    tn_tensor *condition = tn_greater(s, grow_leaf(), tn_int(s, 0));
    say(" > 0, ");
    tn_tensor *a = grow(depth - 1);
    say(", ");
    return tn_where(s, condition, a, grow(depth - 1));
}

static tn_tensor *grow_call(int depth) {
    const function *f = &formula.functions[random_below(formula.function_count)];
    say(f->name);
    say("(");
    tn_tensor *a = grow(depth - 1);
    if (f->unary) return f->unary(s, a);
    int64_t choice = random_below(6);
    say(choice == 0 ? ", 2" : choice == 1 ? ", 0.75" : ", ");
    return f->binary(s, a, choice == 0 ? tn_int(s, 2) : choice == 1 ? tn_float(s, 0.75) : grow(depth - 1));
}

/* Writes a formula and returns its value. Where dtypes rule a choice out, it chooses again. */
static tn_tensor *grow(int depth) {
    if (depth == 0) return grow_leaf();
    for (char *start = formula.end;; formula.end = start, tn_error_clear(s)) {
        tn_tensor *value = random_below(8) ? grow_call(depth) : grow_where(depth);
        say(")");
        if (value) return value;
    }
}

static void choose_variables(const tn_dtype *dtypes, int64_t dtype_count) {
    int64_t full[3] = {1 + random_below(3), random_below(20) ? 1 + random_below(5) : 0,
                       1 + random_below(random_below(8) ? 20 : 300)};
    formula.variables = tn_list_new(s);
    for (int i = 0; i < VARIABLES; i++) {
        int64_t sizes[3], skipped = random_below(2) ? 0 : random_below(4);
        for (int axis = 0; axis < 3; axis++)
            sizes[axis] = random_below(4) ? full[axis] : 1;
        tn_dtype dtype = dtypes[random_below(dtype_count)];
        double reach = tn_dtype_kind(dtype) == TN_KIND_FLOAT ? 1 : 5;
        tn_tensor *t = random_tensor(dtype, (tn_ints){sizes + skipped, (size_t)(3 - skipped)}, -reach, reach);
        tn_list_append(s, formula.variables, (char[]){(char)('p' + i), '\0'},
                       laid_out(t, (layout)random_below(LAYOUT_COUNT)));
    }
}

static tn_tensor *grow_from(const function *functions, int64_t count, int depth) {
    formula.functions = functions;
    formula.function_count = count;
    formula.end = formula.text;
    return grow(depth);
}

TEST(a_formula_gives_the_very_bits_of_its_operations) {
    const tn_dtype dtypes[] = {TN_BOOL, TN_I8,  TN_I16, TN_I32, TN_I64, TN_U8,
                               TN_U16,  TN_U32, TN_U64, TN_F32, TN_F32, TN_F64};
    for (int trial = 0; trial < 1000; trial++) {
        tn_mark mark = tn_scope_mark(s);
        choose_variables(dtypes, LENGTH(dtypes));
        tn_tensor *unfused = grow_from(everything, LENGTH(everything), 1 + trial % 8);
        assert_same(tn_eval(s, formula.text, formula.variables), unfused);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(halves_differ_only_by_rounding) {
    const tn_dtype dtypes[] = {TN_F16, TN_F16, TN_BF16, TN_F32};
    for (int trial = 0; trial < 300; trial++) {
        tn_mark mark = tn_scope_mark(s);
        choose_variables(dtypes, LENGTH(dtypes));
        tn_tensor *unfused = grow_from(gentle, LENGTH(gentle), 1 + trial % 3);
        assert_near(tn_eval(s, formula.text, formula.variables), unfused, 0x1p-6, 0x1p-6);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(gradients_are_those_of_the_operations) {
    const tn_dtype dtypes[] = {TN_F64, TN_F32};
    for (int trial = 0; trial < 400; trial++) {
        tn_mark mark = tn_scope_mark(s);
        int mixed = trial % 2;
        choose_variables(dtypes, 1 + mixed);
        formula.variables = tn_variables(s, formula.variables);
        tn_tensor *unfused = grow_from(gentle, LENGTH(gentle), 1 + trial % 9);
        tn_tensor *fused = tn_eval(s, formula.text, formula.variables);
        assert_same(fused, unfused);
        const tn_grad_options *given =
            TN_OPTIONS(tn_grad_options, .gradient = random_tensor(TN_F32, tn_shape(fused), -1, 1));
        tn_list *got = tn_grad(s, fused, formula.variables, given),
                *expected = tn_grad(s, unfused, formula.variables, given);
        double tolerance = mixed ? 1e-4 : 1e-12;
        for (size_t i = 0; i < VARIABLES; i++)
            assert_near(tn_list_at(s, got, i), tn_list_at(s, expected, i), tolerance, tolerance);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

RUN_TESTS(CASE(a_formula_gives_the_very_bits_of_its_operations), CASE(halves_differ_only_by_rounding),
          CASE(gradients_are_those_of_the_operations))
