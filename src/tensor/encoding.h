/* The table of encodings. Each row has its kernels in the file of its name in cpu/kernels/encodings/. */
#ifndef TENON_TENSOR_ENCODING_H
#define TENON_TENSOR_ENCODING_H

#include <tenon/encoding.h>

/* X(name, encoding, dtype, the elements in a block, its bytes) */
#define FOR_EACH_ENCODING(X)           \
    X(f32, TN_PACKED, TN_F32, 2, 8)    \
    X(f16, TN_PACKED, TN_F16, 2, 4)    \
    X(bf16, TN_PACKED, TN_BF16, 2, 4)  \
    X(q4_0, TN_Q4_0, TN_F32, 32, 18)   \
    X(q4_1, TN_Q4_1, TN_F32, 32, 20)   \
    X(q5_0, TN_Q5_0, TN_F32, 32, 22)   \
    X(q5_1, TN_Q5_1, TN_F32, 32, 24)   \
    X(q8_0, TN_Q8_0, TN_F32, 32, 34)   \
    X(q4_k, TN_Q4_K, TN_F32, 256, 144) \
    X(q5_k, TN_Q5_K, TN_F32, 256, 176) \
    X(q6_k, TN_Q6_K, TN_F32, 256, 210)

/* The same sizes as constants, for the kernels. */
#define ENCODING_SIZES(name, encoding, dtype, elements, bytes) \
    ELEMENTS_IN_##name = (elements), BYTES_IN_##name = (bytes),
enum { FOR_EACH_ENCODING(ENCODING_SIZES) };

typedef struct encoding_info {
    const char *name;
    tn_encoding encoding;
    tn_dtype dtype;
    int64_t block_elements, block_bytes;
} encoding_info;

extern const encoding_info encoding_table[];

/* The row of an encoding, which for TN_PACKED depends on `dtype` too; or NULL. */
const encoding_info *encoding_find(tn_encoding encoding, tn_dtype dtype);

static inline bool encoding_is_quantised(const encoding_info *facts) {
    return facts->encoding != TN_PACKED;
}

#endif
