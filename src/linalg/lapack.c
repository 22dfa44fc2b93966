/* Running LAPACK's routines over a batch of matrices. */
#include "linalg/lapack.h"

#include "base/inline.h"
#include "base/pool.h"
#include "os/thread.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

static void fail_at(tn_scope *s, tn_ints batch, int64_t place, const char *failure) {
    int64_t index[TN_MAX_RANK];
    for (size_t axis = batch.count; axis-- > 0; place /= batch.values[axis])
        index[axis] = place % batch.values[axis];
    if (batch.count)
        tn_fail(s, TN_ERR_ARGUMENT, "matrix %s of the batch %s", SHAPE_LABEL(((tn_ints){index, batch.count})),
                failure);
    else
        tn_fail(s, TN_ERR_ARGUMENT, "the matrix %s", failure);
}

tn_tensor *lapack_allocate(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    int64_t count = scope_ok(s) ? shape_check(s, shape, 2 * dtype_size(dtype)) : 0;
    if (count <= 0) return op_allocate(s, dtype, shape);
    tn_tensor *room = op_allocate(s, dtype, TN_SHAPE(count + shape.values[shape.count - 1]));
    return room ? tensor_view(s, room, shape, NULL, 0) : NULL;
}

/* Only an exponent of all ones carries into the sign. Unlike isfinite, this is vectorised. */
static bool all_finite(const char *data, int64_t bytes, tn_dtype dtype) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (dtype_part(dtype) == TN_F64)
        for (int64_t i = 0; i < bytes / 8; i++)
            wide |= (((const uint64_t *)data)[i] & 0x7ffULL << 52) + (1ULL << 52);
    else
        for (int64_t i = 0; i < bytes / 4; i++)
            narrow |= (((const uint32_t *)data)[i] & 0xffU << 23) + (1U << 23);
    return !(wide >> 63) && !(narrow >> 31);
}

bool lapack_require_finite(tn_scope *s, const tn_tensor *x) {
    for (int64_t at = 0; scope_poll(s) && at < x->count; at += POOL_GRAIN) {
        int64_t size = dtype_size(x->dtype);
        if (all_finite(x->data + at * size, smaller(POOL_GRAIN, x->count - at) * size, x->dtype)) continue;
        while (all_finite(x->data + at * size, size, x->dtype))
            at++;
        fail_at(s, (tn_ints){x->shape, (size_t)x->rank - 2},
                at / (x->shape[x->rank - 2] * x->shape[x->rank - 1]), "is not finite");
    }
    return scope_ok(s);
}

bool lapack_require_size(tn_scope *s, const lapack_job *job) {
    double m = (double)job->m, n = (double)job->n, k = fmin(m, n), most = m * fmax(n, (double)job->columns);
    if (job->routine == LAPACK_EIGH && job->vectors) most = 2 * n * n + 8 * n;
    if (job->routine == LAPACK_SVD) most = (job->vectors ? 2 * m * n + 5 * k * k : most) + 256 * k;
    if (job->complete) most = fmax(most, fmax(m * m, n * n));
    if (tn_count(job->a) && most > INT32_MAX)
        tn_fail(s, TN_ERR_LIMIT,
                "for %" PRId64 " x %" PRId64 " matrices this is past LAPACK's 32-bit indices%s", job->m,
                job->n, job->complete && job->m != job->n ? "; try the reduced form" : "");
    return scope_ok(s);
}

#ifndef TENON_HAVE_LAPACK

bool lapack_require(tn_scope *s) {
    tn_fail(s, TN_ERR_UNSUPPORTED,
            "this build has no LAPACK; install libopenblas-serial-dev and build Tenon again");
    return false;
}

bool lapack_run(tn_scope *s, const lapack_job *job) {
    (void)job;
    return lapack_require(s);
}

#else

/* Up to these sizes plain loops beat a call of LAPACK, and need no lock. */
enum { SMALL_SIDE = 16, SMALL_COLUMNS = 64 };

/* One matrix of a job. */
typedef struct {
    int m, n, columns;
    bool upper, vectors, complete, small;
    void *a, *values, *left, *right;
    /* A routine from LAPACK_QR on first sets the counts, when it is called with a work_count of -1. */
    int work_count;
    int64_t spare_count, integer_count;
    void *work, *spare; /* elements of the dtype of `a` */
    int *integers;
} problem;

/* Returns LAPACK's `info`, which is 0 on success. */
typedef int routine(problem *p);

/* A size that comes back as an f32 may have been rounded down. */
static int work_count_of(double asked) {
    return (int)fmin(asked * (1 + 2 * (double)FLT_EPSILON) + 1, INT32_MAX);
}

#define JOIN_(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_(a, b, c)

#define LETTER s
#define REAL float
#include "linalg/routines.inc"
#define LETTER d
#define REAL double
#include "linalg/routines.inc"
#define COMPLEX
#define LETTER c
#define REAL float
#include "linalg/routines.inc"
#define LETTER z
#define REAL double
#include "linalg/routines.inc"

static routine *const *const routines[DTYPE_END] = {
    [TN_F32] = routines_s, [TN_F64] = routines_d, [TN_C64] = routines_c, [TN_C128] = routines_z};

/* A sequential OpenBLAS hands out its buffers without a lock, so two calls at once would share one. */
static os_mutex turn = OS_MUTEX;
static os_condition turn_ended = OS_CONDITION;
static bool is_taken;

