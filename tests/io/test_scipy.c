/* The layouts of SciPy's .npz that Tenon reads and never writes. */
#include "io/files.h"

#ifdef TENON_HAVE_LIBZIP
static tn_sparse *matrix_from(const char *format, tn_tensor *shape, tn_list *members) {
    tn_list_append(s, members, "format", tn_borrow(s, TN_U8, TN_SHAPE(3), format, 3));
    tn_list_append(s, members, "shape", shape);
    const char *path = temporary_path("matrix.npz");
    tn_save(s, path, members, NULL);
    assert_ok();
    return tn_sparse_load(s, path, NULL);
}

static tn_sparse *diagonals(tn_tensor *offsets) {
    tn_tensor *data = tensor_of(TN_I16, TN_SHAPE(2, 4), VALUES(1, 2, 3, 4, 5, 0, 7, 8));
    return matrix_from("dia", VECTOR(TN_I64, 2, 3), TN_LIST(s, {"offsets", offsets}, {"data", data}));
}

TEST(diagonals_lose_their_padding) {
    tn_sparse *a = diagonals(VECTOR(TN_I32, -1, 1));
    assert_int_equal(tn_sparse_count(a), 2);
    assert_tensor(tn_sparse_to_dense(s, a), TN_I16, TN_SHAPE(2, 3), VALUES(0, 0, 0, 1, 0, 7));
    assert_int_equal(tn_sparse_count(diagonals(VECTOR(TN_I64, INT64_MIN, INT64_MAX))), 0);
    assert_ok();
    assert_fails(diagonals(VECTOR(TN_I32, 0)), TN_ERR_FORMAT, "there are 1 offsets for 2 diagonals");
    assert_fails(diagonals(VECTOR(TN_F32, 0, 1)), TN_ERR_FORMAT, "'offsets' holds floats");
}

static tn_sparse *blocks(tn_tensor *shape, tn_tensor *indices) {
    tn_tensor *data = tensor_of(TN_F32, TN_SHAPE(2, 1, 2), VALUES(1, 2, 3, 4));
    return matrix_from("bsr", shape,
                       TN_LIST(s, {"indptr", VECTOR(TN_I32, 0, 1, 2)}, {"indices", indices}, {"data", data}));
}

TEST(blocks_spread_over_their_rows_and_columns) {
    assert_tensor(tn_sparse_to_dense(s, blocks(VECTOR(TN_I64, 2, 4), VECTOR(TN_I32, 1, 0))), TN_F32,
                  TN_SHAPE(2, 4), VALUES(0, 0, 1, 2, 3, 4, 0, 0));
    assert_fails(blocks(VECTOR(TN_I64, 2, 5), VECTOR(TN_I32, 1, 0)), TN_ERR_FORMAT,
                 "blocks of 1 by 2 do not tile");
    assert_fails(blocks(VECTOR(TN_I64, 2, 4), VECTOR(TN_I32, 2, 0)), TN_ERR_INDEX, "matrix.npz");
}

static tn_sparse *coordinates(const char *format, tn_tensor *shape) {
    tn_tensor *coords = tensor_of(TN_I32, TN_SHAPE(2, 2), VALUES(1, 0, 0, 1));
    return matrix_from(format, shape, TN_LIST(s, {"coords", coords}, {"data", VECTOR(TN_F64, 5, 6)}));
}

TEST(coordinates_may_share_one_member) {
    assert_tensor(tn_sparse_to_dense(s, coordinates("coo", VECTOR(TN_I64, 2, 2))), TN_F64, TN_SHAPE(2, 2),
                  VALUES(0, 6, 5, 0));
    assert_fails(coordinates("coo", VECTOR(TN_I64, 2, 2, 2)), TN_ERR_UNSUPPORTED, "has 3 axes");
    assert_fails(coordinates("lil", VECTOR(TN_I64, 2, 2)), TN_ERR_FORMAT, "'lil' is none of");
}

RUN_TESTS(CASE(diagonals_lose_their_padding), CASE(blocks_spread_over_their_rows_and_columns),
          CASE(coordinates_may_share_one_member))
#else
TEST(the_missing_package_is_named) {
    assert_fails(tn_sparse_load(s, put_text("matrix.npz", "PK"), NULL), TN_ERR_UNSUPPORTED, "libzip-dev");
}

RUN_TESTS(CASE(the_missing_package_is_named))
#endif
