/* A thread's rounding, and what it does with subnormal numbers. A whole fenv_t is slow to pass on. */
#ifndef TENON_BASE_FLOAT_MODE_H
#define TENON_BASE_FLOAT_MODE_H

#include <fenv.h>
#include <stdint.h>

static inline uint32_t float_mode_get(void) {
#if defined(__x86_64__)
    enum { EXCEPTION_FLAGS = 0x3f };
    return __builtin_ia32_stmxcsr() & ~(uint32_t)EXCEPTION_FLAGS;
#elif defined(__aarch64__)
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uint32_t)mode;
#else
    return (uint32_t)fegetround();
#endif
}

static inline void float_mode_set(uint32_t mode) {
    if (mode == float_mode_get()) return;
#if defined(__x86_64__)
    /* This sets the rounding of the x87 unit too, which the C library consults. */
    fesetround((int)(mode >> 3) & (FE_DOWNWARD | FE_UPWARD));
    __builtin_ia32_ldmxcsr(mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode));
#else
    fesetround((int)mode);
#endif
}

#endif
