/* Finding the best instruction set that the processor has and TENON_ISA allows. */
#include "cpu/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/system.h>

#define ISA_NAME(isa, ...) #isa,
static const char *const names[] = {FOR_EACH_ISA(ISA_NAME, )};

static int best_available(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
        return 0;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? 2 : 1;
#else
    return 0;
#endif
}

int isa_chosen(void) {
    static atomic_int chosen = -1;
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa >= 0) return isa;
    const char *wanted = getenv("TENON_ISA");
    isa = best_available();
    for (int lower = 0; wanted && lower < isa; lower++)
        if (strcmp(wanted, names[lower]) == 0) isa = lower;
    atomic_store_explicit(&chosen, isa, memory_order_relaxed);
    return isa;
}

/* The gain has been measured only on AMD's processors. */
bool isa_favours_bf16(void) {
#ifdef __x86_64__
    return isa_chosen() == 2 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
    return false;
#endif
}

const char *tn_isa(void) {
    return names[isa_chosen()];
}
