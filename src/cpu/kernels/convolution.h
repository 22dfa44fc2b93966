/*
 * The kernels of convolution, in f32. They have the product's tile: a row is a pixel, and vectors run along a
 * panel of outputs. Weights lie as those of a packed encoding do, with a panel's outputs side by side.
 */
#ifndef TENON_CPU_KERNELS_CONVOLUTION_H
#define TENON_CPU_KERNELS_CONVOLUTION_H

#include "base/arithmetic.h"
#include "cpu/kernels/tile.h"

/* What becomes of sums while they are still in registers. All rows are contiguous. */
typedef struct {
    block out;
    block addends[3]; /* added in this order; the first may be `out` */
    int addend_count;
    bool relu;
} tile_epilogue;

/* Memory that a kernel asks for as it goes: `step` bytes further on for each element of the depth. */
typedef struct {
    const char *next;
    int64_t step;
} look_ahead;

/* The fewest parts of at most so many rows. They are even, since a tile of one row takes as long as one of
 * four. */
typedef struct {
    int64_t count, least, longer;
} even_parts;

static inline even_parts even_parts_of(int64_t total, int64_t most) {
    int64_t count = divide_up(total, most);
    return (even_parts){count, total / count, total % count};
}

static inline int64_t even_part(even_parts parts, int64_t index) {
    return parts.least + (index < parts.longer);
}

/*
 * The windows of a strip of pixels times some panels. A window is `runs` runs of memory, each of `length`.
 *
 * A depthwise window is `runs` rows of `length` taps instead. Each tap has its entries in the table, and an
 * element for each column from `shift` bytes past their addresses on. It asks for what lies `ahead.step` past
 * that.
 */
typedef struct {
    const uintptr_t *table; /* [runs][TILE_ROWS], with a readable address even for a row that is not there */
    uintptr_t shift;
    int64_t runs, length;
    const float *weights;
    int64_t panel_step; /* in floats */
    look_ahead ahead;   /* for the first panel; each of the others asks as much further on as it lies */
    const tile_epilogue *fused;
    int64_t row, rows, column, columns; /* in the tile epilogue. The columns are whole vectors. */
    bool slides; /* each tap of a depthwise window reads what the one before does in the next window */
} window_strip;

typedef void window_kernel(const window_strip *w);

/* Sets `sums` [runs][length][panel] to the products of `dy` [pixels][panel] with each element of their
 * windows. */
typedef struct {
    float *sums;
    const uintptr_t *table; /* [runs][pixels] */
    const float *dy;
    int64_t runs, length, pixels;
    bool add; /* to `sums` instead */
} run_sums;

enum { SUMMED_TAPS = 5 }; /* at once; 9, 25 and 49 taps then waste little */

/* Adds to `sums` [taps][panel] the products of pixels of `dy` with those of `x` that each tap reads. */
typedef struct {
    float *sums;
    const int64_t *offsets; /* of each tap in `x`, in bytes, with 0 up to a multiple of SUMMED_TAPS */
    block x, dy;            /* of pixels; the first tap's, for `x` */
    int64_t taps, rows, columns;
    int64_t channels; /* at most a panel; whole vectors of them are read */
} tap_sums;

enum { PLANE_ROWS = 5 }; /* which leaves registers for three weights */

/* One channel's windows, with steps of 1, over a band that holds their padding. */
typedef struct {
    block out;
    const float *band; /* readable as if `rows` were a multiple of PLANE_ROWS */
    int64_t pitch;
    const float *weights;                          /* a panel apart */
    int64_t taps_down, taps_across, rows, columns; /* the columns are at least half a panel */
    float bias;
    bool relu;
} plane_product;

struct convolution_kernels {
    window_kernel *dense, *depthwise;
    /*
     * For too few outputs to fill vectors, which then run along the runs and must divide them. Each column's
     * weights are a row, `panel_step` from the next. The columns are any number, and the only addend is
     * `out`.
     */
    window_kernel *narrow;
    void (*plane)(const plane_product *p);
    void (*sum_runs)(const run_sums *r);
    void (*sum_taps)(const tap_sums *t);
    /* Takes sums, whose rows are padded to whole vectors, through the epilogue. */
    void (*finish_rows)(const tile_epilogue *e, block sums, int64_t rows, int64_t columns);
    /* Copies a whole panel of each of `count` pixels, `step` bytes apart, to follow each other. */
    void (*gather_panels)(float *to, const char *from, int64_t step, int64_t count);
};

DECLARE_KERNELS(struct convolution_kernels, convolution_kernels)

/*
 * Winograd's F(4 x 4, 3 x 3) makes a square of 4 x 4 results from a square of 6 x 6 pixels, with one product
 * at each of 36 points. Channels go in slices of `depth`, so that a row of points' weights stays in the first
 * cache.
 */
enum { WINOGRAD_RESULTS = 4, WINOGRAD_SIDE = 6, WINOGRAD_POINTS = 36 };

/* Some squares times one panel, for one slice. Steps are in floats. */
typedef struct {
    float *sums;                   /* [point][square][panel] */
    const float *squares;          /* [point][square][depth] */
    int64_t sum_step, square_step; /* from point to point */
    const float *weights;          /* of the first tap: [channel][panel] */
    int64_t tap_step;
    const float *next_weights; /* those of the next call, to ask for meanwhile */
    float *room;               /* for WINOGRAD_SIDE times `depth` + 1 rows of a panel */
    int64_t count, channels;   /* of squares, and in this slice */
    bool add;
} winograd_product;

struct winograd_kernels {
    int64_t depth;
    /* Transforms one square, whose channels are whole vectors, into [slice][point][...]. */
    void (*transform_pixels)(float *to, int64_t point_step, const float *const pixels[WINOGRAD_POINTS],
                             int64_t channels);
    /* For each pixel, the sum of its channels' magnitudes. */
    void (*measure_pixels)(float *sizes, const float *const pixels[WINOGRAD_POINTS], int64_t channels);
    void (*multiply)(const winograd_product *p);
    /*
     * Transforms a square's sums back, and finishes `rows` by `width` results from row `row` of the tile
     * epilogue on, where an image's rows are `pitch` apart. Returns false if a sum is not finite, and the
     * results worthless.
     */
    bool (*transform_sums)(const float *sums, int64_t point_step, const tile_epilogue *e, int64_t row,
                           int64_t pitch, int rows, int width, int64_t columns);
};

DECLARE_KERNELS(struct winograd_kernels, winograd_kernels)

#endif
