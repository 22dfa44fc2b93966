/* The fully connected layer. */
#include "expr/expression.h"
#include "ops/matmul.h"

#include <tenon/products.h>
#include <tenon/view.h>

/* The order of the operands. The weight is first, since it alone may be encoded. */
enum { WEIGHT, X, BIAS };

static tn_tensor *as_rows(tn_scope *s, tn_tensor *t) {
    return tn_reshape(s, t, TN_SHAPE(shape_product(tn_shape(t), 0, t->rank - 1), t->shape[t->rank - 1]));
}

/* Through matmul's own rule, the weight's gradient would come out transposed and need a copy. */
static void linear_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    if (grad_wanted(node, X)) grads[X] = tn_matmul(s, dy, node->inputs[WEIGHT]);
    if (grad_wanted(node, WEIGHT))
        grads[WEIGHT] = tn_matmul(s, tn_matrix_transpose(s, as_rows(s, dy)), as_rows(s, node->inputs[X]));
    if (node->input_count > BIAS) grads[BIAS] = dy;
}

/* Records `out` as the product of the first two `operands`, plus the third if there are three. */
static tn_tensor *recorded(tn_scope *s, tn_tensor *out, tn_tensor *const *operands, size_t count) {
    uint64_t reads =
        (operands[WEIGHT]->node ? READS_INPUT(X) : 0) | (operands[X]->node ? READS_INPUT(WEIGHT) : 0);
    return record_result(s, out, operands, count, &(grad_rule){.backward = linear_backward, .reads = reads});
}

static bool check_shapes(tn_scope *s, const tn_tensor *x, const tn_tensor *weight, const tn_tensor *bias) {
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK) || !op_require_rank(s, weight, "weight", 2, 2))
        return false;
    if (x->shape[x->rank - 1] != weight->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "the weight %s is [outputs, inputs], and does not take %s", LABEL(weight),
                LABEL(x));
    if (bias && !shape_equal(tn_shape(bias), TN_SHAPE(weight->shape[0])))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not match the outputs of the weight %s", LABEL(bias),
                LABEL(weight));
    return scope_ok(s);
}

/* `own` counts the layer's operands, which the epilogue's follow. */
static tn_tensor *linear(tn_scope *s, op_operands operands, size_t own, const tn_linear_options *o) {
    tn_tensor *x = operands.tensors[X], *columns = operands.tensors[WEIGHT];
    tn_dtype product_dtype = matmul_promote(s, x, columns);
    tn_dtype dtype = op_promote(s, (op_operands){operands.tensors, own, NULL});
    columns = matmul_transposed(s, columns);
    if (!scope_ok(s)) return NULL;
    if (!o->bias && !o->epilogue) return recorded(s, matmul_as(s, x, columns, dtype), operands.tensors, own);

    /* The gradient of an epilogue needs the sums, so they are then stored. */
    bool stored = o->epilogue && (record_needed(s, operands.tensors, operands.count) ||
                                  epilogue_reads_elements(o->epilogue));
    tn_tensor *sums = stored ? recorded(s, matmul_as(s, x, columns, matmul_sum_dtype(product_dtype)),
                                        operands.tensors, BIAS)
                             : matmul_placeholder(s, x, columns);
    fusion f;
    fusion_begin(&f, s);
    term y = term_cast(&f, term_of(&f, sums), dtype_working(product_dtype));
    if (o->bias) y = term_binary(&f, OP_add, y, term_of(&f, o->bias));
    if (o->epilogue) y = epilogue_term(&f, o->epilogue, o->operands, operands.tensors + own, y);
    if (scope_ok(s) && !shape_equal(shape_ints(&f.program.shape), tn_shape(sums)))
        tn_fail(s, TN_ERR_SHAPE, "the epilogue's operands widen the product %s to %s",
                SHAPE_LABEL(tn_shape(sums)), SHAPE_LABEL(shape_ints(&f.program.shape)));
    y = term_cast(&f, y, dtype);
    if (stored) return fusion_map(&f, y);
    return recorded(s, matmul_map(&f, y, x, columns), operands.tensors, own);
}

tn_tensor *tn_linear_with(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_linear_options *options) {
    scope_call outer;
    if (!scope_enter(&outer, s, "linear")) return NULL;
    tn_linear_options o;
    if (!scope_read_options(s, &o, sizeof o, options)) return scope_leave(&outer, NULL);
    op_operands operands = {(tn_tensor *[]){weight, x, o.bias}, o.bias ? 3 : 2, "weight, x, bias"};
    size_t own = operands.count;
    if (o.epilogue && scope_require(s, weight, "weight") && scope_require(s, x, "x"))
        operands = epilogue_operands(s, o.epilogue, o.operands, operands);
    op_call call;
    if (!op_begin_with_weights(&call, s, "linear", operands, 1)) return scope_leave(&outer, NULL);
    tn_tensor *out = check_shapes(s, x, weight, o.bias) ? linear(s, call.operands, own, &o) : NULL;
    return scope_leave(&outer, op_end(&call, out));
}

tn_tensor *tn_linear(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias) {
    return tn_linear_with(s, x, weight, TN_OPTIONS(tn_linear_options, .bias = bias));
}
