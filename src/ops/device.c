/* Waiting for a device's work. */
#include "ops/call.h"

#include <tenon/system.h>

static tn_status wait_for(tn_scope *s, const char *name, tn_device device, void *stream) {
    op_call call;
    if (!op_begin(&call, s, name, NO_OPERANDS)) return tn_error(s);
    if (device < 0) tn_fail(s, TN_ERR_ARGUMENT, "there is no device %d", device);
    s->device = device;
    const backend *found = backend_of(s);
    if (found && found->wait) found->wait(s, stream);
    return op_finish(&call);
}

tn_status tn_device_wait(tn_scope *s, tn_device device) {
    return wait_for(s, "device_wait", device, NULL);
}

tn_status tn_stream_wait(tn_scope *s, tn_device device, void *stream) {
    return stream ? wait_for(s, "stream_wait", device, stream) : tn_error(s);
}
