/* Fusing element-wise nodes of floats into one expression, which is a product's epilogue if it can be. */
#include "base/builder.h"
#include "base/number.h"
#include "onnx/rewrites/rewrites.h"

#include <math.h>
#include <string.h>

enum { MOST_NODES = 8, MOST_OPERANDS = 2 * MOST_NODES + 1, LONGEST_TEXT = 2048 };

/* In the text, @0 is the first input and $0 the first attribute. */
typedef struct {
    const char *name, *text;
    size_t inputs;
    struct {
        const char *name;
        float otherwise;
    } attributes[2];
} spelling;

static const spelling spellings[] = {
    {"Add", "(@0 + @1)", .inputs = 2},
    {"Sub", "(@0 - @1)", .inputs = 2},
    {"Mul", "(@0 * @1)", .inputs = 2},
    {"Div", "(@0 / @1)", .inputs = 2},
    {"Pow", "pow(@0, @1)", .inputs = 2},
    {"Max", "maximum(@0, @1)", .inputs = 2},
    {"Min", "minimum(@0, @1)", .inputs = 2},
    {"Neg", "(-@0)", .inputs = 1},
    {"Abs", "abs(@0)", .inputs = 1},
    {"Sqrt", "sqrt(@0)", .inputs = 1},
    {"Reciprocal", "reciprocal(@0)", .inputs = 1},
    {"Exp", "exp(@0)", .inputs = 1},
    {"Log", "log(@0)", .inputs = 1},
    {"Sin", "sin(@0)", .inputs = 1},
    {"Cos", "cos(@0)", .inputs = 1},
    {"Erf", "erf(@0)", .inputs = 1},
    {"Tanh", "tanh(@0)", .inputs = 1},
    {"Sigmoid", "sigmoid(@0)", .inputs = 1},
    {"Relu", "relu(@0)", .inputs = 1},
    {"Softplus", "softplus(@0)", .inputs = 1},
    {"GeluErf", "gelu(@0)", .inputs = 1},
    {"GeluTanh", "gelu_tanh(@0)", .inputs = 1},
    {"Silu", "silu(@0)", .inputs = 1},
    {"Clip", "clip(@0, @1, @2)", .inputs = 3},
    {"PRelu", "leaky_relu(@0, @1)", .inputs = 2},
    {"LeakyRelu", "leaky_relu(@0, $0)", 1, {{"alpha", 0.01F}}},
    {"Elu", "elu(@0, $0)", 1, {{"alpha", 1}}},
    {"HardSigmoid", "clip(@0 * $0 + $1, 0, 1)", 1, {{"alpha", 0.2F}, {"beta", 0.5F}}},
    {"HardSwish", "(@0 * clip(@0 * (1 / 6) + 0.5, 0, 1))", .inputs = 1},
    {"ScaleAndShift", "(@0 * @1 + @2)", .inputs = 3},
};

static const char *const operand_names[MOST_OPERANDS] = {"a", "b", "c", "d", "f", "g", "h", "i", "j",
                                                         "k", "l", "m", "n", "o", "p", "q", "r"};

static double attribute_of(const onnx_node *node, const spelling *form, size_t index) {
    const char *name = form->attributes[index].name;
    return name ? onnx_node_number(node, name, form->attributes[index].otherwise) : 0;
}

static const spelling *spelling_of(const onnx_node *node) {
    const spelling *form = spellings;
    while (strcmp(form->name, node->op->name) != 0)
        if (++form == spellings + COUNT_OF(spellings)) return NULL;
    tn_dtype dtype = node->outputs.at[0]->dtype;
    if (tn_dtype_kind(dtype) != TN_KIND_FLOAT || node->inputs.count != form->inputs) return NULL;
    /* Only an exponent may be of another dtype. */
    for (size_t i = 0; i < form->inputs; i++)
        if (!node->inputs.at[i] || (node->inputs.at[i]->dtype != dtype && onnx_node_is(node, "Pow")))
            return NULL;
    /* A formula would broadcast the bounds. */
    if (onnx_node_is(node, "Clip") && (node->inputs.at[1]->rank || node->inputs.at[2]->rank)) return NULL;
    return isfinite(attribute_of(node, form, 0) + attribute_of(node, form, 1)) ? form : NULL;
}

/* A tree of nodes, each of which but the root is read only by its parent. */
typedef struct {
    const onnx_node *root;
    size_t node_count, operand_count;
    onnx_value *operands[MOST_OPERANDS];
    size_t reads[MOST_OPERANDS];
    onnx_value *y; /* the result of a product, which is then not among the operands */
    builder text, type;
} tree;

/* `operand_count` if it is not there. */
static size_t place_of(const tree *t, const onnx_value *value) {
    size_t place = 0;
    while (place < t->operand_count && t->operands[place] != value)
        place++;
    return place;
}

static void grow(tree *t, const onnx_node *node) {
    t->node_count++;
    for (size_t i = 0; i < node->inputs.count; i++) {
        onnx_value *input = node->inputs.at[i];
        const onnx_node *maker = input->uses == 1 && input->graph == t->root->graph ? input->maker : NULL;
        /* HardSwish names its input twice, and so would work it out twice. */
        if (maker && spelling_of(maker) && t->node_count < MOST_NODES && !onnx_node_is(node, "HardSwish")) {
            grow(t, maker);
            continue;
        }
        size_t place = place_of(t, input);
        t->operand_count += place == t->operand_count;
        t->operands[place] = input;
        t->reads[place]++;
    }
}

