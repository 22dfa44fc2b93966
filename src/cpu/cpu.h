/* The entries of the CPU back end. */
#ifndef TENON_CPU_CPU_H
#define TENON_CPU_CPU_H

#include "backend/backend.h"

void cpu_map(tn_scope *s, const program *p);
void cpu_reduce(tn_scope *s, const program *p, reduction kind);

/* Has the system start reading what a gather will, if that is in a file and not in memory. */
void cpu_page_in(tn_scope *s, const tn_tensor *origin, const tn_tensor *offsets);

extern const struct axis_entries cpu_axis;
extern const struct index_entries cpu_indexing;
extern const struct random_entries cpu_random;
extern const struct product_entries cpu_products;
extern const struct encoding_entries cpu_encodings;
extern const struct attention_entries cpu_attention;
extern const struct sparse_entries cpu_sparse;
extern const struct pattern_entries cpu_patterns;
extern const struct image_entries cpu_images;
extern const struct fourier_entries cpu_fourier;
extern const struct layer_entries cpu_layers;
extern const struct convolution_entries cpu_convolution;
extern const struct optimiser_entries cpu_optimisers;

#endif
