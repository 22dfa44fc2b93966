/* The .npz format, on which SciPy's sparse files are built. */
#ifndef TENON_IO_NPZ_H
#define TENON_IO_NPZ_H

#include "io/npy.h"

/* A member's bytes, from its .npy header on. */
source *npz_open_member(tn_scope *s, tn_file *file, size_t index);

/* The entry called `string`, if that is not NULL, is a vector of u8, and is stored as one byte string. */
void npz_write(tn_scope *s, sink *out, tn_list *tensors, const char *string, const tn_save_options *options);

bool scipy_is_sparse(const tn_file *file);
sparse_outline scipy_outline(tn_scope *s, tn_file *file);
tn_sparse *scipy_read(tn_scope *s, tn_file *file);
void scipy_write(tn_scope *s, sink *out, tn_sparse *matrix, const tn_save_options *options);

#endif
