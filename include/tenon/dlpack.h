/*
 * Handing tensors to and from other libraries by DLPack, without a copy. <dlpack/dlpack.h> may be included
 * beside this header, and is needed only to look inside its structs.
 */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/tensor.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/**
 * A view of another library's tensor, in host or CUDA memory, which keeps its read-only state. Consumes
 * `managed` even when it fails: the deleter runs exactly once, on any thread, when nothing views the memory
 * any more. CUDA data must be ready for work on the legacy default stream.
 */
TN_API tn_tensor *tn_from_dlpack(tn_scope *s, struct DLManagedTensorVersioned *managed);

/**
 * As tn_from_dlpack, for the struct from before DLPack 1.0. The result is read-only, since that struct
 * cannot say whether it may be written.
 */
TN_API tn_tensor *tn_from_dlpack_legacy(tn_scope *s, struct DLManagedTensor *managed);

/** For tn_to_dlpack and tn_to_dlpack_legacy. */
typedef struct tn_dlpack_options {
    size_t size;
    bool copy; /**< Hand over a contiguous, writable copy, flagged as the consumer's alone. */
    uint8_t reserved[7];
} tn_dlpack_options;

/**
 * Describes `t` to another library. The result is not the scope's: it keeps the elements alive until its
 * deleter is called, once, from any thread. No gradient flows through it. CUDA data is ready for work on the
 * legacy default stream.
 */
TN_API struct DLManagedTensorVersioned *tn_to_dlpack(tn_scope *s, tn_tensor *t,
                                                     const tn_dlpack_options *options);

/**
 * As tn_to_dlpack, in the older struct. That cannot say read-only, so such a tensor is refused unless it is
 * copied.
 */
TN_API struct DLManagedTensor *tn_to_dlpack_legacy(tn_scope *s, tn_tensor *t,
                                                   const tn_dlpack_options *options);

#endif
