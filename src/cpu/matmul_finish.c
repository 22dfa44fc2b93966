/* Taking a product's sums through its epilogue, on the thread that has them in its cache. */
#include "base/arithmetic.h"
#include "cpu/loop.h"
#include "cpu/matmul.h"

enum { TILE_BYTES = 4096, LONG_ROW = 128 };

static void add_operand(nest *n, block elements, tn_dtype dtype) {
    int k = n->operand_count++;
    n->bases[k] = elements.data;
    n->element_sizes[k] = dtype_size(dtype);
    n->axes[0].strides[k] = elements.row_stride;
    n->axes[1].strides[k] = elements.column_stride;
}

void matmul_finish(const product *p, block sums, int64_t offset, int64_t row, int64_t column, int64_t rows,
                   int64_t columns) {
    block out = block_from(matrix_of(p->out, p->m, p->n).elements, row, column);
    int64_t size = dtype_size(p->out.dtype);
    out.data += offset * size;
    if (!p->epilogue) {
        matrix source = matrix_over(sums, p->dtype);
        matrix_read(out, p->out.dtype, &source, 0, 0, rows, columns);
        return;
    }
    const program *steps = p->epilogue->program;
    loop l;
    loop_open(&l, steps);
    l.nest.operand_count = 0;
    l.nest.rank = 2;
    l.nest.axes[0].size = rows;
    l.nest.axes[1].size = columns;
    for (int i = 0; i < steps->input_count; i++) {
        product_matrix input = p->epilogue->inputs[i];
        block elements = input.data ? block_from(matrix_of(input, p->m, p->n).elements, row, column) : sums;
        add_operand(&l.nest, elements, input.dtype);
    }
    add_operand(&l.nest, out, p->out.dtype);
    /* A long row is worth a turn of its own, in which nothing has to be gathered. */
    int64_t elements = smaller(l.capacity, TILE_BYTES / l.widest), width = smaller(columns, elements);
    int64_t count = loop_cut(&l, 0, 1, width >= LONG_ROW ? 1 : elements / width, width);

    loop_cursor c;
    loop_start(&c, &l);
    loop_seek(&c, 0);
    for (int64_t turn = 0; turn < count; turn++) {
        if (turn) loop_advance(&c);
        block to = loop_block(&c, steps->input_count);
        loop_evaluate(&c, l.in_one_run[steps->input_count] ? to.data : NULL);
        block from = {(char *)c.values[steps->results[0]], c.columns * size, size};
        if (to.data != from.data) l.copies->copy[size](to, from, c.rows, c.columns);
    }
}
