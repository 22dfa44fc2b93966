/* Bringing runs of 16-bit floats to kernels that take only f32, and back. */
#ifndef TENON_CPU_WIDEN_H
#define TENON_CPU_WIDEN_H

#include "cpu/kernels/map.h"

/* For two dtypes that step_casts_directly. */
static inline void cast_run(void *to, tn_dtype to_dtype, const void *from, tn_dtype from_dtype,
                            int64_t count) {
    cast_kernels()->casts[from_dtype][to_dtype](to, from, from, from, from, count);
}

/* The run itself, or if it is of 16-bit floats `buffer` with its values. */
static inline const void *widened_run(float *buffer, const void *run, tn_dtype dtype, int64_t count) {
    if (!dtype_is_half(dtype)) return run;
    cast_run(buffer, TN_F32, run, dtype, count);
    return buffer;
}

#endif
