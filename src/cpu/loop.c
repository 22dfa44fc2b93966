/* The strided loop: planning it, walking it and evaluating a tile. */
#include "cpu/loop.h"

#include "backend/complex_steps.h"
#include "base/arithmetic.h"
#include "cpu/kernels/complex.h"
#include "cpu/kernels/runs.h"
#include "cpu/prefetch.h"

#include <string.h>

map_kernel *loop_kernel(const program *p, const program_step *step) {
    tn_dtype operand = p->steps[step->arguments[0]].dtype;
    switch (step->kind) {
    case STEP_CAST: return cast_kernels()->casts[operand][step->dtype];
    case STEP_SELECT: return cast_kernels()->selects[dtype_size(step->dtype)];
    case STEP_APPLY:
        return (step_is_complex(p->steps, step) ? complex_kernel : formula_kernel)(step->operation, operand);
    case STEP_DERIVE: return formula_kernels_for(operand)->gradients[step->operation][step->index];
    default: return NULL;
    }
}

/* Gives each step a buffer. Inputs and constants keep theirs from tile to tile; the rest are used again. */
void loop_open(loop *l, const program *p) {
    l->program = p;
    l->copies = copy_kernels();
    uint8_t last_use[PROGRAM_STEPS], busy_until[PROGRAM_STEPS];
    for (int i = 0; i < p->step_count; i++)
        for (int k = 0; k < STEP_ARGUMENTS && !step_is_leaf(&p->steps[i]); k++)
            last_use[p->steps[i].arguments[k]] = (uint8_t)i;
    for (int i = 0; i < p->output_count; i++)
        last_use[p->results[i]] = PROGRAM_STEPS;

    int buffers = 0;
    l->widest = 1;
    for (int i = 0; i < p->step_count; i++) {
        bool leaf = step_is_leaf(&p->steps[i]);
        int buffer = leaf ? buffers : 0;
        while (buffer < buffers && busy_until[buffer] >= i)
            buffer++;
        buffers += buffer == buffers;
        busy_until[buffer] = leaf ? PROGRAM_STEPS : last_use[i];
        l->steps[i] = (loop_step){loop_kernel(p, &p->steps[i]), buffer};
        l->widest = larger(l->widest, dtype_size(p->steps[i].dtype));
    }
    l->capacity =
        (LOOP_BUFFER_BYTES / (int)larger(buffers, 1) / 128 * 128) >> __builtin_ctzll((uint64_t)l->widest);
}

static void cut_axis(loop *l, int axis, nest_axis *whole, int64_t tile) {
    nest_copy_axis(&l->nest, whole, &l->nest.axes[axis]);
    l->nest.axes[axis].size = whole->size == tile ? 1 : divide_up(whole->size, tile);
    for (int k = 0; k < l->nest.operand_count; k++)
        l->nest.axes[axis].strides[k] *= tile;
}

int64_t loop_cut(loop *l, int row_axis, int column_axis, int64_t tile_rows, int64_t tile_columns) {
    l->row_axis = row_axis;
    l->column_axis = column_axis;
    l->tile_rows = smaller(larger(tile_rows, 1), l->nest.axes[row_axis].size);
    l->tile_columns = smaller(larger(tile_columns, 1), l->nest.axes[column_axis].size);
    cut_axis(l, row_axis, &l->rows, l->tile_rows);
    cut_axis(l, column_axis, &l->columns, l->tile_columns);
    l->buffer_step = round_up(l->tile_rows * l->tile_columns * l->widest, 64);
    for (int k = 0; k < l->nest.operand_count; k++) {
        int64_t size = l->nest.element_sizes[k];
        bool rows_follow = l->tile_columns == l->columns.size && l->rows.strides[k] == l->columns.size * size;
        l->in_one_run[k] =
            (l->columns.strides[k] == size || l->columns.size == 1) && (l->tile_rows == 1 || rows_follow);
    }
    return nest_count(&l->nest, 0, l->nest.rank);
}

void loop_start(loop_cursor *c, const loop *l) {
    c->loop = l;
    c->constants_filled = 0;
    for (int k = 0; k < l->program->input_count; k++)
        c->gathered[k].rows = 0;
}

static void measure_tile(loop_cursor *c) {
    const loop *l = c->loop;
    c->rows = smaller(l->tile_rows, l->rows.size - c->indices[l->row_axis] * l->tile_rows);
    c->columns = smaller(l->tile_columns, l->columns.size - c->indices[l->column_axis] * l->tile_columns);
}

static void move_along(loop_cursor *c, int axis, int64_t distance) {
    c->indices[axis] += distance;
    for (int k = 0; k < c->loop->nest.operand_count; k++)
        c->offsets[k] += distance * c->loop->nest.axes[axis].strides[k];
}

void loop_seek(loop_cursor *c, int64_t tile) {
    const loop *l = c->loop;
    memset(c->offsets, 0, sizeof c->offsets);
    for (int axis = l->nest.rank - 1; axis >= 0; axis--) {
        c->indices[axis] = 0;
        if (!tile) continue;
        move_along(c, axis, tile % l->nest.axes[axis].size);
        tile /= l->nest.axes[axis].size;
    }
    measure_tile(c);
}

void loop_advance(loop_cursor *c) {
    int axis = c->loop->nest.rank - 1;
    for (; axis >= 0 && c->indices[axis] + 1 == c->loop->nest.axes[axis].size; axis--)
        if (c->indices[axis]) move_along(c, axis, -c->indices[axis]);
    if (axis >= 0) move_along(c, axis, 1);
    measure_tile(c);
}