/* A call that another thread was in costs the child only that call's buffer. */
static void reset_after_fork(void) {
    turn = (os_mutex)OS_MUTEX;
    turn_ended = (os_condition)OS_CONDITION;
    is_taken = false;
}

OS_ON_LOAD static void watch_forks(void) {
    os_on_fork(NULL, NULL, reset_after_fork);
}

/* Returns false if the scope has failed, or is cancelled while it waits. */
static bool take_turn(tn_scope *s) {
    os_lock(&turn);
    while (scope_poll(s) && is_taken)
        os_wait_briefly(&turn_ended, &turn);
    if (scope_ok(s)) is_taken = true;
    os_unlock(&turn);
    return scope_ok(s);
}

static void end_turn(void) {
    os_lock(&turn);
    is_taken = false;
    os_wake_all(&turn_ended);
    os_unlock(&turn);
}

typedef struct {
    const lapack_job *job;
    routine *run;
    problem first;
    bool broadcasts;
    int64_t a_bytes, values_bytes, left_bytes, right_bytes; /* for each matrix */
    _Atomic int64_t failed;                                 /* the first place where the routine did */
} batch_run;

/* The matrix of `a` that is broadcast to a place in the batch. */
static int64_t place_in_a(const lapack_job *job, int64_t place) {
    int64_t own = 0, step = 1;
    for (int axis = job->a->rank - 3, along = (int)job->batch.count - 1; axis >= 0; axis--, along--) {
        if (job->a->shape[axis] > 1) own += place % job->batch.values[along] * step;
        step *= job->a->shape[axis];
        place /= job->batch.values[along];
    }
    return own;
}

static void *part_at(const tn_tensor *t, int64_t place, int64_t bytes) {
    return t ? t->data + place * bytes : NULL;
}

static void run_matrices(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    batch_run *r = context;
    const lapack_job *job = r->job;
    problem p = r->first;
    for (int64_t place = begin; place < end; place++) {
        int64_t own = r->broadcasts ? place_in_a(job, place) : place;
        p.a = part_at(job->a, own, r->a_bytes);
        p.values = part_at(job->values, own, r->values_bytes);
        p.left = part_at(job->left, place, r->left_bytes);
        p.right = part_at(job->right, place, r->right_bytes);
        if (r->run(&p) == 0 || !job->failure) continue;
        int64_t failed = atomic_load(&r->failed);
        while (place < failed && !atomic_compare_exchange_weak(&r->failed, &failed, place)) {
        }
        return;
    }
}

static void allocate_work(tn_scope *s, batch_run *r) {
    const lapack_job *job = r->job;
    problem *p = &r->first;
    /* Some routines report the size of another array in its first element. */
    p->spare = scope_scratch(s, 1, sizeof(double complex));
    p->integers = scope_scratch(s, 1, sizeof(int));
    p->work_count = -1;
    if (!take_turn(s)) return;
    r->run(p);
    end_turn();
    p->work = scope_scratch(s, p->work_count + larger(job->m, job->n), dtype_size(job->a->dtype));
    p->spare = scope_scratch(s, (uint64_t)p->spare_count + 1, dtype_size(job->a->dtype));
    p->integers = scope_scratch(s, (uint64_t)p->integer_count + 1, sizeof(int));
}

static int64_t bytes_each(const tn_tensor *t, int64_t matrices) {
    return t ? (int64_t)tn_bytes(t) / matrices : 0;
}

bool lapack_require(tn_scope *s) {
    return scope_ok(s);
}

bool lapack_run(tn_scope *s, const lapack_job *job) {
    if (!scope_ok(s) || !job->a->count || (job->left && !job->left->count) || !lapack_require_size(s, job))
        return scope_ok(s);
    int64_t count = shape_product(job->batch, 0, (int)job->batch.count);
    int64_t own_count = job->a->count / (job->m * job->n);
    bool small = job->routine == LAPACK_DETERMINANT || job->routine == LAPACK_PIVOTS ||
                 (job->routine < LAPACK_QR && job->n <= SMALL_SIDE && job->columns <= SMALL_COLUMNS);
    batch_run r = {
        .job = job,
        .run = routines[job->a->dtype][job->routine],
        .first = {(int)job->m, (int)job->n, (int)job->columns, job->upper, job->vectors, job->complete, small,
                  job->a->data, part_at(job->values, 0, 0), part_at(job->left, 0, 0),
                  .right = part_at(job->right, 0, 0)},
        .broadcasts = own_count < count,
        .a_bytes = bytes_each(job->a, own_count),
        .values_bytes = bytes_each(job->values, own_count),
        .left_bytes = bytes_each(job->left, count),
        .right_bytes = bytes_each(job->right, count),
        .failed = count,
    };
    if (job->routine >= LAPACK_QR) allocate_work(s, &r);
    int64_t grain =
        divide_up(2L * POOL_GRAIN, job->m * job->n * smaller(job->n + job->columns, POOL_GRAIN) + 16);
    if (small) pool_run_cancellable(s, count, grain, run_matrices, &r);
    for (int64_t at = 0; !small && at < atomic_load(&r.failed) && take_turn(s); at += grain) {
        run_matrices(&r, at, smaller(at + grain, count), 0);
        end_turn();
    }
    if (atomic_load(&r.failed) < count) fail_at(s, job->batch, atomic_load(&r.failed), job->failure);
    return scope_poll(s);
}

#endif
