/* Finding a model's files, and reading the JSON among them. */
#include "base/model_files.h"

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/contents.h"
#include "base/scope.h"
#include "os/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool model_path_is_folder(const char *path) {
    os_file_status status;
    return os_status_of_path(path, &status) && status.kind == OS_FOLDER;
}

bool model_path_is_gguf(const char *path) {
    if (name_ends_with(path, ".gguf") || name_ends_with(path, ".gguf.gz")) return true;
    os_file_status status;
    os_file file = os_status_of_path(path, &status) && status.kind == OS_REGULAR ? os_open(path) : OS_NO_FILE;
    if (file == OS_NO_FILE) return false;
    char magic[4] = "";
    os_read_at(file, magic, sizeof magic, 0);
    os_close(file);
    return memcmp(magic, "GGUF", sizeof magic) == 0;
}

const char *model_file_find(tn_scope *s, const char *folder, const char *name) {
    size_t size = strlen(folder) + strlen(name) + sizeof "/";
    char *path = scope_scratch(s, size, 1);
    if (!path) return NULL;
    snprintf(path, size, "%s/%s", folder, name);
    os_file_status status;
    if (os_status_of_path(path, &status)) return path;
    if (errno != ENOENT) tn_fail(s, TN_ERR_IO, "%s: %s", path, strerror(errno));
    return NULL;
}

#ifdef TENON_HAVE_JANSSON
static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

json_t *model_json_parse(tn_scope *s, char *text, size_t length) {
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    if (!text) return NULL;
    if (starts_with(text, BYTE_ORDER_MARK)) memset(text, ' ', strlen(BYTE_ORDER_MARK));
    while (length && strchr(" \t\r\n", text[length - 1]))
        length--;
    if (starts_with(text, "version https://git-lfs"))
        tn_fail(s, TN_ERR_FORMAT, "this is only a Git LFS pointer; 'git lfs pull' fetches the file");
    if (!length || text[length - 1] != '}')
        tn_fail(s, TN_ERR_FORMAT, "the file is %s", length ? "cut off, or is no JSON object" : "empty");
    return jansson_parse_owned(s, text, length, "the file");
}

/* Rewrites a number or a word in the room that it has. */
static void respell(char *value, size_t length) {
    enum { MOST_DIGITS = 18 };
    static const char *const WORDS[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (length == strlen(WORDS[i]) && starts_with(value, WORDS[i]))
            memset(memset(value, ' ', length), '"', 2);
    size_t sign = *value == '-', digits = strspn(value + sign, "0123456789");
    if (digits > MOST_DIGITS && sign + digits == length) {
        value[length - 2] = 'e';
        value[length - 1] = '2';
    }
}

/* `transformers` gives a tokenizer with no limit, such as Llama 2's, a model_max_length of int(1e30). */
static void respell_values(char *text) {
    for (bool in_string = false; *text; text++) {
        size_t length = in_string ? 0 : strcspn(text, "\",:[]{} \t\r\n");
        if (length) {
            respell(text, length);
            text += length - 1;
        } else if (*text == '"') {
            in_string = !in_string;
        } else if (*text == '\\' && text[1]) {
            text++;
        }
    }
}

json_t *model_config_load(tn_scope *s, const char *path) {
    if (!scope_ok(s)) return NULL;
    size_t length;
    char *text = contents_read(s, path, &length);
    if (text) respell_values(text);
    json_t *root = model_json_parse(s, text, length);
    scope_add_context(s, "%s", path);
    return root;
}
#endif
