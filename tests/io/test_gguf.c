/* GGUF files that are good. Python's tests compare them with the gguf package's. */
#include "io/gguf_files.h"

static const char *put_draft(const draft *d) {
    return put_bytes("in.gguf", bytes_of(d));
}

static draft two_tensors(uint32_t version, uint32_t alignment) {
    draft d = begin(version, 2, alignment != 32);
    if (alignment != 32) {
        add_key(&d, "general.alignment", UINT32);
        add_u32(&d, alignment);
    }
    add_tensor(&d, "matrix", TN_INTS(3, 2), F32, 0);
    add_tensor(&d, "vector", TN_INTS(1), F32, alignment > 24 ? alignment : 24);
    pad_to(&d, alignment);
    add(&d, (float[]){1, 2, 3, 4, 5, 6}, 24);
    pad_to(&d, alignment);
    add(&d, &(float){7}, 4);
    pad_to(&d, alignment);
    return d;
}

static void assert_holds(const char *path, bytes expected) {
    assert_ok();
    assert_int_equal(content_of(path).length, expected.length);
    assert_memory_equal(content_of(path).data, expected.data, expected.length);
}

TEST(a_declared_alignment_holds_and_sizes_run_from_the_last_axis) {
    static const uint32_t alignments[] = {1, 8, 32, 64, 256};
    for (size_t i = 0; i < 4 * LENGTH(alignments); i++) {
        uint32_t alignment = alignments[i / 4];
        bool map = i % 2;
        draft d = two_tensors(2 + i / 2 % 2, alignment);
        remove(temporary_path("unnamed")); /* it may be mapped */
        tn_list *list = tn_load(s, put_bytes("unnamed", bytes_of(&d)), LOAD(.map = map));
        assert_tensor(tn_list_get(s, list, "matrix"), TN_F32, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
        assert_tensor(tn_list_get(s, list, "vector"), TN_F32, TN_SHAPE(1), VALUES(7));
        if (alignment >= 8) assert_int_equal(tn_is_read_only(tn_list_at(s, list, 0)), map);

        tn_typed_metadata entry = {"general.alignment", TN_METADATA_NUMBER,
                                   .numbers = tensor_of(TN_U32, TN_SCALAR, VALUES(alignment))};
        const char *copy = temporary_path("copy.gguf");
        tn_save(s, copy, list, SAVE(.typed_metadata = &entry, .typed_metadata_count = alignment != 32));
        d = two_tensors(3, alignment);
        assert_holds(copy, bytes_of(&d));
    }
}

TEST(metadata_comes_with_its_types_and_as_text) {
    draft d = varied_file();
    tn_file *file = tn_file_open(s, put_draft(&d), NULL);
    assert_int_equal(tn_file_format_of(file), TN_FILE_GGUF);
    static const tn_metadata lines[] = {
        {"eps", "0.1"},         {"big", "-9007199254740993"}, {"on", "true"},       {"name", "a\uFFFDb"},
        {"words", "string[2]"}, {"shorts", "i16[2]"},         {"nest", "array[2]"},
    };
    for (size_t i = 0; i < LENGTH(lines); i++) {
        assert_string_equal(tn_file_metadata(file, i).key, lines[i].key);
        assert_string_equal(tn_file_metadata(file, i).value, lines[i].value);
        assert_string_equal(tn_file_typed_metadata(file, lines[i].key)->key, lines[i].key);
    }
    assert_null(tn_file_metadata(file, LENGTH(lines)).key);
    assert_null(tn_file_typed_metadata(file, "absent"));
    assert_null(tn_file_typed_metadata(file, NULL));

    assert_tensor(tn_file_typed_metadata(file, "eps")->numbers, TN_F32, TN_SCALAR, VALUES(0.1f));
    assert_tensor(tn_file_typed_metadata(file, "shorts")->numbers, TN_I16, TN_SHAPE(2), VALUES(-1, 300));
    assert_true(tn_is_read_only(tn_file_typed_metadata(file, "shorts")->numbers));
    const tn_typed_metadata *name = tn_file_typed_metadata(file, "name");
    assert_true(name->type == TN_METADATA_STRING && name->count == 1 && name->strings->length == 3);
    assert_memory_equal(name->strings->bytes, "a\0b", 4);
    const tn_typed_metadata *nest = tn_file_typed_metadata(file, "nest");
    assert_true(nest->type == TN_METADATA_ARRAYS && nest->count == 2);
    assert_tensor(nest->arrays[0].numbers, TN_U8, TN_SHAPE(0), NO_VALUES);
    assert_string_equal(nest->arrays[1].strings[0].bytes, "in");
}

TEST(metadata_is_written_as_it_was_read) {
    draft d = varied_file();
    tn_file *file = tn_file_open(s, put_draft(&d), NULL);
    tn_typed_metadata entries[7];
    for (size_t i = 0; i < LENGTH(entries); i++)
        entries[i] = *tn_file_typed_metadata(file, tn_file_metadata(file, i).key);
    const char *copy = temporary_path("copy.gguf");
    tn_save(s, copy, tn_list_new(s), SAVE(.typed_metadata = entries, .typed_metadata_count = 7));
    d.length = (size_t)((char *)memmem(d.data, d.length, "in\1", 3) + 2 - d.data);
    d.data[8] = 0;
    pad_to(&d, 32);
    assert_holds(copy, bytes_of(&d));

    tn_save(s, copy, tn_list_new(s),
            SAVE(.metadata = &(tn_metadata){"by", "me"}, .metadata_count = 1, .typed_metadata = entries,
                 .typed_metadata_count = 1));
    file = tn_file_open(s, copy, NULL);
    assert_string_equal(tn_file_metadata(file, 0).value, "me");
    assert_string_equal(tn_file_metadata(file, 1).key, "eps");
}

TEST(a_long_vocabulary_comes_back) {
    enum { WORDS = 20000, LONGEST = 40000 };
    char *letters = test_memory(WORDS + LONGEST, 1);
    for (size_t i = 0; i < WORDS + LONGEST; i++)
        letters[i] = (char)random_bits();
    tn_string *words = test_memory(WORDS, sizeof *words);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (tn_string){letters + i, i == 77 ? LONGEST : i % 23};
    tn_typed_metadata entry = {"tokens", TN_METADATA_STRINGS, .strings = words, .count = WORDS};
    const char *path = temporary_path("words.gguf");
    tn_save_tensor(s, path, VECTOR(TN_I8, -5), SAVE(.typed_metadata = &entry, .typed_metadata_count = 1));
    const tn_typed_metadata *back = tn_file_typed_metadata(tn_file_open(s, path, NULL), "tokens");
    assert_int_equal(back->count, WORDS);
    for (size_t i = 0; i < WORDS; i++) {
        assert_int_equal(back->strings[i].length, words[i].length);
        assert_true(memcmp(back->strings[i].bytes, words[i].bytes, words[i].length) == 0);
        assert_int_equal(back->strings[i].bytes[words[i].length], 0);
    }
    assert_tensor(load(path), TN_I8, TN_SHAPE(1), VALUES(-5));
}

TEST(quantised_members_stay_so_and_an_unknown_encoding_is_named) {
    draft d = varied_file();
    const char *path = put_draft(&d);
    assert_fails(tn_load(s, path, NULL), TN_ERR_UNSUPPORTED, "member 'odd': the encoding q2_k");
    tn_list *list = tn_load(s, path, LOAD(.skip_unsupported = true, .map = true));
    assert_int_equal(tn_list_count(list), 2);
    assert_tensor(tn_list_get(s, list, "n"), TN_I32, TN_SHAPE(1), VALUES(-3));
    tn_tensor *expected = tn_reshape(s, tn_arange_float(s, TN_F32, -8, 8, 0.5), TN_SHAPE(1, 32));
    assert_int_equal(tn_encoding_of(tn_list_get(s, list, "q")), TN_Q8_0);
    assert_same(tn_dequantize(s, tn_list_get(s, list, "q")), expected);
    assert_same(tn_load_tensor(s, path, LOAD(.member = "q", .dtype = TN_F32)), expected);
    assert_same(tn_load_tensor(s, path, LOAD(.member = "q", .dtype = TN_F16)),
                tn_astype(s, expected, TN_F16));
    assert_fails(tn_load(s, path, LOAD(.member = "q", .dtype = TN_I8)), TN_ERR_ARGUMENT, "-7.5");
    assert_string_equal(tn_signature_text(tn_load_signature(s, path, LOAD(.skip_unsupported = true))),
                        "q: f32[1, 32], n: i32[1]");

    tn_file *file = tn_file_open(s, path, NULL);
    tn_member_info q = tn_file_member(s, file, 0);
    assert_true(q.dtype == TN_F32 && q.encoding == TN_Q8_0 && q.shape.count == 2 && q.shape.values[1] == 32);
    q = tn_file_member(s, tn_file_open(s, path, LOAD(.dtype = TN_BF16)), 0);
    assert_true(q.dtype == TN_BF16 && q.encoding == TN_UNENCODED);
    assert_fails(tn_file_member(s, file, 1).dtype, TN_ERR_UNSUPPORTED, "q2_k");
    assert_fails(tn_file_member(s, file, 3).dtype, TN_ERR_INDEX, "3 members");
    assert_fails(tn_file_read_encoded(s, file, 2, TN_PACKED), TN_ERR_DTYPE, "member 'n'");
}

static void assert_same_encoded(tn_tensor *t, tn_tensor *expected) {
    assert_int_equal(tn_encoding_of(t), tn_encoding_of(expected));
    assert_true(is_same(tn_dequantize(s, t), tn_dequantize(s, expected)));
}

TEST(saving_quantises_matrices_of_whole_blocks_and_halves_no_vector) {
    tn_tensor *cube = laid_out(random_tensor(TN_F32, TN_SHAPE(2, 3, 64), -1, 1), TRANSPOSED);
    tn_tensor *ragged = random_tensor(TN_F32, TN_SHAPE(2, 33), -1, 1);
    tn_tensor *vector = random_tensor(TN_F32, TN_SHAPE(32), -1, 1),
              *ids = tn_ones(s, TN_I32, TN_SHAPE(2, 32));
    tn_tensor *packed = tn_pack(s, random_tensor(TN_BF16, TN_SHAPE(5, 32), -1, 1));
    tn_list *list = TN_LIST(s, {"cube", cube}, {"packed", packed}, {"q", tn_quantize(s, cube, TN_Q5_1)},
                            {"ragged", ragged}, {"vector", vector}, {"ids", ids},
                            {"none", tn_zeros(s, TN_F32, TN_SHAPE(0, 32))});
    const char *path = temporary_path("mixed.gguf");
    tn_save(s, path, list, SAVE(.quantize = TN_Q4_0, .dtype = TN_F16));
    tn_list *back = tn_load(s, path, NULL);
    for (size_t i = 0; i < 3; i++)
        assert_same_encoded(tn_list_at(s, back, i), tn_quantize(s, tn_list_at(s, list, i), TN_Q4_0));
    assert_same(tn_list_get(s, back, "ragged"), tn_astype(s, ragged, TN_F16));
    assert_same(tn_list_get(s, back, "vector"), vector);
    assert_same(tn_list_get(s, back, "ids"), ids);
    assert_int_equal(tn_encoding_of(tn_list_get(s, back, "none")), TN_Q4_0);

    tn_save(s, path, list, NULL);
    back = tn_load(s, path, NULL);
    assert_same(tn_list_get(s, back, "packed"), tn_dequantize(s, packed));
    assert_same_encoded(tn_list_get(s, back, "q"), tn_list_get(s, list, "q"));
    tn_save(s, path, list, SAVE(.dtype = TN_F32));
    assert_same(tn_load_tensor(s, path, LOAD(.member = "q")), tn_dequantize(s, tn_list_get(s, list, "q")));
}

TEST(a_member_is_encoded_as_it_is_read) {
    tn_tensor *w = random_tensor(TN_F16, TN_SHAPE(2, 35, 64), -1, 1), *q = tn_quantize(s, w, TN_Q8_0);
    tn_save(s, temporary_path("w.gguf"), TN_LIST(s, {"w", w}, {"q", q}), NULL);
    tn_save_tensor(s, temporary_path("w.npy"), w, NULL);
    for (int i = 0; i < 2; i++) {
        const char *path = temporary_path(i ? "w.npy" : "w.gguf");
        tn_file *file = tn_file_open(s, path, NULL);
        assert_same_encoded(tn_file_read_encoded(s, file, 0, TN_PACKED), tn_pack(s, w));
        assert_same_encoded(tn_file_read_encoded(s, file, 0, TN_Q5_0), tn_quantize(s, w, TN_Q5_0));
        assert_same_encoded(
            tn_file_read_encoded(s, tn_file_open(s, path, LOAD(.dtype = TN_BF16)), 0, TN_PACKED),
            tn_pack(s, tn_astype(s, w, TN_BF16)));
        assert_fails(tn_file_read_encoded(s, file, 0, TN_Q4_K), TN_ERR_SHAPE, "blocks of 256");
        assert_fails(tn_file_read_encoded(s, file, 0, TN_UNENCODED), TN_ERR_ARGUMENT, "not a quantised");
    }
    tn_file *file = tn_file_open(s, temporary_path("w.gguf"), NULL);
    assert_same_encoded(tn_file_read_encoded(s, file, 1, TN_PACKED), q);
    assert_same_encoded(tn_file_read_encoded(s, file, 1, TN_Q4_1), tn_quantize(s, q, TN_Q4_1));
}

/* Its rows, which are no multiple of any panel, take several reads and writes. Each is a multiple of one. */
enum { ROWS = 6203, COLUMNS = 1024, MIB = 1 << 20 };

static tn_tensor *large_weight(void) {
    tn_tensor *scales = tn_reshape(s, tn_arange(s, TN_F32, 1, ROWS + 1, 1), TN_SHAPE(ROWS, 1));
    return tn_multiply(s, scales, random_tensor(TN_F32, TN_SHAPE(COLUMNS), -1, 1));
}

static tn_scope *capped_at(size_t cap) {
    return tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = cap, .threads = 1));
}

