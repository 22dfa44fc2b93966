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
    PAIRED_SIDE = 32,        /* a thinner product is bound by memory, and gains nothing from pairs */
    SYMMETRIC_SIDE = 32,     /* a smaller or shallower product saves less than mirroring costs */
    SYMMETRIC_DEPTH = 128,
    PART_DEPTH = 4096,
    MOST_PARTS = 64,
    LONG_SIDE = 512,            /* results enough along one side to share out without cutting k */
    BUFFERED_BYTES = 256 << 10, /* of a piece's sums */
    FEWEST_WEIGHT_BYTES = 16 << 10,
    MOST_WEIGHT_BYTES = 192 << 10, /* of the panels that a task reads in place */
    TASK_WORK = 1 << 18,           /* multiplications that are worth another thread */
    LONG_WORK = 1 << 26,           /* a task past this is cut further, in case one thread falls behind */
};

static void transpose(matmul_plan *plan) {
    matrix a = plan->a;
    int64_t m = plan->m;
    plan->a = matrix_transposed(plan->b);
    plan->b = matrix_transposed(a);
    plan->out = matrix_transposed(plan->out);
    plan->m = plan->n;
    plan->n = m;
    plan->transposed = true;
}

static bool rows_are_contiguous(const matrix *m) {
    return !m->encoding && m->elements.column_stride == dtype_size(m->dtype);
}

static bool columns_are_contiguous(const matrix *m) {
    return !m->encoding && m->elements.row_stride == dtype_size(m->dtype);
}

static bool suits_pairs(const matmul_plan *plan) {
    return plan->a.dtype == TN_BF16 && plan->b.dtype == TN_BF16 && plan->dtype == TN_F32 &&
           smaller(plan->m, smaller(plan->n, plan->k)) >= PAIRED_SIDE && isa_has(ISA_DOT_BF16);
}

static bool is_symmetric(const matmul_plan *plan) {
    block a = plan->a.elements, b = plan->b.elements;
    return a.data == b.data && a.row_stride == b.column_stride && a.column_stride == b.row_stride &&
           plan->m == plan->n && plan->a.dtype == plan->b.dtype && !plan->a.encoding && !plan->b.encoding &&
           plan->n >= SYMMETRIC_SIDE && plan->k >= SYMMETRIC_DEPTH;
}

/* For many rows it is worth widening a weight once, and packing rows that cannot be read in place. */
static bool suits_panels(const matmul_plan *plan) {
    if (encoding_is_quantised(plan->b.encoding)) return true;
    if (plan->m <= PACKED_ROWS) return !suits_pairs(plan);
    return plan->b.dtype == TN_F32 && matmul_reads_rows_in_place(plan);
}

/* A thin product is bound by reading its large operand, so that one is read in place, along its memory. */
static void choose_method(matmul_plan *plan) {
    int64_t thin = plan->k >= 2 * plan->tiles.lanes ? plan->tiles.lanes / 2 : 0;
    if (plan->a.encoding && !plan->a.transposed && !matmul_has_panels(plan)) transpose(plan);
    if (matmul_has_panels(plan)) {
        if (suits_panels(plan)) plan->method = MATMUL_PANELS;
    } else if (plan->transposed) {
        return;
    } else if (plan->n <= thin && rows_are_contiguous(&plan->a)) {
        plan->method = MATMUL_DOTS;
    } else if (plan->m <= thin && columns_are_contiguous(&plan->b)) {
        plan->method = MATMUL_DOTS;
        transpose(plan);
    } else if (plan->n == 1 && columns_are_contiguous(&plan->a) && columns_are_contiguous(&plan->out)) {
        transpose(plan);
    }
}

/* The length of the fewest equal steps, of at most `most`, that cover `total`. */
static int64_t even_step(int64_t total, int64_t most) {
    return total <= most ? total : divide_up(total, divide_up(total, most));
}

/* The least depth of a part, or 0 if k is not to be cut. */
static int64_t least_part_depth(const matmul_plan *plan, int64_t batch_count) {
    int64_t side = larger(plan->m, plan->n);
    if (plan->k < 2L * PART_DEPTH || plan->method == MATMUL_PANELS || plan->buffered) return 0;
    if (plan->symmetric || batch_count * plan->m * plan->n <= MATMUL_FEW_RESULTS)
        return side < LONG_SIDE ? PART_DEPTH : 0;
    /* A weight's gradient over many rows. Each cut of `out` would read one operand from memory again. */
    return batch_count == 1 && side <= LONG_SIDE ? 2 * SLICE_DEPTH : 0;
}

