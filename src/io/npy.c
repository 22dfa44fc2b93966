/* NumPy's .npy: a Python dictionary that describes an array, and then its elements. */
#include "io/npy.h"

#include "base/arithmetic.h"
#include "base/builder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_LENGTH = sizeof MAGIC - 1, LONGEST_HEADER = 1 << 20, DATA_ALIGNMENT = 64 };

/* NumPy's code for a dtype, such as "<f4". It is empty if there is none. */
static npy_type code_of(tn_dtype dtype) {
    static const char letters[] = {[TN_KIND_BOOL] = 'b',
                                   [TN_KIND_SIGNED] = 'i',
                                   [TN_KIND_UNSIGNED] = 'u',
                                   [TN_KIND_FLOAT] = 'f',
                                   [TN_KIND_COMPLEX] = 'c'};
    npy_type type = {""};
    size_t size = tn_dtype_size(dtype);
    if (size && tn_dtype_from_kind(tn_dtype_kind(dtype), size) == dtype)
        snprintf(type.text, sizeof type.text, "%c%c%d", size == 1 ? '|' : '<', letters[tn_dtype_kind(dtype)],
                 (int)size);
    return type;
}

/* Moves past any blanks, and past `token` if it comes next. */
static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    if (found) *at += strlen(token);
    return found;
}

static bool take_string(const char **at, char *out, size_t size) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *close = strchr(*at, (*at)[-1]);
    if (!close) return false;
    snprintf(out, size, "%.*s", (int)(close - *at), *at);
    *at = close + 1;
    return true;
}

static bool take_shape(tn_scope *s, const char **at, array_layout *layout) {
    layout->rank = 0;
    if (!take(at, "(")) return false;
    while (!take(at, ")")) {
        if (**at < '0' || **at > '9') return false;
        errno = 0;
        int64_t size = strtoll(*at, (char **)at, 10);
        if (errno) tn_fail(s, TN_ERR_LIMIT, "a size in the header overflows 64 bits");
        if (!array_add_axis(s, layout, size)) return false;
        take(at, "L"); /* from Python 2 */
        if (!take(at, ",")) return take(at, ")");
    }
    return true;
}

static bool take_dictionary(tn_scope *s, const char **at, array_layout *layout, npy_type *type) {
    bool has_order = false, has_shape = false;
    if (!take(at, "{")) return false;
    for (char key[16]; take_string(at, key, sizeof key); take(at, ",")) {
        bool good = take(at, ":");
        if (strcmp(key, "descr") == 0 && take(at, "[")) {
            *type = (npy_type){"["};
            return true;
        }
        if (strcmp(key, "descr") == 0) {
            good &= take_string(at, type->text, sizeof type->text);
        } else if (strcmp(key, "fortran_order") == 0) {
            layout->column_major = take(at, "True");
            good &= has_order = layout->column_major || take(at, "False");
        } else {
            good &= has_shape = strcmp(key, "shape") == 0 && take_shape(s, at, layout);
        }
        if (!good) return false;
    }
    return take(at, "}") && *type->text && has_order && has_shape;
}

static const char *read_dictionary(tn_scope *s, source *in) {
    unsigned char start[MAGIC_LENGTH + 2];
    if (!source_read(s, in, start, sizeof start, "the header")) return NULL;
    int version = start[MAGIC_LENGTH];
    if (memcmp(start, MAGIC, MAGIC_LENGTH) != 0)
        tn_fail(s, TN_ERR_FORMAT, "not a .npy file: it does not start with \\x93NUMPY");
    if (version < 1 || version > 3)
        tn_fail(s, TN_ERR_UNSUPPORTED, "this is version %d of .npy, and only 1 to 3 are known", version);
    uint32_t length = 0;
    source_read(s, in, &length, version == 1 ? 2 : 4, "the header");
    if (source_holds(s, in, length, "the header") && length > LONGEST_HEADER)
        tn_fail(s, TN_ERR_LIMIT, "the header has %" PRIu32 " bytes, and the limit is %d", length,
                LONGEST_HEADER);
    char *text = scope_scratch(s, (uint64_t)length + 1, 1);
    if (!text || !source_read(s, in, text, length, "the header")) return NULL;
    text[length] = '\0';
    return text;
}

