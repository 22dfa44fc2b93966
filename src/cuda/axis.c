/* Work along one axis. A team of threads takes each slice. */
#include "backend/axis.h"

#include "cuda/launch.h"

enum { MOST_PICKS = 32 }; /* each is a pass over the slice; for more, sorting it takes fewer */

/* Merges runs of doubling length, back and forth between two buffers. */
static void sort_places(tn_scope *s, tn_tensor *indices, const tn_tensor *x, int order) {
    int64_t length = x->shape[x->rank - 1];
    tn_tensor *from = cuda_scratch(s, TN_I64, tn_shape(x)), *to = cuda_scratch(s, TN_I64, tn_shape(x));
    for (int64_t run = 1; run < length && scope_ok(s); run *= 2) {
        launch(s, (kernel_name){"merge", x->dtype, 0, order}, x->count,
               ARGUMENTS(AT(to->data), AT(from->data), AT(x->data), INTEGER(x->count), INTEGER(length),
                         INTEGER(run)));
        tn_tensor *merged = to;
        to = from;
        from = merged;
    }
    if (scope_ok(s)) cuda_copy(s, indices, tensor_view(s, from, tn_shape(indices), from->strides, 0));
}

static void argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order) {
    int64_t length = x->shape[x->rank - 1], picks = indices->shape[x->rank - 1], slices = x->count / length;
    int64_t team = team_for(length);
    int variant = order.descending | order.nan_first << 1;
    if (picks > MOST_PICKS)
        sort_places(s, indices, x, variant);
    else
        launch(s, (kernel_name){"pick", x->dtype, 0, variant}, slices * team,
               ARGUMENTS(AT(indices->data), AT(x->data), INTEGER(slices), INTEGER(length), INTEGER(picks),
                         INTEGER(team)));
}

static void search(tn_scope *s, tn_tensor *places, const tn_tensor *sorted, const tn_tensor *values,
                   bool after_equals) {
    launch(s, (kernel_name){"search", sorted->dtype, 0, 0}, places->count,
           ARGUMENTS(AT(places->data), AT(sorted->data), AT(values->data), INTEGER(places->count),
                     INTEGER(sorted->count), INTEGER(after_equals)));
}

static void scan(tn_scope *s, tn_tensor *out, const tn_tensor *x, int axis, reduction kind) {
    int64_t length = x->shape[axis], slices = out->count / out->shape[axis];
    int64_t team = slices < 1 << 15 ? team_for(length / 4) : 1;
    launch(s, (kernel_name){"scan", x->dtype, reduction_dtype(kind, x->dtype), kind}, slices * team,
           ARGUMENTS(AT(out->data), AT(x->data), INTEGER(slices), INTEGER(length),
                     INTEGER(out->shape[axis] - length),
                     INTEGER(shape_product(tn_shape(x), axis + 1, x->rank)), INTEGER(team)));
}

static void softmax(tn_scope *s, tn_tensor *out, const tn_tensor *x, bool logarithm) {
    int64_t length = x->shape[x->rank - 1], slices = x->count / length, team = team_for(length);
    launch(s, (kernel_name){"softmax", x->dtype, 0, logarithm}, slices * team,
           ARGUMENTS(AT(out->data), AT(x->data), INTEGER(slices), INTEGER(length), INTEGER(team)));
}

const struct axis_entries cuda_axis = {
    .argsort = argsort, .search = search, .scan = scan, .softmax = softmax};
