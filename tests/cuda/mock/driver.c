/*
 * A mock of CUDA's driver, with two GPUs. Their memory is the host's, but is unreadable except during a
 * copy or a kernel, so that host code which touches it crashes. A module is source text, which is compiled
 * for the host.
 *
 * TENON_MOCK_MACHINE may change the machine, with words such as "gpus=70" (their architecture), "second=70"
 * (that of the second alone), "driver=12080" (its version), "init=803" (an error), "busy=1" (work never ends)
 * and "expect=sm_70" (the only target whose code loads).
 */
#include "cuda/mock/mock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_READY = 600 };
enum { GPUS = 2, MEMORY = 256 << 20, ALIGNMENT = 256, THREADS = 256, STACK = 64 << 10 };

static char *memory;
static size_t used, live;
static _Thread_local int entered;

void mock_open_memory(bool open) {
    mprotect(memory, MEMORY, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

/* What follows `key` in the settings, or NULL. */
static const char *setting(const char *key) {
    const char *all = getenv("TENON_MOCK_MACHINE"), *found = all ? strstr(all, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

static int number_for(const char *key, int usual) {
    return setting(key) ? (int)strtol(setting(key), NULL, 10) : usual;
}

static int architecture_of(int device) {
    int all = number_for("gpus=", 90);
    return device == 1 ? number_for("second=", all) : all;
}

int cuDriverGetVersion(int *version) {
    *version = number_for("driver=", 13000);
    return 0;
}

bool mock_runs_toolkit(int major) {
    return major <= number_for("driver=", 13000) / 1000 && (major < 13 || architecture_of(0) >= 75);
}

static bool on_device(const void *address, size_t bytes) {
    return (const char *)address >= memory && (const char *)address + bytes <= memory + used;
}

/* LeakSanitizer cannot see this memory, so a leak of it fails the program here. */
__attribute__((destructor)) static void check_for_leaks(void) {
    if (!live) return;
    fprintf(stderr, "%zu GPU allocations were never freed\n", live);
    _exit(1);
}

int cuInit(void) {
    if (!memory) memory = mmap(NULL, MEMORY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return number_for("init=", 0);
}

/* The real NVRTC asks for this, to reach the driver's cache of compiled code. */
int cuGetExportTable(void) {
    return INVALID_VALUE;
}

int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "refused by the mock";
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = GPUS;
    return 0;
}

int cuDeviceGet(int *device, int number) {
    *device = number;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? architecture_of(device) / 10 : architecture_of(device) % 10;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = MEMORY;
    return 0;
}

static int make_handle(void **handle) {
    *handle = &memory;
    return 0;
}

static int need_context(void) {
    return entered ? 0 : INVALID_CONTEXT;
}

#define SAME_AS(function, name) __typeof__(function) name __attribute__((alias(#function)));
SAME_AS(make_handle, cuDevicePrimaryCtxRetain)
SAME_AS(make_handle, cuMemPoolCreate)
SAME_AS(make_handle, cuEventCreate)
SAME_AS(need_context, cuMemPoolSetAttribute)
SAME_AS(need_context, cuStreamWaitEvent)
SAME_AS(need_context, cuEventRecord)
SAME_AS(need_context, cuEventDestroy_v2)

/* Every other query finds the GPU still at work. */
int cuEventQuery(void) {
    static _Thread_local bool waited;
    waited = !waited;
    return waited || setting("busy=") ? NOT_READY : need_context();
}

int cuCtxPushCurrent_v2(void) {
    return ++entered > 3 ? INVALID_CONTEXT : 0; /* a push without its pop soon shows */
}

int cuCtxPopCurrent_v2(void) {
    return entered-- ? 0 : INVALID_CONTEXT;
}

/* Space is used again only once all of it is free. New memory holds rubbish, as a GPU's may. */
int cuMemAllocFromPoolAsync(void **address, size_t bytes) {
    if (!entered || !bytes) return INVALID_VALUE;
    if (bytes > MEMORY - used) return OUT_OF_MEMORY;
    mock_open_memory(true);
    *address = memset(memory + used, 0x7b, bytes);
    mock_open_memory(false);
    used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    live++;
    return 0;
}

int cuMemFreeAsync(void *address) {
    if (!entered || !on_device(address, 1)) abort();
    if (--live == 0) used = 0;
    return 0;
}

int cuMemsetD8Async(void *address, unsigned char value, size_t bytes) {
    if (!on_device(address, bytes)) return INVALID_VALUE;
    mock_open_memory(true);
    memset(address, value, bytes);
    mock_open_memory(false);
    return need_context();
}

static int copy(void *to, const void *from, size_t bytes, bool to_device) {
    if (on_device(to, bytes) != to_device || on_device(from, bytes) == to_device) return INVALID_VALUE;
    mock_open_memory(true);
    memcpy(to, from, bytes);
    mock_open_memory(false);
    return need_context();
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
    return copy(to, from, bytes, true);
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
    return copy(to, from, bytes, false);
}

/* The mock compiler starts its code with "// TARGET TOOLKIT". */
static bool can_load(const char *source) {
    const char *target = source + strlen("// "), *expected = setting("expect=");
    size_t length = strcspn(target, " ");
    return mock_runs_toolkit((int)strtol(target + length, NULL, 10)) &&
           (!expected || strncmp(target, expected, length) == 0);
}

/* A misaligned load would fault on a GPU, so it traps here. */
int cuModuleLoadData(void **module, const char *source) {
    if (!can_load(source)) return INVALID_IMAGE;
    char library[] = "/tmp/tenon-kernel-XXXXXX", command[1024];
    close(mkstemp(library));
    snprintf(command, sizeof command, "%s -o %s -", KERNEL_COMPILER, library);
    FILE *compiler = popen(command, "w"); /* NOLINT(cert-env33-c): running the compiler is the point */
    fprintf(compiler, "%s\nextern \"C\" void enter(void **parameters) { call_kernel(run, parameters); }\n",
            source);
    *module = pclose(compiler) == 0 ? dlopen(library, RTLD_NOW) : NULL;
    unlink(library);
    return *module ? need_context() : INVALID_IMAGE;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    return dlsym(module, name) ? 0 : INVALID_VALUE;
}

static struct {
    void (*enter)(void **);
    void **parameters;
    unsigned *thread;
    ucontext_t scheduler, threads[THREADS];
    enum { NEW, WAITING, DONE } states[THREADS];
    bool has_barrier;
} block;

static void reach_barrier(void) {
    block.has_barrier = true;
    block.states[*block.thread] = WAITING;
    swapcontext(&block.threads[*block.thread], &block.scheduler);
}

static void run_thread(void) {
    block.enter(block.parameters);
    block.states[*block.thread] = DONE;
}

/* Runs a thread to its next barrier or its end. */
static void resume(unsigned thread) {
    static char stacks[THREADS][STACK];
    ucontext_t *context = &block.threads[thread];
    if (block.states[thread] == NEW) {
        getcontext(context);
        context->uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK};
        context->uc_link = &block.scheduler;
        makecontext(context, run_thread, 0);
    }
    swapcontext(&block.scheduler, context);
}

/* Returns false if only some of the threads reach a barrier, which would hang a GPU. */
static bool run_block(void) {
    memset(block.states, 0, sizeof block.states);
    block.has_barrier = false;
    for (unsigned waiting = THREADS; waiting;) {
        if (waiting != THREADS) return false;
        waiting = 0;
        for (unsigned thread = 0; thread < THREADS; thread++) {
            *block.thread = thread;
            if (thread == 0 || block.has_barrier)
                resume(thread);
            else
                run_thread();
            waiting += block.states[thread] == WAITING;
        }
    }
    return true;
}

int cuLaunchKernel(void *module, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, const void *stream,
                   void **parameters) {
    bool good =
        blocks && threads == THREADS && grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !stream;
    *(void **)&block.enter = dlsym(module, "enter");
    *(void (**)(void))dlsym(module, "__syncthreads") = reach_barrier;
    block.parameters = parameters;
    block.thread = dlsym(module, "threadIdx");
    unsigned *number = dlsym(module, "blockIdx");
    mock_open_memory(true);
    for (*number = 0; *number < blocks && good; ++*number)
        good = run_block();
    mock_open_memory(false);
    return good ? need_context() : INVALID_VALUE;
}
