/* Measures what the machine can do at best, with no library in the way: memory bandwidth, and f32 arithmetic.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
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

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum { ELEMENTS = 1 << 24, HUGE_PAGE = 2 << 20, PASSES = 8, TRIALS = 9, MOST_THREADS = 256 };
enum { CHAINS = 12, TURNS = 10000000, LANES = VECTOR_BYTES / sizeof(float) };

typedef struct {
    vector *a, *b, *c;
    size_t count;
} share;

static void *add_through_cache(void *context) {
    const share s = *(share *)context;
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t i = 0; i < s.count; i++)
            s.a[i] = s.b[i] + s.c[i];
        __asm__ volatile("" ::: "memory");
    }
    return NULL;
}

static void *add_past_cache(void *context) {
#ifdef __SSE__
    const share s = *(share *)context;
    const __m128 *b = (__m128 *)s.b, *c = (__m128 *)s.c;
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t i = 0; i < s.count * LANES / 4; i++)
            _mm_stream_ps((float *)s.a + 4 * i, b[i] + c[i]);
        _mm_sfence();
    }
    return NULL;
#else
    return add_through_cache(context);
#endif
}

/* Enough independent chains of multiply-adds to keep every unit busy. */
static void *multiply_and_add(void *context) {
    const share s = *(share *)context;
    vector chains[CHAINS], factor = s.b[0], term = s.c[0];
    memcpy(chains, s.a, sizeof chains);
    for (int turn = 0; turn < TURNS; turn++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * factor + term;
    }
    memcpy(s.a, chains, sizeof chains);
    return NULL;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double least_seconds(void *(*work)(void *), share *shares, long threads) {
    double least = 1e9;
    for (int trial = 0; trial < TRIALS; trial++) {
        pthread_t started[MOST_THREADS];
        double start = now();
        for (long i = 0; i < threads; i++)
            if (pthread_create(&started[i], NULL, work, &shares[i]) != 0) exit(EXIT_FAILURE);
        for (long i = 0; i < threads; i++)
            pthread_join(started[i], NULL);
        double seconds = now() - start;
        least = seconds < least ? seconds : least;
    }
    return least;
}

static vector *new_array(void) {
    size_t bytes = ELEMENTS * sizeof(float);
    void *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!memory) exit(EXIT_FAILURE);
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memset(memory, 0x3c, bytes);
}

/* Prints bytes a second, counting what is read and what is written, and then operations a second. */
int main(int argc, char **argv) {
    long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS) {
        fprintf(stderr, "usage: limits THREADS\n");
        return EXIT_FAILURE;
    }
    vector *a = new_array(), *b = new_array(), *c = new_array();
    share shares[MOST_THREADS];
    size_t each = ELEMENTS / LANES / (size_t)threads;
    for (size_t i = 0; i < (size_t)threads; i++)
        shares[i] = (share){a + i * each, b + i * each, c + i * each, each};
    double through = least_seconds(add_through_cache, shares, threads),
           past = least_seconds(add_past_cache, shares, threads);
    double operations = 2.0 * CHAINS * LANES * TURNS * (double)threads;
    printf("%.0f %.0f\n", 3.0 * ELEMENTS * sizeof(float) * PASSES / (past < through ? past : through),
           operations / least_seconds(multiply_and_add, shares, threads));
    free(a);
    free(b);
    free(c);
    return 0;
}
