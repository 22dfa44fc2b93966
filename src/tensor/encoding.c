/* Looking encodings up. */
#include "tensor/encoding.h"

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "tensor/tensor.h"

#define ROW(name, encoding, dtype, elements, bytes) \
    {(encoding) == TN_PACKED ? "packed" : #name, encoding, dtype, elements, bytes},
const encoding_info encoding_table[] = {FOR_EACH_ENCODING(ROW)};

const encoding_info *encoding_find(tn_encoding encoding, tn_dtype dtype) {
    for (const encoding_info *row = encoding_table; row < encoding_table + COUNT_OF(encoding_table); row++)
        if (row->encoding == encoding && (encoding_is_quantised(row) || row->dtype == dtype)) return row;
    return NULL;
}

tn_encoding tn_encoding_of(const tn_tensor *t) {
    return t && tensor_encoding(t) ? tensor_encoding(t)->encoding : TN_UNENCODED;
}

const char *tn_encoding_name(tn_encoding encoding) {
    const encoding_info *row = encoding_find(encoding, TN_F32);
    return row ? row->name : NULL;
}

tn_encoding tn_encoding_from_name(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(encoding_table); i++)
        if (name_is(name, encoding_table[i].name)) return encoding_table[i].encoding;
    return TN_UNENCODED;
}
