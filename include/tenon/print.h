/* Tensors as text for people to read, the same in every locale. */
#ifndef TENON_PRINT_H
#define TENON_PRINT_H

#include <stdio.h>
#include <tenon/tensor.h>

/** For tn_format and tn_print. None may be negative. */
typedef struct tn_print_options {
    size_t size;
    /** With more elements than this, the middle of each axis is left out. By default 1000. */
    int32_t max_elements TN_DEFAULT_(1000);
    int32_t edge_items TN_DEFAULT_(3); /**< What is then shown at each end of an axis. By default 3. */
    int32_t line_width;                /**< Rows wrap to stay within this. 0 for 80. */
    int32_t precision; /**< The most significant digits; 0 for as many as it takes to read a float back. */
    int32_t indent;    /**< The column where the text starts, to which later lines are indented. */
    bool bare;         /**< Leave out the first line, which gives the dtype, the shape and any GPU. */
    bool preset TN_DEFAULT_(true); /**< Set by TN_OPTIONS. Without it, a zero means the default. */
    uint8_t reserved[2];
} tn_print_options;
#define TN_DEFAULTS_tn_print_options_ (.max_elements = 1000, .edge_items = 3)

/**
 * Writes as much of the text as fits in `bytes`, and a NUL, as snprintf does; `out` may be NULL if `bytes` is
 * 0. Returns the length of the whole text, which has no final newline, or 0 on failure.
 */
TN_API size_t tn_format(tn_scope *s, tn_tensor *t, char *out, size_t bytes, const tn_print_options *options);

/** Writes the text of tn_format and a newline to `stream`. A failed write is TN_ERR_IO. */
TN_API tn_status tn_print(tn_scope *s, tn_tensor *t, FILE *stream, const tn_print_options *options);

#endif
