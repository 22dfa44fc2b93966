/* The inside of a tensor. Its layout never changes once it has been handed out. */
#ifndef TENON_TENSOR_TENSOR_H
#define TENON_TENSOR_TENSOR_H

#include "tensor/dtype.h"
#include "tensor/encoding.h"
#include "tensor/shape.h"
#include "tensor/storage.h"

#include <tenon/tensor.h>

struct tn_tensor {
    handle handle;
    storage *storage;
    char *data; /* the first element, on the storage's device */
    tn_dtype dtype;
    int rank;
    int64_t count;
    int64_t *shape;
    int64_t *strides; /* in elements */
    bool contiguous, read_only;
    scalar weak; /* a weak scalar's exact value; to all but promotion it is an ordinary host tensor */
    struct grad_node *node; /* how it was made, if that was recorded */
};

/* A tensor over `memory`, for a shape that has been checked. NULL `strides` are row-major. */
tn_tensor *tensor_over(tn_scope *s, storage *memory, void *data, tn_dtype dtype, tn_ints shape,
                       const int64_t *strides);

/* An unrecorded view of `base`, starting `offset` elements on. Checks the shape but trusts the strides. */
tn_tensor *tensor_view(tn_scope *s, const tn_tensor *base, tn_ints shape, const int64_t *strides,
                       int64_t offset);

/* An unrecorded view with the same layout. */
tn_tensor *tensor_alias(tn_scope *s, const tn_tensor *base);

static inline bool tensor_is_weak(const tn_tensor *t) {
    return t->weak.dtype != 0;
}

/* NULL for an ordinary tensor. An encoded one has the strides of an ordinary one, but no element is there. */
static inline const encoding_info *tensor_encoding(const tn_tensor *t) {
    return t->storage ? t->storage->encoding : NULL;
}

/* The stride of `t` along `axis` of a shape of `rank` axes that it broadcasts to. */
static inline int64_t tensor_broadcast_stride(const tn_tensor *t, int axis, int rank) {
    int own = axis - (rank - t->rank);
    return own < 0 || t->shape[own] == 1 ? 0 : t->strides[own];
}

/* Whether the holder of this reference may write to `t`, contiguously, with nobody else able to tell. */
bool tensor_is_unshared(const tn_tensor *t);

/* Whether two elements of `t` may have one address. */
bool tensor_overlaps_itself(const tn_tensor *t);

typedef struct {
    uintptr_t begin, end;
} tensor_span;

/* The addresses between which the elements of `t` lie. It must have some. */
tensor_span tensor_span_of(const tn_tensor *t);

/* Whether the spans of memory of two tensors meet. */
bool tensor_overlaps(const tn_tensor *a, const tn_tensor *b);

/* "f32[2, 3]", for a message. */
#define LABEL(t) (shape_describe(tn_dtype_of(t), tn_shape(t)).text)

#endif
