/* Ordering and merging a program's axes. */
#include "backend/nest.h"

#include "base/arithmetic.h"

void nest_copy_axis(const nest *n, nest_axis *to, const nest_axis *from) {
    to->size = from->size;
    for (int k = 0; k < n->operand_count; k++)
        to->strides[k] = from->strides[k];
}

void nest_move_axis(nest *n, int from, int to) {
    if (from == to) return;
    nest_axis moved;
    nest_copy_axis(n, &moved, &n->axes[from]);
    for (int step = from < to ? 1 : -1; from != to; from += step)
        nest_copy_axis(n, &n->axes[from], &n->axes[from + step]);
    nest_copy_axis(n, &n->axes[to], &moved);
}

int64_t nest_count(const nest *n, int begin, int end) {
    int64_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count *= n->axes[axis].size;
    return count;
}

static void add_unit_axis(nest *n, int place) {
    for (int axis = n->rank++; axis > place; axis--)
        nest_copy_axis(n, &n->axes[axis], &n->axes[axis - 1]);
    n->axes[place] = (nest_axis){.size = 1};
}

static const tn_tensor *operand_of(const program *p, int k) {
    return k < p->input_count ? p->inputs[k] : p->outputs[k - p->input_count];
}

/* Takes the axes that are not of size 1, in the order of the strides of operand `lead`, unless that is -1. */
static void collect_axes(nest *n, const program *p, int lead) {
    n->operand_count = p->input_count + p->output_count;
    for (int k = 0; k < n->operand_count; k++) {
        n->bases[k] = operand_of(p, k)->data;
        n->element_sizes[k] = dtype_size(operand_of(p, k)->dtype);
    }
    n->rank = 0;
    for (int axis = 0; axis < p->shape.rank; axis++) {
        if (p->shape.values[axis] == 1) continue;
        nest_axis *added = &n->axes[n->rank++];
        added->size = p->shape.values[axis];
        for (int k = 0; k < n->operand_count; k++)
            added->strides[k] =
                tensor_broadcast_stride(operand_of(p, k), axis, p->shape.rank) * n->element_sizes[k];
        int place = n->rank - 1;
        while (lead >= 0 && place > 0 &&
               magnitude(n->axes[place - 1].strides[lead]) < magnitude(added->strides[lead]))
            place--;
        nest_move_axis(n, n->rank - 1, place);
    }
}

static void merge_axes(nest *n) {
    int last = 0;
    for (int axis = 1; axis < n->rank; axis++) {
        nest_axis *inner = &n->axes[axis];
        bool follows = true;
        for (int k = 0; k < n->operand_count; k++)
            follows &= n->axes[last].strides[k] == inner->strides[k] * inner->size;
        if (follows) inner->size *= n->axes[last].size;
        last += !follows;
        nest_copy_axis(n, &n->axes[last], inner);
    }
    n->rank = (int)smaller(n->rank, last + 1);
}

void nest_for_map(nest *n, const program *p, int lowest_rank) {
    collect_axes(n, p, p->input_count);
    merge_axes(n);
    while (n->rank < lowest_rank)
        add_unit_axis(n, 0);
}

void nest_in_order(nest *n, program *p, tn_tensor *const *tensors, int count) {
    p->shape = shape_copy(tn_shape(tensors[0]));
    p->output_count = p->step_count = 0;
    for (p->input_count = 0; p->input_count < count; p->input_count++)
        p->inputs[p->input_count] = tensors[p->input_count];
    collect_axes(n, p, -1);
    merge_axes(n);
    while (n->rank < 2)
        add_unit_axis(n, 0);
}

nest_split nest_for_reduction(nest *n, const program *p) {
    int largest = 0, output = p->input_count;
    for (int k = 1; k < p->input_count; k++)
        if (p->inputs[k]->count > p->inputs[largest]->count) largest = k;
    collect_axes(n, p, largest);
    merge_axes(n);
    nest_split split = {0, n->rank > 0 && n->axes[n->rank - 1].strides[output] == 0};
    for (int axis = 0; axis < n->rank; axis++)
        if (n->axes[axis].strides[output]) nest_move_axis(n, axis, split.kept_rank++);
    if (split.kept_rank == n->rank) add_unit_axis(n, n->rank);
    if (split.kept_rank == 0) add_unit_axis(n, split.kept_rank++);
    return split;
}
