/* Taking a convolution's sums through its epilogue: in registers if it only adds and rectifies. */
#include "cpu/convolution.h"
#include "cpu/matmul.h"

/* From a pixel to the next, in elements. */
static int64_t pixel_stride(const tn_tensor *t) {
    return t->strides[t->shape[2] > 1 ? 2 : t->shape[1] > 1 ? 1 : 0];
}

/* How many pixels at a time are evenly spaced: those of a row, of an image, or all. */
static int64_t even_pixels(const tn_tensor *t) {
    int64_t pixels = 1;
    for (int axis = 2; axis >= 0 && (t->shape[axis] == 1 || t->strides[axis] == pixels * pixel_stride(t));
         axis--)
        pixels *= t->shape[axis];
    return pixels;
}

static bool lies_in_rows(const convolution_job *job, const tn_tensor *t) {
    return t->dtype == TN_F32 && t->strides[3] == 1 && even_pixels(t) == job->pixels;
}

static bool has_whole_vectors(const convolution_job *job) {
    return job->outputs == convolution_whole_columns(job, job->outputs);
}

static block as_block(const tn_tensor *t) {
    return (block){t->data, pixel_stride(t) * FLOAT_BYTES, FLOAT_BYTES};
}

/* The tensor that a step loads, or NULL. */
static const tn_tensor *input_at(const program *p, int step) {
    return p->steps[step].kind == STEP_INPUT ? p->inputs[p->steps[step].index] : NULL;
}

static bool applies(const program *p, int step, operation op) {
    return p->steps[step].kind == STEP_APPLY && p->steps[step].operation == op;
}

/* Whether a step is the sums plus at most `room` tensors, in which case it lists those in the tile epilogue.
 */
static bool find_addends(const convolution_job *job, const program *p, int step, int room, tile_epilogue *e) {
    if (input_at(p, step)) return !input_at(p, step)->storage;
    for (int side = 0; side < 2 && room && applies(p, step, OP_add); side++) {
        const tn_tensor *addend = input_at(p, p->steps[step].arguments[side]);
        if (!addend || !addend->storage || !lies_in_rows(job, addend)) continue;
        if (!find_addends(job, p, p->steps[step].arguments[!side], room - 1, e)) return false;
        e->addends[e->addend_count++] = as_block(addend);
        return true;
    }
    return false;
}

void convolution_plan_epilogue(convolution_job *job, const program *epilogue) {
    const tn_tensor *y = job->c->y;
    bool in_rows = lies_in_rows(job, y);
    if (epilogue) {
        int last = epilogue->results[0];
        tile_epilogue e = {.relu = applies(epilogue, last, OP_relu)};
        /* One place is left for the sums of earlier slices. */
        int room = in_rows || has_whole_vectors(job) ? (int)COUNT_OF(e.addends) - 1 : 0;
        if (find_addends(job, epilogue, e.relu ? epilogue->steps[last].arguments[0] : last, room, &e))
            job->fused = e;
        else
            job->epilogue = epilogue;
    }
    job->in_place = !job->epilogue && in_rows && has_whole_vectors(job);
    job->ragged = !job->epilogue && in_rows && !job->in_place;
    job->fused.out = as_block(y);
    job->even_pixels = even_pixels(y);
    for (int i = 0; epilogue && job->epilogue && i < epilogue->input_count; i++)
        if (epilogue->inputs[i]->storage)
            job->even_pixels = smaller(job->even_pixels, even_pixels(epilogue->inputs[i]));
}

static tile_epilogue fused_from(const convolution_job *job, int64_t pixel, int64_t column) {
    tile_epilogue e = job->fused;
    e.out = block_from(e.out, pixel, column);
    for (int i = 0; i < e.addend_count; i++)
        e.addends[i] = block_from(e.addends[i], pixel, column);
    return e;
}

tile_epilogue convolution_tile_epilogue(const convolution_job *job, block buffer, int64_t pixel,
                                        int64_t column) {
    tile_epilogue e = job->ragged ? (tile_epilogue){0} : fused_from(job, pixel, column);
    if (!job->in_place) e.out = buffer;
    return e;
}

/* The part of `t` from a pixel and a column on, or with `turned` its transpose. */
static product_matrix part_of(const tn_tensor *t, int64_t pixel, int64_t column, bool turned) {
    if (!t->storage) return (product_matrix){.dtype = t->dtype};
    image_batch b = image_batch_of(t);
    int64_t row = pixel / b.width, down = pixel_stride(t), across = t->strides[3];
    char *data = image_pixel(&b, row / b.height, row % b.height, pixel % b.width) + column * b.channel_step;
    return (product_matrix){data, turned ? across : down, turned ? down : across, .dtype = t->dtype};
}

/* For pixels that are evenly spaced. The work runs along the memory of y. */
static void finish_run(const convolution_job *job, block sums, int64_t pixel, int64_t pixels, int64_t column,
                       int64_t columns) {
    const tn_tensor *y = job->c->y;
    bool turned = y->strides[3] != 1;
    product p;
    p.dtype = TN_F32;
    p.m = turned ? columns : pixels;
    p.n = turned ? pixels : columns;
    p.out = part_of(y, pixel, column, turned);
    if (turned) sums = block_transposed(sums);
    if (turned && y->dtype == TN_F32) {
        /* A plain copy transposes in larger squares than an epilogue would. Few channels at a time are few
         * streams. */
        block out = matrix_of(p.out, p.m, p.n).elements;
        for (int64_t i = 0, step = larger(job->lanes, 8); i < columns && sums.data != out.data; i += step)
            copy_kernels()->copy[FLOAT_BYTES](block_from(out, i, 0), block_from(sums, i, 0),
                                              smaller(step, columns - i), pixels);
        if (!job->epilogue) return;
        sums = out;
    }
    product_epilogue epilogue;
    epilogue.program = job->epilogue;
    for (int i = 0; job->epilogue && i < job->epilogue->input_count; i++)
        epilogue.inputs[i] = part_of(job->epilogue->inputs[i], pixel, column, turned);
    p.epilogue = job->epilogue ? &epilogue : NULL;
    matmul_finish(&p, sums, 0, 0, 0, p.m, p.n);
}

void convolution_finish(const convolution_job *job, block buffer, int64_t pixel, int64_t pixels,
                        int64_t column, int64_t columns) {
    if (job->ragged) {
        tile_epilogue e = fused_from(job, pixel, column);
        convolution_kernels()->finish_rows(&e, buffer, pixels, columns);
        return;
    }
    for (int64_t done = 0, count; done < pixels && !job->in_place; done += count) {
        count = smaller(pixels - done, job->even_pixels - (pixel + done) % job->even_pixels);
        finish_run(job, block_from(buffer, done, 0), pixel + done, count, column, columns);
    }
}
