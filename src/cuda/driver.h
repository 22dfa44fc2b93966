/*
 * The few calls of CUDA's driver API that Tenon makes, and each GPU's state. All work goes on the legacy
 * default stream, in the device's primary context, which other libraries share.
 */
#ifndef TENON_CUDA_DRIVER_H
#define TENON_CUDA_DRIVER_H

#include "backend/backend.h"
#include "base/arithmetic.h"
#include "base/scope.h"
#include "cuda/library.h"

/* CUmemPoolProps */
typedef struct {
    int allocation_type, handle_types, location_type, location;
    uint64_t reserved[9];
} pool_properties;

/* Handles and device addresses are all pointers here; enums and results are ints. */
#define DRIVER_FUNCTIONS(X)                                                                           \
    X(int, cuInit, (unsigned))                                                                        \
    X(int, cuDriverGetVersion, (int *))                                                               \
    X(int, cuGetErrorString, (int, const char **))                                                    \
    X(int, cuDeviceGetCount, (int *))                                                                 \
    X(int, cuDeviceGet, (int *, int))                                                                 \
    X(int, cuDeviceGetAttribute, (int *, int, int))                                                   \
    X(int, cuDeviceTotalMem_v2, (size_t *, int))                                                      \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                                  \
    X(int, cuCtxPushCurrent_v2, (void *))                                                             \
    X(int, cuCtxPopCurrent_v2, (void **))                                                             \
    X(int, cuMemPoolCreate, (void **, const pool_properties *))                                       \
    X(int, cuMemPoolSetAttribute, (void *, int, void *))                                              \
    X(int, cuMemAllocFromPoolAsync, (void **, size_t, void *, void *))                                \
    X(int, cuMemFreeAsync, (void *, void *))                                                          \
    X(int, cuMemsetD8Async, (void *, unsigned char, size_t, void *))                                  \
    X(int, cuMemcpyHtoD_v2, (void *, const void *, size_t))                                           \
    X(int, cuMemcpyDtoH_v2, (void *, const void *, size_t))                                           \
    X(int, cuStreamWaitEvent, (void *, void *, unsigned))                                             \
    X(int, cuEventCreate, (void **, unsigned))                                                        \
    X(int, cuEventRecord, (void *, void *))                                                           \
    X(int, cuEventQuery, (void *))                                                                    \
    X(int, cuEventDestroy_v2, (void *))                                                               \
    X(int, cuModuleLoadData, (void **, const void *))                                                 \
    X(int, cuModuleGetFunction, (void **, void *, const char *))                                      \
    X(int, cuLaunchKernel,                                                                            \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, \
       void **))

extern struct driver_functions { DRIVER_FUNCTIONS(LIBRARY_MEMBER) } driver;

typedef struct {
    atomic_bool ready;
    int number;
    int architecture; /* 90 for sm_90 */
    void *context, *pool;
    void *_Atomic blas, *_Atomic sparse; /* handles, made on first need */
} gpu;

/* Makes the scope's present device this thread's, until gpu_leave. NULL on failure, with nothing to leave. */
gpu *gpu_enter(tn_scope *s);
void gpu_leave(void);

/* Turns a driver call's result into the scope's error. Returns whether the scope is still good. */
bool driver_check(tn_scope *s, int result, const char *doing);

#endif
