/* The CUDA back end's table. */
#include "cuda/cuda.h"

const backend cuda_backend = {
    .allocate = cuda_allocate,
    .transfer = cuda_transfer,
    .wait = cuda_wait,
    .map = cuda_map,
    .rehearse_map = cuda_rehearse_map,
    .reduce = cuda_reduce,
    .lanes = &cuda_lanes,
    .indexing = &cuda_indexing,
    .products = &cuda_products,
    .random = &cuda_random,
    .sparse = &cuda_sparse,
};
