/*
 * Encoded weights: tensors whose read-only storage is laid out for products, and may be quantised. One has a
 * float dtype and a shape, lives on the CPU and can be stored in a list like any other tensor. tn_linear,
 * tn_linear_with, tn_matmul, tn_tensordot, tn_embedding, the convolutions, tn_astype, printing and saving
 * take it. Every other operation refuses it with TN_ERR_ARGUMENT.
 */
#ifndef TENON_ENCODING_H
#define TENON_ENCODING_H

#include <tenon/tensor.h>

/**
 * How a tensor's elements are stored. The quantised encodings are GGUF's, under its numbers. They cut each
 * row into blocks of 32 elements, or of 256 for those that end in K. Later versions may add encodings.
 */
typedef enum tn_encoding {
    TN_UNENCODED = 0,
    TN_PACKED = 1,
    TN_Q4_0 = 2,
    TN_Q4_1 = 3,
    TN_Q5_0 = 6,
    TN_Q5_1 = 7,
    TN_Q8_0 = 8,
    TN_Q4_K = 12,
    TN_Q5_K = 13,
    TN_Q6_K = 14
} tn_encoding;

/** TN_UNENCODED for an ordinary tensor, and for NULL. */
TN_API tn_encoding tn_encoding_of(const tn_tensor *t);

/** "packed", "q4_0", "q6_k" and so on; NULL for TN_UNENCODED, and for an invalid value. */
TN_API const char *tn_encoding_name(tn_encoding encoding);

/** The encoding with this name, in any letter case, or TN_UNENCODED. */
TN_API tn_encoding tn_encoding_from_name(const char *name);

/**
 * The same values of f32, f16 or bf16, laid out for products that sum along the last axis, as tn_linear does.
 * One of rank 3 or more is laid out for convolution, which sums along all but the first.
 * A weight that is encoded already, or on a GPU, is returned as it is. No gradient can reach the weight, so a
 * recorded one is an error.
 */
TN_API tn_tensor *tn_pack(tn_scope *s, tn_tensor *weight);

/**
 * The floats of `weight` rounded to TN_Q8_0, TN_Q4_0, TN_Q4_1, TN_Q5_0 or TN_Q5_1, as llama.cpp rounds them.
 * The result's dtype is f32. The last axis must be a whole number of blocks, and each value finite and small
 * enough for a block's f16 scale. As for tn_pack, a recorded weight is an error.
 */
TN_API tn_tensor *tn_quantize(tn_scope *s, tn_tensor *weight, tn_encoding to);

/** The values of an encoded weight as an ordinary tensor of its dtype. Any other is returned as it is. */
TN_API tn_tensor *tn_dequantize(tn_scope *s, tn_tensor *weight);

/** The bytes that the blocks of a quantised tensor of this shape take in a GGUF file; 0 on failure. */
TN_API size_t tn_encoded_bytes(tn_scope *s, tn_encoding encoding, tn_ints shape);

/**
 * A quantised tensor from a copy of its blocks, row after row as GGUF stores them. `blocks` need not be
 * aligned, and `bytes` must be exactly tn_encoded_bytes. A scale that is not finite is TN_ERR_FORMAT.
 */
TN_API tn_tensor *tn_from_blocks(tn_scope *s, tn_encoding encoding, tn_ints shape, const void *blocks,
                                 size_t bytes);

/** Gives `count` rows of a weight from row `first` on, as a matrix; or NULL, with the error in `s`. */
typedef tn_tensor *(*tn_row_reader)(tn_scope *s, void *context, int64_t first, int64_t count);

/**
 * Packs or quantises a weight without ever holding all of it in memory. `read` is asked for the rows along
 * the last axis in order, a few megabytes at a time, and what it makes in `s` is freed before its next call.
 * `dtype` is that of its matrices: a float, or u8 for each row's blocks as tn_from_blocks takes them.
 */
TN_API tn_tensor *tn_encode_rows(tn_scope *s, tn_encoding encoding, tn_dtype dtype, tn_ints shape,
                                 tn_row_reader read, void *context);

/**
 * Copies the blocks of a quantised tensor out in that order. `out`, of `bytes`, may be longer than needed.
 */
TN_API tn_status tn_read_blocks(tn_scope *s, tn_tensor *weight, void *out, size_t bytes);

#endif
