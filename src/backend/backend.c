/* Finding the back end of a device. */
#include "backend/backend.h"

#include "base/scope.h"

#include <stdio.h>

shape_label device_describe(tn_device device) {
    shape_label label = {"cpu"};
    if (device != TN_CPU) snprintf(label.text, sizeof label.text, "cuda:%d", device - TN_CUDA(0));
    return label;
}

const backend *backend_of(tn_scope *s) {
    if (!scope_ok(s)) return NULL;
    if (s->device == TN_CPU) return &cpu_backend;
    if (cuda_backend.allocate) return &cuda_backend;
    tn_fail(s, TN_ERR_UNSUPPORTED, "there is no %s: this build can use no GPU", DEVICE_LABEL(s->device));
    return NULL;
}

void backend_lacks_kernel(tn_scope *s) {
    tn_fail(s, TN_ERR_UNSUPPORTED, "there is no kernel for this on %s; move the operands with to_device",
            DEVICE_LABEL(s->device));
}

#define FAMILY(member, entries)                               \
    const struct entries *backend_##member(tn_scope *s) {     \
        const backend *found = backend_of(s);                 \
        if (found && !found->member) backend_lacks_kernel(s); \
        return found ? found->member : NULL;                  \
    }

FAMILY(axis, axis_entries)
FAMILY(indexing, index_entries)
FAMILY(products, product_entries)
FAMILY(random, random_entries)
FAMILY(sparse, sparse_entries)
FAMILY(images, image_entries)
