/* Kernels for the steps of a program. */
#ifndef TENON_CPU_KERNELS_MAP_H
#define TENON_CPU_KERNELS_MAP_H

#include "backend/operations.h"
#include "cpu/isa.h"
#include "tensor/dtype.h"

/* Runs of `count` elements. `out` is apart from each argument, or exactly the same run. */
typedef void map_kernel(void *out, const void *first, const void *second, const void *third,
                        const void *fourth, int64_t count);

/* The head of a definition of one. */
#define MAP_KERNEL(name)                                                                                    \
    static void name(void *out, const void *first, __attribute__((unused)) const void *second,              \
                     __attribute__((unused)) const void *third, __attribute__((unused)) const void *fourth, \
                     int64_t count)

struct cast_kernels {
    map_kernel *casts[DTYPE_END][DTYPE_END]; /* from, to */
    map_kernel *selects[DTYPE_SIZE_END];     /* by the size of an element */
};

/* For one dtype. */
struct formula_kernels {
    map_kernel *formulas[OP_COUNT];
    map_kernel *const (*gradients)[2]; /* by operation and operand; only for f32 and f64 */
};

struct formula_tables {
    const struct formula_kernels *by_dtype[DTYPE_END];
};

/* NULL where SLEEF has no such function, or was not found. */
struct sleef_kernels {
    map_kernel *f32[OP_COUNT], *f64[OP_COUNT];
};

DECLARE_KERNELS(struct sleef_kernels, sleef_kernels)
DECLARE_KERNELS(struct cast_kernels, cast_kernels)
DECLARE_KERNELS(struct formula_tables, float_formulas)
DECLARE_KERNELS(struct formula_tables, integer_formulas)

static inline const struct formula_kernels *formula_kernels_for(tn_dtype dtype) {
    return (dtype_is_float(dtype) ? float_formulas() : integer_formulas())->by_dtype[dtype];
}

static inline map_kernel *formula_kernel(operation op, tn_dtype dtype) {
    const struct sleef_kernels *sleef = sleef_kernels();
    map_kernel *faster = dtype == TN_F32 ? sleef->f32[op] : dtype == TN_F64 ? sleef->f64[op] : NULL;
    return faster ? faster : formula_kernels_for(dtype)->formulas[op];
}

#endif
