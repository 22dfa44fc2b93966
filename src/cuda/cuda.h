/* The entries of the CUDA back end, and what they share. */
#ifndef TENON_CUDA_CUDA_H
#define TENON_CUDA_CUDA_H

#include "cuda/driver.h"

storage *cuda_allocate(tn_scope *s, size_t bytes);
void cuda_transfer(tn_scope *s, tn_tensor *to, const tn_tensor *from);
void cuda_wait(tn_scope *s, void *stream);
void cuda_map(tn_scope *s, const program *p);
void cuda_prepare_map(tn_scope *s, const program *p);
void cuda_reduce(tn_scope *s, const program *p, reduction kind);

extern const struct axis_entries cuda_axis;
extern const struct index_entries cuda_indexing;
extern const struct product_entries cuda_products;
extern const struct random_entries cuda_random;
extern const struct sparse_entries cuda_sparse;

/* A contiguous tensor on the GPU, which goes when the operation ends. */
tn_tensor *cuda_scratch(tn_scope *s, tn_dtype dtype, tn_ints shape);

/* Waits for the GPU, and copies a contiguous tensor's bytes to the host. */
void cuda_read(tn_scope *s, void *to, const tn_tensor *from);

/* Copies and casts between tensors on the GPU, of any strides. */
void cuda_copy(tn_scope *s, tn_tensor *to, tn_tensor *from);

#endif
