/* What the text generated for a program relies on. OPERANDS, CONSTANTS, RANK, WIDTH and COUNT come before it.
 */
#include "cuda/kernels/common.cuh"

#include "backend/slopes.h"

struct arguments {
    char *bases[OPERANDS];
    struct {
        int64_t size, strides[OPERANDS];
    } axes[RANK];
    uint64_t constants[CONSTANTS + 1];
};

/* Moves each operand to element `index` of axes [BEGIN, END). */
template <int BEGIN, int END>
static inline void locate(const arguments &args, COUNT index, char *const *from, char **at) {
#pragma unroll
    for (int k = 0; k < OPERANDS; k++)
        at[k] = from[k];
#pragma unroll
    for (int axis = END - 1; axis >= BEGIN; axis--) {
        COUNT place = axis == BEGIN ? index : index % (COUNT)args.axes[axis].size;
        if (axis > BEGIN) index /= (COUNT)args.axes[axis].size;
#pragma unroll
        for (int k = 0; k < OPERANDS; k++)
            at[k] += (int64_t)place * args.axes[axis].strides[k];
    }
}

/* Aligned to its size, so that it moves in one instruction. */
template <typename V> struct alignas(WIDTH * sizeof(V)) pack { V lanes[WIDTH]; };

template <typename V> static inline pack<V> load(const char *from) {
    return *(const pack<V> *)from;
}

template <typename V> static inline pack<V> splat(const char *from) {
    pack<V> copies;
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        copies.lanes[lane] = *(const V *)from;
    return copies;
}

template <typename V> static inline void store(char *to, const pack<V> &values) {
    *(pack<V> *)to = values;
}
