/* Direct convolution: summing each window's own products. */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"
#include "cpu/prefetch.h"

enum {
    MOST_PIXELS = 17 * TILE_ROWS,
    NEAR_BYTES = 128 << 10, /* of the weights that all a piece's strips pass over before the next */
    BUFFERED_COLUMNS = 256,
};

/* A few panels stay in the cache while all the strips pass over them, and ask for the next few. */
static void multiply_slice(const convolution_job *job, convolution_piece piece, window_strip w,
                           const float *next_slice) {
    window_kernel *kernel = convolution_kernels()->dense;
    const uintptr_t *table = w.table;
    const float *weights = w.weights;
    int64_t depth = w.runs * w.length, row_bytes = job->panel * FLOAT_BYTES;
    int64_t panels = larger(NEAR_BYTES / (depth * row_bytes), 1),
            columns = convolution_whole_columns(job, piece.columns);
    even_parts strips = even_parts_of(piece.rows, TILE_ROWS);
    w.ahead.step = smaller(divide_up(row_bytes, strips.count), LINE_BYTES);
    for (w.column = 0; w.column < columns; w.column += w.columns) {
        w.columns = smaller(panels * job->panel, columns - w.column);
        w.weights = weights + w.column / job->panel * job->panel_step;
        w.ahead.next = (const char *)(w.column + w.columns < columns ? w.weights + panels * job->panel_step
                                                                     : next_slice);
        w.table = table;
        w.row = 0;
        for (int64_t strip = 0; strip < strips.count; strip++) {
            w.rows = even_part(strips, strip);
            kernel(&w);
            w.row += w.rows;
            w.table += w.runs * TILE_ROWS;
            w.ahead.next += depth * w.ahead.step;
        }
    }
}

static void multiply_narrow_slice(const convolution_job *job, convolution_piece piece, window_strip w) {
    even_parts strips = even_parts_of(piece.rows, TILE_ROWS);
    w.panel_step /= job->outputs;
    w.columns = piece.columns;
    for (int64_t strip = 0; strip < strips.count; strip++, w.row += w.rows, w.table += w.runs * TILE_ROWS) {
        w.rows = even_part(strips, strip);
        convolution_kernels()->narrow(&w);
    }
}

bool convolution_sum_windows(const convolution_job *job, const window_plan *plan, convolution_piece piece,
                             const tile_epilogue *fused, char *room) {
    const float *weights = convolution_weights_at(job, piece.group, piece.column);
    uintptr_t *table = (uintptr_t *)room;
    for (int64_t index = 0, depth = plan->runs * plan->length; index < plan->slices; index++) {
        if (scope_should_stop(job->s)) return false;
        window_slice slice = convolution_slice_at(plan, index);
        convolution_fill_table(job, plan, piece, slice, TILE_ROWS, table);
        int64_t k = slice.start, end = k + slice.runs * slice.length;
        tile_epilogue e = {fused->out, {fused->out}, k > 0, fused->relu && end == depth};
        for (int i = 0; i < fused->addend_count && end == depth; i++)
            e.addends[e.addend_count++] = fused->addends[i];
        window_strip w = {table,
                          0,
                          slice.runs,
                          slice.length,
                          weights + k * (job->narrow ? 1 : job->panel),
                          job->panel_step,
                          .fused = &e};
        if (job->narrow)
            multiply_narrow_slice(job, piece, w);
        else
            multiply_slice(job, piece, w, weights + end % depth * job->panel);
    }
    return true;
}

typedef struct {
    const convolution_job *job;
    window_plan plan;
    convolution_cut cut;
    char *room; /* by thread: for the windows, and then for the sums */
    int64_t window_bytes, room_bytes;
} window_tasks;

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const window_tasks *t = context;
    const convolution_job *job = t->job;
    char *room = t->room + worker * t->room_bytes;
    for (int64_t task = begin; task < end; task++) {
        convolution_piece p = convolution_piece_at(job, &t->cut, task);
        int64_t column = p.group * job->outputs + p.column;
        block buffer = {room + t->window_bytes, convolution_whole_columns(job, p.columns) * FLOAT_BYTES,
                        FLOAT_BYTES};
        tile_epilogue fused = convolution_tile_epilogue(job, buffer, p.row, column);
        if (!convolution_sum_windows(job, &t->plan, p, &fused, room)) return;
        convolution_finish(job, buffer, p.row, p.rows, column, p.columns);
    }
}

void convolution_by_windows(tn_scope *s, const convolution_job *job) {
    window_tasks t = {job, convolution_plan_windows(s, job), .room = NULL};
    int64_t most_panels = job->in_place ? job->panels : BUFFERED_COLUMNS / job->panel;
    /* Where each channel of the result is a run of its own, memory takes long ones much faster. */
    int64_t most_pixels = job->y.channel_step == FLOAT_BYTES ? MOST_PIXELS : 4L * MOST_PIXELS;
    t.cut = convolution_cut_up(job, job->pixels, most_pixels, most_panels, t.plan.runs * t.plan.length,
                               job->panel);
    int64_t rows = divide_up(job->pixels, t.cut.row_pieces),
            panels = divide_up(job->panels, t.cut.panel_pieces);
    t.window_bytes = convolution_table_bytes(&t.plan, rows);
    t.room_bytes = t.window_bytes +
                   (job->in_place ? 0 : round_up(rows * panels * job->panel * FLOAT_BYTES, MEMORY_ALIGNMENT));
    t.room = convolution_room(s, &t.cut, t.room_bytes);
    pool_run_cancellable(s, t.cut.tasks, t.cut.grain, run_pieces, &t);
}
