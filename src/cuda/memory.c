/* Memory on a GPU, which is taken and given back in stream order, and the points where the host waits. */
#include "cuda/cuda.h"

#include "os/thread.h"

enum { EVENT_WITHOUT_TIMING = 2, ERROR_NOT_READY = 600 }; /* from cuda.h */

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

/* Spins as the driver itself would, but gives up if the scope is cancelled. */
static void await_event(tn_scope *s, void *event) {
    int result;
    while ((result = driver.cuEventQuery(event)) == ERROR_NOT_READY && scope_poll(s))
        os_yield();
    driver_check(s, result, "finishing its work");
}

/* Makes `stream`, or this thread if that is NULL, wait for the work so far on the GPU that has been entered.
 */
static bool wait_for_work(tn_scope *s, void *stream) {
    void *event;
    if (!driver_check(s, driver.cuEventCreate(&event, EVENT_WITHOUT_TIMING), "making an event")) return false;
    if (driver_check(s, driver.cuEventRecord(event, NULL), "recording an event")) {
        if (stream)
            driver_check(s, driver.cuStreamWaitEvent(stream, event, 0), "making a stream wait");
        else
            await_event(s, event);
    }
    driver.cuEventDestroy_v2(event);
    return scope_ok(s);
}

void cuda_wait(tn_scope *s, void *stream) {
    if (!gpu_enter(s)) return;
    wait_for_work(s, stream);
    gpu_leave();
}

void cuda_read(tn_scope *s, void *to, const tn_tensor *from) {
    if (!gpu_enter(s)) return;
    if (wait_for_work(s, NULL))
        driver_check(s, driver.cuMemcpyDtoH_v2(to, from->data, tn_bytes(from)), "copying to the host");
    gpu_leave();
}

void cuda_transfer(tn_scope *s, tn_tensor *to, const tn_tensor *from) {
    if (tn_device_of(to) == TN_CPU) {
        cuda_read(s, to->data, from);
    } else if (gpu_enter(s)) {
        driver_check(s, driver.cuMemcpyHtoD_v2(to->data, from->data, tn_bytes(to)), "copying from the host");
        gpu_leave();
    }
}
