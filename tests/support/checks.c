/* Assertions on tensors and errors. */
#include "support/testing.h"

#include <inttypes.h>
#include <string.h>

void check_ok(const char *file, int line) {
    if (tn_error(s) == TN_OK) return;
    print_error("unexpected error: %s\n", tn_error_message(s));
    _fail(file, line);
}

static bool agrees(number got, number expected, double rtol, double atol) {
    if (isnan(got) || isnan(expected)) return isnan(got) && isnan(expected);
    if (rtol == 0 && atol == 0) return got == expected && !signbit(got) == !signbit(expected);
    return got == expected || (isfinite(expected) && fabsl(got - expected) <= atol + rtol * fabsl(expected));
}

static void print_type(const char *title, tn_dtype dtype, tn_ints shape) {
    print_error("%s %s[", title, tn_dtype_name(dtype));
    for (size_t axis = 0; axis < shape.count; axis++)
        print_error("%s%" PRId64, axis ? ", " : "", shape.values[axis]);
    print_error("]\n");
}

void check_tensor(tn_tensor *t, tn_dtype dtype, tn_ints shape, numbers values, double rtol, double atol,
                  const char *file, int line) {
    check_ok(file, line);
    tn_ints got = tn_shape(t);
    if (tn_dtype_of(t) != dtype || got.count != shape.count || (size_t)tn_count(t) != values.count ||
        (shape.count && memcmp(got.values, shape.values, shape.count * sizeof *shape.values) != 0)) {
        print_type("got", tn_dtype_of(t), got);
        print_type("expected", dtype, shape);
        _fail(file, line);
    }
    const number *elements = values_of(t);
    for (size_t i = 0; i < values.count; i++) {
        if (agrees(elements[i], values.values[i], rtol, atol)) continue;
        print_type("in", dtype, shape);
        print_error("element %zu is %.20Lg, expected %.20Lg\n", i, elements[i], values.values[i]);
        _fail(file, line);
    }
}

void check_same(tn_tensor *t, tn_tensor *expected, double rtol, double atol, const char *file, int line) {
    check_ok(file, line);
    numbers values = {values_of(expected), (size_t)tn_count(expected)};
    check_tensor(t, tn_dtype_of(expected), tn_shape(expected), values, rtol, atol, file, line);
}

bool is_same(tn_tensor *t, tn_tensor *expected) {
    tn_ints shape = tn_shape(t);
    if (!t || tn_dtype_of(t) != tn_dtype_of(expected) || tn_rank(t) != tn_rank(expected)) return false;
    if (shape.count &&
        memcmp(shape.values, tn_shape(expected).values, shape.count * sizeof *shape.values) != 0)
        return false;
    tn_scope *own = tn_scope_new(NULL);
    const void *got = tn_data(own, tn_contiguous(own, t), tn_dtype_of(t)),
               *wanted = tn_data(own, tn_contiguous(own, expected), tn_dtype_of(t));
    bool same = !tn_error(own) && (!tn_bytes(t) || memcmp(got, wanted, tn_bytes(t)) == 0);
    tn_scope_free(own);
    return same;
}

bool is_same_list(tn_list *list, tn_list *expected) {
    tn_scope *own = tn_scope_new(NULL);
    bool same = list && expected && tn_list_count(list) == tn_list_count(expected);
    for (size_t i = 0; same && i < tn_list_count(list); i++)
        same = is_same(tn_list_at(own, list, i), tn_list_at(own, expected, i));
    tn_scope_free(own);
    return same;
}

void check_failure(intptr_t result, tn_status status, const char *words, const char *file, int line) {
    if ((result && result != (intptr_t)status) || tn_error(s) != status ||
        !strstr(tn_error_message(s), words)) {
        print_error("expected status %d with \"%s\", got %d with \"%s\"\n", status, words, tn_error(s),
                    tn_error_message(s));
        _fail(file, line);
    }
    tn_error_clear(s);
}
