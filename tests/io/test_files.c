/* What must hold for every format: damage and bad arguments. */
#include "io/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *name;
    bool sparse, text; /* text can be cut short and still be valid */
} kinds[] = {
    {"f.npy", false, false},         {"f.idx", false, false},   {"f.mtx", false, true}, {"f.mtx", true, true},
#ifdef TENON_HAVE_ZLIB
    {"f.idx.gz", false, false},      {"f.mtx.gz", true, false},
#endif
#ifdef TENON_HAVE_LIBZIP
    {"f.npz", false, false},         {"f.npz", true, false},
#endif
#ifdef TENON_HAVE_JANSSON
    {"f.safetensors", false, false},
#endif
#ifdef TENON_HAVE_LIBCSV
    {"f.csv", false, true},
#endif
};

static tn_status save_as(tn_scope *scope, size_t kind, const char *path, tn_tensor *t) {
    if (kinds[kind].sparse) return tn_sparse_save(scope, path, tn_sparse_from_dense(scope, t), NULL);
    return tn_save_tensor(scope, path, t, NULL);
}

static tn_tensor *load_as(tn_scope *scope, size_t kind, const char *path) {
    if (kinds[kind].sparse) return tn_sparse_to_dense(scope, tn_sparse_load(scope, path, NULL));
    return tn_load_tensor(scope, path, NULL);
}

static tn_tensor *small_matrix(void) {
    return tensor_of(TN_F64, TN_SHAPE(2, 3), VALUES(1.5, 0, -3, 4, 5, 6));
}

static void assert_no_drafts(void) {
    DIR *folder = opendir(temporary_path(""));
    assert_non_null(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        assert_null(strstr(entry->d_name, ".part"));
    closedir(folder);
}

TEST(a_file_cut_anywhere_is_refused_by_name) {
    for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
        const char *path = temporary_path(kinds[kind].name);
        save_as(s, kind, path, small_matrix());
        assert_same(load_as(s, kind, path), small_matrix());
        for (off_t length = (off_t)content_of(path).length - 1; length >= 0 && !kinds[kind].text; length--) {
            assert_int_equal(truncate(path, length), 0);
            assert_fails(load_as(s, kind, path), TN_ERR_FORMAT, path);
        }
    }
}

TEST(a_damaged_file_loads_or_fails_with_a_reason) {
    for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
        const char *path = temporary_path(kinds[kind].name);
        save_as(s, kind, path, small_matrix());
        bytes whole = content_of(path);
        for (int round = 0; round < 300; round++) {
            tn_mark mark = tn_scope_mark(s);
            char *damaged = memcpy(test_memory(whole.length, 1), whole.data, whole.length);
            for (int i = 0; i <= round % 3; i++)
                damaged[random_below((int64_t)whole.length)] =
                    (char)(round % 2 ? (char)random_bits() : whole.data[random_below((int64_t)whole.length)]);
            put_bytes(kinds[kind].name, (bytes){damaged, whole.length});
            tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20));
            void *result =
                kinds[kind].sparse ? (void *)tn_sparse_load(capped, path, NULL) : tn_load(capped, path, NULL);
            assert_true(result ? !tn_error(capped) : strstr(tn_error_message(capped), path) != NULL);
            tn_scope_free(capped);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(saving_keeps_permissions_and_links_and_what_is_mapped) {
    const char *path = temporary_path("kept.npy"), *link = temporary_path("link.npy");
    tn_save_tensor(s, path, VECTOR(TN_U8, 1, 2), NULL);
    assert_int_equal(chmod(path, 0640) + symlink(path, link), 0);
    tn_tensor *mapped = tn_load_tensor(s, path, LOAD(.map = true));
    tn_save_tensor(s, link, tn_flip(s, mapped, TN_ALL_AXES), NULL);
    assert_same(load(path), VECTOR(TN_U8, 2, 1));
    assert_same(mapped, VECTOR(TN_U8, 1, 2));
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

TEST(bad_arguments_are_named) {
    tn_tensor *t = small_matrix();
    const char *path = temporary_path("a.npy"), *pipe_path = temporary_path("pipe.npy");
    assert_int_equal(mkfifo(pipe_path, 0600), 0);
    assert_fails(load(pipe_path), TN_ERR_IO, "a pipe");
    assert_fails(tn_save_tensor(s, pipe_path, t, NULL), TN_ERR_IO, "a pipe");
    assert_fails(load(temporary_path("")), TN_ERR_IO, "a folder");
    assert_fails(load(path), TN_ERR_IO, "a.npy: cannot open the file");
    assert_fails(load(put_text("a.doc", "words")), TN_ERR_FORMAT, "the format is unknown");
    assert_fails(load(NULL), TN_ERR_ARGUMENT, "path is NULL");
    assert_fails(tn_file_read(s, NULL, 0), TN_ERR_ARGUMENT, "file is NULL");
    assert_fails(tn_load(s, path, LOAD(.dtype = 99)), TN_ERR_DTYPE, "no dtype 99");
    assert_fails(tn_save_tensor(s, temporary_path("no/a.npy"), t, NULL), TN_ERR_IO, "cannot create");
    assert_fails(tn_save_tensor(s, path, NULL, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_sparse_save(s, path, NULL, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_save_tensor(s, path, t, SAVE(.format = 99)), TN_ERR_ARGUMENT, "no format 99");
    assert_fails(tn_save_tensor(s, path, t, SAVE(.metadata_count = 1)), TN_ERR_ARGUMENT,
                 "no place for metadata");
    assert_fails(tn_save(s, path, TN_LIST(s, {"a", t}, {"b", t}), NULL), TN_ERR_ARGUMENT, "holds one tensor");
#ifndef TENON_HAVE_ZLIB
    assert_fails(tn_save_tensor(s, temporary_path("a.idx.gz"), t, NULL), TN_ERR_UNSUPPORTED, "zlib1g-dev");
#endif
    assert_no_drafts();
}

RUN_TESTS(CASE(a_file_cut_anywhere_is_refused_by_name), CASE(a_damaged_file_loads_or_fails_with_a_reason),
          CASE(saving_keeps_permissions_and_links_and_what_is_mapped), CASE(bad_arguments_are_named))
