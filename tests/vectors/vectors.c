/* Every golden vector, with its gradients. */
#include "support/testing.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An argument or a result. For a matrix, `tensor` is its values. */
typedef struct {
    tn_tensor *tensor;
    tn_sparse *matrix;
} operand;

static json_t *current; /* the case being run */
static tn_list *variables;

static json_t *field(const char *name) {
    return json_object_get(current, name);
}

static bool is(json_t *text, const char *words) {
    return json_is_string(text) && strcmp(json_string_value(text), words) == 0;
}

static tn_ints read_shape(json_t *array) {
    int64_t *sizes = test_memory(json_array_size(array), sizeof *sizes);
    for (size_t i = 0; i < json_array_size(array); i++)
        sizes[i] = json_integer_value(json_array_get(array, i));
    return (tn_ints){sizes, json_array_size(array)};
}

static numbers read_numbers(json_t *array) {
    number *values = test_memory(json_array_size(array), sizeof *values);
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item = json_array_get(array, i);
        values[i] = json_is_string(item) ? strtod(json_string_value(item), NULL) : json_number_value(item);
    }
    return (numbers){values, json_array_size(array)};
}

static tn_tensor *read_tensor(json_t *t) {
    if (json_is_integer(t)) return tn_int(s, json_integer_value(t));
    if (json_is_real(t)) return tn_float(s, json_real_value(t));
    return tensor_of(tn_dtype_from_name(json_string_value(json_object_get(t, "dtype"))),
                     read_shape(json_object_get(t, "shape")), read_numbers(json_object_get(t, "data")));
}

static tn_tensor *read_indices(json_t *matrix, const char *name) {
    numbers indices = read_numbers(json_object_get(matrix, name));
    return tensor_of(TN_I32, TN_SHAPE((int64_t)indices.count), indices);
}

static operand argument(const char *name) {
    json_t *given = json_object_get(field("args"), name), *values = json_object_get(given, "val");
    if (!given) return (operand){0};
    operand result = {read_tensor(values ? values : given), NULL};
    if (json_object_get(field("grads"), name))
        tn_list_append(s, variables, name, result.tensor = tn_variable(s, result.tensor));
    if (values)
        result.matrix =
            tn_sparse_from_coo(s, read_shape(json_object_get(given, "shape")), read_indices(given, "row"),
                               read_indices(given, "col"), result.tensor);
    return result;
}

static operand sparse(tn_sparse *matrix) {
    return (operand){tn_sparse_values(s, matrix), matrix};
}

static operand dense(tn_tensor *tensor) {
    return (operand){tensor, NULL};
}

/* The ways to call each operation. */
static const struct calls {
    const char *op;
    tn_sparse *(*unary)(tn_scope *, tn_sparse *);
    tn_sparse *(*binary)(tn_scope *, tn_sparse *, tn_sparse *);
    tn_sparse *(*scalar)(tn_scope *, tn_sparse *, tn_tensor *);
    tn_sparse *(*vector)(tn_scope *, tn_sparse *, tn_tensor *);
    tn_tensor *(*reduce)(tn_scope *, tn_sparse *, tn_ints);
    tn_tensor *(*spmm)(tn_scope *, tn_sparse *, tn_tensor *);
    tn_sparse *(*sddmm)(tn_scope *, tn_sparse *, tn_tensor *, tn_tensor *);
    tn_tensor *(*where)(tn_scope *, tn_tensor *, tn_tensor *, tn_tensor *);
} operations[] = {
    {"add", .binary = tn_sparse_add, .vector = tn_sparse_add_vector},
    {"sub", .binary = tn_sparse_subtract, .vector = tn_sparse_subtract_vector},
    {"mul", .binary = tn_sparse_multiply, .scalar = tn_sparse_multiply_scalar,
     .vector = tn_sparse_multiply_vector},
    {"div", .binary = tn_sparse_divide, .scalar = tn_sparse_divide_scalar, .vector = tn_sparse_divide_vector},
    {"pow", .scalar = tn_sparse_pow_scalar},
    {"spspmm", .binary = tn_spspmm},
    {"neg", .unary = tn_sparse_negative},
    {"coalesce", .unary = tn_sparse_coalesce},
    {"transpose", .unary = tn_sparse_transpose},
    {"sum", .reduce = tn_sparse_sum},
    {"smax", .reduce = tn_sparse_max},
    {"smin", .reduce = tn_sparse_min},
    {"smean", .reduce = tn_sparse_mean},
    {"sprod", .reduce = tn_sparse_prod},
    {"spmm", .spmm = tn_spmm},
    {"bspmm", .spmm = tn_bspmm},
    {"sddmm", .sddmm = tn_sddmm},
    {"bsddmm", .sddmm = tn_bsddmm},
    {"where", .where = tn_where},
    {"where_rows", .where = tn_where_rows},
};

