/* The register tiles of the matrix product, for each dtype. */
#include "cpu/kernels/tile.h"

#include "cpu/kernels/vector.h"

/* Six rows of sums take three quarters of the registers. The rest hold a row of `b` and an element of `a`. */
#define VECTORS (VECTOR_REGISTERS / 8)

#if VECTORS == 4
#define FOR_EACH_WIDTH(X, rows) X(rows, 0) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define FOR_EACH_WIDTH(X, rows) X(rows, 0) X(rows, 1) X(rows, 2)
#endif

#define FOR_EACH_TILE(X) \
    FOR_EACH_WIDTH(X, 1) \
    FOR_EACH_WIDTH(X, 2) FOR_EACH_WIDTH(X, 3) FOR_EACH_WIDTH(X, 4) FOR_EACH_WIDTH(X, 5) FOR_EACH_WIDTH(X, 6)

#define DEFINE_TILE(rows, vectors)                             \
    static void NAME(tile_##rows##_##vectors)(const tile *t) { \
        NAME(multiply)(t, rows, vectors);                      \
    }
#define LIST_TILE(rows, vectors) [(rows)-1][vectors] = NAME(tile_##rows##_##vectors),

/* On Arm, GCC would load a whole column of `a` ahead, and spill sums to make room for it. */
static ALWAYS_INLINE void keep_order(void) {
#ifdef __aarch64__
    __asm__ volatile("");
#endif
}

#define T float
#define NAME(x) f32_##x
#include "cpu/kernels/tile.inc"

#define T double
#define NAME(x) f64_##x
#include "cpu/kernels/tile.inc"

#define T uint32_t
#define NAME(x) u32_##x
#include "cpu/kernels/tile.inc"

#define T uint64_t
#define NAME(x) u64_##x
#include "cpu/kernels/tile.inc"

#ifdef __AVX512F__
/* In assembly, so that the compiler uses this extension nowhere else. */
static ALWAYS_INLINE f32_vector pairs_muladd(f32_vector a, f32_vector b, f32_vector c) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

#define T float
#define NAME(x) pairs_##x
#define VECTOR(x) f32_##x
#define FACTOR(address) ((f32_vector)u32_splat(*(const uint32_t *)(address)))
#define MULADD pairs_muladd
#include "cpu/kernels/tile.inc"
#endif

static void pack(char *to, block from, int64_t rows, int64_t panels) {
    enum { PANEL = VECTORS * VECTOR_BYTES };
    for (int64_t row = 0; row < rows; row++)
        for (int64_t panel = 0; panel < panels; panel++) {
            const uint32_t *in = (const uint32_t *)(from.data + row * from.row_stride + panel * PANEL);
            uint32_t *out = (uint32_t *)(to + (panel * rows + row) * PANEL);
            UNROLL for (int64_t j = 0; j < VECTORS; j++) {
                u32_store(out + j * LANES(uint32_t), u32_load(in + j * LANES(uint32_t)));
            }
        }
}

const struct tile_kernels KERNEL_TABLE(tile_kernels) = {
    .vector_bytes = VECTOR_BYTES,
    .vectors = VECTORS,
    .cache_bytes = VECTOR_REGISTERS == 32 ? 512 << 10 : 256 << 10,
    .by_dtype = {[TN_F32] = &f32_tiles,
                 [TN_F64] = &f64_tiles,
                 [TN_I32] = &u32_tiles,
                 [TN_U32] = &u32_tiles,
                 [TN_I64] = &u64_tiles,
                 [TN_U64] = &u64_tiles},
    .pack = pack,
#ifdef __AVX512F__
    .pairs = &pairs_tiles,
#endif
};
