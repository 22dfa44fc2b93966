/* .npy and IDX, against bytes written by hand. */
#include "io/files.h"
#include "support/system.h"

static const char *put_npy(int version, const char *header, bytes data) {
    uint32_t length = (uint32_t)strlen(header);
    const char versions[] = {(char)version, 0};
    bytes parts[] = {BYTES("\x93NUMPY"),
                     {versions, 2},
                     {(const char *)&length, version == 1 ? 2 : 4},
                     {header, length},
                     data};
    return put_parts("made.npy", parts, LENGTH(parts));
}

TEST(every_version_and_byte_order_is_read) {
    for (int version = 1; version <= 3; version++) {
        const char *little = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }\n";
        assert_tensor(load(put_npy(version, little, BYTES("\1\2\xff\xff"))), TN_I16, TN_SHAPE(2),
                      VALUES(513, -1));
        const char *big = "{\"shape\":(1L,1L),\"fortran_order\":False,\"descr\":\">f4\"}";
        assert_tensor(load(put_npy(version, big, BYTES("\x3f\xc0\0\0"))), TN_F32, TN_SHAPE(1, 1),
                      VALUES(1.5));
    }
    assert_fails(load(put_npy(4, "{}", BYTES(""))), TN_ERR_UNSUPPORTED, "version 4");
}

TEST(fortran_order_is_honoured) {
    const char *path =
        put_npy(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", BYTES("\1\4\2\5\3\6"));
    assert_true(tn_is_contiguous(load(path)));
    assert_tensor(load(path), TN_U8, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
    assert_tensor(tn_load_tensor(s, path, LOAD(.map = true)), TN_U8, TN_SHAPE(2, 3),
                  VALUES(1, 2, 3, 4, 5, 6));
}

TEST(a_transposed_view_is_written_row_by_row) {
    const char *path = temporary_path("view.npy");
    tn_save_tensor(s, path,
                   tn_matrix_transpose(s, tensor_of(TN_U8, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6))), NULL);
    bytes file = content_of(path);
    assert_int_equal(file.length, 128 + 6);
    assert_memory_equal(
        file.data, "\x93NUMPY\1\0\x76\0{'descr': '|u1', 'fortran_order': False, 'shape': (3, 2), } ", 70);
    assert_string_equal(file.data + 127, "\n\1\4\2\5\3\6");
}

TEST(every_dtype_and_layout_comes_back) {
    const char *path = temporary_path("round.npy");
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        if (dtype == TN_BF16) continue;
        tn_ints shapes[] = {TN_SCALAR, TN_SHAPE(0, 3), TN_SHAPE(5), TN_SHAPE(3, 4, 5)};
        for (size_t i = 0; i < LENGTH(shapes); i++) {
            tn_tensor *t = random_tensor(dtype, shapes[i], 0, dtype == TN_BOOL ? 2 : 100);
            tn_save_tensor(s, path, laid_out(t, (layout)random_below(LAYOUT_COUNT)), NULL);
            assert_same(load(path), t);
            assert_same(tn_load_tensor(s, path, LOAD(.map = true)), t);
        }
    }
    tn_save_tensor(s, path, tn_float(s, 2.5), NULL);
    assert_tensor(load(path), TN_F32, TN_SCALAR, VALUES(2.5));
    assert_fails(tn_save_tensor(s, path, VECTOR(TN_BF16, 1), NULL), TN_ERR_DTYPE, "NumPy has no bf16");
    tn_save_tensor(s, path, VECTOR(TN_BF16, 1.5), SAVE(.dtype = TN_F32));
    assert_tensor(tn_load_tensor(s, path, LOAD(.dtype = TN_F64)), TN_F64, TN_SHAPE(1), VALUES(1.5));
}

TEST(a_view_larger_than_the_memory_cap_is_saved_in_pieces) {
    enum { LONG = 1500000 };
    tn_tensor *row = tn_arange(s, TN_I32, 0, LONG, 1),
              *view = tn_broadcast_to(s, tn_flip(s, row, TN_ALL_AXES), TN_SHAPE(3, LONG));
    tn_scope *small = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 5 << 20));
    assert_int_equal(tn_save_tensor(small, temporary_path("large.npy"), view, NULL), TN_OK);
    assert_null(tn_load(small, temporary_path("large.npy"), NULL));
    assert_non_null(strstr(tn_error_message(small), "large.npy: 18000"));
    tn_error_clear(small);

    tn_tensor *mapped = tn_load_tensor(small, temporary_path("large.npy"), LOAD(.map = true));
    tn_retain(mapped);
    tn_scope_free(small);
    assert_true(tn_is_read_only(mapped));
    const int32_t *values = tn_data(s, mapped, TN_I32);
    int64_t wrong = 0;
    for (int64_t i = 0; i < 3 * LONG; i++)
        wrong += values[i] != LONG - 1 - i % LONG;
    assert_int_equal(wrong, 0);
    tn_release(mapped);
}

