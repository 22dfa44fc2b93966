/* Making and reading tensors without the library's kernels. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

tn_scope *s;
static uint64_t random_state;

static bool is_as_asked(const char *variable, const char *found) {
    const char *asked = getenv(variable);
    if (!asked || strcmp(asked, found) == 0) return true;
    print_error("%s is %s, but the library has %s\n", variable, asked, found);
    return false;
}

int scope_setup(void **state) {
    (void)state;
    s = tn_scope_new(NULL);
    random_state = 2026;
    if (!s) return -1;
    /* A test that was meant for other kernels, or for more threads, would pass without testing them. */
    char threads[16];
    snprintf(threads, sizeof threads, "%d", tn_scope_threads(s));
    const char *extensions = *tn_isa_extensions() ? tn_isa_extensions() : "none";
    bool as_asked = is_as_asked("TENON_ISA", tn_isa()) && is_as_asked("TENON_ISA_EXTENSIONS", extensions) &&
                    is_as_asked("TENON_THREADS", threads);
    return as_asked ? 0 : -1;
}

int scope_teardown(void **state) {
    (void)state;
    tn_status status = tn_error(s);
    if (status) print_error("the test left an error: %s\n", tn_error_message(s));
    tn_scope_free(s);
    return status ? -1 : 0;
}

void ask_for_threads(int count) {
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    setenv("TENON_THREADS", text, 1);
}

tn_scope *one_thread_scope(void) {
    if (tn_scope_threads(s) < 2)
        fail_msg("the pool has one thread, so this would compare nothing; use POOL_THREADS");
    return tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1));
}

uint64_t random_bits(void) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (random_state ^ random_state >> 32) * 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 29;
}

int64_t random_below(int64_t bound) {
    return (int64_t)(random_bits() % (uint64_t)bound);
}

double random_between(double low, double high) {
    return low + (high - low) * ldexp((double)(random_bits() >> 11), -53);
}

void *test_memory(size_t count, size_t size) {
    assert_ok();
    size_t bytes = count * size + !(count && size);
    void *memory = calloc(bytes, 1);
    tn_wrap(s, TN_U8, TN_SHAPE((int64_t)bytes), memory, bytes,
            TN_OPTIONS(tn_wrap_options, .release = free, .context = memory));
    assert_ok();
    return memory;
}

/* The two 16-bit floats, from their definition. */
static int fraction_bits(tn_dtype half) {
    return half == TN_F16 ? 10 : 7;
}

