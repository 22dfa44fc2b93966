/* A formula on the elements of sparse matrices, which must leave zero wherever nothing is stored. */
#include "expr/expression.h"
#include "sparse/matrix.h"

#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/reduce.h>

/* A function of a sum is not the sum of its values at the terms. */
static tn_sparse *distinct(tn_scope *s, tn_sparse *a) {
    return tn_sparse_has_duplicates(s, a) ? tn_sparse_coalesce(s, a) : a;
}

/* `a` on the union of its positions and those of `other`. A sum does that, but takes no bool. */
static tn_sparse *widened(tn_scope *s, tn_sparse *a, tn_sparse *other) {
    tn_dtype dtype = a->values->dtype, summed = dtype == TN_BOOL ? TN_U8 : dtype;
    if (dtype == TN_BOOL) a = distinct(s, a);
    tn_sparse *sum = tn_sparse_add(s, tn_sparse_with_values(s, a, tn_astype(s, sparse_operand(a), summed)),
                                   sparse_new(s, other->view, tn_zeros(s, summed, tn_shape(other->values))));
    return tn_sparse_with_values(s, sum, tn_astype(s, sparse_operand(sum), dtype));
}

static tn_tensor *evaluate(tn_scope *s, tn_expression *formula, tn_tensor *a, tn_tensor *b,
                           tn_list *numbers) {
    tn_list *variables = TN_LIST(s, {"a", a});
    if (b) tn_list_append(s, variables, "b", b);
    for (size_t i = 0; i < tn_list_count(numbers); i++) {
        tn_tensor *number = tn_list_at(s, numbers, i);
        if (number) op_require_rank(s, number, "each number", 0, 0);
        tn_list_append(s, variables, tn_list_name(numbers, i), number);
    }
    tn_tensor *out = tn_expression_run(s, formula, variables);
    if (out && (formula->reduction || !out->rank))
        tn_fail(s, TN_ERR_ARGUMENT, "the formula must name a matrix, and must not reduce it");
    return scope_ok(s) ? out : NULL;
}

static tn_tensor *zero_like(tn_scope *s, const tn_sparse *a) {
    return a ? tn_zeros(s, a->values->dtype, TN_SHAPE(1)) : NULL;
}

tn_sparse *tn_sparse_eval(tn_scope *s, const char *expression, tn_sparse *a, tn_sparse *b, tn_list *numbers) {
    op_call call;
    if (!op_begin(&call, s, "sparse_eval", b ? MATRICES(a, b) : MATRIX(a))) return NULL;
    if (b) sparse_require_alike(s, a, b);
    tn_expression *formula = tn_expression_compile(s, expression);
    tn_tensor *elsewhere = evaluate(s, formula, zero_like(s, a), zero_like(s, b), numbers);
    if (tn_item_int(s, tn_any(s, elsewhere, TN_ALL_AXES, TN_DROP_AXES)))
        tn_fail(s, TN_ERR_ARGUMENT,
                "the result would be dense, since %.200s is not zero where nothing is stored; "
                "apply it to the stored values, or to the dense form",
                expression);
    if (!scope_ok(s)) return op_end(&call, NULL);
    tn_sparse *first = b ? widened(s, a, b) : distinct(s, a), *second = b ? widened(s, b, a) : NULL;
    tn_tensor *values = evaluate(s, formula, sparse_operand(first), sparse_operand(second), numbers);
    return op_end(&call, tn_sparse_with_values(s, first, values));
}
