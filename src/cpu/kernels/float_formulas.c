/* The element-wise formulas, for floats. */
#include "backend/maths.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/vector.h"

#define NAME f32
#define T float
#define LIBM(function) function##f
#define IS_FLOAT
#include "cpu/kernels/formulas.inc"

#define NAME f64
#define T double
#define LIBM(function) function
#define IS_FLOAT
#include "cpu/kernels/formulas.inc"

const struct formula_tables KERNEL_TABLE(float_formulas) = {
    {[TN_F32] = &f32_formulas, [TN_F64] = &f64_formulas}};
