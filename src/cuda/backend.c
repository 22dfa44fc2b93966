/* The CUDA back end's table. */
#include "cuda/cuda.h"

const backend cuda_backend = {
    .allocate = cuda_allocate,
    .transfer = cuda_transfer,
    .wait = cuda_wait,
    .map = cuda_map,
    .prepare_map = cuda_prepare_map,
    .reduce = cuda_reduce,
    .axis = &cuda_axis,
    .indexing = &cuda_indexing,
    .products = &cuda_products,
    .random = &cuda_random,
    .sparse = &cuda_sparse,
};