static const struct calls *calls_for(json_t *op) {
    static const struct calls none;
    for (size_t i = 0; i < LENGTH(operations); i++)
        if (is(op, operations[i].op)) return &operations[i];
    return &none;
}

static operand run(void) {
    json_t *op = field("op"), *fn = json_object_get(field("args"), "fn"),
           *dim = json_object_get(field("args"), "dim");
    const struct calls *call = calls_for(fn ? fn : op);
    operand a = argument("a"), b = argument("b");
    int axis = (int)json_integer_value(dim);
    if (is(op, "has_duplicate")) return dense(tn_bool(s, tn_sparse_has_duplicates(s, a.matrix)));
    if (is(op, "to_dense")) return dense(tn_sparse_to_dense(s, a.matrix));
    if (is(op, "softmax")) return sparse(tn_sparse_softmax(s, a.matrix, axis));
    if (fn && call->vector) return sparse(call->vector(s, a.matrix, argument("v").tensor));
    if (call->where) return dense(call->where(s, argument("cond").tensor, a.tensor, b.tensor));
    if (call->unary) return sparse(call->unary(s, a.matrix));
    if (call->reduce)
        return dense(call->reduce(s, a.matrix, json_is_null(dim) ? TN_ALL_AXES : TN_AXES(axis)));
    if (call->spmm) return dense(call->spmm(s, a.matrix, argument("x").tensor));
    if (call->sddmm) return sparse(call->sddmm(s, a.matrix, argument("x1").tensor, argument("x2").tensor));
    if (call->binary && a.matrix && b.matrix) return sparse(call->binary(s, a.matrix, b.matrix));
    if (call->scalar && a.matrix && !b.matrix) return sparse(call->scalar(s, a.matrix, b.tensor));
    if (is(op, "mul")) return sparse(tn_sparse_multiply_scalar(s, b.matrix, a.tensor));
    tn_fail(s, TN_ERR_UNSUPPORTED, "no such call can be written");
    return dense(NULL);
}

static void check_error(json_t *kind, operand result) {
    static const struct {
        const char *kind, *words;
        tn_status status;
    } errors[] = {
        {"condition_dtype", "bool", TN_ERR_DTYPE},
        {"condition_length", "", TN_ERR_SHAPE},
        {"not_broadcastable", "", TN_ERR_SHAPE},
        {"shape_mismatch", "", TN_ERR_SHAPE},
        {"value_shape_mismatch", "channels", TN_ERR_SHAPE},
        {"vector_values_unsupported", "scalar values", TN_ERR_SHAPE},
        {"empty_reduction", "empty", TN_ERR_SHAPE},
        {"duplicate_entries", "duplicate", TN_ERR_ARGUMENT},
        {"negative_integer_power", "negative", TN_ERR_ARGUMENT},
        {"unsupported_operand", "no such call", TN_ERR_UNSUPPORTED},
    };
    size_t i = 0;
    while (i + 1 < LENGTH(errors) && !is(kind, errors[i].kind))
        i++;
    assert_true(is(kind, errors[i].kind));
    if (is(field("id"), "mul_dense_error"))
        assert_fails(result.tensor, TN_ERR_SHAPE, "number must have rank 0");
    else
        assert_fails(result.tensor, errors[i].status, errors[i].words);
}

