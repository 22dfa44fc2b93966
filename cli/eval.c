/* tenon eval: a formula over files. */
#include "command.h"

#include <string.h>

enum { MOST_VARIABLES = 64 };

/* Whether the variables are sparse matrices of one shape, and the formula is zero wherever they all are. */
static bool stays_sparse(tn_scope *s, tn_expression *formula, const variable *variables, int count) {
    tn_list *zeros = tn_list_new(s);
    for (int i = 0; i < count; i++) {
        array a = variables[i].array;
        if (!a.sparse || !same_shape(a, variables[0].array)) return false;
        tn_list_append(s, zeros, variables[i].name,
                       tn_zeros(s, tn_dtype_of(array_values(s, a)), TN_SHAPE(2, 2)));
    }
    tn_tensor *result = tn_expression_run(s, formula, zeros);
    return tn_count(result) == 4 && !tn_item_int(s, tn_any(s, result, TN_ALL_AXES, TN_DROP_AXES));
}

static array evaluate(tn_scope *s, tn_expression *formula, const variable *variables, int count) {
    tn_sparse *pattern =
        count && stays_sparse(s, formula, variables, count) ? variables[0].array.sparse : NULL;
    for (int i = 0; i < count && pattern; i++)
        pattern = sparse_on_union(s, pattern, variables[i].array.sparse);
    tn_list *operands = tn_list_new(s);
    for (int i = 0; i < count; i++) {
        array a = variables[i].array;
        tn_list_append(s, operands, variables[i].name,
                       pattern ? tn_sparse_values(s, sparse_on_union(s, a.sparse, pattern))
                               : array_dense(s, a));
    }
    tn_tensor *result = tn_expression_run(s, formula, operands);
    return pattern ? (array){.sparse = tn_sparse_with_values(s, pattern, result)} : (array){.dense = result};
}

static tn_expression *compile_wide(tn_scope *s, const char *formula) {
    static const char OPTION[] = ", wide=True";
    tn_expression_compile(s, formula); /* so that an error speaks of the text as it was typed */
    size_t size = strlen(formula) + sizeof OPTION;
    char *text = items_of(s, size, 1);
    if (text) snprintf(text, size, "%s%s", formula, OPTION);
    return tn_expression_compile(s, text);
}

static int run(tn_scope *s, const request *r) {
    tn_expression *formula = compile_wide(s, r->operands[0]);
    if (r->output) require_output_format(s, r->output);
    variable variables[MOST_VARIABLES] = {0};
    int count = r->count - 1;
    for (int i = 0; i < count; i++)
        variables[i] = read_variable(s, r->operands[1 + i], &r->load);
    array result = evaluate(s, formula, variables, count);
    if (r->dense) result = (array){.dense = array_dense(s, result)};
    if (r->output)
        save_array(s, r->output, result,
                   TN_OPTIONS(tn_save_options, .progress = progress_bar, .compress = r->compress));
    else
        print_array(s, result, r->all);
    return FINE;
}

const command eval_command = {
    .name = "eval",
    .operands = "EXPRESSION [NAME=FILE[:MEMBER]]...",
    .summary = "Evaluate an expression over files, and print or save the result.",
    .fewest = 1,
    .most = 1 + MOST_VARIABLES,
    .options = "oAzD",
    .details = "The expression has Python's operators, element-wise functions, and at most one\n"
               "reduction around it all. Sparse matrices count as the dense ones they stand for;\n"
               "the result is sparse if all operands are and the expression maps zeros to zero.\n"
               "Where an integer of 32 or 64 bits becomes a float, that is f64.\n",
    .examples = "  tenon eval 'max(abs(a - b))' a=first.npy b=second.csv\n"
                "  tenon eval 'where(w > 0, w, 0)' w=model.safetensors:fc1.weight -o positive.npy\n",
    .run = run,
};
