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

static bool product_strays(double a, double b, tn_dtype dtype) {
    double size = fabs(dtype == TN_F32 ? (float)(a * b) : a * b);
    return (size < least_normal(dtype) || size == INFINITY) && a != 0 && b != 0;
}

/* If the whole is in range, so is the product of some two. */
static double product_of_three(double a, double b, double c) {
    return !product_strays(a, b, TN_F64) ? a * b * c : !product_strays(a, c, TN_F64) ? a * c * b : b * c * a;
}

typedef struct {
    tn_tensor *out;
    const coo_view *a;
    const weighted_dots *of;
} weigh_job;

static double weighted_anew(const weigh_job *job, int64_t k, int64_t lane, double weight) {
    const tn_tensor *left = job->of->left, *right = job->of->right;
    int64_t lanes = left->shape[2], length = left->shape[1] * lanes;
    int64_t row = index_get(job->a->rows, k, job->a->wide),
            column = index_get(job->a->columns, k, job->a->wide);
    double total = 0;
    for (int64_t at = lane; at < length; at += lanes)
        total += product_of_three(value_at(left, row * length + at), value_at(right, column * length + at),
                                  weight);
    return total;
}

static void weigh_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const weigh_job *job = context;
    const tn_tensor *weights = job->of->weights, *dots = job->of->dots;
    tn_dtype dtype = dots->dtype;
    int64_t lanes = weights->shape[1], dot_lanes = dots->shape[1], at = begin * lanes * dtype_size(dtype);
    if (dot_lanes == lanes && sparse_kernels()->weigh[dtype](job->out->data + at, weights->data + at,
                                                             dots->data + at, (end - begin) * lanes))
        return;
    for (int64_t k = begin; k < end; k++) {
        for (int64_t lane = 0; lane < lanes; lane++) {
            int64_t own = dot_lanes == 1 ? 0 : lane;
            double weight = value_at(weights, k * lanes + lane), dot = value_at(dots, k * dot_lanes + own);
            bool strays = DOT_STRAYS(fabs(dot), fabs(weight), least_normal(dtype));
            set_value(job->out, k * lanes + lane, strays ? weighted_anew(job, k, own, weight) : weight * dot);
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
} strays_job;

static void add_strays_of_row(const strays_job *job, int64_t row, int64_t start, int64_t stop) {
    const csr_view *a = job->a;
    int64_t lanes = job->u->shape[1], x_lanes = job->x->shape[2], length = job->x->shape[1] * x_lanes;
    for (int64_t at = 0; at < length && !scope_should_stop(job->s); at++) {
        double total = value_at(job->out, row * length + at);
        for (int64_t k = start; k < stop; k++) {
            for (int64_t lane = at % x_lanes, first = csr_entry(a, k) * lanes; lane < lanes;
                 lane += x_lanes) {
                double u = value_at(job->u, first + lane), v = value_at(job->v, first + lane);
                if (product_strays(u, v, job->u->dtype))
                    total += product_of_three(
                        u, v, value_at(job->x, index_get(a->columns, k, a->wide) * length + at));
            }
        }
        set_value(job->out, row * length + at, total);
    }
}

static bool entry_strays(const strays_job *job, int64_t entry) {
    for (int64_t lanes = job->u->shape[1], i = entry * lanes; i < (entry + 1) * lanes; i++)
        if (product_strays(value_at(job->u, i), value_at(job->v, i), job->u->dtype)) return true;
    return false;
}

static void add_strays_of_rows(const void *context, int64_t begin, int64_t end) {
    const strays_job *job = context;
    const csr_view *a = job->a;
    for (int64_t row = begin; row < end; row++) {
        int64_t start = index_get(a->pointers, row, a->wide), stop = index_get(a->pointers, row + 1, a->wide);
        int64_t k = start;
        while (k < stop && !entry_strays(job, csr_entry(a, k)))
            k++;
        if (k < stop) add_strays_of_row(job, row, k, stop);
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
    if (sparse_kernels()->any_strays[job->u->dtype](job->u->data + at, job->v->data + at, end - begin))
        atomic_store(&job->found, true);
}

/* There are seldom any, which one quick pass tells. */
void cpu_add_strays(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *u, const tn_tensor *v,
                    const tn_tensor *x) {
    search_job search = {u, v, false};
    if (pool_run_cancellable(s, u->count, POOL_GRAIN, search_task, &search) && atomic_load(&search.found))
        cpu_share_rows(s, a, out->count / a->rows, add_strays_of_rows, &(strays_job){s, out, a, u, v, x});
}
