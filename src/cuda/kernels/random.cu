/* Each thread turns one block of the stream into elements. */
#include "backend/philox.h"

enum { UNIFORM, NORMAL, BOUNDED };

static inline void convert(philox_block x, float *out, int64_t, uint64_t) {
    VARIANT == UNIFORM ? philox_uniform_f32(x, out) : philox_normal_f32(x, out);
}

static inline void convert(philox_block x, double *out, int64_t, uint64_t) {
    VARIANT == UNIFORM ? philox_uniform_f64(x, out) : philox_normal_f64(x, out);
}

static inline void convert(philox_block x, int64_t *out, int64_t low, uint64_t span) {
    *out = (int64_t)((uint64_t)low + philox_below(x, span));
}

KERNEL(philox_place from, T *out, int64_t count, int64_t low, uint64_t span) {
    const int per_block = VARIANT == BOUNDED ? 1 : sizeof(philox_block) / sizeof(T);
    T drawn[per_block];
    convert(philox(from, thread_number()), drawn, low, span);
#pragma unroll
    for (int k = 0; k < per_block; k++)
        if (thread_number() * per_block + k < count) out[thread_number() * per_block + k] = drawn[k];
}
