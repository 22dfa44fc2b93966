/* Moving weights into and out of the panels that cpu/kernels/encoding.h describes. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"
#include "cpu/matrix.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The elements of each row of a panel that are encoded at once: a whole number of any encoding's blocks. */
enum { RUN_ELEMENTS = 1024 };

typedef struct {
    const struct encoding_kernels *kernels;
    matrix weight;
    int64_t rows, length, panel;
} panels;

static panels panels_of(const encoding_info *encoding, char *data, int64_t rows, int64_t length) {
    product_matrix weight = {.data = data, .dtype = encoding->dtype, .encoding = encoding};
    return (panels){encoding_kernels_for(encoding), matrix_of(weight, rows, length), rows, length,
                    encoding_panel()};
}

static panels panels_in(const tn_tensor *weight) {
    int64_t length = weight->storage->encoded_row;
    return panels_of(tensor_encoding(weight), weight->data, weight->count / length, length);
}

static char *panel_at(const panels *p, int64_t row, int64_t block_number) {
    return p->weight.elements.data + row / p->panel * matrix_panel_bytes(&p->weight) +
           block_number * p->weight.encoding->block_bytes * p->panel;
}

/* Moves one half or word of each of `rows` between a panel, where they are side by side, and a file. */
static inline void move_field(char *in_panel, char *in_file, int64_t row_stride, int64_t rows, size_t size,
                              bool to_file) {
    for (int64_t row = 0; row < rows; row++, in_panel += size, in_file += row_stride)
        memcpy(to_file ? in_file : in_panel, to_file ? in_panel : in_file, size);
}

static void reorder_first_words(const panels *p, char *words, int64_t stride, int64_t rows, bool back) {
    for (int64_t row = 0; row < rows && p->kernels->reorder; row++) {
        uint32_t word;
        memcpy(&word, words + row * stride, sizeof word);
        word = p->kernels->reorder(word, back);
        memcpy(words + row * stride, &word, sizeof word);
    }
}

/* Moves `count` blocks of each of `rows`. The columns of `file` are blocks. */
static inline void move_blocks(const panels *p, char *panel, block file, int64_t rows, int64_t count,
                               bool to_file) {
    int64_t bytes = file.column_stride, halves = p->kernels->halves, words = (bytes - 2 * halves) / 4;
    int64_t halves_at = p->kernels->halves_last ? 4 * words : 0, words_at = halves_at ? 0 : 2 * halves;
    for (int64_t i = 0; i < count; i++, panel += bytes * p->panel, file.data += bytes) {
        char *panel_words = panel + 2 * halves * p->panel;
        for (int64_t j = 0; j < halves; j++)
            move_field(panel + 2 * j * p->panel, file.data + halves_at + 2 * j, file.row_stride, rows, 2,
                       to_file);
        for (int64_t j = 0; j < words; j++)
            move_field(panel_words + 4 * j * p->panel, file.data + words_at + 4 * j, file.row_stride, rows, 4,
                       to_file);
        reorder_first_words(p, to_file ? file.data + words_at : panel_words, to_file ? file.row_stride : 4,
                            rows, to_file);
    }
}

typedef struct {
    panels to;
    matrix source;
    char *room; /* by thread: a run of a panel's rows as floats, and then as blocks */
    atomic_int_fast64_t first_bad_row;
} encoding_job;

static int64_t room_bytes(const panels *p) {
    return 2 * p->panel * RUN_ELEMENTS * (int64_t)sizeof(float);
}

static void report_bad_row(encoding_job *job, int64_t row) {
    int_fast64_t first = atomic_load(&job->first_bad_row);
    while (row < first && !atomic_compare_exchange_weak(&job->first_bad_row, &first, row))
        continue;
}

static bool are_finite(const float *values, int64_t count) {
    uint32_t carries = 0;
    for (int64_t i = 0; i < count; i++)
        carries |= (bits_of_f32(values[i]) & 0x7f800000) + 0x00800000;
    return !(carries >> 31);
}

static void check_scales(encoding_job *job, int64_t first_row, const char *panel, int64_t count) {
    const panels *p = &job->to;
    for (int64_t i = 0; i < count; i++) {
        const uint16_t *halves = (const uint16_t *)(panel + i * p->weight.encoding->block_bytes * p->panel);
        for (int64_t j = 0; j < p->kernels->halves * p->panel; j++)
            if ((halves[j] & 0x7c00) == 0x7c00) report_bad_row(job, first_row + j % p->panel);
    }
}

/* `count` elements from `column` on of some rows of the source, as blocks in a file's order. */
static block blocks_of(encoding_job *job, int64_t row, int64_t rows, int64_t column, int64_t count,
                       int worker) {
    const encoding_info *encoding = job->to.weight.encoding;
    if (job->source.dtype == TN_U8) {
        block file = {job->source.elements.data, job->source.elements.row_stride, encoding->block_bytes};
        return block_from(file, row, column / encoding->block_elements);
    }
    char *room = job->room + worker * room_bytes(&job->to);
    block values = {room, RUN_ELEMENTS * (int64_t)sizeof(float), dtype_size(encoding->dtype)};
    matrix_read(values, encoding->dtype, &job->source, row, column, rows, count);
    block file = {room, values.row_stride, encoding->block_bytes};
    if (encoding_is_quantised(encoding)) file.data += room_bytes(&job->to) / 2;
    for (int64_t i = 0; i < rows; i++) {
        float *run = (float *)block_at(values, i, 0);
        if (!encoding_is_quantised(encoding)) {
            memset(block_at(values, i, count), 0, (size_t)(count % 2 * values.column_stride));
            continue;
        }
        if (!are_finite(run, count)) {
            report_bad_row(job, row + i);
            memset(run, 0, (size_t)count * sizeof *run);
        }
        job->to.kernels->encode((uint8_t *)block_at(file, i, 0), run, count);
    }
    return file;
}

