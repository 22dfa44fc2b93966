/*
 * The one strided loop. It cuts two of a program's merged axes into tiles that fit the first-level
 * cache, and runs the steps tile by tile. An operand that does not lie in one run is first copied into one,
 * so kernels never see a stride, a broadcast or a second dtype.
 */
#ifndef TENON_CPU_LOOP_H
#define TENON_CPU_LOOP_H

#include "backend/nest.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/map.h"

#include <stdalign.h>

enum { LOOP_BUFFER_BYTES = 32 << 10 };

typedef struct {
    map_kernel *kernel;
    int buffer;
} loop_step;

typedef struct {
    const program *program;
    const struct copy_kernels *copies;
    nest nest; /* once cut, the two tiled axes count tiles */

    int64_t capacity;    /* the most elements in a tile that needs buffers */
    int64_t widest;      /* the largest element of any step */
    int64_t buffer_step; /* bytes from one buffer to the next */
    loop_step steps[PROGRAM_STEPS];

    int row_axis, column_axis;
    nest_axis rows, columns; /* those two axes before the cut */
    int64_t tile_rows, tile_columns;
    bool in_one_run[NEST_OPERANDS]; /* whether a tile of the operand is contiguous */
} loop;

/* NULL for an input or a constant. */
map_kernel *loop_kernel(const program *p, const program_step *step);

/* Plans the program's steps. The caller makes the nest, and may rearrange its axes until the cut. */
void loop_open(loop *l, const program *p);

/* Chooses the tiles. Returns how many there are. */
int64_t loop_cut(loop *l, int row_axis, int column_axis, int64_t tile_rows, int64_t tile_columns);

typedef struct {
    int64_t offset, rows, columns;
} loop_window;

/* One thread's place in a loop, and its buffers. */
typedef struct {
    const loop *loop;
    int64_t rows, columns; /* of the present tile */
    int64_t indices[NEST_AXES];
    int64_t offsets[NEST_OPERANDS];
    loop_window
        gathered[PROGRAM_INPUTS]; /* what each input's buffer holds, which spares copying a broadcast again */
    int64_t constants_filled;
    const void *values[PROGRAM_STEPS]; /* each step's tile, row-major */
    alignas(64) char buffers[LOOP_BUFFER_BYTES];
} loop_cursor;

void loop_start(loop_cursor *c, const loop *l);
void loop_seek(loop_cursor *c, int64_t tile);
void loop_advance(loop_cursor *c);

/* The present tile of an operand. */
static inline block loop_block(const loop_cursor *c, int operand) {
    const loop *l = c->loop;
    return (block){l->nest.bases[operand] + c->offsets[operand], l->rows.strides[operand],
                   l->columns.strides[operand]};
}

/* Runs the steps on the present tile. The last goes to `into` rather than to a buffer, unless that is NULL
 * or the step is an input in one run. One cursor must always be given a place, or never. */
void loop_evaluate(loop_cursor *c, void *into);

/*
 * Having evaluated a tile, goes on through up to `most` further ones of its shape along one axis, at less
 * cost for each, and stops on the last. Returns how many that was. The one output must be in one run, and the
 * last step no leaf. With `streams` its tiles are streamed to the output; otherwise they are evaluated into
 * it.
 */
int64_t loop_repeat(loop_cursor *c, int64_t most, bool streams);

#endif
