/* Finding the tensors that are one: the same elements in the same layout, as tied weights are. */
#ifndef TENON_TENSOR_TIES_H
#define TENON_TENSOR_TIES_H

#include "tensor/tensor.h"

#include <tenon/list.h>

/*
 * For each entry of `list`, the place of the first that is the same tensor and, unless `keys` is NULL, has
 * the same key. An empty tensor is the same as no other. The places are scratch memory; NULL on failure.
 */
size_t *ties_find(tn_scope *s, tn_list *list, const uintptr_t *keys);

/* The same, where tensors must also have one record. */
size_t *ties_of_variables(tn_scope *s, tn_list *list);

/* The same, where gradients that ties_join has joined are one. */
size_t *ties_of_gradients(tn_scope *s, tn_list *list);

/*
 * Marks two new tensors as one parameter's gradient, and returns `copy`. They keep their own memory, so a
 * loop that scales or accumulates in place under each name changes each once.
 */
tn_tensor *ties_join(tn_tensor *first, tn_tensor *copy);

#endif