static void choose_parts(matmul_plan *plan, int64_t batch_count) {
    int64_t least = least_part_depth(plan, batch_count);
    plan->part_depth =
        least ? round_up(divide_up(plan->k, smaller(plan->k / least, MOST_PARTS)), STEP) : plan->k;
    plan->parts = least ? divide_up(plan->k, plan->part_depth) : 1;
}

static void choose_packing_for_dots(matmul_plan *plan) {
    plan->pack_a = dtype_working(plan->a.dtype) != plan->dtype;
    plan->pack_b = plan->b.dtype != plan->dtype || !columns_are_contiguous(&plan->b);
    plan->depth = smaller(plan->part_depth, plan->pack_a ? SLICE_DEPTH : DOT_DEPTH);
}

static void choose_packing_for_tiles(matmul_plan *plan) {
    const tiles *with = &plan->tiles;
    plan->depth = even_step(plan->part_depth, (int64_t)SLICE_DEPTH << plan->paired);
    if (plan->b.encoding || plan->paired) plan->depth = round_up(plan->depth, STEP);
    bool far_columns = magnitude(plan->a.elements.column_stride) > NEAR_BYTES / plan->depth;
    plan->pack_a = plan->a.dtype != plan->dtype || plan->a.encoding || (plan->n > with->panel && far_columns);
    if (plan->b.encoding) {
        plan->pack_b = !(plan->paired && matmul_has_panels(plan));
        return;
    }
    int64_t row_bytes = magnitude(plan->b.elements.row_stride);
    bool near = row_bytes <= with->panel * with->size || row_bytes <= NEAR_BYTES / plan->depth;
    bool streams = rows_are_contiguous(&plan->b) && plan->m <= 2L * TILE_ROWS;
    plan->pack_b = plan->b.dtype != plan->dtype || !rows_are_contiguous(&plan->b) || !(near || streams);
    if (streams && !near && row_bytes >= STREAM_ROW_BYTES && plan->n > with->panel)
        plan->depth = smaller(plan->depth, STREAM_DEPTH);
}

/* Cuts `out` once more. Cutting columns repeats the packing of `a`, and cutting rows that of `b`. */
static bool cut_again(matmul_plan *plan) {
    int64_t height = plan->m / plan->row_pieces, width = plan->n / plan->column_pieces;
    bool rows_allow = height >= 4L * TILE_ROWS, columns_allow = width >= 2 * plan->tiles.panel;
    int64_t column_bias = (plan->pack_b || plan->b.encoding) && !plan->pack_a ? 4 : 1;
    if (columns_allow && (!rows_allow || width * column_bias > height))
        plan->column_pieces++;
    else if (rows_allow)
        plan->row_pieces++;
    return rows_allow || columns_allow;
}

/* The most that a piece has, of a side that is cut at multiples of `unit`. */
static int64_t longest_piece(int64_t side, int64_t unit, int64_t pieces) {
    return divide_up(divide_up(side, unit), pieces) * unit;
}

/* The fewest pieces for which a slice of `b`, and the sums if they are buffered, stay in the cache. */
static void cut_for_cache(matmul_plan *plan) {
    const tiles *with = &plan->tiles;
    plan->row_unit = TILE_ROWS;
    plan->down = plan->n > plan->m;
    plan->column_unit = plan->b.encoding ? with->panel : with->lanes;
    plan->row_pieces = plan->column_pieces = 1;
    int64_t most_bytes = (with->kernels->cache_bytes << plan->paired) / plan->depth;
    /* A slice that a strip or two pass over is packed into the first cache. */
    if (plan->pack_b && plan->m <= 2L * TILE_ROWS) most_bytes /= 8;
    if (plan->buffered && plan->m > 2L * TILE_ROWS) most_bytes = smaller(most_bytes, 256 * with->size);
    if (plan->method == MATMUL_TILES && plan->n * with->size > most_bytes)
        plan->column_pieces = divide_up(plan->n * with->size, larger(most_bytes, with->panel * with->size));
    if (!plan->buffered) return;
    int64_t row_bytes = longest_piece(plan->n, plan->column_unit, plan->column_pieces) * with->size;
    plan->row_pieces = divide_up(plan->m, larger(BUFFERED_BYTES / row_bytes, 2L * TILE_ROWS));
}