static void assert_same_blocks(tn_tensor *t, tn_tensor *expected) {
    size_t size = tn_encoded_bytes(s, tn_encoding_of(expected), tn_shape(expected));
    char *blocks = test_memory(2, size);
    tn_read_blocks(s, t, blocks, size);
    tn_read_blocks(s, expected, blocks + size, size);
    assert_ok();
    assert_true(memcmp(blocks, blocks + size, size) == 0);
}

TEST(a_weight_is_never_held_twice) {
    tn_tensor *w = large_weight(), *q = tn_quantize(s, w, TN_Q8_0);
    const char *floats = temporary_path("floats.gguf"), *blocks = temporary_path("blocks.gguf");
    tn_scope *small = capped_at(4 * MIB);
    assert_int_equal(tn_save_tensor(small, floats, w, NULL), TN_OK);
    assert_int_equal(tn_save_tensor(small, blocks, w, SAVE(.quantize = TN_Q8_0)), TN_OK);
    assert_null(tn_load(small, blocks, NULL));
    assert_int_equal(tn_error(small), TN_ERR_MEMORY);
    tn_scope_free(small);

    /* The blocks take 6.4 MiB, and the floats 24. */
    small = capped_at(10 * MIB);
    assert_same_blocks(tn_load_tensor(small, blocks, LOAD(.map = true)), q);
    tn_scope_free(small);
    small = capped_at(17 * MIB);
    assert_same_blocks(tn_file_read_encoded(small, tn_file_open(small, floats, NULL), 0, TN_Q8_0), q);
    tn_scope_free(small);
}

