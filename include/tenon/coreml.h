/* Tensors to and from Core ML's MLMultiArray. Without Core ML, these fail with TN_ERR_UNSUPPORTED. */
#ifndef TENON_COREML_H
#define TENON_COREML_H

#include <tenon/tensor.h>

/**
 * An MLMultiArray that the caller must release, as with CFBridgingRelease. It shares and keeps alive the
 * memory of a contiguous, writable f16, f32, f64 or i32 tensor that is not borrowed, and is otherwise a copy.
 * i8, i16, u8, u16 and u32 become Int32 if their values fit. Other dtypes, rank 0 and empty axes are errors.
 */
TN_API void *tn_to_multiarray(tn_scope *s, tn_tensor *t);

/**
 * A contiguous copy of an MLMultiArray. Core ML lends its memory only during a call, so it cannot be shared.
 */
TN_API tn_tensor *tn_from_multiarray(tn_scope *s, void *multiarray);

#endif
