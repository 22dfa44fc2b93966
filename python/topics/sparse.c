/* The sparse operations under their C names, on a bare handle. tenon/sparse.py wraps them. */
#include "binding.h"

static PyTypeObject *matrix_type;

tn_sparse *as_sparse(call *c, PyObject *object) {
    tn_sparse *a = as_handle(c, matrix_type, object);
    if (!a) return NULL;
    tn_tensor *values = tn_sparse_values(c->s, a);
    call_weigh(c, tn_device_of(values) == TN_CPU ? tn_count(values) : LONG_WORK);
    call_weigh(c, tn_sparse_shape(a).values[0]);
    call_weigh(c, tn_sparse_shape(a).values[1]);
    return a;
}

PyObject *give_sparse(call *c, tn_sparse *a) {
    return give_handle(c, matrix_type, a);
}

static tn_tensor *as_beside_values(call *c, PyObject *object, tn_sparse *a) {
    return as_beside(c, object, tn_dtype_of(tn_sparse_values(c->s, a)));
}

static tn_ints as_matrix_shape(call *c, PyObject *object) {
    return object == Py_None ? TN_INFER_SHAPE : as_ints(c, object);
}

/* Each of these stamps out the functions of one signature. */

#define FROM_INDICES(name)                                                                   \
    FUNCTION(name, "first, second, values, shape, /", "") {                                  \
        tn_tensor *first = as_indices(c, arg[0]), *second = as_indices(c, arg[1]);           \
        tn_tensor *values = as_tensor(c, arg[2]);                                            \
        tn_ints shape = as_matrix_shape(c, arg[3]);                                          \
        return give_sparse(c, tn_sparse_##name(call_work(c), shape, first, second, values)); \
    }

#define OF_ONE(name, give)                                 \
    FUNCTION(name, "a, /", "") {                           \
        tn_sparse *a = as_sparse(c, arg[0]);               \
        return give(c, tn_sparse_##name(call_work(c), a)); \
    }

#define OF_TWO(name, type, second)                                   \
    FUNCTION(name, "a, b, /", "") {                                  \
        tn_sparse *a = as_sparse(c, arg[0]);                         \
        type b = second;                                             \
        return give_sparse(c, tn_sparse_##name(call_work(c), a, b)); \
    }

#define TO_DENSE(name, type, convert)                                    \
    FUNCTION(name, "a, along, /", "") {                                  \
        tn_sparse *a = as_sparse(c, arg[0]);                             \
        type along = convert(c, arg[1]);                                 \
        return give_tensor(c, tn_sparse_##name(call_work(c), a, along)); \
    }
#define REDUCTION(name) TO_DENSE(name, tn_ints, as_axes)

#define TIMES_DENSE(name)                                          \
    FUNCTION(name, "a, x, /", "") {                                \
        tn_sparse *a = as_sparse(c, arg[0]);                       \
        tn_tensor *x = as_beside_values(c, arg[1], a);             \
        return give_tensor(c, tn_##name(call_long_work(c), a, x)); \
    }

#define SAMPLED_PRODUCT(name)                                                                      \
    FUNCTION(name, "a, left, right, /", "") {                                                      \
        tn_sparse *a = as_sparse(c, arg[0]);                                                       \
        tn_tensor *left = as_beside_values(c, arg[1], a), *right = as_beside_values(c, arg[2], a); \
        return give_sparse(c, tn_##name(call_long_work(c), a, left, right));                       \
    }

static PyObject *give_bool(call *c, bool truth) {
    return call_ok(c) ? PyBool_FromLong(truth) : NULL;
}

static PyObject *give_tuple(call *c, tn_list *list) {
    return give_list(c, list, FORM_TUPLE);
}

FROM_INDICES(from_coo)
FROM_INDICES(from_csr)
FROM_INDICES(from_csc)
OF_ONE(row_indices, give_tensor)
OF_ONE(column_indices, give_tensor)
OF_ONE(to_csr, give_tuple)
OF_ONE(to_csc, give_tuple)
OF_ONE(has_duplicates, give_bool)
OF_ONE(coalesce, give_sparse)
OF_ONE(transpose, give_sparse)
OF_ONE(negative, give_sparse)
OF_ONE(invert_diagonal, give_sparse)
OF_ONE(drop_zeros, give_sparse)
OF_TWO(add, tn_sparse *, as_sparse(c, arg[1]))
OF_TWO(subtract, tn_sparse *, as_sparse(c, arg[1]))
OF_TWO(multiply, tn_sparse *, as_sparse(c, arg[1]))
OF_TWO(divide, tn_sparse *, as_sparse(c, arg[1]))
OF_TWO(with_values, tn_tensor *, as_tensor(c, arg[1]))
OF_TWO(multiply_scalar, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(divide_scalar, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(pow_scalar, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(add_vector, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(subtract_vector, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(multiply_vector, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(divide_vector, tn_tensor *, as_beside_values(c, arg[1], a))
OF_TWO(softmax, int, as_axis(c, arg[1]))
OF_TWO(tril, int64_t, as_int(c, arg[1]))
OF_TWO(triu, int64_t, as_int(c, arg[1]))
REDUCTION(sum)
REDUCTION(prod)
REDUCTION(min)
REDUCTION(max)
REDUCTION(mean)
REDUCTION(min_with_zeros)
REDUCTION(max_with_zeros)
REDUCTION(mean_with_zeros)
TO_DENSE(argmax, int, as_axis)
TO_DENSE(argmin, int, as_axis)
TO_DENSE(diagonal, int64_t, as_int)
TIMES_DENSE(spmm)
TIMES_DENSE(bspmm)
SAMPLED_PRODUCT(sddmm)
SAMPLED_PRODUCT(bsddmm)

FUNCTION(shape, "a, /", "") {
    return give_ints(c, tn_sparse_shape(as_sparse(c, arg[0])));
}

FUNCTION(values, "a, /", "") {
    return give_tensor(c, tn_sparse_values(c->s, as_sparse(c, arg[0])));
}

FUNCTION(from_dense, "x, /", "") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return give_sparse(c, tn_sparse_from_dense(call_work(c), x));
}

FUNCTION(from_diagonal, "values, shape, /", "") {
    tn_tensor *values = as_tensor(c, arg[0]);
    tn_ints shape = as_matrix_shape(c, arg[1]);
    return give_sparse(c, tn_sparse_from_diagonal(call_work(c), shape, values));
}

FUNCTION(identity, "shape, dtype, device, /", "") {
    call_on(c, as_device(c, arg[2], TN_CPU));
    tn_ints shape = as_ints(c, arg[0]);
    tn_dtype dtype = as_dtype(c, arg[1], TN_F32);
    call_weigh_shape(c, shape);
    return give_sparse(c, tn_sparse_identity(call_work(c), dtype, shape));
}

FUNCTION(to_dense, "a, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    call_weigh_shape(c, tn_sparse_shape(a));
    return give_tensor(c, tn_sparse_to_dense(call_work(c), a));
}

static tn_aggregation as_aggregation(call *c, PyObject *object) {
    return (tn_aggregation)as_choice(c, object, "reduce", "sum|mean|max|min");
}

FUNCTION(aggregate, "a, x, reduce, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    tn_tensor *x = as_beside_values(c, arg[1], a);
    tn_aggregation how = as_aggregation(c, arg[2]);
    return give_tensor(c, tn_sparse_aggregate(call_long_work(c), a, x, how));
}

FUNCTION(pool, "x, sizes, reduce, /", "") {
    tn_tensor *x = as_tensor(c, arg[0]), *sizes = as_indices(c, arg[1]);
    tn_aggregation how = as_aggregation(c, arg[2]);
    return give_tensor(c, tn_sparse_pool(call_work(c), x, sizes, how));
}

FUNCTION(spspmm, "a, b, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]), *b = as_sparse(c, arg[1]);
    return give_sparse(c, tn_spspmm(call_long_work(c), a, b));
}

FUNCTION(take, "a, indices, axis, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    tn_tensor *indices = as_indices(c, arg[1]);
    int axis = as_axis(c, arg[2]);
    return give_sparse(c, tn_sparse_take(call_long_work(c), a, indices, axis));
}

FUNCTION(slice, "a, axis, start, stop, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    int axis = as_axis(c, arg[1]);
    int64_t start = as_int(c, arg[2]), stop = as_int(c, arg[3]);
    return give_sparse(c, tn_sparse_slice(call_work(c), a, axis, start, stop));
}

FUNCTION(sample, "generator, a, indices, axis, fanout, replace, weighted, /", "") {
    tn_generator *generator = as_generator(c, arg[0]);
    tn_sparse *a = as_sparse(c, arg[1]);
    tn_tensor *indices = as_indices(c, arg[2]);
    int axis = as_axis(c, arg[3]);
    int64_t fanout = as_int(c, arg[4]);
    const tn_sparse_sample_options *options =
        TN_OPTIONS(tn_sparse_sample_options, .replace = as_bool(c, arg[5]), .weighted = as_bool(c, arg[6]));
    return give_sparse(c, tn_sparse_sample(call_long_work(c), generator, a, indices, axis, fanout, options));
}

FUNCTION(compact, "a, axis, leading, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    int axis = as_axis(c, arg[1]);
    tn_tensor *leading = as_indices(c, arg[2]), *origins = NULL;
    PyObject *matrix =
        call_keep(c, give_sparse(c, tn_sparse_compact(call_work(c), a, leading, axis, &origins)));
    PyObject *numbers = call_keep(c, give_tensor(c, origins));
    return numbers ? PyTuple_Pack(2, matrix, numbers) : NULL;
}

static tn_sparse **as_blocks(call *c, PyObject *iterable, size_t *count) {
    PyObject *given = as_tuple(c, iterable);
    *count = given ? (size_t)Py_SIZE(given) : 0;
    tn_sparse **blocks = call_memory(c, *count, sizeof(tn_sparse *));
    for (size_t i = 0; blocks && i < *count; i++)
        blocks[i] = as_sparse(c, PyTuple_GetItem(given, (Py_ssize_t)i));
    return blocks;
}

FUNCTION(block_diagonal, "blocks, /", "") {
    size_t count;
    tn_sparse **blocks = as_blocks(c, arg[0], &count);
    return give_sparse(c, tn_sparse_block_diagonal(call_long_work(c), blocks, count));
}

FUNCTION(concat, "blocks, axis, /", "") {
    size_t count;
    tn_sparse **blocks = as_blocks(c, arg[0], &count);
    int axis = as_axis(c, arg[1]);
    return give_sparse(c, tn_sparse_concat(call_long_work(c), blocks, count, axis));
}

FUNCTION(kron, "a, b, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]), *b = as_sparse(c, arg[1]);
    return give_sparse(c, tn_sparse_kron(call_long_work(c), a, b));
}

FUNCTION(from_diagonals, "diagonals, offsets, shape, /", "") {
    tn_tensors diagonals = as_tensors(c, arg[0], true);
    tn_ints offsets = as_ints(c, arg[1]), shape = as_matrix_shape(c, arg[2]);
    return give_sparse(c, tn_sparse_from_diagonals(call_long_work(c), shape, diagonals, offsets));
}

FUNCTION(eval, "text, a, b, /, **numbers", "") {
    const char *text = as_text(c, arg[0]);
    tn_sparse *a = as_sparse(c, arg[1]), *b = arg[2] == Py_None ? NULL : as_sparse(c, arg[2]);
    tn_list *numbers = as_variables(c, arg[3]);
    return give_sparse(c, tn_sparse_eval(call_work(c), text, a, b, numbers));
}

FUNCTION(matmul_sparse, "x, a, /", "") {
    tn_sparse *a = as_sparse(c, arg[1]);
    tn_tensor *x = as_beside_values(c, arg[0], a);
    return give_tensor(c, tn_matmul_sparse(call_long_work(c), x, a));
}

FUNCTION(submatrix, "a, rows, columns, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    tn_index_item rows = as_index_item(c, arg[1]), columns = as_index_item(c, arg[2]);
    return give_sparse(c, tn_sparse_submatrix(call_work(c), a, rows, columns));
}

FUNCTION(elements, "a, rows, columns, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    tn_tensor *rows = as_indices(c, arg[1]), *columns = as_indices(c, arg[2]);
    call_weigh_shape(c, TN_SHAPE(tn_count(rows), tn_count(columns)));
    return give_tensor(c, tn_sparse_elements(call_work(c), a, rows, columns));
}

TOPIC(sparse) {
    static PyMethodDef functions[] = {
        ENTRY(from_coo),
        ENTRY(from_csr),
        ENTRY(from_csc),
        ENTRY(row_indices),
        ENTRY(column_indices),
        ENTRY(to_csr),
        ENTRY(to_csc),
        ENTRY(has_duplicates),
        ENTRY(coalesce),
        ENTRY(transpose),
        ENTRY(negative),
        ENTRY(invert_diagonal),
        ENTRY(drop_zeros),
        ENTRY(add),
        ENTRY(subtract),
        ENTRY(multiply),
        ENTRY(divide),
        ENTRY(with_values),
        ENTRY(multiply_scalar),
        ENTRY(divide_scalar),
        ENTRY(pow_scalar),
        ENTRY(add_vector),
        ENTRY(subtract_vector),
        ENTRY(multiply_vector),
        ENTRY(divide_vector),
        ENTRY(softmax),
        ENTRY(sum),
        ENTRY(prod),
        ENTRY(min),
        ENTRY(max),
        ENTRY(mean),
        ENTRY(spmm),
        ENTRY(bspmm),
        ENTRY(sddmm),
        ENTRY(bsddmm),
        ENTRY(shape),
        ENTRY(values),
        ENTRY(from_dense),
        ENTRY(from_diagonal),
        ENTRY(identity),
        ENTRY(to_dense),
        ENTRY(aggregate),
        ENTRY(pool),
        ENTRY(spspmm),
        ENTRY(take),
        ENTRY(slice),
        ENTRY(sample),
        ENTRY(compact),
        ENTRY(block_diagonal),
        ENTRY(concat),
        ENTRY(kron),
        ENTRY(from_diagonals),
        ENTRY(eval),
        ENTRY(matmul_sparse),
        ENTRY(submatrix),
        ENTRY(elements),
        ENTRY(diagonal),
        ENTRY(argmax),
        ENTRY(argmin),
        ENTRY(tril),
        ENTRY(triu),
        ENTRY(min_with_zeros),
        ENTRY(max_with_zeros),
        ENTRY(mean_with_zeros),
        {0},
    };
    matrix_type = handle_type(module, "tenon._sparse.Matrix", (PyType_Slot[]){{0}});
    return matrix_type ? PyModule_AddFunctions(module, functions) : -1;
}
