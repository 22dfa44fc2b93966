/* GGUF's numbers for types, and its rule of alignment. */
#include "io/gguf.h"

#include "base/arithmetic.h"

#include <inttypes.h>

enum { USUAL_ALIGNMENT = 32, LARGEST_ALIGNMENT = 2 << 20 };

static const tn_dtype value_dtypes[] = {
    TN_U8, TN_I8, TN_U16, TN_I16, TN_U32, TN_I32, TN_F32, TN_BOOL, [GGUF_ARRAY + 1] = TN_U64, TN_I64, TN_F64,
};

static const tn_dtype tensor_dtypes[] = {
    TN_F32, TN_F16, [24] = TN_I8, TN_I16, TN_I32, TN_I64, TN_F64, [30] = TN_BF16,
};

/* Only to refuse them by name. Those that Tenon has are in tn_encoding, under the same numbers. */
static const char *const other_encodings[] = {
    [9] = "q8_1",     [10] = "q2_k",  [11] = "q3_k",   [15] = "q8_k",  [16] = "iq2_xxs", [17] = "iq2_xs",
    [18] = "iq3_xxs", [19] = "iq1_s", [20] = "iq4_nl", [21] = "iq3_s", [22] = "iq2_s",   [23] = "iq4_xs",
    [29] = "iq1_m",   [34] = "tq1_0", [35] = "tq2_0",  [39] = "mxfp4", [40] = "nvfp4",   [41] = "q1_0",
};

static int index_of(tn_dtype dtype, const tn_dtype *table, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (table[i] == dtype) return (int)i;
    return -1;
}

tn_dtype gguf_value_dtype(uint32_t type) {
    return type < COUNT_OF(value_dtypes) ? value_dtypes[type] : 0;
}

int gguf_value_type(tn_dtype dtype) {
    return index_of(dtype, value_dtypes, COUNT_OF(value_dtypes));
}

bool gguf_set_layout(array_layout *layout, uint32_t type) {
    layout->dtype = type < COUNT_OF(tensor_dtypes) ? tensor_dtypes[type] : 0;
    if (layout->dtype) return true;
    if (!tn_encoding_name((tn_encoding)type)) return false;
    layout->dtype = TN_F32;
    layout->encoding = (tn_encoding)type;
    return true;
}

void gguf_refuse_type(tn_scope *s, uint32_t type) {
    if (type < COUNT_OF(other_encodings) && other_encodings[type])
        tn_fail(s, TN_ERR_UNSUPPORTED, "the encoding %s is not supported", other_encodings[type]);
    else
        tn_fail(s, TN_ERR_UNSUPPORTED, "the encoding that GGUF numbers %" PRIu32 " is not supported", type);
}

int gguf_tensor_type(const array_layout *layout) {
    if (layout->encoding) return (int)layout->encoding;
    return index_of(layout->dtype, tensor_dtypes, COUNT_OF(tensor_dtypes));
}

int64_t gguf_alignment(tn_scope *s, const tn_typed_metadata *entry, tn_status status) {
    if (!entry) return USUAL_ALIGNMENT;
    if (entry->type != TN_METADATA_NUMBER || tn_dtype_of(entry->numbers) != TN_U32)
        tn_fail(s, status, "the metadata '" GGUF_ALIGNMENT_KEY "' is no u32");
    int64_t alignment = tn_item_int(s, entry->numbers);
    if (!alignment || alignment & (alignment - 1))
        tn_fail(s, status, "the alignment, %" PRId64 ", is no power of two", alignment);
    if (alignment > LARGEST_ALIGNMENT)
        tn_fail(s, TN_ERR_LIMIT, "the alignment, %" PRId64 ", is past the limit of %d", alignment,
                LARGEST_ALIGNMENT);
    return scope_ok(s) ? alignment : USUAL_ALIGNMENT;
}

const file_format gguf_format = {
    .name = "GGUF",
    .suffixes = (const char *const[]){".gguf", NULL},
    .archive = true,
    .open = gguf_open,
    .locate = gguf_locate,
    .read = array_read_member,
    .write = gguf_write,
};
