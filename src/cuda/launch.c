/* The cache of compiled kernels, and launching one. */
#include "cuda/launch.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024, LONGEST_SOURCE = 256 << 10, MOST_PARAMETERS = 24, ITEMS_PER_THREAD = 4 };

/* Entries are only ever added, at the head of a chain, so reading needs no lock. They belong to no scope. */
typedef struct entry {
    struct entry *next;
    const gpu *gpu;
    void (*write)(builder *, const void *);
    void *function;
    size_t key_size;
    char key[];
} entry;

static entry *_Atomic *chain_for(kernel_recipe recipe) {
    static entry *_Atomic chains[BUCKETS];
    uint64_t hash = 0;
    for (size_t i = 0; i < recipe.key_size; i++)
        hash = hash * 31 + ((const unsigned char *)recipe.key)[i];
    return &chains[hash * 0x9e3779b97f4a7c15 >> 32 & (BUCKETS - 1)];
}

static void *function_for(tn_scope *s, const gpu *g, kernel_recipe recipe) {
    entry *_Atomic *chain = chain_for(recipe);
    for (const entry *e = *chain; e; e = e->next)
        if (e->gpu == g && e->write == recipe.write && e->key_size == recipe.key_size &&
            memcmp(e->key, recipe.key, e->key_size) == 0)
            return e->function;

    char *source = scope_scratch(s, LONGEST_SOURCE, 1);
    if (!source) return NULL;
    builder text = builder_over(source, LONGEST_SOURCE);
    recipe.write(&text, recipe.key);
    void *function = compile_kernel(s, g, source);
    entry *added = function ? malloc(sizeof *added + recipe.key_size) : NULL;
    if (!added) return function;
    *added = (entry){*chain, g, recipe.write, function, recipe.key_size};
    memcpy(added->key, recipe.key, recipe.key_size);
    while (!atomic_compare_exchange_weak(chain, &added->next, added)) {
    }
    return function;
}

void launch_recipe(tn_scope *s, kernel_recipe recipe, int64_t threads, kernel_arguments arguments) {
    int64_t blocks = divide_up(threads, BLOCK_THREADS);
    if (blocks > INT32_MAX) tn_fail(s, TN_ERR_LIMIT, "the work needs more than 2^39 threads on the GPU");
    gpu *g = blocks ? gpu_enter(s) : NULL;
    if (!g) return;
    void *parameters[MOST_PARAMETERS] = {(void *)arguments.first};
    for (size_t i = 0; i < arguments.count; i++)
        parameters[i + (arguments.first != NULL)] = (void *)&arguments.words[i];
    void *function = function_for(s, g, recipe);
    if (function)
        driver_check(s,
                     driver.cuLaunchKernel(function, (unsigned)blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL,
                                           parameters, NULL),
                     "starting a kernel");
    gpu_leave();
}

void launch_prepare(tn_scope *s, kernel_recipe recipe) {
    gpu *g = gpu_enter(s);
    if (!g) return;
    function_for(s, g, recipe);
    gpu_leave();
}

static void write_named(builder *text, const void *key) {
    const kernel_name *name = key;
    tn_dtype working = dtype_working(name->dtype);
    builder_add(text, "#include \"cuda/kernels/common.cuh\"\n#define VARIANT %d\n", name->variant);
    if (name->index_dtype) builder_add(text, "typedef %s I;\n", source_type(name->index_dtype));
    builder_add(text, "typedef %s T;\ntypedef %s Working;\n", source_type(name->dtype), source_type(working));
    builder_add(text, "static inline Working widen(T x) { return ");
    source_add_cast(text, "x", name->dtype, working);
    builder_add(text, "; }\n#include \"cuda/kernels/%s.cu\"\n", name->file);
}

void launch(tn_scope *s, kernel_name name, int64_t threads, kernel_arguments arguments) {
    launch_recipe(s, (kernel_recipe){&name, sizeof name, write_named}, threads, arguments);
}

int64_t team_for(int64_t count) {
    int64_t team = 1;
    while (team < BLOCK_THREADS && team * ITEMS_PER_THREAD < count)
        team *= 2;
    return team;
}
