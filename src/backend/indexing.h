/*
 * The entries that move elements by index. Indices first become offsets, which is where they are checked; a
 * gather or a scatter then cannot fail half way.
 *
 * Those two reach into a tensor through `origin`, a view of it with the shape of what is moved and a stride
 * of 0 along the axes that indices stand for. Place p of that shape is paired with the element that lies
 * offsets[p] elements on from origin[p]. `offsets` is i64 and contiguous, and broadcasts to that shape.
 *
 * No entry is called with an empty `out` or `origin`, or with a weak operand.
 */
#ifndef TENON_BACKEND_INDEXING_H
#define TENON_BACKEND_INDEXING_H

#include "tensor/tensor.h"

typedef enum { SCATTER_SET, SCATTER_ADD } scatter_mode;

struct index_entries {
    /*
     * out[i] = stride * indices[i], where a negative index first has `size` added. Both are contiguous and
     * of one shape; `out` is i64 and `indices` of any integer dtype. Returns the first i whose index is
     * outside [-size, size), or -1; it raises no error for that.
     */
    int64_t (*locate)(tn_scope *s, tn_tensor *out, tn_tensor *indices, int64_t size, int64_t stride);

    /* Copies bit for bit into `out`, which is contiguous and has the shape and dtype of `origin`. */
    void (*gather)(tn_scope *s, tn_tensor *out, tn_tensor *origin, tn_tensor *offsets);

    /*
     * Stores or adds `values`, which broadcast to `origin`, have any strides and overlap nothing written.
     * Places that share an element take their turns in row-major order, so the last store wins; a GPU may add
     * in any order. Both are of one dtype, except that f32 may be added to f64. Adding takes neither bool nor
     * 16-bit floats.
     */
    void (*scatter)(tn_scope *s, tn_tensor *origin, tn_tensor *offsets, tn_tensor *values, scatter_mode mode);

    /* Lists the flat places where the contiguous bool `mask` is true. `out` is i64, and just that long. */
    void (*nonzero)(tn_scope *s, tn_tensor *out, tn_tensor *mask);

    /* out[i] = start + i * step, contiguous: in i64, which wraps, or in f64, rounded after each operation. */
    void (*iota)(tn_scope *s, tn_tensor *out, element start, element step);
};

#endif