/* Checks the positions. Returns the result's values in the order of the expected ones. */
static tn_tensor *matched_values(operand result, json_t *expected) {
    tn_ints shape = read_shape(json_object_get(expected, "shape"));
    assert_memory_equal(tn_sparse_shape(result.matrix).values, shape.values, 2 * sizeof(int64_t));
    tn_tensor *rows = read_indices(expected, "row"), *columns = read_indices(expected, "col");
    tn_tensor *order = tn_arange(s, TN_I64, 0, tn_sparse_count(result.matrix), 1);
    /* Tenon's results are row-major, so an entry's place is the rank of its position. */
    if (is(field("order"), "any")) {
        tn_tensor *keys = tn_add(s, tn_multiply(s, rows, tn_int(s, shape.values[1])), columns);
        assert_int_equal(tn_count(keys), tn_count(order));
        order = tn_argsort(s, tn_argsort(s, keys, 0, TN_ASCENDING), 0, TN_ASCENDING);
    }
    assert_same(tn_take(s, tn_sparse_row_indices(s, result.matrix), order, 0), rows);
    assert_same(tn_take(s, tn_sparse_column_indices(s, result.matrix), order, 0), columns);
    return tn_take(s, result.tensor, order, 0);
}

static void check_case(void) {
    variables = tn_list_new(s);
    operand result = run();
    json_t *expected = field("expect"), *error = json_object_get(expected, "error");
    if (error) {
        check_error(error, result);
        return;
    }
    assert_ok();
    if (json_is_boolean(expected)) {
        assert_int_equal(tn_item_int(s, result.tensor), json_is_true(expected));
        return;
    }
    tn_tensor *values = result.matrix ? matched_values(result, expected) : result.tensor;
    tn_tensor *wanted = read_tensor(result.matrix ? json_object_get(expected, "val") : expected);
    if (calls_for(field("op"))->where)
        assert_same(values, wanted);
    else
        assert_near(values, wanted, 1e-5, 1e-6);
    if (!field("grads")) return;

    tn_list *grads =
        tn_grad(s, values, variables, TN_OPTIONS(tn_grad_options, .gradient = read_tensor(field("dy"))));
    assert_ok();
    assert_int_equal(tn_list_count(grads), json_object_size(field("grads")));
    for (size_t i = 0; i < tn_list_count(grads); i++)
        assert_near(tn_list_at(s, grads, i),
                    read_tensor(json_object_get(field("grads"), tn_list_name(grads, i))), 1e-5, 1e-6);
}

/* Each case runs again with nothing recorded, which may take another path. Returns their number. */
static int check_file(const char *path) {
    FILE *file = fopen(source_path(path), "r");
    assert_non_null(file);
    int count = 0;
    for (; (current = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
        print_message("%s\n", json_string_value(field("id")));
        check_case();
        if (json_object_del(current, "grads") == 0) check_case();
        json_decref(current);
    }
    fclose(file);
    return count;
}

TEST(where_matches_its_vectors) {
    assert_int_equal(check_file("tests/vectors/where.jsonl"), 41);
}

TEST(where_rows_matches_its_vectors) {
    assert_int_equal(check_file("tests/vectors/where_rows.jsonl"), 17);
}

TEST(sparse_operations_match_their_vectors) {
    assert_int_equal(check_file("tests/vectors/sparse.jsonl"), 127);
}

RUN_TESTS(CASE(where_matches_its_vectors), CASE(where_rows_matches_its_vectors),
          CASE(sparse_operations_match_their_vectors))