static number half_value(tn_dtype half, uint16_t bits) {
    int width = fraction_bits(half), bias = (1 << (14 - width)) - 1;
    int exponent = (bits & 0x7fff) >> width, fraction = bits & ((1 << width) - 1);
    number size = exponent ? ldexp(fraction + (1 << width), exponent - bias - width)
                           : ldexp(fraction, 1 - bias - width);
    if (exponent == 2 * bias + 1) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t half_bits(tn_dtype half, number value) {
    int width = fraction_bits(half), bias = (1 << (14 - width)) - 1, infinity = (2 * bias + 1) << width;
    if (isnan(value)) return 0x7fff;
    int exponent = value == 0 || ilogbl(value) < 1 - bias ? 1 - bias : ilogbl(value);
    int size = exponent > bias
                   ? infinity
                   : ((exponent + bias - 1) << width) + (int)rintl(ldexpl(fabsl(value), width - exponent));
    return (uint16_t)(size | (signbit(value) ? 0x8000 : 0));
}

static number load(tn_dtype dtype, const void *at) {
    switch (dtype) {
    case TN_BOOL: return *(const uint8_t *)at != 0;
    case TN_I8: return *(const int8_t *)at;
    case TN_I16: return *(const int16_t *)at;
    case TN_I32: return *(const int32_t *)at;
    case TN_I64: return (number) * (const int64_t *)at;
    case TN_U8: return *(const uint8_t *)at;
    case TN_U16: return *(const uint16_t *)at;
    case TN_U32: return *(const uint32_t *)at;
    case TN_U64: return (number) * (const uint64_t *)at;
    case TN_F32: return *(const float *)at;
    case TN_F64: return *(const double *)at;
    default: return half_value(dtype, *(const uint16_t *)at);
    }
}

static void store(tn_dtype dtype, void *at, number value) {
    union {
        uint64_t bits; /* the tests run on little-endian machines */
        float f32;
        double f64;
    } e = {0};
    if (dtype == TN_F64)
        e.f64 = (double)value;
    else if (dtype == TN_F32)
        e.f32 = (float)value;
    else if (dtype == TN_F16 || dtype == TN_BF16)
        e.bits = half_bits(dtype, value);
    else if (dtype == TN_BOOL)
        e.bits = value != 0;
    else
        e.bits = value < 0 ? 0 - (uint64_t)fmodl(-value, 0x1p64L) : (uint64_t)fmodl(value, 0x1p64L);
    memcpy(at, &e, tn_dtype_size(dtype));
}

number rounded_to(tn_dtype dtype, number value) {
    _Alignas(8) char bytes[8];
    store(dtype, bytes, value);
    return load(dtype, bytes);
}

static int64_t offset_of(tn_ints shape, const int64_t *strides, int64_t index) {
    int64_t offset = 0;
    for (size_t axis = shape.count; axis-- > 0; index /= shape.values[axis])
        offset += index % shape.values[axis] * strides[axis];
    return offset;
}

/* Each tensor gets a block of exactly its size, so that AddressSanitizer sees any read past its end. */
static tn_tensor *build(tn_dtype dtype, tn_ints shape, const number *values, layout how) {
    int64_t strides[TN_MAX_RANK], stride = how == STEPPED ? 2 : 1, count = 1, last = 0;
    for (size_t i = 0; i < shape.count; i++) {
        size_t axis = how == TRANSPOSED ? i : shape.count - 1 - i;
        strides[axis] = how == REVERSED ? -stride : stride;
        last += stride * (shape.values[axis] - 1);
        stride *= shape.values[axis] + (how == PADDED ? 3 : 0);
        count *= shape.values[axis];
    }
    int64_t size = (int64_t)tn_dtype_size(dtype), first = count && how == REVERSED ? last : 0;
    size_t bytes = count ? (size_t)((last + 1) * size) : 0;
    char *data = memset(malloc(bytes + !bytes), 0x7b, bytes);
    for (int64_t i = 0; i < count; i++)
        store(dtype, data + (first + offset_of(shape, strides, i)) * size, values[i]);
    tn_tensor *t = tn_wrap(s, dtype, shape, data, bytes,
                           TN_OPTIONS(tn_wrap_options, .strides = {strides, shape.count}, .offset = first,
                                      .release = free, .context = data));
    assert_ok();
    return t;
}

tn_tensor *tensor_of(tn_dtype dtype, tn_ints shape, numbers values) {
    assert_int_equal(values.count, tn_shape_count(s, shape));
    return build(dtype, shape, values.values, CONTIGUOUS);
}

tn_tensor *laid_out(tn_tensor *t, layout how) {
    return build(tn_dtype_of(t), tn_shape(t), values_of(t), how);
}

tn_tensor *random_tensor(tn_dtype dtype, tn_ints shape, double low, double high) {
    int64_t count = tn_shape_count(s, shape);
    number *values = test_memory((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        double value = random_between(low, high);
        values[i] = tn_dtype_kind(dtype) == TN_KIND_FLOAT ? value : floor(value);
    }
    return build(dtype, shape, values, CONTIGUOUS);
}

number *values_of(tn_tensor *t) {
    assert_ok();
    assert_non_null(t);
    number *values = test_memory((size_t)tn_count(t), sizeof *values);
    if (tn_count(t) == 0) return values;
    if (tn_encoding_of(t)) t = tn_dequantize(s, t);
    if (tn_device_of(t) != TN_CPU) t = tn_to_device(s, t, TN_CPU);
    tn_tensor *corner = t; /* a view of the first element alone is contiguous, and so gives its address */
    while (!tn_is_contiguous(corner) && tn_rank(corner) > 0)
        corner = tn_select(s, corner, 0, 0);
    const char *first = tn_data(s, corner, tn_dtype_of(t));
    assert_ok();
    int64_t size = (int64_t)tn_dtype_size(tn_dtype_of(t));
    for (int64_t i = 0; i < tn_count(t); i++)
        values[i] = load(tn_dtype_of(t), first + offset_of(tn_shape(t), tn_strides(t).values, i) * size);
    return values;
}
