/* Inlining that is not left to the compiler. Plain enough to be CUDA text. */
#ifndef TENON_BASE_INLINE_H
#define TENON_BASE_INLINE_H

/* A call keeps the loop around it scalar, and GCC drops one to a function that only prefetches. */
#ifdef __CUDACC_RTC__
#define ALWAYS_INLINE inline
#else
#define ALWAYS_INLINE inline __attribute__((always_inline))
#endif

#endif
