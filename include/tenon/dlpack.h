/*
 * Sharing tensors with other libraries through DLPack, without a copy. <dlpack/dlpack.h> may be included
 * alongside this header, and is needed only to access the fields of its structs.
 */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/tensor.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/**
 * A view of another library's tensor, in host or CUDA memory, with the same read-only flag. Takes ownership
 * of `managed` even on failure: the deleter runs exactly once, on any thread, when the last view is released.
 * CUDA data must be ready for work on the legacy default stream.
 */
TN_API tn_tensor *tn_from_dlpack(tn_scope *s, struct DLManagedTensorVersioned *managed);

/**
 * Like tn_from_dlpack, for the struct from before DLPack 1.0. That struct has no read-only flag, so the
 * result is read-only.
 */
TN_API tn_tensor *tn_from_dlpack_legacy(tn_scope *s, struct DLManagedTensor *managed);

/** For tn_to_dlpack and tn_to_dlpack_legacy. */
typedef struct tn_dlpack_options {
    size_t size;
    bool copy; /**< Export a contiguous, writable copy, flagged as owned by the consumer. */
    uint8_t reserved[7];
} tn_dlpack_options;

/**
 * Exports `t`. The result belongs to no scope: it keeps the elements alive until its deleter is called, once,
 * from any thread. No gradient flows through it. CUDA data is ready for work on the legacy default stream.
 */
TN_API struct DLManagedTensorVersioned *tn_to_dlpack(tn_scope *s, tn_tensor *t,
                                                     const tn_dlpack_options *options);

/**
 * Like tn_to_dlpack, with the older struct. That has no read-only flag, so a read-only tensor is an error
 * unless the option `copy` is set.
 */
TN_API struct DLManagedTensor *tn_to_dlpack_legacy(tn_scope *s, tn_tensor *t,
                                                   const tn_dlpack_options *options);

#endif