static const char *without_byte_order(const npy_type *type) {
    return type->text + (strspn(type->text, "<>|=") > 0);
}

bool npy_read_header(tn_scope *s, source *in, array_layout *layout, npy_type *type) {
    *layout = (array_layout){0};
    *type = (npy_type){""};
    const char *text = read_dictionary(s, in), *at = text;
    if (text && !take_dictionary(s, &at, layout, type))
        tn_fail(s, TN_ERR_FORMAT,
                "the header needs descr, fortran_order and shape, and is wrong at byte %td: %.*s", at - text,
                (int)smaller((int64_t)strcspn(text, "\n"), 120), text);
    layout->big_endian = *type->text == '>';
    for (tn_dtype dtype = 1; tn_dtype_size(dtype); dtype++) {
        npy_type code = code_of(dtype);
        if (*code.text && strcmp(without_byte_order(type), without_byte_order(&code)) == 0)
            layout->dtype = dtype;
    }
    return scope_ok(s);
}

static const char *kind_of_array(const npy_type *type) {
    switch (*without_byte_order(type)) {
    case '[':
    case 'V': return "structured arrays";
    case 'c': return "complex arrays of this size";
    case 'S':
    case 'U': return "string arrays";
    case 'O': return "pickled Python objects";
    case 'm':
    case 'M': return "dates and times";
    default: return "arrays of this dtype";
    }
}

tn_tensor *npy_read(tn_scope *s, source *in, bool outline) {
    array_layout layout;
    npy_type type;
    if (!scope_ok(s) || !npy_read_header(s, in, &layout, &type)) return NULL;
    if (!layout.dtype)
        tn_fail(s, TN_ERR_DTYPE, "%s are not supported (the dtype is %s%s)", kind_of_array(&type), type.text,
                *type.text == '[' ? "...]" : "");
    tn_tensor *t = array_read(s, in, &layout, outline);
    /* NumPy lets more arrays follow in a plain file. */
    if (!outline && in->decode) source_require_end(s, in);
    return t;
}

npy_type npy_type_of(tn_scope *s, tn_dtype dtype) {
    npy_type type = code_of(dtype);
    if (!*type.text)
        tn_fail(s, TN_ERR_DTYPE, "NumPy has no %s; save as .safetensors, or set the option 'dtype' to f32",
                tn_dtype_name(dtype));
    return type;
}

size_t npy_format_header(char header[NPY_WRITTEN_HEADER], npy_type type, tn_ints shape) {
    enum { PREFIX = MAGIC_LENGTH + 4 };
    builder b = builder_over(header + PREFIX, NPY_WRITTEN_HEADER - PREFIX);
    builder_add(&b, "{'descr': '%s', 'fortran_order': False, 'shape': (", type.text);
    for (size_t axis = 0; axis < shape.count; axis++)
        builder_add(&b, "%s%" PRId64, axis ? ", " : "", shape.values[axis]);
    builder_add(&b, "%s), }", shape.count == 1 ? "," : "");

    size_t used = PREFIX + b.length;
    size_t length = (size_t)round_up((int64_t)used + 1, DATA_ALIGNMENT);
    memset(header + used, ' ', length - used);
    header[length - 1] = '\n';
    const uint16_t version_and_length[] = {1, (uint16_t)(length - PREFIX)};
    memcpy(header, MAGIC, MAGIC_LENGTH);
    memcpy(header + MAGIC_LENGTH, version_and_length, sizeof version_and_length);
    return length;
}

static tn_tensor *read_file(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)index;
    return npy_read(s, source_open(s, file), outline);
}

static void write_file(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    tn_tensor *t = tn_list_at(s, tensors, 0);
    tn_dtype dtype = convert_dtype(t, options->dtype);
    char header[NPY_WRITTEN_HEADER];
    sink_write(s, out, header, npy_format_header(header, npy_type_of(s, dtype), tn_shape(t)));
    array_write(s, out, t, dtype, false, &options->progress);
}

const file_format npy_format = {
    .name = ".npy",
    .suffixes = (const char *const[]){".npy", NULL},
    .read = read_file,
    .write = write_file,
};