static void encode_panels(void *context, int64_t begin, int64_t end, int worker) {
    encoding_job *job = context;
    const panels *p = &job->to;
    const encoding_info *encoding = p->weight.encoding;
    for (int64_t row = begin; row < end; row += p->panel) {
        int64_t rows = smaller(p->panel, end - row);
        if (rows < p->panel) memset(panel_at(p, row, 0), 0, (size_t)matrix_panel_bytes(&p->weight));
        for (int64_t column = 0; column < p->length; column += RUN_ELEMENTS) {
            int64_t elements = smaller(RUN_ELEMENTS, p->length - column);
            int64_t count = divide_up(elements, encoding->block_elements);
            char *panel = panel_at(p, row, column / encoding->block_elements);
            block file = blocks_of(job, row, rows, column, elements, worker);
            move_blocks(p, panel, file, rows, count, false);
            if (encoding_is_quantised(encoding)) check_scales(job, row, panel, count);
        }
    }
}

/* Whole panels, worth a task. */
static int64_t rows_in_task(const panels *p) {
    return round_up(divide_up(POOL_GRAIN, p->length), p->panel);
}

static storage *allocate(tn_scope *s, const encoding_info *encoding, int64_t rows, int64_t length) {
    panels p = panels_of(encoding, NULL, rows, length);
    tn_ints padded = TN_SHAPE(length ? round_up(rows, p.panel) : 0, p.weight.row_blocks);
    int64_t blocks = shape_check(s, padded, encoding->block_bytes);
    void *data = blocks < 0 ? NULL : memory_allocate_persistent(s, blocks * encoding->block_bytes);
    storage *made = data ? storage_adopt(s, data, TN_CPU, memory_free, data) : NULL;
    if (!made) return NULL;
    made->encoding = encoding;
    made->encoded_row = length;
    return made;
}

static void encode(tn_scope *s, storage *weight, int64_t first, const tn_tensor *source) {
    const encoding_info *encoding = weight->encoding;
    int64_t rows = source->shape[0], length = weight->encoded_row;
    product_matrix from = {source->data, source->strides[0], source->strides[1], .dtype = source->dtype};
    encoding_job job = {panels_of(encoding, weight->data, rows, length), matrix_of(from, rows, length), NULL,
                        rows};
    job.to.weight.elements.data = panel_at(&job.to, first, 0);
    if (source->dtype != TN_U8) job.room = scope_scratch(s, tn_scope_threads(s), room_bytes(&job.to));
    if (!pool_run_cancellable(s, rows, rows_in_task(&job.to), encode_panels, &job)) return;
    int64_t bad = job.first_bad_row;
    if (bad < rows && source->dtype == TN_U8)
        tn_fail(s, TN_ERR_FORMAT, "row %" PRId64 " has a block whose scale is not finite", first + bad);
    else if (bad < rows)
        tn_fail(s, TN_ERR_ARGUMENT,
                "row %" PRId64 " of the weight has a value that is not finite, or too large for %s",
                first + bad, encoding->name);
}

typedef struct {
    panels from;
    block to;
    tn_dtype dtype;
    const int64_t *picked;
} decoding_job;

static void decode_rows(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const decoding_job *job = context;
    for (int64_t row = begin, rows = job->picked ? 1 : end - begin; row < end; row += rows)
        matrix_read(block_from(job->to, row, 0), job->dtype, &job->from.weight,
                    job->picked ? job->picked[row] : row, 0, rows, job->from.length);
}

static void decode(tn_scope *s, tn_tensor *out, const tn_tensor *weight, const int64_t *picked) {
    panels from = panels_in(weight);
    int64_t size = dtype_size(out->dtype);
    decoding_job job = {from, {out->data, from.length * size, size}, out->dtype, picked};
    pool_run_cancellable(s, out->count / from.length, rows_in_task(&from), decode_rows, &job);
}

static void read_rows(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const decoding_job *job = context;
    const panels *p = &job->from;
    for (int64_t row = begin; row < end; row += p->panel)
        move_blocks(p, panel_at(p, row, 0), block_from(job->to, row, 0), smaller(p->panel, end - row),
                    p->weight.row_blocks, true);
}

static void read_blocks(tn_scope *s, uint8_t *out, const tn_tensor *weight) {
    panels from = panels_in(weight);
    int64_t bytes = from.weight.encoding->block_bytes;
    decoding_job job = {.from = from, .to = {(char *)out, from.weight.row_blocks * bytes, bytes}};
    pool_run_cancellable(s, from.rows, rows_in_task(&from), read_rows, &job);
}

static bool can_round_to(const encoding_info *encoding) {
    return !encoding_is_quantised(encoding) || encoding_kernels_for(encoding)->encode;
}

const struct encoding_entries cpu_encodings = {can_round_to, encoding_panel, allocate,
                                               encode,       decode,         read_blocks};
