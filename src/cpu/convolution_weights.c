/* Laying a convolution's weight out in panels, unless tn_pack has done so. */
#include "base/pool.h"
#include "cpu/convolution.h"

#include <stdalign.h>
#include <string.h>

enum { BUFFER_FLOATS = 4096, STRIDED_CHANNELS = 32 };

/* Whether each filter is one run of memory, with these steps, in elements, between taps and channels. */
static bool lies_as(const tn_tensor *weight, int64_t tap, int64_t channel) {
    const int64_t *n = weight->shape, *step = weight->strides;
    return (n[1] == 1 || step[1] == n[2] * tap) && (n[2] == 1 || step[2] == tap) &&
           (n[3] == 1 || step[3] == channel);
}

static bool has_channels_last(const tn_tensor *weight) {
    return lies_as(weight, weight->shape[3], 1);
}

/* With a row for each filter, if that is one run. */
static matrix as_matrix(const tn_tensor *weight) {
    product_matrix m = {weight->data, weight->strides[0], 1, weight->dtype, false, tensor_encoding(weight)};
    return matrix_of(m, weight->shape[0], weight->count / weight->shape[0]);
}

static void pack_channels_first(const convolution_job *job, block to, int64_t first, int64_t outputs) {
    alignas(64) float buffer[BUFFER_FLOATS];
    matrix source = as_matrix(job->c->weight);
    int64_t taps = job->filters.height * job->filters.width, channels = job->filters.channels;
    for (int64_t k = 0, tap = 0, channel = 0, count; k < taps * channels; k += count) {
        count = smaller(BUFFER_FLOATS / job->panel, taps * channels - k);
        matrix_read((block){(char *)buffer, FLOAT_BYTES, to.column_stride}, TN_F32, &source, first, k,
                    outputs, count);
        for (int64_t i = 0; i < count; i++) {
            memcpy(block_at(to, 0, tap * channels + channel), buffer + i * job->panel,
                   (size_t)outputs * FLOAT_BYTES);
            if (++tap < taps) continue;
            tap = 0;
            channel++;
        }
    }
}

static void pack_strided(const convolution_job *job, block to, int64_t first, int64_t outputs) {
    const image_batch *f = &job->filters;
    for (int64_t channel = 0; channel < f->channels; channel += STRIDED_CHANNELS)
        for (int64_t tap = 0; tap < f->height * f->width; tap++) {
            block elements = {image_pixel(f, first, tap / f->width, tap % f->width), f->image_step,
                              f->channel_step};
            matrix source = matrix_over(block_transposed(elements), job->c->weight->dtype);
            matrix_read(block_transposed(block_from(to, 0, tap * f->channels + channel)), TN_F32, &source,
                        channel, 0, smaller(STRIDED_CHANNELS, f->channels - channel), outputs);
        }
}

/* Transposes one channel of the filters at a time, from its lowest address on. */
static void pack_by_channel(const convolution_job *job, block to, int64_t first, int64_t outputs) {
    const image_batch *f = &job->filters;
    int64_t taps = f->height * f->width, lowest = f->pixel_step < 0 ? taps - 1 : 0;
    int64_t tap_step = (lowest ? -1 : 1) * f->channels * to.column_stride;
    for (int64_t k = 0; k < f->channels; k++) {
        block by_tap = {block_at(to, 0, lowest * f->channels + k), to.row_stride, tap_step};
        block from = {image_pixel(f, first, 0, lowest) + k * f->channel_step, f->image_step, FLOAT_BYTES};
        copy_kernels()->copy[FLOAT_BYTES](by_tap, from, outputs, taps);
    }
}

static void pack_panels(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const convolution_job *job = context;
    const tn_tensor *weight = job->c->weight;
    for (int64_t panel = begin; panel < end; panel++) {
        int64_t column = panel % job->panels * job->panel,
                outputs = smaller(job->panel, job->outputs - column);
        int64_t first = panel / job->panels * job->outputs + column;
        block to = {(char *)(job->weights + panel * job->panel_step), FLOAT_BYTES, job->panel * FLOAT_BYTES};
        if (outputs < job->panel) memset(to.data, 0, (size_t)job->panel_step * FLOAT_BYTES);
        if (has_channels_last(weight)) {
            matrix source = as_matrix(weight);
            matrix_read(to, TN_F32, &source, first, 0, outputs, job->panel_step / job->panel);
        } else if (lies_as(weight, 1, weight->shape[1] * weight->shape[2])) {
            pack_channels_first(job, to, first, outputs);
        } else if (weight->dtype == TN_F32 && !tensor_encoding(weight) &&
                   image_has_adjacent_pixels(&job->filters)) {
            pack_by_channel(job, to, first, outputs);
        } else {
            pack_strided(job, to, first, outputs);
        }
    }
}

static bool is_narrow(const convolution_job *job) {
    const tn_tensor *weight = job->c->weight;
    int64_t channels = job->filters.channels;
    return job->outputs <= job->lanes / 2 && channels % job->lanes == 0 &&
           channels >= CONVOLUTION_SHORT_RUN && channels <= CONVOLUTION_SLICE &&
           (!tensor_encoding(weight) || has_channels_last(weight));
}

static void copy_as_rows(tn_scope *s, convolution_job *job) {
    const tn_tensor *weight = job->c->weight;
    int64_t outputs = weight->shape[0], depth = weight->count / outputs;
    block to = {scope_scratch(s, weight->count, FLOAT_BYTES), depth * FLOAT_BYTES, FLOAT_BYTES};
    if (!to.data) return;
    job->weights = (const float *)to.data;
    job->panel_step = job->outputs * depth;
    matrix source = as_matrix(weight);
    if (has_channels_last(weight))
        matrix_read(to, TN_F32, &source, 0, 0, outputs, depth);
    else
        pack_strided(job, to, 0, outputs);
}

void convolution_find_weights(tn_scope *s, convolution_job *job) {
    const tn_tensor *weight = job->c->weight;
    job->narrow = is_narrow(job);
    if (job->narrow) {
        copy_as_rows(s, job);
        return;
    }
    if (tensor_encoding(weight) == encoding_find(TN_PACKED, TN_F32) && has_channels_last(weight) &&
        (job->groups == 1 || job->outputs % job->panel == 0)) {
        matrix packed = as_matrix(weight);
        job->weights = (const float *)weight->data;
        job->panel_step = matrix_panel_bytes(&packed) / FLOAT_BYTES;
        return;
    }
    int64_t depth = weight->count / weight->shape[0], panels = job->groups * job->panels;
    job->weights = scope_scratch(s, panels * depth, (uint64_t)job->panel * FLOAT_BYTES);
    if (!job->weights) return;
    job->panel_step = depth * job->panel;
    pool_run_cancellable(s, panels, divide_up(POOL_GRAIN, job->panel_step), pack_panels, job);
}
