/* What the programs that need a GPU, or the mock of one, share. */
#ifndef TENON_TESTS_CUDA_GPU_H
#define TENON_TESTS_CUDA_GPU_H

#include "support/testing.h"

#include <stdlib.h>

#define GPU TN_CUDA(0)

/* The mock is slow to compile and to run, so it gets fewer dtypes and no large sizes. */
static inline bool is_real_gpu(void) {
    return getenv("TENON_TEST_MOCK") == NULL;
}

static inline tn_tensor *on_gpu(tn_tensor *t) {
    return tn_to_device(s, t, GPU);
}

/* The same values on the GPU, as a view that is not contiguous. */
static inline tn_tensor *strided_on_gpu(tn_tensor *t) {
    if (tn_rank(t) < 2) return tn_flip(s, on_gpu(tn_flip(s, t, TN_ALL_AXES)), TN_ALL_AXES);
    return tn_matrix_transpose(s, on_gpu(tn_matrix_transpose(s, t)));
}

/* Evaluates `expression` with `x` and `y` on the host and then on the GPU. */
#define assert_agrees(expression, first, second, tolerance)              \
    do {                                                                 \
        tn_mark before = tn_scope_mark(s);                               \
        tn_tensor *x = (first), *y = (second), *expected = (expression); \
        x = on_gpu(x), y = on_gpu(y);                                    \
        tn_tensor *got = (expression);                                   \
        assert_ok();                                                     \
        assert_int_equal(tn_device_of(got), GPU);                        \
        assert_near(got, expected, tolerance, tolerance);                \
        tn_scope_tidy(s, before, TN_KEEP_NOTHING);                       \
    } while (0)

#endif
