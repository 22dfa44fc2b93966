/*
 * Reading and writing elements by index. An integer index has any integer dtype, counts from the end if it is
 * negative, and is checked before anything is written: one out of range is TN_ERR_INDEX. The bounds of a
 * range are clipped instead. An element that is read twice gets the sum of both gradients; of two values that
 * are stored in one element, only the last gets a gradient.
 */
#ifndef TENON_INDEX_H
#define TENON_INDEX_H

#include <tenon/list.h>
#include <tenon/view.h>

/** The slices of `x` at `indices` along `axis`. The axes of `indices`, of any rank, replace that axis. */
TN_API tn_tensor *tn_take(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis);

/** Gathers single elements along `axis`. `indices` has the rank of `x`, and the other axes broadcast. */
TN_API tn_tensor *tn_take_along_axis(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis);

/**
 * A copy of `x` with `values` added to the slices that tn_take would select, to whose shape they broadcast. A
 * repeated index adds each time: in order on the CPU, and in any order on a GPU. `x` and `values` are
 * promoted, and must not both be bool. Three operands of one rank above 1 are TN_ERR_SHAPE, since PyTorch's
 * scatter_add would do what tn_scatter_add_along_axis does. To add slices in that case, give `values` a first
 * axis of size 1.
 */
TN_API tn_tensor *tn_scatter_add(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *values, int axis);

/** As tn_scatter_add, to the elements that tn_take_along_axis would select. */
TN_API tn_tensor *tn_scatter_add_along_axis(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *values,
                                            int axis);

/** Where `x`, of rank 1 or more, is not zero, in row-major order: one i64 vector for each axis. */
TN_API tn_list *tn_nonzero(tn_scope *s, tn_tensor *x);

/** What an item of an index does. */
typedef enum tn_index_kind {
    TN_INDEX_AT = 1,       /**< Index `start` of one axis, which the result then lacks. */
    TN_INDEX_RANGE = 2,    /**< `start`, `stop` and `step` along one axis, as for tn_slice. */
    TN_INDEX_NEW_AXIS = 3, /**< Adds an axis of size 1. */
    TN_INDEX_ELLIPSIS = 4, /**< All the axes that no other item names. */
    TN_INDEX_BY = 5        /**< `tensor`: integers for one axis, or a bool mask for as many as it has. */
} tn_index_kind;

/** What stands between two commas in NumPy's `x[...]`. Fields that its kind does not name are ignored. */
typedef struct tn_index_item {
    int64_t start, stop, step;
    tn_tensor *tensor;
    tn_index_kind kind;
    uint32_t reserved; /**< Zero. */
} tn_index_item;

/** A borrowed array of items. */
typedef struct tn_index_items {
    const tn_index_item *values;
    size_t count;
} tn_index_items;

#ifdef __cplusplus
#define TN_ITEM_(...) (tn_index_item{__VA_ARGS__})
#else
#define TN_ITEM_(...) ((tn_index_item){__VA_ARGS__})
#endif

/** NumPy's `x[2, :, ..., rows]` is tn_index(s, x, TN_INDEX(TN_AT(2), TN_WHOLE, TN_ELLIPSIS, TN_BY(rows))). */
#define TN_INDEX(...) TN_RUN_(tn_index_items, tn_index_item, __VA_ARGS__)

/** The items that NumPy writes as an integer, `start:stop:step`, `:`, `None`, `...` and an array. */
#define TN_AT(place) TN_ITEM_(place, 0, 0, NULL, TN_INDEX_AT, 0)
#define TN_RANGE(start, stop, step) TN_ITEM_(start, stop, step, NULL, TN_INDEX_RANGE, 0)
#define TN_WHOLE TN_RANGE(0, TN_END, 1)
#define TN_NEW_AXIS TN_ITEM_(0, 0, 0, NULL, TN_INDEX_NEW_AXIS, 0)
#define TN_ELLIPSIS TN_ITEM_(0, 0, 0, NULL, TN_INDEX_ELLIPSIS, 0)
#define TN_BY(tensor) TN_ITEM_(0, 0, 0, tensor, TN_INDEX_BY, 0)

/**
 * Indexes by NumPy's rules. The result is a view unless an item is TN_BY. Such items broadcast together, with
 * a mask counting as its tn_nonzero. If they and any TN_AT items are adjacent, the broadcast axes replace
 * them; otherwise those axes come first. Items that do not fit `x` are TN_ERR_INDEX.
 */
TN_API tn_tensor *tn_index(tn_scope *s, tn_tensor *x, tn_index_items items);

/**
 * Writes `source` into the elements of `target` that tn_index would select, as tn_assign does. If one is
 * selected twice, the last value wins. After a failure nothing has been written.
 */
TN_API tn_status tn_index_assign(tn_scope *s, tn_tensor *target, tn_index_items items, tn_tensor *source);

/**
 * A differentiable tn_index_assign, which writes to a copy of `x`. Gradients flow to the values that end up
 * in the result, and to the elements of `x` that are not overwritten.
 */
TN_API tn_tensor *tn_index_put(tn_scope *s, tn_tensor *x, tn_index_items items, tn_tensor *values);

#endif
