/* Products of three floats, of which two may leave the range between them. */
#ifndef TENON_CUDA_KERNELS_RANGE_CUH
#define TENON_CUDA_KERNELS_RANGE_CUH

static inline bool is_tiny(float x) {
    return fabsf(x) < 1.17549435e-38f;
}
static inline bool is_tiny(double x) {
    return fabs(x) < 2.2250738585072014e-308;
}

template <typename V> static inline bool is_infinite(V x) {
    return x == (V)INFINITY || x == -(V)INFINITY;
}

template <typename V> static inline bool product_out_of_range(V a, V b) {
    return a != 0 && b != 0 && (is_tiny(a * b) || is_infinite(a * b));
}

/* If the whole is in range, so is the product of some two. */
static inline double product_of_three(double a, double b, double c) {
    return !product_out_of_range(a, b) ? a * b * c : !product_out_of_range(a, c) ? a * c * b : b * c * a;
}

#endif
