/* Choosing how to block, pack and share out a matrix product. */
#include "base/arithmetic.h"
#include "base/memory.h"
#include "cpu/matmul.h"

enum {
    SLICE_DEPTH = 512,
    DOT_DEPTH = 4096,
    STREAM_DEPTH = 16,       /* the rows of `b` that the prefetcher can follow at once */
    STREAM_ROW_BYTES = 2048, /* rows further apart than this are streams of their own */
    NEAR_BYTES = 64 << 10,   /* a slice that spans no more is as good as packed */
    FEW_RESULTS = 8192,      /* so few may not keep the threads busy, unless k is cut too */
    PART_DEPTH = 4096,
    MOST_PARTS = 64,
    TASK_WORK = 1 << 18, /* multiplications that are worth another thread */
    LONG_WORK = 1 << 26, /* a task past this is cut further, in case one thread falls behind */
};

static block in_bytes(product_matrix matrix, int64_t size) {
    return (block){matrix.data, matrix.row_stride * size, matrix.column_stride * size};
}

static void transpose(matmul_plan *plan) {
    block a = plan->a;
    int64_t m = plan->m;
    plan->a = block_turned(plan->b);
    plan->b = block_turned(a);
    plan->out = block_turned(plan->out);
    plan->m = plan->n;
    plan->n = m;
    plan->transposed = true;
}

/* A thin product is bound by reading its large operand, so that one is read in place, along its memory. */
static void choose_method(matmul_plan *plan) {
    int64_t thin = plan->k >= 2 * plan->lanes ? plan->lanes / 2 : 0;
    bool a_along_k = plan->a.column_stride == plan->size, b_along_k = plan->b.row_stride == plan->size;
    if (plan->n <= thin && a_along_k) {
        plan->method = MATMUL_DOTS;
    } else if (plan->m <= thin && b_along_k) {
        plan->method = MATMUL_DOTS;
        transpose(plan);
    } else if (plan->n == 1 && plan->a.row_stride == plan->size && plan->out.row_stride == plan->size) {
        transpose(plan);
    }
}

/* The length of the fewest equal steps, of at most `most`, that cover `total`. */
static int64_t even_step(int64_t total, int64_t most) {
    return total <= most ? total : divide_up(total, divide_up(total, most));
}

static void choose_parts(matmul_plan *plan, int64_t batch_count) {
    plan->parts = 1;
    plan->part_depth = plan->k;
    if (plan->k < 2L * PART_DEPTH || batch_count * plan->m * plan->n > FEW_RESULTS) return;
    plan->part_depth = round_up(divide_up(plan->k, smaller(plan->k / PART_DEPTH, MOST_PARTS)), plan->lanes);
    plan->parts = divide_up(plan->k, plan->part_depth);
}

static void choose_packing(matmul_plan *plan) {
    if (plan->method == MATMUL_DOTS) {
        plan->depth = smaller(plan->part_depth, DOT_DEPTH);
        plan->pack_b = plan->b.row_stride != plan->size;
        return;
    }
    plan->depth = even_step(plan->part_depth, SLICE_DEPTH);
    int64_t row_bytes = magnitude(plan->b.row_stride);
    bool near = row_bytes <= plan->panel * plan->size || row_bytes <= NEAR_BYTES / plan->depth;
    bool read_once = plan->m <= 2L * TILE_ROWS;
    plan->pack_b = plan->b.column_stride != plan->size || !(near || read_once);
    if (!plan->pack_b && !near && row_bytes >= STREAM_ROW_BYTES && plan->n > plan->panel)
        plan->depth = smaller(plan->depth, STREAM_DEPTH);
    plan->pack_a = plan->n > plan->panel && magnitude(plan->a.column_stride) > NEAR_BYTES / plan->depth;
}

/* Cuts `out` once more. Cutting columns repeats the packing of `a`, and cutting rows that of `b`. */
static bool cut_again(matmul_plan *plan) {
    int64_t height = plan->m / plan->row_pieces, width = plan->n / plan->column_pieces;
    bool rows_allow = height >= 4L * TILE_ROWS, columns_allow = width >= 2 * plan->panel;
    int64_t column_bias = plan->pack_b && !plan->pack_a ? 4 : 1;
    if (columns_allow && (!rows_allow || width * column_bias > height))
        plan->column_pieces++;
    else if (rows_allow)
        plan->row_pieces++;
    return rows_allow || columns_allow;
}

static void choose_pieces(matmul_plan *plan, int64_t matrices, int threads) {
    /* Reading an element costs as much as several multiplications, however thin the other operand is. */
    double work = (double)(plan->m + 4) * (double)(plan->n + 4) * (double)(plan->part_depth + 4);
    plan->row_pieces = plan->column_pieces = 1;
    int64_t slice_bytes = plan->n * plan->size, most_bytes = plan->kernels->cache_bytes / plan->depth;
    if (plan->method == MATMUL_TILES && slice_bytes > most_bytes)
        plan->column_pieces = divide_up(slice_bytes, larger(most_bytes, plan->panel * plan->size));
    for (;;) {
        int64_t pieces = plan->row_pieces * plan->column_pieces;
        double each = work / (double)pieces;
        plan->tasks = matrices * pieces;
        plan->grain = each < TASK_WORK ? (int64_t)(TASK_WORK / each) + 1 : 1;
        if (threads == 1 || each < 2 * TASK_WORK || plan->tasks >= 8L * threads) return;
        if ((plan->tasks % threads == 0 && each <= LONG_WORK) || !cut_again(plan)) return;
    }
}

static void choose_room(matmul_plan *plan) {
    int64_t column_bytes = round_up(plan->depth * plan->size, MEMORY_ALIGNMENT);
    if (plan->pack_a) plan->a_bytes = MATMUL_PACKED_ROWS * column_bytes;
    if (!plan->pack_b) return;
    int64_t width = divide_up(divide_up(plan->n, plan->lanes), plan->column_pieces) * plan->lanes;
    int64_t panel_bytes = round_up(width, plan->panel) * plan->depth * plan->size;
    plan->b_bytes =
        plan->method == MATMUL_DOTS ? plan->n * column_bytes : round_up(panel_bytes, MEMORY_ALIGNMENT);
}

void matmul_make_plan(matmul_plan *plan, const product *p, int threads) {
    const struct tile_kernels *kernels = tile_kernels();
    int64_t size = dtype_size(p->dtype), batch_count = product_batch_count(p);
    *plan = (matmul_plan){
        .kernels = kernels,
        .size = size,
        .lanes = kernels->vector_bytes / size,
        .panel = kernels->vector_bytes / size * kernels->vectors,
        .a = in_bytes(p->a, size),
        .b = in_bytes(p->b, size),
        .out = in_bytes(p->out, size),
        .m = p->m,
        .n = p->n,
        .k = p->k,
    };
    choose_method(plan);
    choose_parts(plan, batch_count);
    choose_packing(plan);
    choose_pieces(plan, batch_count * plan->parts, threads);
    choose_room(plan);
}
