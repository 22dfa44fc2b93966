/* What stands in for the CUDA back end on a system that cannot load a driver. */
#include "backend/backend.h"

#include "base/scope.h"

#include <tenon/system.h>

static void refuse(tn_scope *s) {
    tn_fail(s, TN_ERR_UNSUPPORTED, "there is no %s: this build can use no GPU", DEVICE_LABEL(s->device));
}

static storage *allocate(tn_scope *s, size_t bytes) {
    (void)bytes;
    refuse(s);
    return NULL;
}

static void transfer(tn_scope *s, tn_tensor *to, const tn_tensor *from) {
    (void)to, (void)from;
    refuse(s);
}

static void wait_for(tn_scope *s, void *stream) {
    (void)stream;
    refuse(s);
}

static void map(tn_scope *s, const program *p) {
    (void)p;
    refuse(s);
}

static void reduce(tn_scope *s, const program *p, reduction kind) {
    (void)p, (void)kind;
    refuse(s);
}

const backend cuda_backend = {.allocate = allocate,
                              .transfer = transfer,
                              .wait = wait_for,
                              .map = map,
                              .prepare_map = map,
                              .reduce = reduce};

int tn_cuda_count(void) {
    return 0;
}
