/* Making and examining files by hand, for the tests of formats. */
#ifndef TENON_TESTS_IO_FILES_H
#define TENON_TESTS_IO_FILES_H

#include "support/testing.h"

#include <stdio.h>
#include <string.h>

#define LOAD(...) TN_OPTIONS(tn_load_options, __VA_ARGS__)
#define SAVE(...) TN_OPTIONS(tn_save_options, __VA_ARGS__)

typedef struct {
    const char *data;
    size_t length;
} bytes;

#define BYTES(literal) ((bytes){literal, sizeof(literal) - 1})

/* These return the path. */
static inline const char *put_file(const char *path, const bytes *parts, size_t count) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(fwrite(parts[i].data, 1, parts[i].length, file), parts[i].length);
    assert_int_equal(fclose(file), 0);
    return path;
}

static inline const char *put_parts(const char *name, const bytes *parts, size_t count) {
    return put_file(temporary_path(name), parts, count);
}

static inline const char *put_bytes(const char *name, bytes content) {
    return put_parts(name, &content, 1);
}

static inline const char *put_text(const char *name, const char *text) {
    return put_bytes(name, (bytes){text, strlen(text)});
}

/* A NUL follows them. */
static inline bytes content_of(const char *path) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    size_t length = (size_t)ftell(file);
    char *data = test_memory(length + 1, 1);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    assert_int_equal(fread(data, 1, length, file), length);
    fclose(file);
    return (bytes){data, length};
}

static inline tn_tensor *load(const char *path) {
    return tn_load_tensor(s, path, NULL);
}

#endif
