/* Arithmetic between a run of f32 and one element. */
#include "cpu/kernels/broadcast.h"

#include "cpu/kernels/vector.h"

#define KERNEL(name, single, run, formula)                            \
    MAP_KERNEL(name) {                                                \
        const f32_vector one = f32_splat(*(const float *)(single));   \
        const float *from = (run);                                    \
        float *to = out;                                              \
        int64_t i = 0;                                                \
        for (; i + LANES(float) <= count; i += LANES(float)) {        \
            f32_vector many = f32_load(from + i);                     \
            f32_store(to + i, formula);                               \
        }                                                             \
        if (i == count) return;                                       \
        f32_vector many = f32_load_first(from + i, (int)(count - i)); \
        f32_store_first(to + i, formula, (int)(count - i));           \
    }

#define KERNELS(name, operator)                               \
    KERNEL(name##_first, first, second, (one) operator(many)) \
    KERNEL(name##_second, second, first, (many) operator(one))

KERNELS(add, +)
KERNELS(subtract, -)
KERNELS(multiply, *)
KERNELS(divide, /)

static map_kernel *find(operation op, int single) {
    switch (op) {
    case OP_add: return single ? add_second : add_first;
    case OP_subtract: return single ? subtract_second : subtract_first;
    case OP_multiply: return single ? multiply_second : multiply_first;
    case OP_divide: return single ? divide_second : divide_first;
    default: return NULL;
    }
}

const struct broadcast_kernels KERNEL_TABLE(broadcast_kernels) = {find};
