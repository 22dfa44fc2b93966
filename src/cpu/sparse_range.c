/* Products of three floats, of which two may leave the range between them: the weighted sddmm and its
 * gradient. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/kernels/sparse.h"
#include "cpu/sparse.h"

static double value_at(const tn_tensor *t, int64_t i) {
    return t->dtype == TN_F32 ? ((const float *)index_data(t))[i] : ((const double *)index_data(t))[i];
}

static void set_value(tn_tensor *t, int64_t i, double value) {
    if (t->dtype == TN_F32)
        ((float *)t->data)[i] = (float)value;
    else
        ((double *)t->data)[i] = value;
}

static bool product_out_of_range(double a, double b, tn_dtype dtype) {
    double size = fabs(dtype == TN_F32 ? (float)(a * b) : a * b);
    return (size < least_normal(dtype) || size == INFINITY) && a != 0 && b != 0;
}

/* If the whole is in range, so is the product of some two. */
static double product_of_three(double a, double b, double c) {
    return !product_out_of_range(a, b, TN_F64)   ? a * b * c
           : !product_out_of_range(a, c, TN_F64) ? a * c * b
                                                 : b * c * a;
}

typedef struct {
    tn_tensor *out;
    const coo_view *a;
    const weighted_dots *of;
} weigh_job;

static double weighted_anew(const weigh_job *job, int64_t k, int64_t channel, double weight) {
    const tn_tensor *left = job->of->left, *right = job->of->right;
    int64_t channels = left->shape[2], length = left->shape[1] * channels;
    int64_t row = index_get(job->a->rows, k, job->a->wide),
            column = index_get(job->a->columns, k, job->a->wide);
    double total = 0;
    for (int64_t at = channel; at < length; at += channels)
        total += product_of_three(value_at(left, row * length + at), value_at(right, column * length + at),
                                  weight);
    return total;
}

static void weigh_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const weigh_job *job = context;
    const tn_tensor *weights = job->of->weights, *dots = job->of->dots;
    tn_dtype dtype = dots->dtype;
    int64_t channels = weights->shape[1], dot_channels = dots->shape[1],
            at = begin * channels * dtype_size(dtype);
    if (dot_channels == channels && sparse_kernels()->weigh[dtype](job->out->data + at, weights->data + at,
                                                                   dots->data + at, (end - begin) * channels))
        return;
    for (int64_t k = begin; k < end; k++) {
        for (int64_t channel = 0; channel < channels; channel++) {
            int64_t own = dot_channels == 1 ? 0 : channel;
            double weight = value_at(weights, k * channels + channel),
                   dot = value_at(dots, k * dot_channels + own);
            bool out_of_range = DOT_OUT_OF_RANGE(fabs(dot), fabs(weight), least_normal(dtype));
            set_value(job->out, k * channels + channel,
                      out_of_range ? weighted_anew(job, k, own, weight) : weight * dot);
        }
    }
}

void cpu_weigh(tn_scope *s, tn_tensor *out, const coo_view *a, const weighted_dots *of) {
    pool_run_cancellable(s, a->count, divide_up(POOL_GRAIN, out->shape[1]), weigh_task,
                         &(weigh_job){out, a, of});
}

typedef struct {
    const tn_scope *s;
    tn_tensor *out;
    const csr_view *a;
    const tn_tensor *u, *v, *x;
} out_of_range_job;

static void add_out_of_range_of_row(const out_of_range_job *job, int64_t row, int64_t start, int64_t stop) {
    const csr_view *a = job->a;
    int64_t channels = job->u->shape[1], x_channels = job->x->shape[2],
            length = job->x->shape[1] * x_channels;
    for (int64_t at = 0; at < length && !scope_should_stop(job->s); at++) {
        double total = value_at(job->out, row * length + at);
        for (int64_t k = start; k < stop; k++) {
            for (int64_t channel = at % x_channels, first = csr_entry(a, k) * channels; channel < channels;
                 channel += x_channels) {
                double u = value_at(job->u, first + channel), v = value_at(job->v, first + channel);
                if (product_out_of_range(u, v, job->u->dtype))
                    total += product_of_three(
                        u, v, value_at(job->x, index_get(a->columns, k, a->wide) * length + at));
            }
        }
        set_value(job->out, row * length + at, total);
    }
}

static bool entry_out_of_range(const out_of_range_job *job, int64_t entry) {
    for (int64_t channels = job->u->shape[1], i = entry * channels; i < (entry + 1) * channels; i++)
        if (product_out_of_range(value_at(job->u, i), value_at(job->v, i), job->u->dtype)) return true;
    return false;
}

static void add_out_of_range_of_rows(const void *context, int64_t begin, int64_t end) {
    const out_of_range_job *job = context;
    const csr_view *a = job->a;
    for (int64_t row = begin; row < end; row++) {
        int64_t start = index_get(a->pointers, row, a->wide), stop = index_get(a->pointers, row + 1, a->wide);
        int64_t k = start;
        while (k < stop && !entry_out_of_range(job, csr_entry(a, k)))
            k++;
        if (k < stop) add_out_of_range_of_row(job, row, k, stop);
    }
}

typedef struct {
    const tn_tensor *u, *v;
    atomic_bool found;
} search_job;

static void search_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    search_job *job = context;
    int64_t at = begin * dtype_size(job->u->dtype);
    if (sparse_kernels()->any_out_of_range[job->u->dtype](job->u->data + at, job->v->data + at, end - begin))
        atomic_store(&job->found, true);
}

/* There are seldom any, which one quick pass tells. */
void cpu_add_out_of_range(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *u,
                          const tn_tensor *v, const tn_tensor *x) {
    search_job search = {u, v, false};
    if (pool_run_cancellable(s, u->count, POOL_GRAIN, search_task, &search) && atomic_load(&search.found))
        cpu_share_rows(s, a, out->count / a->rows, add_out_of_range_of_rows,
                       &(out_of_range_job){s, out, a, u, v, x});
}
