/* Thin matrix products as dot products, for each dtype. */
#include "base/arithmetic.h"
#include "cpu/kernels/halves.h"
#include "cpu/kernels/streams.h"
#include "cpu/kernels/tile.h"

enum { DOT_ROWS = STREAMS, DOT_COLUMNS = 3 };

/* From an element to the one that memory is asked for meanwhile: further along a long row, or some short rows
 * on. */
static int64_t bytes_ahead(int64_t row_stride, int64_t row_bytes) {
    return row_bytes >= STREAM_AHEAD_BYTES ? STREAM_AHEAD_BYTES
                                           : divide_up(STREAM_AHEAD_BYTES, row_bytes) * row_stride;
}

static ALWAYS_INLINE tile rows_from(tile t, int64_t first, int64_t gap) {
    t.a = block_from(t.a, first, 0);
    t.out = block_from(t.out, first, 0);
    t.a.row_stride *= gap;
    t.out.row_stride *= gap;
    return t;
}

#define T float
#define VECTOR(x) f32_##x
#define NAME(x) f32_##x
#include "cpu/kernels/dots.inc"

#define T float
#define VECTOR(x) f32_##x
#define NAME(x) f16_##x
#define HALF TN_F16
#include "cpu/kernels/dots.inc"

#define T float
#define VECTOR(x) f32_##x
#define NAME(x) bf16_##x
#define HALF TN_BF16
#include "cpu/kernels/dots.inc"

#define T double
#define VECTOR(x) f64_##x
#define NAME(x) f64_##x
#include "cpu/kernels/dots.inc"

#define T uint32_t
#define VECTOR(x) u32_##x
#define NAME(x) u32_##x
#include "cpu/kernels/dots.inc"

#define T uint64_t
#define VECTOR(x) u64_##x
#define NAME(x) u64_##x
#include "cpu/kernels/dots.inc"

const struct dot_kernels KERNEL_TABLE(dot_kernels) = {{
    [TN_F16] = f16_dots,
    [TN_BF16] = bf16_dots,
    [TN_F32] = f32_dots,
    [TN_F64] = f64_dots,
    [TN_I32] = u32_dots,
    [TN_U32] = u32_dots,
    [TN_I64] = u64_dots,
    [TN_U64] = u64_dots,
}};