/* Takes out of the operands a product that has no epilogue yet, and that nothing else reads. */
static const onnx_node *take_product(tree *t) {
    for (size_t i = 0; i < t->operand_count; i++) {
        const onnx_node *product = onnx_maker(t->root, t->operands[i], "Linear Convolution");
        if (!product || ((const onnx_fusion *)product->fusion)->formula ||
            t->operands[i]->uses != t->reads[i])
            continue;
        t->y = t->operands[i];
        t->operands[i] = t->operands[--t->operand_count];
        return product;
    }
    return NULL;
}

static void write_node(tree *t, const onnx_node *node);

static void write_value(tree *t, const onnx_value *value) {
    size_t place = place_of(t, value);
    if (value == t->y)
        builder_add(&t->text, "y");
    else if (place < t->operand_count)
        builder_add(&t->text, "%s", operand_names[place]);
    else
        write_node(t, value->maker);
}

static void write_node(tree *t, const onnx_node *node) {
    const spelling *form = spelling_of(node);
    /* A convolution has a quicker way for y + residual, in that order. */
    size_t swapped = onnx_node_is(node, "Add") && node->inputs.at[1] == t->y;
    for (const char *c = form->text; *c; c++) {
        if (*c == '@') {
            write_value(t, node->inputs.at[(size_t)(*++c - '0') ^ swapped]);
        } else if (*c == '$') {
            char number[32];
            number_format(number, sizeof number, "%.17e", attribute_of(node, form, (size_t)(*++c - '0')));
            builder_add(&t->text, "%s", number);
        } else {
            builder_add(&t->text, "%c", *c);
        }
    }
    builder_add(&t->type, "%s%s", t->type.length ? "+" : "", node->type);
}

tn_list *onnx_formula_operands(const onnx_call *c, size_t first, int rank) {
    static const int64_t leading[] = {0, 1, 2, 3};
    tn_scope *s = c->s;
    tn_list *operands = tn_list_new(s);
    for (size_t i = first; i < c->input_count; i++) {
        tn_tensor *t = c->inputs[i];
        if (rank && tn_rank(t) > rank) tn_fail(s, TN_ERR_SHAPE, "an operand has more than %d axes", rank);
        if (rank && tn_rank(t) && scope_ok(s)) {
            if (tn_rank(t) < rank) t = tn_expand_dims(s, t, (tn_ints){leading, (size_t)(rank - tn_rank(t))});
            t = tn_moveaxis(s, t, TN_AXES(1), TN_AXES(-1));
        }
        tn_list_append(s, operands, operand_names[i - first], t);
    }
    return operands;
}

/* The rank of the operands if the largest has its channels last in memory, and otherwise 0. */
static int channels_last_rank(const onnx_call *c) {
    const tn_tensor *largest = c->inputs[0];
    int rank = 0;
    for (size_t i = 0; i < c->input_count; i++) {
        if (tn_count(c->inputs[i]) > tn_count(largest)) largest = c->inputs[i];
        rank = (int)larger(rank, tn_rank(c->inputs[i]));
    }
    bool suits = (rank == 3 || rank == 4) && tn_rank(largest) == rank && !tn_is_contiguous(largest);
    return suits && tn_strides(largest).values[1] == 1 ? rank : 0;
}

static tn_tensor *run(onnx_call *c) {
    int rank = channels_last_rank(c);
    tn_tensor *y = tn_expression_run(c->s, onnx_fusion_of(c)->formula, onnx_formula_operands(c, 0, rank));
    return rank ? tn_moveaxis(c->s, y, TN_AXES(-1), TN_AXES(1)) : y;
}

static const onnx_operator formula_row = {"Formula", .required = 1, .run = run};
const onnx_operator onnx_scale_and_shift = {"ScaleAndShift", .required = 3};

void onnx_fuse_formula(onnx_rewriter *w, onnx_node *node) {
    if (!node->outputs.at[0] || !spelling_of(node)) return;
    char text[LONGEST_TEXT], type[256];
    tree t = {node, .text = builder_over(text, sizeof text), .type = builder_over(type, sizeof type)};
    grow(&t, node);
    const onnx_node *product = take_product(&t);
    /* A node alone gains nothing, unless it is to keep a convolution's layout. */
    if (!product && t.node_count == 1 && !w->has_channels_last && node->op != &onnx_scale_and_shift) return;

    onnx_value *inputs[ONNX_PRODUCT_INPUTS + MOST_OPERANDS];
    size_t first = product ? ONNX_PRODUCT_INPUTS : 0;
    if (product) {
        memcpy((void *)inputs, (void *)product->inputs.at, first * sizeof(onnx_value *));
        builder_add(&t.type, "%s", product->type);
    }
    memcpy((void *)(inputs + first), (void *)t.operands, t.operand_count * sizeof(onnx_value *));
    write_node(&t, node);
    onnx_fusion fusion = product ? *(const onnx_fusion *)product->fusion : (onnx_fusion){0};
    fusion.model = product;
    fusion.formula = onnx_hold(w->s, w->p, tn_expression_compile(w->s, text));
    onnx_replace(w, node, product ? product->op : &formula_row, type,
                 (onnx_values){inputs, first + t.operand_count}, fusion);
}
