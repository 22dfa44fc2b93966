/* The .npy format, which is also that of a .npz archive's members. */
#ifndef TENON_IO_NPY_H
#define TENON_IO_NPY_H

#include "io/array.h"

enum { NPY_WRITTEN_HEADER = 1024 }; /* room for TN_MAX_RANK sizes of 19 digits */

typedef struct {
    char text[32]; /* such as "<f4"; "[" for a structured one */
} npy_type;

/* Leaves `in` at the first element, and the layout's dtype 0 if Tenon has none for `type`. */
bool npy_read_header(tn_scope *s, source *in, array_layout *layout, npy_type *type);

tn_tensor *npy_read(tn_scope *s, source *in, bool outline);

/* Fails for bf16. */
npy_type npy_type_of(tn_scope *s, tn_dtype dtype);

/* Returns its length. */
size_t npy_format_header(char header[NPY_WRITTEN_HEADER], npy_type type, tn_ints shape);

#endif
