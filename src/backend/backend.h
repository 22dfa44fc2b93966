/*
 * What a back end implements. Entries take whole operands that have been checked, and report failure through
 * the scope. Each family of entries has a header of its own in this folder.
 */
#ifndef TENON_BACKEND_BACKEND_H
#define TENON_BACKEND_BACKEND_H

#include "backend/program.h"

typedef struct backend {
    /* Uninitialised memory on the scope's present device. */
    storage *(*allocate)(tn_scope *s, size_t bytes);

    /* Copies between contiguous tensors on the host and on this back end's device. The host has no need of
     * it. */
    void (*transfer)(tn_scope *s, tn_tensor *to, const tn_tensor *from);

    /* Makes `stream`, or the caller if that is NULL, wait for the work so far. Nor has the host need of this.
     */
    void (*wait)(tn_scope *s, void *stream);

    /*
     * Runs a pruned program over a shape that is not empty. Each output has that shape, the dtype of its step
     * and any strides. It overlaps no input, unless the two have exactly the same layout.
     */
    void (*map)(tn_scope *s, const program *p);

    /* Does what can fail in `map`, such as compiling, and writes nothing. NULL where a map cannot fail. */
    void (*prepare_map)(tn_scope *s, const program *p);

    /*
     * Folds the result of a pruned program into its one output, which is contiguous and not empty, broadcasts
     * to the program's shape, and is of reduction_dtype. The result is of that dtype too, or of f32.
     */
    void (*reduce)(tn_scope *s, const program *p, reduction kind);

    /* NULL where the device has no such kernels. */
    const struct axis_entries *axis;
    const struct index_entries *indexing;
    const struct product_entries *products;
    const struct attention_entries *attention;
    const struct random_entries *random;
    const struct sparse_entries *sparse;
    const struct pattern_entries *patterns;
    const struct image_entries *images;
    const struct fourier_entries *fourier;

    /* NULL where the composites serve. */
    const struct layer_entries *layers;
    const struct convolution_entries *convolution;
    const struct optimiser_entries *optimisers;
} backend;

/* That of the scope's present device. NULL if the scope has failed. */
const backend *backend_of(tn_scope *s);

/* The same for one family. Where the device lacks it, the error is TN_ERR_UNSUPPORTED. */
const struct axis_entries *backend_axis(tn_scope *s);
const struct index_entries *backend_indexing(tn_scope *s);
const struct product_entries *backend_products(tn_scope *s);
const struct random_entries *backend_random(tn_scope *s);
const struct sparse_entries *backend_sparse(tn_scope *s);
const struct image_entries *backend_images(tn_scope *s);

/* Fails because the scope's present device has no kernel for the call. */
void backend_lacks_kernel(tn_scope *s);

/* "cpu" or "cuda:0", for a message. Lives to the end of the statement. */
shape_label device_describe(tn_device device);
#define DEVICE_LABEL(device) (device_describe(device).text)

/* The back ends, each defined in its own folder. */
extern const backend cpu_backend, cuda_backend;

#endif
