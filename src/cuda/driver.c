/* Finding GPUs, and setting each up on first use. */
#include "cuda/driver.h"

#include <tenon/system.h>

enum { MOST_GPUS = 64, OLDEST_FOR_CUDA_13 = 75 };

/* From cuda.h. */
enum {
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NO_DEVICE = 100,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ALLOCATION_PINNED = 1,
    LOCATION_DEVICE = 1,
    POOL_RELEASE_THRESHOLD = 4,
};

struct driver_functions driver;

static cuda_library library = {{"libcuda.so.1"},
                               "there is no NVIDIA driver here, so no GPU can be used",
                               DRIVER_FUNCTIONS(LIBRARY_SYMBOL),
                               &driver,
                               false};

static const char *text_of(int result) {
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return text ? text : "unknown";
}

bool driver_check(tn_scope *s, int result, const char *doing) {
    if (result == 0) return scope_ok(s);
    tn_fail(s, result == ERROR_OUT_OF_MEMORY ? TN_ERR_MEMORY : TN_ERR_BACKEND,
            "%s failed while %s: %s (error %d)", DEVICE_LABEL(s->device), doing, text_of(result), result);
    return false;
}

static int count_gpus(tn_scope *s) {
    if (!library_load(s, &library)) return 0;
    int count = 0, result = driver.cuInit(0);
    if (result == 0) result = driver.cuDeviceGetCount(&count);
    if (result != 0 && result != ERROR_NO_DEVICE)
        tn_fail(s, TN_ERR_UNSUPPORTED, "the driver cannot start: %s (error %d)", text_of(result), result);
    return result == 0 ? (int)smaller(count, MOST_GPUS) : 0;
}

int tn_cuda_count(void) {
    tn_scope errors = {0};
    return count_gpus(&errors);
}

/* Freed memory stays in the pool for reuse, up to a quarter of the GPU's. */
static void make_pool(tn_scope *s, gpu *g, int device) {
    size_t total = 0;
    pool_properties properties = {ALLOCATION_PINNED, 0, LOCATION_DEVICE, g->number, {0}};
    driver_check(s, driver.cuDeviceTotalMem_v2(&total, device), "asking for its size");
    if (!g->pool && !driver_check(s, driver.cuMemPoolCreate(&g->pool, &properties), "making a memory pool"))
        return;
    driver_check(s, driver.cuMemPoolSetAttribute(g->pool, POOL_RELEASE_THRESHOLD, &(uint64_t){total / 4}),
                 "making a memory pool");
}

static int architecture_of(tn_scope *s, int number) {
    int device = 0, major = 0, minor = 0;
    driver_check(s, driver.cuDeviceGet(&device, number), "starting");
    driver_check(s, driver.cuDeviceGetAttribute(&major, ATTRIBUTE_MAJOR, device), "starting");
    driver_check(s, driver.cuDeviceGetAttribute(&minor, ATTRIBUTE_MINOR, device), "starting");
    return 10 * major + minor;
}

/* The last major version of CUDA that the driver can run, and that has code for every GPU. */
static int newest_toolkit(tn_scope *s, int count) {
    int version = 0;
    driver_check(s, driver.cuDriverGetVersion(&version), "starting");
    for (int number = 0; number < count; number++)
        if (architecture_of(s, number) < OLDEST_FOR_CUDA_13) return (int)smaller(version / 1000, 12);
    return version / 1000;
}

static void set_up(tn_scope *s, gpu *g) {
    int device = 0;
    driver_check(s, driver.cuDeviceGet(&device, g->number), "starting");
    g->architecture = architecture_of(s, g->number);
    if (!scope_ok(s) || !driver_check(s, driver.cuDevicePrimaryCtxRetain(&g->context, device), "starting") ||
        !driver_check(s, driver.cuCtxPushCurrent_v2(g->context), "starting"))
        return;
    make_pool(s, g, device);
    gpu_leave();
    g->ready = scope_ok(s);
}

gpu *gpu_enter(tn_scope *s) {
    static gpu gpus[MOST_GPUS];
    if (!scope_ok(s)) return NULL;
    int number = s->device - TN_CUDA(0);
    if (number >= MOST_GPUS || !gpus[number].ready) {
        int count = count_gpus(s);
        if (number >= count) {
            tn_fail(s, TN_ERR_UNSUPPORTED, "the driver sees %d GPU%s", count, count == 1 ? "" : "s");
            scope_add_context(s, "there is no %s", DEVICE_LABEL(s->device));
            return NULL;
        }
        library_lock();
        if (!gpus[number].ready) {
            gpus[number].number = number;
            int toolkit = newest_toolkit(s, count);
            if (scope_ok(s)) library_prefer_toolkit(toolkit);
            set_up(s, &gpus[number]);
        }
        library_unlock();
    }
    gpu *g = &gpus[number];
    return scope_ok(s) && driver_check(s, driver.cuCtxPushCurrent_v2(g->context), "being entered") ? g : NULL;
}

void gpu_leave(void) {
    void *left;
    driver.cuCtxPopCurrent_v2(&left);
}
