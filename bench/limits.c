/* Work that goes as fast as the machine can, with no library in the way. limits.py times it. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#ifdef __SSE__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#ifdef __aarch64__
#define REGISTER "w"
#else
#define REGISTER "v"
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum { MOST_THREADS = 256, CHAINS = 12, LINE_BYTES = 64, STREAMS = 4, AHEAD_BYTES = 512 };

/* One thread's bytes of memory, or its operations. */
typedef struct {
    void (*work)(vector *memory, size_t amount);
    vector *memory;
    size_t amount;
} share;

static void *do_share(void *context) {
    const share *s = context;
    s->work(s->memory, s->amount);
    return NULL;
}

static void share_out(void (*work)(vector *, size_t), vector *memory, size_t amount, int threads) {
    pthread_t started[MOST_THREADS];
    share shares[MOST_THREADS];
    size_t each = amount / (size_t)threads / LINE_BYTES * LINE_BYTES;
    for (int i = threads - 1; i >= 0; i--) {
        shares[i] = (share){work, memory ? memory + (size_t)i * each / VECTOR_BYTES : NULL, each};
        if (i == 0) do_share(shares);
        if (i > 0 && pthread_create(&started[i], NULL, do_share, &shares[i]) != 0) abort();
    }
    for (int i = 1; i < threads; i++)
        pthread_join(started[i], NULL);
}

/* Defines the exported function `name`, and starts the definition of one thread's part of it. */
#define SHARED(name)                                                                              \
    static void name##_part(vector *memory, size_t amount);                                       \
    __attribute__((visibility("default"))) void name(vector *memory, size_t amount, int threads); \
    void name(vector *memory, size_t amount, int threads) {                                       \
        share_out(name##_part, memory, amount, threads);                                          \
    }                                                                                             \
    static void name##_part(__attribute__((unused)) vector *memory, size_t amount)

/* Reading from a few places at once, and asking a little ahead, is the fastest way. */
SHARED(read_bytes) {
    size_t run = amount / STREAMS / LINE_BYTES * LINE_BYTES / VECTOR_BYTES;
    for (size_t i = 0; i < run; i += LINE_BYTES / VECTOR_BYTES)
        for (const vector *at = memory + i; at < memory + STREAMS * run; at += run) {
            __builtin_prefetch((const char *)at + AHEAD_BYTES);
            __asm__ volatile("" : : REGISTER(*at));
        }
}

SHARED(add_through_cache) {
    for (size_t i = 0, count = amount / VECTOR_BYTES / 3; i < count; i++)
        memory[i] = memory[count + i] + memory[2 * count + i];
}

SHARED(add_past_cache) {
#ifdef __SSE__
    __m128 *pieces = (__m128 *)memory;
    for (size_t i = 0, count = amount / sizeof *pieces / 3; i < count; i++)
        _mm_stream_ps((float *)&pieces[i], pieces[count + i] + pieces[2 * count + i]);
    _mm_sfence();
#else
    add_through_cache_part(memory, amount);
#endif
}

/* Enough independent chains of `step` to keep every unit busy. */
static inline void run_chains(size_t steps, vector (*step)(vector sum, vector factor)) {
    vector chains[CHAINS] = {{0}}, factor = {0};
    for (size_t turn = 0; turn < steps / CHAINS; turn++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            __asm__ volatile("" : "+" REGISTER(factor));
            chains[i] = step(chains[i], factor);
            __asm__ volatile("" : "+" REGISTER(chains[i]));
        }
    }
}

static vector multiply_add(vector sum, vector factor) {
    return sum + factor * factor;
}

/* Without VNNI this is the multiplication alone, which leaves its products in 16 bits and adds none up. */
static vector multiply_bytes(vector sum, vector factor) {
#if defined(__AVX512VNNI__)
    return (vector)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)factor, (__m512i)factor);
#elif defined(__AVX512F__)
    return (vector)_mm512_maddubs_epi16((__m512i)sum, (__m512i)factor);
#elif defined(__AVXVNNI__)
    return (vector)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)factor, (__m256i)factor);
#elif defined(__AVX2__)
    return (vector)_mm256_maddubs_epi16((__m256i)sum, (__m256i)factor);
#else
    typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
    return (vector)((bytes)sum * (bytes)factor);
#endif
}

SHARED(multiply_f32) {
    run_chains(amount / 2 / (VECTOR_BYTES / sizeof(float)), multiply_add);
}

SHARED(multiply_int8) {
    run_chains(amount / 2 / VECTOR_BYTES, multiply_bytes);
}
