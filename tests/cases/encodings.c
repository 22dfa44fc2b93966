/* Rows for encoded weights, which live on the CPU and have no f64. */
#include "support/cases.h"

#include <string.h>

static tn_tensor *on_cpu(tn_tensor *t) {
    return tn_to_device(s, tn_astype(s, t, TN_F32), TN_CPU);
}

/* One that no input bears on, so that a gradient can be taken through it. */
static tn_tensor *fixed_weight(void) {
    return on_cpu(tn_sin(s, tn_reshape(s, tn_arange(s, TN_F32, 0, 96, 1), TN_SHAPE(3, 32))));
}

static tn_tensor *packed(tn_tensor *t) {
    return tn_pack(s, on_cpu(tn_detach(s, t)));
}

static tn_tensor *quantised(tn_tensor *t) {
    return tn_quantize(s, on_cpu(tn_detach(s, t)), TN_Q5_0);
}

static tn_tensor *through_blocks(tn_tensor *const *in) {
    uint8_t blocks[3 * 22] = {0};
    tn_read_blocks(s, quantised(in[0]), blocks, sizeof blocks);
    return tn_dequantize(s, tn_from_blocks(s, TN_Q5_0, TN_SHAPE(3, 32), blocks, sizeof blocks));
}

static tn_tensor *facts(tn_tensor *const *in) {
    tn_encoding encoding = tn_encoding_of(quantised(in[0]));
    return FACTS(encoding, tn_encoding_from_name(tn_encoding_name(encoding)),
                 (int64_t)tn_encoded_bytes(s, TN_Q6_K, TN_SHAPE(2, 256)), strlen(tn_isa_extensions()) < 64);
}

RUN(pack, tn_dequantize(s, packed(in[0])))
RUN(quantize, tn_astype(s, quantised(in[0]), TN_F64))
RUN(linear_packed, tn_linear(s, tn_to_device(s, in[0], TN_CPU), tn_pack(s, fixed_weight()), NULL))
RUN(matmul_quantised, tn_matmul(s, on_cpu(tn_detach(s, in[0])), quantised(in[1])))
RUN(linear_quantised, tn_linear(s, fixed_weight(), quantised(in[0]), NULL))
RUN(embedding, tn_embedding(s, packed(in[0]), tn_to_device(s, FACTS(2, 0, 2), TN_CPU)))

#define ENCODED "an encoded weight is a constant"

CASES(encodings) = {
    CONSTANT_ROW(pack, ENCODED, pack, INPUT(2, 3, 5)),
    CONSTANT_ROW(quantize, ENCODED, quantize, INPUT(3, 64)),
    CONSTANT_ROW(from_blocks, ENCODED, through_blocks, INPUT(3, 32)),
    CONSTANT_ROW(encoding_of, ENCODED, facts, INPUT(32)),
    CONSTANT_ROW(embedding, ENCODED, embedding, INPUT(3, 5)),
    CONSTANT_ROW(linear, ENCODED, linear_quantised, INPUT(5, 32)),
    CONSTANT_ROW(matmul, ENCODED, matmul_quantised, INPUT(2, 3), INPUT(3, 32)),
    CONSTANT_ROW(dequantize, ENCODED, pack, INPUT(7)),
    ROW(linear, linear_packed, INPUT(2, 32)),
    {0},
};
