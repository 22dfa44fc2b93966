/*
 * Lets a kernel's source compile as C++ for the host. The threads of a block run one after another; if the
 * kernel has a barrier, each gets a stack of its own and they take turns from one barrier to the next.
 */
#ifndef TENON_TESTS_CUDA_DEVICE_H
#define TENON_TESTS_CUDA_DEVICE_H

/* NOLINTBEGIN: these names are CUDA's. */
#define __CUDACC_RTC__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static
#include <math.h>
#include <string.h>

extern "C" {
struct place {
    unsigned x;
} blockIdx, threadIdx;
void (*__syncthreads)();
}

template <typename V> static V atomicAdd(V *to, V value) {
    return (*to += value) - value;
}

template <typename V> static void atomicMin(V *to, V value) {
    if (value < *to) *to = value;
}
/* NOLINTEND */

/* Calls a kernel with the parameters that a launch points to. */
template <typename... Parameters> struct caller {
    void (*kernel)(Parameters...);
    template <typename... Taken> void call(void **next, Taken... taken) const {
        if constexpr (sizeof...(Taken) == sizeof...(Parameters))
            kernel(*(Parameters *)taken...);
        else
            call(next + 1, taken..., *next);
    }
};

template <typename... Parameters> static void call_kernel(void (*kernel)(Parameters...), void **parameters) {
    caller<Parameters...>{kernel}.call(parameters);
}

#endif
