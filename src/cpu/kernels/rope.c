/* The angles of rotary position embedding, and rotating by them. */
#include "cpu/kernels/rope.h"

#include "cpu/kernels/vector.h"

#include <math.h>

/*
 * Taking whole turns away leaves a half angle within a right angle of zero. There eight terms of each Taylor
 * series are within 1e-10, and no quadrant has to be chosen. This is several times quicker than sin and cos.
 */
static void angles(float *table, double position, const double *frequencies, int64_t pairs) {
    double turning = position / (2 * M_PI);
    VECTORISE for (int64_t i = 0; i < pairs; i++) {
        double turns = turning * frequencies[i], half = M_PI * (turns - rint(turns)), square = half * half;
        double sine = 1, cosine = 1;
        _Pragma("GCC unroll 7") for (int n = 14; n > 0; n -= 2) {
            sine = 1 - sine * (square * (1.0 / (n * (n + 1))));
            cosine = 1 - cosine * (square * (1.0 / (n * (n - 1))));
        }
        sine *= half;
        table[i] = (float)(1 - 2 * sine * sine);
        table[pairs + i] = (float)(2 * sine * cosine);
    }
}

/* The elements of pair i are at i * step, and `apart` after that. */
static ALWAYS_INLINE void rotate(float *y, const float *x, const float *table, int64_t pairs, int64_t step,
                                 int64_t apart) {
    VECTORISE for (int64_t i = 0; i < pairs; i++) {
        float a = x[i * step], b = x[i * step + apart], cosine = table[i], sine = table[pairs + i];
        y[i * step] = a * cosine - b * sine;
        y[i * step + apart] = b * cosine + a * sine;
    }
}

static void rotate_halves(float *y, const float *x, const float *table, int64_t pairs) {
    rotate(y, x, table, pairs, 1, pairs);
}

static void rotate_neighbours(float *y, const float *x, const float *table, int64_t pairs) {
    rotate(y, x, table, pairs, 2, 1);
}

const struct rope_kernels KERNEL_TABLE(rope_kernels) = {angles, {rotate_halves, rotate_neighbours}};
