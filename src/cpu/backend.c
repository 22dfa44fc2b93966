/* The CPU back end's table. */
#include "cpu/cpu.h"

const backend cpu_backend = {
    .allocate = storage_new,
    .map = cpu_map,
    .reduce = cpu_reduce,
    .axis = &cpu_axis,
    .indexing = &cpu_indexing,
    .random = &cpu_random,
    .products = &cpu_products,
    .attention = &cpu_attention,
    .sparse = &cpu_sparse,
    .patterns = &cpu_patterns,
    .images = &cpu_images,
    .fourier = &cpu_fourier,
    .layers = &cpu_layers,
    .convolution = &cpu_convolution,
    .optimisers = &cpu_optimisers,
};
