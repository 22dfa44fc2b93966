/* Moving elements by index. */
#include "backend/indexing.h"

#include "backend/axis.h"
#include "backend/nest.h"
#include "cuda/launch.h"

/* As in kernels/move.cu. */
typedef enum { GATHER, ADD_AT_ONCE, LIST_TARGETS, SET_IN_ORDER, ADD_IN_ORDER } move_kind;

typedef struct {
    char *bases[3];
    int64_t rank, count;
    struct {
        int64_t size, strides[3];
    } axes[NEST_AXES];
} move_places;

/* Waits for the verdict, since whatever came next, on any thread, would otherwise work on wrong elements. */
static int64_t locate(tn_scope *s, tn_tensor *out, tn_tensor *indices, int64_t size, int64_t stride) {
    tn_tensor *first_bad = cuda_scratch(s, TN_I64, TN_SCALAR);
    if (!first_bad || !gpu_enter(s)) return -1;
    driver_check(s, driver.cuMemsetD8Async(first_bad->data, 0xff, tn_bytes(first_bad), NULL),
                 "checking indices");
    gpu_leave();
    launch(s, (kernel_name){"locate", indices->dtype, 0, 0}, out->count,
           ARGUMENTS(AT(out->data), AT(indices->data), INTEGER(out->count), INTEGER(size), INTEGER(stride),
                     AT(first_bad->data)));
    int64_t place = -1;
    cuda_read(s, &place, first_bad);
    return place;
}

static void move(tn_scope *s, move_kind kind, tn_tensor *const operands[3], tn_tensor *targets,
                 tn_tensor *order) {
    nest n;
    program unused;
    nest_in_order(&n, &unused, operands, 3);
    move_places places = {{n.bases[0], n.bases[1], n.bases[2]}, n.rank, operands[0]->count, {{0}}};
    for (int axis = 0; axis < n.rank; axis++) {
        places.axes[axis].size = n.axes[axis].size;
        for (int k = 0; k < 3; k++)
            places.axes[axis].strides[k] = n.axes[axis].strides[k];
    }
    kernel_arguments arguments =
        ARGUMENTS(AT(targets ? targets->data : NULL), AT(order ? order->data : NULL));
    arguments.first = &places;
    launch(s, (kernel_name){"move", operands[0]->dtype, operands[2]->dtype, kind}, places.count, arguments);
}

static void gather(tn_scope *s, tn_tensor *out, tn_tensor *origin, tn_tensor *offsets) {
    move(s, GATHER, (tn_tensor *[]){origin, offsets, out}, NULL, NULL);
}

/* Where an atomic addition will not do, places are sorted by their target, and a thread takes each. */
static void scatter(tn_scope *s, tn_tensor *origin, tn_tensor *offsets, tn_tensor *values,
                    scatter_mode mode) {
    tn_tensor *operands[] = {origin, offsets, values};
    if (mode == SCATTER_ADD && dtype_size(origin->dtype) >= 4) {
        move(s, ADD_AT_ONCE, operands, NULL, NULL);
        return;
    }
    tn_tensor *targets = cuda_scratch(s, TN_I64, TN_SHAPE(origin->count));
    tn_tensor *order = cuda_scratch(s, TN_I64, TN_SHAPE(origin->count));
    if (!order) return;
    move(s, LIST_TARGETS, operands, targets, NULL);
    cuda_axis.argsort(s, order, targets, (sort_order){false, false});
    move(s, mode == SCATTER_SET ? SET_IN_ORDER : ADD_IN_ORDER, operands, targets, order);
}

static void nonzero(tn_scope *s, tn_tensor *out, tn_tensor *mask) {
    tn_tensor *ones = cuda_scratch(s, TN_I64, TN_SHAPE(mask->count));
    tn_tensor *totals = cuda_scratch(s, TN_I64, TN_SHAPE(mask->count));
    cuda_copy(s, ones, tensor_view(s, mask, TN_SHAPE(mask->count), NULL, 0));
    if (!scope_ok(s)) return;
    cuda_axis.scan(s, totals, ones, 0, REDUCE_SUM);
    launch(s, (kernel_name){"nonzero", TN_BOOL, 0, 0}, mask->count,
           ARGUMENTS(AT(out->data), AT(mask->data), AT(totals->data), INTEGER(mask->count)));
}

static void iota(tn_scope *s, tn_tensor *out, element start, element step) {
    launch(s, (kernel_name){"iota", out->dtype == TN_F64 ? TN_F64 : TN_U64, 0, 0}, out->count,
           ARGUMENTS(AT(out->data), INTEGER(out->count), INTEGER((int64_t)start.u64),
                     INTEGER((int64_t)step.u64)));
}

const struct index_entries cuda_indexing = {locate, gather, scatter, nonzero, iota};