TEST(bad_headers_name_their_cause) {
    static const struct {
        const char *descr, *shape;
        tn_status status;
        const char *words;
    } cases[] = {
#if TEST_HAS_64_BITS
        {"'<f8'", "(1000000000000,)", TN_ERR_FORMAT,
         "made.npy: truncated: the array takes 8000000000000 bytes"},
#endif
        {"'<f8'", "(4294967296, 4294967296)", TN_ERR_LIMIT, "made.npy"},
        {"'<f8'", "(99999999999999999999,)", TN_ERR_LIMIT, "overflows"},
        {"'<f8'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", TN_ERR_LIMIT,
         "32 axes"},
        {"'<f8'", "(-1,)", TN_ERR_FORMAT, "wrong at byte"},
        {"'<f8'", "(1,), 'more': 1", TN_ERR_FORMAT, "wrong at byte"},
        {"'<c32'", "()", TN_ERR_DTYPE, "complex arrays"},
        {"'|O'", "()", TN_ERR_DTYPE, "pickled"},
        {"'<U3'", "()", TN_ERR_DTYPE, "string arrays"},
        {"[('a', '<f8')]", "()", TN_ERR_DTYPE, "structured arrays"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char header[200];
        snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': False, 'shape': %s}", cases[i].descr,
                 cases[i].shape);
        assert_fails(load(put_npy(1, header, BYTES("12345678"))), cases[i].status, cases[i].words);
    }
    assert_fails(load(put_text("text.npy", "1,2,3,4,5,6")), TN_ERR_FORMAT, "not a .npy file");
}

TEST(idx_is_big_endian) {
    bytes file = BYTES("\0\0\x0b\2\0\0\0\1\0\0\0\2\1\2\xff\xfe");
    tn_tensor *t = load(put_bytes("train-idx2-ubyte", file));
    assert_tensor(t, TN_I16, TN_SHAPE(1, 2), VALUES(258, -2));
    assert_same(load(put_bytes("no-suffix", file)), t);
    tn_save_tensor(s, temporary_path("out.idx"), t, NULL);
    assert_int_equal(content_of(temporary_path("out.idx")).length, file.length);
    assert_memory_equal(content_of(temporary_path("out.idx")).data, file.data, file.length);

    assert_vast_fails(load(put_bytes("a.idx", BYTES("\0\0\x08\1\xff\xff\xff\xff\1"))), TN_ERR_FORMAT,
                      "takes 4294967295 bytes");
    assert_fails(load(put_bytes("a.idx", BYTES("\0\0\x08\1\0\0\0\1\1\2"))), TN_ERR_FORMAT, "more data");
    assert_fails(load(put_bytes("a.idx", BYTES("\0\0\x0a\0\1"))), TN_ERR_FORMAT, "not an IDX file");
    assert_fails(tn_save_tensor(s, temporary_path("a.idx"), VECTOR(TN_I64, 1), NULL), TN_ERR_DTYPE,
                 "IDX has no i64");
}

TEST(rows_far_apart_are_taken_from_a_mapped_file) {
    enum { ROWS = 1 << 18, WIDTH = 160, TAKEN = 100 };
    const char *path = put_npy(1, "{'descr':'|u1','fortran_order':False,'shape':(262144,160)}", BYTES(""));
    long start = (long)content_of(path).length;
    /* The rest of the file is holes, which no one has read yet. */
    FILE *file = fopen(path, "r+b");
    tn_tensor *rows = tn_arange(s, TN_I64, ROWS - 1, 0, -(ROWS / TAKEN + 1));
    const number *row = values_of(rows);
    number *expected = test_memory(TAKEN * WIDTH, sizeof *expected);
    for (int k = 0; k < TAKEN; k += 9) {
        assert_int_equal(fseek(file, start + ((long)row[k] + 1) * WIDTH - 1, SEEK_SET), 0);
        expected[(k + 1) * WIDTH - 1] = fputc(k + 1, file);
    }
    assert_int_equal(fclose(file), 0);
    assert_tensor(tn_take(s, tn_load_tensor(s, path, LOAD(.map = true)), rows, 0), TN_U8,
                  TN_SHAPE(TAKEN, WIDTH), ((numbers){expected, TAKEN * WIDTH}));
}

RUN_TESTS(CASE(rows_far_apart_are_taken_from_a_mapped_file), CASE(every_version_and_byte_order_is_read),
          CASE(fortran_order_is_honoured), CASE(a_transposed_view_is_written_row_by_row),
          CASE(every_dtype_and_layout_comes_back), CASE(a_view_larger_than_the_memory_cap_is_saved_in_pieces),
          CASE(bad_headers_name_their_cause), CASE(idx_is_big_endian))
