/*
 * Compiling and launching kernels. Each file in kernels/ defines one, called `run`, and is compiled with
 * NVRTC for each set of types that it is asked for. What has been compiled is kept for the life of the
 * process.
 */
#ifndef TENON_CUDA_LAUNCH_H
#define TENON_CUDA_LAUNCH_H

#include "base/builder.h"
#include "cuda/cuda.h"

enum { WARP = 32, BLOCK_THREADS = 256 }; /* as in kernels/common.cuh */

/* The C type that holds a dtype's bits. */
const char *source_type(tn_dtype dtype);

/* Adds the expression for `value`, of dtype `from`, in a dtype that step_casts_directly allows. */
void source_add_cast(builder *text, const char *value, tn_dtype from, tn_dtype to);

/* A kernel, as the bytes that tell it from all others and the function that writes its source from them. */
typedef struct {
    const void *key;
    size_t key_size;
    void (*write)(builder *text, const void *key);
} kernel_recipe;

/* Every parameter of a kernel is eight bytes, but for a struct that may come first. */
typedef union {
    int64_t integer;
    double real;
    const void *address;
} kernel_word;

typedef struct {
    const kernel_word *words;
    size_t count;
    const void *first;
} kernel_arguments;

#define ARGUMENTS(...)                                                                                      \
    ((kernel_arguments){(const kernel_word[]){__VA_ARGS__}, COUNT_OF(((const kernel_word[]){__VA_ARGS__})), \
                        NULL})
#define AT(pointer) ((kernel_word){.address = (pointer)})
#define INTEGER(value) ((kernel_word){.integer = (value)})
#define REAL(value) ((kernel_word){.real = (value)})

/* Starts at least `threads` threads, in whole blocks. */
void launch_recipe(tn_scope *s, kernel_recipe recipe, int64_t threads, kernel_arguments arguments);

/* Only compiles and loads the kernel, if that has not been done. */
void launch_prepare(tn_scope *s, kernel_recipe recipe);

/* Names kernels/<file>.cu, with T the type of `dtype`, I that of `index_dtype` if any, and VARIANT. */
typedef struct {
    char file[20];
    tn_dtype dtype, index_dtype;
    int variant;
} kernel_name;

void launch(tn_scope *s, kernel_name name, int64_t threads, kernel_arguments arguments);

/* The threads of a block that should share `count` items: a power of two that leaves each a few. */
int64_t team_for(int64_t count);

/* Compiles a source for the GPU that has been entered. Returns its function `run`, or NULL. */
void *compile_kernel(tn_scope *s, const gpu *g, const char *source);

#endif
