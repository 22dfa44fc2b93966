/* The reductions that a formula may be wrapped in. */
#include "expr/expression.h"
#include "ops/reduce.h"

#include <string.h>
#include <tenon/view.h>

static const outer_reduction reductions[] = {
    {"sum", tn_sum, REDUCE_SUM, false},       {"mean", tn_mean, REDUCE_SUM, false},
    {"prod", tn_prod, REDUCE_PRODUCT, false}, {"min", tn_min, REDUCE_MIN, false},
    {"max", tn_max, REDUCE_MAX, false},       {"all", tn_all, REDUCE_MIN, true},
    {"any", tn_any, REDUCE_MAX, true},        {"count_nonzero", tn_count_nonzero, REDUCE_SUM, true},
};

const outer_reduction *outer_reduction_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        if (strlen(reductions[i].name) == length && memcmp(reductions[i].name, name, length) == 0)
            return &reductions[i];
    return NULL;
}

tn_tensor *outer_reduction_apply(const outer_reduction *outer, fusion *f, term x, tn_ints axes,
                                 tn_axes_mode mode) {
    tn_scope *s = f->s;
    const program *p = &f->program;
    int64_t count = shape_check(s, shape_ints(&p->shape), 1);
    /* A product of floats looks at the elements more than once, as does the gradient of an extreme. */
    bool extreme = outer->kind == REDUCE_MIN || outer->kind == REDUCE_MAX,
         averages = outer->unfused == tn_mean;
    bool needs_elements =
        outer->kind == REDUCE_PRODUCT
            ? dtype_is_inexact(x.dtype)
            : extreme && !outer->of_truth && record_needed(s, p->inputs, (size_t)p->input_count);
    if (outer->of_truth) x = term_cast(f, x, TN_BOOL);
    tn_dtype dtype = averages ? dtype_real(x.dtype) : extreme ? x.dtype : dtype_summed(x.dtype);
    if (count <= 0 || needs_elements) {
        tn_tensor *elements = fusion_map(f, term_cast(f, x, dtype_working(x.dtype)));
        return tn_astype(s, outer->unfused(s, elements, axes, mode), dtype);
    }
    axis_set reduced = axes_resolve(s, axes, p->shape.rank);
    tn_tensor *folded = outer->kind == REDUCE_SUM ? (averages ? reduce_mean : reduce_sum)(f, x, reduced)
                                                  : fusion_reduce(f, x, outer->kind, reduced);
    folded = tn_astype(s, folded, dtype);
    return mode == TN_KEEP_AXES ? folded : tn_squeeze(s, folded, axes);
}
