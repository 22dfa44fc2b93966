/* TensorProto: checking where a tensor's elements are, and loading them. */
#include "base/arithmetic.h"
#include "base/handle.h"
#include "base/scope.h"
#include "onnx/file.h"
#include "onnx/operator.h"
#include "os/file.h"

#include <inttypes.h>
#include <string.h>

enum { DIMS = 1, DATA_TYPE = 2, NAME = 8, RAW_DATA = 9, EXTERNAL_DATA = 13, DATA_LOCATION = 14 };
enum { FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, DOUBLE_DATA = 10, UINT64_DATA = 11 };
enum { KEY = 1, VALUE = 2 };

enum { SMALLEST_VIEW = 64 << 10, SLAB = 4 << 20 };

const char *onnx_element_name(int64_t element_type) {
    static const char *const names[] = {
        "undefined",      "float",      "uint8",          "int8",       "uint16",    "int16",
        "int32",          "int64",      "string",         "bool",       "float16",   "double",
        "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
        "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
        "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
    return (uint64_t)element_type < COUNT_OF(names) ? names[element_type] : "unknown";
}

/* As wire_numbers, in the field that lists this dtype. Floats of 16 bits are listed as their bits. */
static size_t listed(tn_scope *s, const onnx_stored *t, void *out, size_t room) {
    size_t size = tn_dtype_size(t->dtype);
    switch (t->dtype) {
    case TN_F32: return wire_numbers(s, t->message, FLOAT_DATA, WIRE_32_BITS, out, size, room);
    case TN_F64: return wire_numbers(s, t->message, DOUBLE_DATA, WIRE_64_BITS, out, size, room);
    case TN_I64: return wire_numbers(s, t->message, INT64_DATA, WIRE_VARINT, out, size, room);
    case TN_U32:
    case TN_U64: return wire_numbers(s, t->message, UINT64_DATA, WIRE_VARINT, out, size, room);
    default: return wire_numbers(s, t->message, INT32_DATA, WIRE_VARINT, out, size, room);
    }
}

static uint64_t decimal(tn_scope *s, wire text) {
    uint64_t value = 0;
    for (size_t i = 0; i < text.bytes && scope_ok(s); i++) {
        unsigned digit = text.start[i] - (unsigned)'0';
        if (digit > 9 || i > 17) tn_fail(s, TN_ERR_FORMAT, "its offset or length is not a count of bytes");
        value = 10 * value + digit;
    }
    return value;
}

static wire external_bytes(tn_scope *s, onnx_file *file, wire message, uint64_t length) {
    char location[OS_PATH_BYTES] = "";
    uint64_t offset = 0;
    for (wire entry; wire_next(s, &message, EXTERNAL_DATA, &entry);) {
        wire key = wire_last(s, entry, KEY), value = wire_last(s, entry, VALUE);
        if (wire_is(key, "offset")) offset = decimal(s, value);
        if (wire_is(key, "length")) length = decimal(s, value);
        if (!wire_is(key, "location") || !value.bytes || value.bytes >= sizeof location) continue;
        memcpy(location, value.start, value.bytes);
        location[value.bytes] = '\0';
    }
    wire all = onnx_file_beside(s, file, location);
    if (offset > all.bytes || length > all.bytes - offset)
        tn_fail(s, TN_ERR_FORMAT, "it lies past the end of '%.200s'", location);
    return scope_ok(s) && length ? (wire){all.start + offset, (size_t)length} : (wire){0};
}

static void find_elements(tn_scope *s, onnx_file *file, onnx_stored *t) {
    uint64_t count = (uint64_t)tn_shape_count(s, t->shape), size = tn_dtype_size(t->dtype);
    if (count > INT64_MAX / size) tn_fail(s, TN_ERR_LIMIT, "its size in bytes overflows");
    bool external = wire_number(s, t->message, DATA_LOCATION, WIRE_VARINT, 0) == 1;
    t->raw =
        external ? external_bytes(s, file, t->message, count * size) : wire_last(s, t->message, RAW_DATA);
    uint64_t bytes = t->raw.start ? t->raw.bytes : size * listed(s, t, NULL, 0);
    if (bytes != count * size)
        tn_fail(s, TN_ERR_FORMAT, "its shape needs %" PRIu64 " bytes, and it has %" PRIu64, count * size,
                bytes);
}

onnx_stored onnx_stored_read(tn_scope *s, onnx_file *file, wire message, int64_t sizes[TN_MAX_RANK]) {
    wire name = wire_last(s, message, NAME);
    if (!scope_ok(s)) return (onnx_stored){0};
    onnx_stored t = {.element_type = wire_number(s, message, DATA_TYPE, WIRE_VARINT, 0), .message = message};
    t.dtype = onnx_dtype(t.element_type);
    t.shape =
        (tn_ints){sizes, wire_numbers(s, message, DIMS, WIRE_VARINT, sizes, sizeof *sizes, TN_MAX_RANK)};
    if (t.element_type <= 0) tn_fail(s, TN_ERR_FORMAT, "it has no element type");
    if (t.shape.count > TN_MAX_RANK) tn_fail(s, TN_ERR_LIMIT, "it has more than %d axes", TN_MAX_RANK);
    for (size_t axis = 0; scope_ok(s) && axis < t.shape.count; axis++)
        if (sizes[axis] < 0) tn_fail(s, TN_ERR_FORMAT, "it has a negative size");
    if (scope_ok(s) && t.dtype) find_elements(s, file, &t);
    if (scope_ok(s)) return t;
    scope_add_context(s, "the tensor '%.*s'", (int)smaller((int64_t)name.bytes, 200),
                      name.start ? (const char *)name.start : "");
    return (onnx_stored){0};
}

typedef struct {
    handle handle;
    onnx_file *file;
    wire raw;
} view;

static void view_destroy(void *object) {
    view *v = object;
    onnx_file_release(v->file, v->raw);
    tn_release(v->file);
}

static tn_tensor *viewed(tn_scope *s, onnx_file *file, const onnx_stored *t) {
    view *v = handle_new(s, sizeof *v, 0, view_destroy);
    if (!v) return NULL;
    v->file = handle_retain(file);
    v->raw = t->raw;
    return tn_wrap(
        s, t->dtype, t->shape, (void *)t->raw.start, t->raw.bytes,
        TN_OPTIONS(tn_wrap_options, .read_only = true, .release = tn_release, .context = handle_retain(v)));
}

static tn_tensor *copied(tn_scope *s, const onnx_file *file, const onnx_stored *t) {
    size_t count = (size_t)tn_shape_count(s, t->shape), bytes = count * tn_dtype_size(t->dtype);
    char *copy = memory_allocate_persistent(s, bytes);
    if (!copy) return NULL;
    if (!t->raw.start) listed(s, t, copy, count);
    for (size_t done = 0; t->raw.start && done < bytes && scope_poll(s); done += SLAB) {
        size_t part = bytes - done < SLAB ? bytes - done : SLAB;
        memcpy(copy + done, t->raw.start + done, part);
        if (bytes >= SMALLEST_VIEW) onnx_file_release(file, (wire){t->raw.start + done, part});
    }
    return tn_wrap(s, t->dtype, t->shape, copy, bytes,
                   TN_OPTIONS(tn_wrap_options, .read_only = true, .release = memory_free, .context = copy));
}

tn_tensor *onnx_stored_load(tn_scope *s, onnx_file *file, const onnx_stored *stored) {
    bool aligned = (uintptr_t)stored->raw.start % tn_dtype_size(stored->dtype) == 0;
    return aligned && stored->raw.bytes >= SMALLEST_VIEW ? viewed(s, file, stored) : copied(s, file, stored);
}
