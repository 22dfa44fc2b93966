/* The families of operators, and what they share. */
#ifndef TENON_ONNX_OPERATORS_FAMILY_H
#define TENON_ONNX_OPERATORS_FAMILY_H

#include "base/arithmetic.h"
#include "base/scope.h"
#include "onnx/operator.h"

#include <tenon/tenon.h>

/* Each ends with a row that has no name. */
extern const onnx_operator onnx_activations[], onnx_arithmetic[], onnx_attention[], onnx_constants[],
    onnx_convolutions[], onnx_indexing[], onnx_losses[], onnx_norms[], onnx_pooling[], onnx_products[],
    onnx_quantization[], onnx_recurrent[], onnx_reductions[], onnx_resizing[], onnx_sampling[], onnx_shapes[],
    onnx_signals[], onnx_slicing[], onnx_sorting[];

/* Integers that an older opset has as an attribute, and a newer as an input. */
tn_ints onnx_ints_or_input(onnx_call *c, const char *name, size_t index);

/* An attribute from 1 to 2^31 - 1; `otherwise` is 0 if it is required. Gives 1 on failure. */
int64_t onnx_positive(onnx_call *c, const char *name, int64_t otherwise);

/* The attribute "axis", as an axis of the first input. */
int onnx_axis_attribute(onnx_call *c, int64_t otherwise);

/* Distinct `axes` of the first input, counted from the start; with NULL values, the first `count`. */
tn_ints onnx_axes(onnx_call *c, tn_ints axes, size_t count);

/* `axes` of the first input without the repeats, for an operator to which they are a set. */
tn_ints onnx_axis_set(onnx_call *c, tn_ints axes);

/* Whether an input is there and has from `least` to `most` axes. Fails if not. */
bool onnx_require_rank(onnx_call *c, size_t index, int least, int most);

/* The sizes of the axes of `x` from `first` up to `end`, as far as it has them. */
tn_ints onnx_sizes(const tn_tensor *x, int first, int end);

/* Runs of integers end to end, in scratch memory that may be written to. */
#define ONNX_JOIN(c, ...) \
    onnx_join(c, (const tn_ints[]){__VA_ARGS__}, sizeof((const tn_ints[]){__VA_ARGS__}) / sizeof(tn_ints))
tn_ints onnx_join(onnx_call *c, const tn_ints *runs, size_t count);

/* The integers from `first` up to `end`, in scratch memory. */
tn_ints onnx_span(onnx_call *c, int first, int end);

/* The product of sizes, which fails rather than overflow. */
#define ONNX_TIMES(c, ...) tn_shape_count((c)->s, TN_SHAPE(__VA_ARGS__))

/* The elements of `vector` laid along `axis` of `rank` axes, so that it broadcasts. */
tn_tensor *onnx_along(onnx_call *c, tn_tensor *vector, int axis, int rank);

/* `x` with its axes before `axis` as rows, and the others as columns. */
tn_tensor *onnx_matrix(onnx_call *c, tn_tensor *x, int axis);

/* An i64 vector. */
tn_tensor *onnx_vector(onnx_call *c, tn_ints values);

/* f32 for a 16-bit float, and otherwise `x` itself, which may be NULL. */
tn_tensor *onnx_widen(onnx_call *c, tn_tensor *x);

/* The lowest or the highest value of a dtype, which for a float is infinite. */
tn_tensor *onnx_extreme(onnx_call *c, tn_dtype dtype, tn_extreme which);

static inline bool onnx_is_float(const tn_tensor *x) {
    return tn_dtype_kind(tn_dtype_of(x)) == TN_KIND_FLOAT;
}

/* A quotient that rounds toward zero if its operands are integers. */
tn_tensor *onnx_divide(tn_scope *s, tn_tensor *a, tn_tensor *b);

/* tn_log_softmax, but in f64 too a probability that rounds to 1 keeps its logarithm, as the standard asks. */
tn_tensor *onnx_log_softmax(tn_scope *s, tn_tensor *x, int axis);

/* A function of each element, as an operator or as the gate of a recurrent layer. */
typedef struct {
    const char *name, *formula; /* of x, and of a and b for its parameters */
    struct {
        const char *name;
        double value;
    } parameters[2];
} onnx_activation;

/* With its default parameters; NULL if none has this name. */
const onnx_activation *onnx_activation_find(const char *name);
tn_tensor *onnx_activate(tn_scope *s, const onnx_activation *activation, tn_tensor *x);

/* The attributes that onnx_window_read reads, and the refusal of a window with too many axes. */
#define ONNX_WINDOW "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides"
const char *onnx_refuse_window(onnx_call *c);

/* Copies `count` values from `least` to 2^31 - 1. If none are given, each is `least`. */
bool onnx_window_ints(onnx_call *c, const char *name, tn_ints given, int count, int64_t least,
                      int64_t *values);

/* Along one axis of a window: how far it spans, and how many places it has on `extent` elements. */
static inline int64_t onnx_window_span(const onnx_window *w, int axis) {
    return (w->size[axis] - 1) * w->dilation[axis] + 1;
}
int64_t onnx_window_places(onnx_call *c, const onnx_window *w, int axis, int64_t extent);

/* The i64 index of each element of the window at each place, counted from the padding's start: [places,
 * size]. */
tn_tensor *onnx_window_taps(onnx_call *c, const onnx_window *w, int axis, int64_t places);

/* Whether images are a view of memory that has its channels last, as the result of a fused convolution is. */
static inline bool onnx_lies_channels_last(const tn_tensor *x) {
    return tn_rank(x) == 4 && tn_strides(x).values[1] == 1 && !tn_is_contiguous(x);
}

/* Images with their channels moved to the last axis, and back. */
static inline tn_tensor *onnx_channels_last(tn_scope *s, tn_tensor *x) {
    return tn_permute_dims(s, x, TN_AXES(0, 2, 3, 1));
}
static inline tn_tensor *onnx_channels_first(tn_scope *s, tn_tensor *x) {
    return tn_permute_dims(s, x, TN_AXES(0, 3, 1, 2));
}

/* tn_astype, which leaves the channels where they lie in memory. */
static inline tn_tensor *onnx_cast(tn_scope *s, tn_tensor *x, tn_dtype dtype) {
    if (!onnx_lies_channels_last(x)) return tn_astype(s, x, dtype);
    return onnx_channels_first(s, tn_astype(s, onnx_channels_last(s, x), dtype));
}

/* A copy of `x` with each of `rows` at its index among `places`, along axis 0. Of repeats the last stays. */
tn_tensor *onnx_put(onnx_call *c, tn_tensor *x, tn_tensor *places, tn_tensor *rows);

#endif
