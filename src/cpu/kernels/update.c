/* The updates of SGD and Adam, in f32 and in f64. */
#include "cpu/kernels/update.h"

#include "base/arithmetic.h"
#include "cpu/kernels/streams.h"
#include "cpu/kernels/vector.h"

#include <math.h>

enum { BLOCK = 64 }; /* the elements whose range is checked at once */

#define T float
#define NAME(name) name##_f32
#define LIBM(name) name##f
#define VECTOR(name) f32_##name
#include "cpu/kernels/update.inc"

#define T double
#define NAME(name) name##_f64
#define LIBM(name) name
#define VECTOR(name) f64_##name
#include "cpu/kernels/update.inc"

static void choose_start(float *sums, const float *rounded_sums, const float *parameter, int64_t count) {
    VECTORISE for (int64_t i = 0; i < count; i++) {
        float sum = sums[i], own = parameter[i];
        sums[i] = rounded_sums[i] == own ? sum : own;
    }
}

const struct update_kernels KERNEL_TABLE(update_kernels) = {
    {sgd_f32, sgd_f64}, {adam_f32, adam_f64}, choose_start};
