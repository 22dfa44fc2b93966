/* What every GPU kernel starts with. NVRTC has no system headers. */
#ifndef TENON_CUDA_KERNELS_COMMON_CUH
#define TENON_CUDA_KERNELS_COMMON_CUH

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif

#include "tensor/convert.h"

#include "backend/maths.h"

#define BLOCK_THREADS 256
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) run

/* As in backend/program.h. */
enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MIN, REDUCE_MAX };

static inline int64_t thread_number() {
    return (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

template <typename V> static inline V from_bits(uint64_t bits) {
    V value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename To, typename From> static inline To saturate(From x) {
    const bool is_signed = (To)-1 < (To)1;
    const uint64_t high = ~(uint64_t)0 >> (64 - 8 * sizeof(To) + is_signed);
    const int64_t low = is_signed ? -(int64_t)high - 1 : 0;
    return SATURATE(To, From, x, low, high);
}

static inline float exp_of(float x) {
    return exp_f32(x);
}
static inline double exp_of(double x) {
    return exp_f64(x);
}

template <int KIND, typename V> static inline V combine(V a, V b) {
    if (KIND == REDUCE_SUM) return a + b;
    if (KIND == REDUCE_PRODUCT) return a * b;
    return (KIND == REDUCE_MIN ? a < b : a > b) || a != a ? a : b;
}

/* The `size` threads of a block that share one piece of work, `spacing` apart. Both are powers of two. */
struct team {
    int size, spacing, member;
    int number; /* within the block */

    team(int64_t size_, int64_t spacing_ = 1) : size((int)size_), spacing((int)spacing_) {
        member = threadIdx.x / spacing % size;
        number = threadIdx.x / (spacing * size) * spacing + threadIdx.x % spacing;
    }

    /* Which piece of work, where `block` is the block's number. */
    int64_t piece(int64_t block = blockIdx.x) const {
        return block * (BLOCK_THREADS / size) + number;
    }

    /* Gives each member the fold of all their values, in a fixed order. Every thread of the block must call
     * it. */
    template <typename V, typename Fold> V fold(V mine, Fold two) const {
        __shared__ V values[BLOCK_THREADS];
        if (size == 1) return mine;
        values[threadIdx.x] = mine;
        __syncthreads();
        for (int half = size / 2; half > 0; half /= 2) {
            if (member < half)
                values[threadIdx.x] = two(values[threadIdx.x], values[threadIdx.x + half * spacing]);
            __syncthreads();
        }
        V all = values[threadIdx.x - member * spacing];
        __syncthreads();
        return all;
    }

    template <int KIND, typename V> V reduce(V mine) const {
        return fold(mine, [](V a, V b) { return combine<KIND>(a, b); });
    }
};

#endif
