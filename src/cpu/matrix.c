/* Reading blocks of a matrix, through buffers that stay in the first-level cache. */
#include "cpu/matrix.h"

#include "base/arithmetic.h"
#include "cpu/kernels/tile.h"
#include "cpu/widen.h"

#include <stdalign.h>

enum { BUFFER_ELEMENTS = 1024, LONG_ROW = 64 };

const struct encoding_kernels *encoding_kernels_for(const encoding_info *encoding) {
#define GETTER(name, ...) name##_encoding,
    static const struct encoding_kernels *(*const getters[])(void) = {FOR_EACH_ENCODING(GETTER)};
    return getters[encoding - encoding_table]();
}

int64_t encoding_panel(void) {
    const struct tile_kernels *kernels = tile_kernels();
    return kernels->vectors * kernels->vector_bytes / (int64_t)sizeof(float);
}

matrix matrix_of(product_matrix m, int64_t rows, int64_t columns) {
    int64_t size = dtype_size(m.dtype);
    int64_t blocks = m.encoding ? divide_up(m.transposed ? rows : columns, m.encoding->block_elements) : 0;
    return (matrix){
        {m.data, m.row_stride * size, m.column_stride * size}, m.dtype, m.transposed, m.encoding, blocks};
}

/* At most BUFFER_ELEMENTS. */
static void cast_few(block to, tn_dtype dtype, block from, tn_dtype from_dtype, int64_t rows,
                     int64_t columns) {
    alignas(64) char first[BUFFER_ELEMENTS * sizeof(double)], second[sizeof first];
    int64_t size = dtype_size(dtype), from_size = dtype_size(from_dtype);
    const char *run = from.data;
    if (from.column_stride != from_size || (rows > 1 && from.row_stride != columns * from_size)) {
        copy_kernels()->copy[from_size]((block){first, columns * from_size, from_size}, from, rows, columns);
        run = first;
    }
    if (!step_casts_directly(from_dtype, dtype)) {
        cast_run(second, TN_F32, run, from_dtype, rows * columns);
        run = second;
        from_dtype = TN_F32;
    }
    bool in_one_run = to.column_stride == size && (rows == 1 || to.row_stride == columns * size);
    char *cast = in_one_run ? to.data : run == first ? second : first;
    cast_run(cast, dtype, run, from_dtype, rows * columns);
    if (!in_one_run) copy_kernels()->copy[size](to, (block){cast, columns * size, size}, rows, columns);
}

static void convert(block to, tn_dtype dtype, block from, tn_dtype from_dtype, int64_t rows,
                    int64_t columns) {
    int64_t size = dtype_size(dtype);
    if (dtype == from_dtype) {
        copy_kernels()->copy[size](to, from, rows, columns);
        return;
    }
    bool along_rows = to.column_stride == size && from.column_stride == dtype_size(from_dtype);
    bool rows_follow = to.row_stride == columns * size && from.row_stride == columns * from.column_stride;
    if (along_rows && rows_follow) {
        columns *= rows;
        rows = 1;
    }
    bool by_rows = along_rows && columns >= LONG_ROW;
    if (by_rows && step_casts_directly(from_dtype, dtype)) {
        for (int64_t row = 0; row < rows; row++)
            cast_run(block_at(to, row, 0), dtype, block_at(from, row, 0), from_dtype, columns);
        return;
    }
    int64_t width =
        smaller(columns, by_rows || rows == 1 ? BUFFER_ELEMENTS : larger(LONG_ROW, BUFFER_ELEMENTS / rows));
    int64_t height = by_rows ? 1 : BUFFER_ELEMENTS / width;
    for (int64_t row = 0; row < rows; row += height)
        for (int64_t column = 0; column < columns; column += width)
            cast_few(block_from(to, row, column), dtype, block_from(from, row, column), from_dtype,
                     smaller(height, rows - row), smaller(width, columns - column));
}

/* `row` and `column` are those of the weight as it was encoded. */
static void decode(block to, tn_dtype dtype, const matrix *m, int64_t row, int64_t column, int64_t rows,
                   int64_t columns) {
    alignas(64) float values[STEP * (MOST_PANEL_BYTES / sizeof(float))];
    const struct encoding_kernels *kernels = encoding_kernels_for(m->encoding);
    int64_t panel = encoding_panel(), panel_bytes = matrix_panel_bytes(m);
    block decoded = {(char *)values, sizeof(float), panel * (int64_t)sizeof(float)};
    for (int64_t i = row, height; i < row + rows; i += height) {
        height = smaller(panel - i % panel, row + rows - i);
        for (int64_t j = column, width; j < column + columns; j += width) {
            width = smaller(STEP - j % STEP, column + columns - j);
            kernels->decode(values, m->elements.data + i / panel * panel_bytes, j - j % STEP,
                            j % STEP + width);
            convert(block_from(to, i - row, j - column), dtype, block_from(decoded, i % panel, j % STEP),
                    TN_F32, height, width);
        }
    }
}

void matrix_read(block to, tn_dtype dtype, const matrix *m, int64_t row, int64_t column, int64_t rows,
                 int64_t columns) {
    if (!m->encoding)
        convert(to, dtype, block_from(m->elements, row, column), m->dtype, rows, columns);
    else if (m->transposed) /* NOLINTNEXTLINE(readability-suspicious-call-argument) */
        decode(block_transposed(to), dtype, m, column, row, columns, rows);
    else
        decode(to, dtype, m, row, column, rows, columns);
}
