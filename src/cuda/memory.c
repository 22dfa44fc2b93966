/* Memory on a GPU, which is taken and given back in stream order, and the points where the host waits. */
#include "cuda/cuda.h"

#include <inttypes.h>

enum { EVENT_WITHOUT_TIMING = 2 };

typedef struct {
    void *address, *context;
    memory_account *account;
    size_t bytes;
} allocation;

/* After the driver has shut down, at the process's end, these calls fail and nothing is left to free. */
static void give_back(void *context) {
    allocation *a = context;
    if (a->address && driver.cuCtxPushCurrent_v2(a->context) == 0) {
        driver.cuMemFreeAsync(a->address, NULL);
        gpu_leave();
    }
    if (a->account) memory_refund(a->account, a->bytes);
    memory_free(a);
}

storage *cuda_allocate(tn_scope *s, size_t bytes) {
    gpu *g = gpu_enter(s);
    if (!g) return NULL;
    allocation *a = memory_allocate(s, 1, sizeof *a);
    bytes += bytes == 0;
    if (a) *a = (allocation){NULL, g->context, memory_charge(s, bytes), bytes};
    if (a && a->account &&
        !driver_check(s, driver.cuMemAllocFromPoolAsync(&a->address, bytes, g->pool, NULL), "allocating"))
        scope_add_context(s, "%zu bytes", bytes);
    gpu_leave();
    storage *memory = a ? storage_adopt(s, a->address, s->device, give_back, a) : NULL;
    if (memory) memory->origin = STORAGE_OWN;
    return memory;
}

tn_tensor *cuda_scratch(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    int64_t count = shape_check(s, shape, dtype_size(dtype));
    storage *memory = count < 0 ? NULL : cuda_allocate(s, (size_t)(count * dtype_size(dtype)));
    return memory ? tensor_over(s, memory, memory->data, dtype, shape, NULL) : NULL;
}

/* Call once the stream has drained. */
static void report_late_error(tn_scope *s, gpu *g) {
    if (!g->error->raised || !scope_ok(s)) return;
    tn_fail(s, TN_ERR_INDEX,
            "an earlier operation on %s met index %" PRId64 ", which is out of range for size %" PRId64,
            DEVICE_LABEL(s->device), g->error->index, g->error->size);
    g->error->raised = false;
}

void cuda_transfer(tn_scope *s, tn_tensor *to, const tn_tensor *from) {
    gpu *g = gpu_enter(s);
    if (!g) return;
    if (tn_device_of(to) != TN_CPU)
        driver_check(s, driver.cuMemcpyHtoD_v2(to->data, from->data, tn_bytes(to)), "copying from the host");
    else if (driver_check(s, driver.cuMemcpyDtoH_v2(to->data, from->data, tn_bytes(to)),
                          "finishing its work, or copying to the host"))
        report_late_error(s, g);
    gpu_leave();
}

static void make_stream_wait(tn_scope *s, void *stream) {
    void *event;
    if (!driver_check(s, driver.cuEventCreate(&event, EVENT_WITHOUT_TIMING), "making an event")) return;
    if (driver_check(s, driver.cuEventRecord(event, NULL), "recording an event"))
        driver_check(s, driver.cuStreamWaitEvent(stream, event, 0), "making a stream wait");
    driver.cuEventDestroy_v2(event);
}

void cuda_wait(tn_scope *s, void *stream) {
    gpu *g = gpu_enter(s);
    if (!g) return;
    if (stream)
        make_stream_wait(s, stream);
    else if (driver_check(s, driver.cuStreamSynchronize(NULL), "finishing its work"))
        report_late_error(s, g);
    gpu_leave();
}