static void gather(loop_cursor *c, int input, char *buffer, bool own_buffer) {
    loop_window wanted = {c->offsets[input], c->rows, c->columns}, *held = &c->gathered[input];
    if (held->rows >= wanted.rows && held->offset == wanted.offset && held->columns == wanted.columns) return;
    if (own_buffer) *held = wanted;
    int64_t size = c->loop->nest.element_sizes[input];
    c->loop->copies->copy[size]((block){buffer, c->columns * size, size}, loop_block(c, input), c->rows,
                                c->columns);
}

void loop_evaluate(loop_cursor *c, void *into) {
    const loop *l = c->loop;
    int64_t count = c->rows * c->columns;
    for (int i = 0, last = l->program->step_count - 1; i <= last; i++) {
        const program_step *step = &l->program->steps[i];
        if (step->kind == STEP_INPUT && l->in_one_run[step->index]) {
            c->values[i] = l->nest.bases[step->index] + c->offsets[step->index];
            continue;
        }
        char *buffer = i == last && into ? into : c->buffers + l->steps[i].buffer * l->buffer_step;
        c->values[i] = buffer;
        if (step->kind == STEP_INPUT) {
            gather(c, step->index, buffer, buffer != into);
        } else if (step->kind != STEP_CONSTANT) {
            const uint8_t *in = step->arguments;
            l->steps[i].kernel(buffer, c->values[in[0]], c->values[in[1]], c->values[in[2]], c->values[in[3]],
                               count);
        } else if (count > c->constants_filled || buffer == into) {
            int64_t size = dtype_size(step->dtype);
            l->copies->copy[size]((block){buffer, 0, size}, (block){(char *)&step->constant, 0, 0}, 1, count);
        }
    }
    c->constants_filled = larger(c->constants_filled, count);
}

/* The whole tiles that follow the present one along the axis that moves next, which goes to `axis`. */
static int64_t tiles_ahead(const loop_cursor *c, int *axis) {
    const loop *l = c->loop;
    for (*axis = l->nest.rank - 1; *axis > 0 && l->nest.axes[*axis].size == 1;)
        --*axis;
    int64_t whole = *axis == l->column_axis ? l->columns.size / l->tile_columns
                    : *axis == l->row_axis  ? l->rows.size / l->tile_rows
                                            : l->nest.axes[*axis].size;
    return whole - c->indices[*axis] - 1;
}

/* An input that differs from one tile to the next. */
typedef struct {
    const void **value;
    block tile;
    int64_t step, size;
    bool in_place;
    run_copy_kernel *copy_row; /* NULL unless that can gather the tile */
    int64_t column_step;
} moving_input;

static int find_moving_inputs(loop_cursor *c, const int64_t *steps, moving_input *inputs) {
    const loop *l = c->loop;
    int count = 0;
    for (int i = 0; i < l->program->step_count; i++) {
        int k = l->program->steps[i].index;
        if (l->program->steps[i].kind != STEP_INPUT || !steps[k]) continue;
        int64_t size = l->nest.element_sizes[k];
        inputs[count++] = (moving_input){&c->values[i],
                                         loop_block(c, k),
                                         steps[k],
                                         size,
                                         l->in_one_run[k],
                                         c->rows == 1 ? run_kernels()->copy[size] : NULL,
                                         l->columns.strides[k] / size};
        c->gathered[k].rows = 0;
    }
    return count;
}

static ALWAYS_INLINE void move_input(const loop_cursor *c, moving_input *in, bool streams) {
    char *data = in->tile.data += in->step, *buffer = (char *)*in->value;
    if (in->in_place) {
        *in->value = data;
        if (streams) prefetch_lines(data, 2L * FETCH_AHEAD_BYTES, c->columns * in->size);
    } else if (in->copy_row) {
        in->copy_row(buffer, 1, data, in->column_step, c->columns);
    } else {
        c->loop->copies->copy[in->size]((block){buffer, c->columns * in->size, in->size}, in->tile, c->rows,
                                        c->columns);
    }
}

int64_t loop_repeat(loop_cursor *c, int64_t most, bool streams) {
    const loop *l = c->loop;
    const program *p = l->program;
    int axis, last = p->step_count - 1, call_count = 0;
    int64_t tiles = smaller(most, tiles_ahead(c, &axis)), count = c->rows * c->columns;
    if (tiles < 2) return 0;
    const int64_t *steps = l->nest.axes[axis].strides;
    moving_input inputs[PROGRAM_INPUTS];
    int input_count = find_moving_inputs(c, steps, inputs);
    uint8_t calls[PROGRAM_STEPS];
    for (int i = 0; i <= last; i++)
        if (!step_is_leaf(&p->steps[i])) calls[call_count++] = (uint8_t)i;
    char *to = loop_block(c, p->input_count).data;
    size_t bytes = (size_t)(count * l->nest.element_sizes[p->input_count]);
    const struct run_kernels *runs = run_kernels();
    for (int64_t tile = 0; tile < tiles; tile++) {
        for (int k = 0; k < input_count; k++)
            move_input(c, &inputs[k], streams);
        to += steps[p->input_count];
        if (!streams) c->values[last] = to;
        for (const uint8_t *i = calls; i < calls + call_count; i++) {
            const uint8_t *in = p->steps[*i].arguments;
            l->steps[*i].kernel((void *)c->values[*i], c->values[in[0]], c->values[in[1]], c->values[in[2]],
                                c->values[in[3]], count);
        }
        if (streams) runs->stream(to, c->values[last], bytes);
    }
    move_along(c, axis, tiles);
    return tiles;
}
