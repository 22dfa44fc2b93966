/* What the library is running on, and what it holds for the whole process. */
#ifndef TENON_SYSTEM_H
#define TENON_SYSTEM_H

#include <tenon/scope.h>

/** The version of the library that is loaded, as static text. TN_VERSION is that of the headers. */
TN_API const char *tn_version(void);

/**
 * The instruction set of the kernels in use: "baseline", "avx2", "avx512", "neon" or "simd128". It is the
 * best that the processor has, unless the environment variable TENON_ISA names a lower one.
 */
TN_API const char *tn_isa(void);

/**
 * The extensions of that instruction set that products use, with spaces between: "vnni" and "bf16" on x86-64,
 * and "dotprod" on Arm. If the environment variable TENON_ISA_EXTENSIONS is set, only those that it names
 * are.
 */
TN_API const char *tn_isa_extensions(void);

/** The bytes of freed buffers that the process is keeping for reuse. */
TN_API size_t tn_cache_bytes(void);

/** Returns freed buffers to the system until at most `bytes` are kept. */
TN_API void tn_cache_trim(size_t bytes);

/** How many NVIDIA GPUs there are: TN_CUDA(0) and onwards. 0 if there is no driver. */
TN_API int tn_cuda_count(void);

/** Waits until a device has done all that it was given, and reports any error that occurred. */
TN_API tn_status tn_device_wait(tn_scope *s, tn_device device);

/**
 * Makes `stream`, a cudaStream_t or CUstream, wait for all that the device has been given so far, without
 * holding up the caller. Tenon works on the legacy default stream, which NULL stands for.
 */
TN_API tn_status tn_stream_wait(tn_scope *s, tn_device device, void *stream);

#endif