static tn_tensor *give_context(tn_scope *scope, void *context, int64_t first, int64_t count) {
    (void)first;
    (void)count;
    return context ? tn_copy(scope, context) : NULL;
}

TEST(rows_that_do_not_fit_their_weight_are_refused) {
    tn_tensor *rows = random_tensor(TN_F32, TN_SHAPE(2, 32), -1, 1);
    tn_ints shape = tn_shape(rows);
    assert_same_encoded(tn_encode_rows(s, TN_Q4_0, TN_F32, shape, give_context, rows),
                        tn_quantize(s, rows, TN_Q4_0));
    assert_fails(tn_encode_rows(s, TN_Q4_0, TN_F32, shape, give_context, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_encode_rows(s, TN_Q4_0, TN_F16, shape, give_context, rows), TN_ERR_DTYPE, "f16");
    assert_fails(tn_encode_rows(s, TN_Q4_0, TN_I32, shape, give_context, rows), TN_ERR_DTYPE, "i32");
    assert_fails(tn_encode_rows(s, TN_PACKED, TN_U8, shape, give_context, rows), TN_ERR_DTYPE, "u8");
    assert_fails(tn_encode_rows(s, TN_Q4_0, TN_F32, TN_SHAPE(3, 32), give_context, rows), TN_ERR_SHAPE,
                 "[3, 32]");
    assert_fails(tn_encode_rows(s, TN_PACKED, TN_F32, TN_SCALAR, give_context, rows), TN_ERR_SHAPE, "axis");
    assert_fails(tn_encode_rows(s, TN_Q6_K, TN_F32, TN_SHAPE(1, 256), give_context, rows), TN_ERR_UNSUPPORTED,
                 "cannot quantise");
}

RUN_TESTS(CASE(a_declared_alignment_holds_and_sizes_run_from_the_last_axis),
          CASE(metadata_comes_with_its_types_and_as_text), CASE(metadata_is_written_as_it_was_read),
          CASE(a_long_vocabulary_comes_back),
          CASE(quantised_members_stay_so_and_an_unknown_encoding_is_named),
          CASE(saving_quantises_matrices_of_whole_blocks_and_halves_no_vector),
          CASE(a_member_is_encoded_as_it_is_read), CASE(a_weight_is_never_held_twice),
          CASE(rows_that_do_not_fit_their_weight_are_refused))