static void choose_pieces(matmul_plan *plan, int64_t matrices, int threads) {
    /* Reading an element costs as much as several multiplications, however thin the other operand is. */
    double work = (double)(plan->m + 4) * (double)(plan->n + 4) * (double)(plan->part_depth + 4);
    cut_for_cache(plan);
    for (;;) {
        int64_t pieces = plan->row_pieces * plan->column_pieces;
        double each = work / (double)pieces;
        plan->tasks = matrices * pieces;
        plan->grain = each < TASK_WORK ? (int64_t)(TASK_WORK / each) + 1 : 1;
        if (threads == 1 || each < 2 * TASK_WORK || plan->tasks >= 8L * threads) return;
        if (plan->symmetric && plan->parts >= 2L * threads) return;
        /* The pieces of a triangle are not alike, so it takes more of them to even out. */
        bool even = plan->tasks % threads == 0 && (!plan->symmetric || pieces == 1);
        if ((even && each <= LONG_WORK) || !cut_again(plan)) return;
    }
}

/*
 * Rows pass over the weight in groups. One group streams it, in few long pieces, since each starts with a
 * wait for memory. For more groups, a quantised weight stays in the cache; a packed one is larger than its
 * rows, so they stay.
 */
static void choose_panel_pieces(matmul_plan *plan, int threads) {
    enum { STREAMED_BYTES = 512 << 10, STREAMED_PANELS = 8, MOST_SUMS = 16384 };
    bool quantised = encoding_is_quantised(plan->b.encoding);
    plan->row_unit = quantised ? PANEL_ROWS : TILE_ROWS;
    plan->column_unit = plan->tiles.panel;
    plan->row_pieces = divide_up(plan->m, quantised ? PANEL_ROWS : PACKED_ROWS);
    plan->down = quantised;
    int64_t panel_bytes = matrix_panel_bytes(&plan->b), panels = divide_up(plan->n, plan->tiles.panel);
    int64_t rows = divide_up(plan->m, plan->row_pieces);
    int64_t most = quantised && plan->row_pieces > 1 ? larger(MOST_WEIGHT_BYTES / panel_bytes, 1)
                                                     : larger(STREAMED_BYTES / panel_bytes, STREAMED_PANELS);
    most = smaller(most, MOST_SUMS / (rows * plan->tiles.panel));
    int64_t fewest = divide_up(FEWEST_WEIGHT_BYTES, panel_bytes * rows), pieces = divide_up(panels, most);
    if (plan->row_pieces < 4L * threads) pieces = round_up(pieces, threads);
    plan->column_pieces = smaller(pieces, larger(panels / fewest, divide_up(panels, most)));
    plan->tasks = plan->row_pieces * plan->column_pieces;
    plan->grain = 1;
}

static void choose_room(matmul_plan *plan) {
    if (!plan->pack_a && !plan->pack_b && !plan->buffered) return;
    const tiles *with = &plan->tiles;
    int64_t column_bytes = round_up(plan->depth * with->size >> plan->paired, MEMORY_ALIGNMENT);
    int64_t width = longest_piece(plan->n, plan->column_unit, plan->column_pieces);
    int64_t height = smaller(plan->m, longest_piece(plan->m, plan->row_unit, plan->row_pieces));
    /* An odd number of lines to a row keeps the rows in different sets of the cache. */
    if (plan->pack_a) plan->a_bytes = MATMUL_PACKED_ROWS * (column_bytes | MEMORY_ALIGNMENT);
    if (plan->pack_b)
        plan->b_bytes = (plan->method == MATMUL_DOTS ? plan->n : round_up(width, with->panel)) * column_bytes;
    if (plan->buffered) plan->sum_bytes = round_up(height * width * with->size, MEMORY_ALIGNMENT);
}

void matmul_make_plan(matmul_plan *plan, const product *p, int threads) {
    int64_t batch_count = product_batch_count(p);
    *plan = (matmul_plan){
        .tiles = tiles_for(p->dtype),
        .dtype = p->dtype,
        .a = matrix_of(p->a, p->m, p->k),
        .b = matrix_of(p->b, p->k, p->n),
        .out = matrix_of(p->out, p->m, p->n),
        .m = p->m,
        .n = p->n,
        .k = p->k,
    };
    choose_method(plan);
    plan->paired = suits_pairs(plan);
    if (plan->paired) plan->tiles.set = plan->tiles.kernels->pairs;
    plan->buffered = p->epilogue || p->out.dtype != p->dtype ||
                     (plan->method != MATMUL_DOTS && !rows_are_contiguous(&plan->out));
    plan->symmetric = batch_count == 1 && plan->method == MATMUL_TILES && !plan->buffered && !plan->paired &&
                      is_symmetric(plan);
    choose_parts(plan, batch_count);
    if (plan->method == MATMUL_PANELS) {
        choose_panel_pieces(plan, threads);
    } else {
        (plan->method == MATMUL_DOTS ? choose_packing_for_dots : choose_packing_for_tiles)(plan);
        choose_pieces(plan, batch_count * plan->parts, threads);
    }
    choose_room(plan);
}
