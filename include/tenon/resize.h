/* Resizing images, signals and volumes by interpolation. */
#ifndef TENON_RESIZE_H
#define TENON_RESIZE_H

#include <tenon/tensor.h>

/** How many elements around a position make its value: one, two or four along each axis. */
typedef enum tn_resize_mode {
    TN_RESIZE_NEAREST = 0,
    TN_RESIZE_LINEAR = 1,
    TN_RESIZE_CUBIC = 2
} tn_resize_mode;

/** The position among n elements at which element i of the m new ones lies. The names are ONNX's. */
typedef enum tn_resize_coordinates {
    TN_COORDINATES_DEFAULT = 0,       /**< As PyTorch: asymmetric for nearest mode, otherwise half pixel. */
    TN_COORDINATES_HALF_PIXEL = 1,    /**< (i + 0.5) / scale - 0.5 */
    TN_COORDINATES_ASYMMETRIC = 2,    /**< i / scale */
    TN_COORDINATES_ALIGN_CORNERS = 3, /**< i (n - 1) / (m - 1), or 0 if m is 1. */
    TN_COORDINATES_HALF_PIXEL_SYMMETRIC = 4, /**< Half pixel, plus (n - m / scale) / 2. */
    TN_COORDINATES_PYTORCH_HALF_PIXEL = 5,   /**< Half pixel, but 0 if m is 1. */
    TN_COORDINATES_CROP = 6 /**< Evenly from start (n - 1) to end (n - 1) of `region`; midway if m is 1. */
} tn_resize_coordinates;

/** Which element is the nearest to a position between two. */
typedef enum tn_resize_rounding {
    TN_NEAREST_FLOOR = 0,
    TN_NEAREST_CEIL = 1,
    TN_NEAREST_HALF_DOWN = 2,
    TN_NEAREST_HALF_UP = 3
} tn_resize_rounding;

/** What a filter does where it reaches past the ends of an axis. */
typedef enum tn_resize_border {
    TN_BORDER_DEFAULT = 0, /**< As PyTorch: exclude with `antialias`, otherwise repeat. */
    TN_BORDER_REPEAT = 1,  /**< Reads the element at the end. */
    TN_BORDER_EXCLUDE = 2  /**< Leaves those weights out, and scales the others to add up to 1. */
} tn_resize_border;

/** For tn_resize. The defaults are those of PyTorch's `interpolate`. */
typedef struct tn_resize_options {
    size_t size;
    const double *scales; /**< One above 0 for each of `sizes`; by default m / n. */
    const double *region; /**< For TN_COORDINATES_CROP: a start for each of `sizes`, then an end for each. */
    double fill;          /**< For TN_COORDINATES_CROP: the value at positions outside the input. */
    double cubic_coefficient; /**< Keys' a, from -3 to below 0. By default -0.75, or -0.5 with `antialias`. */
    tn_resize_mode mode;
    tn_resize_coordinates coordinates;
    tn_resize_rounding rounding;
    tn_resize_border border;
    bool antialias; /**< Where the scale is below 1, widen the linear or cubic filter by 1 / scale. */
    uint8_t reserved[7];
} tn_resize_options;

/**
 * Gives the last axes of `x` these `sizes`, each up to 2^31 - 1. An axis whose elements would stay where they
 * are costs nothing, so images with channels last take {height, width, channels}. TN_RESIZE_NEAREST takes any
 * dtype, and the other modes floats. An empty axis cannot grow.
 */
TN_API tn_tensor *tn_resize(tn_scope *s, tn_tensor *x, tn_ints sizes, const tn_resize_options *options);

#endif
