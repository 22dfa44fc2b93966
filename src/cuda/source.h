/* Writing a program as CUDA source, from the formulas that the CPU's kernels are made of. */
#ifndef TENON_CUDA_SOURCE_H
#define TENON_CUDA_SOURCE_H

#include "backend/nest.h"
#include "cuda/launch.h"

/* All that a program's kernel depends on. Sizes, strides, addresses and constants are its arguments. */
typedef struct {
    uint32_t splats; /* bit k: input k is the same for all of a thread's elements */
    uint8_t width;   /* the neighbouring elements that a thread takes at once */
    uint8_t rank;
    uint8_t kept_rank; /* 0 for a map */
    uint8_t reduction;
    uint8_t wide_counts; /* whether counting needs 64 bits */
    uint8_t input_count, output_count, step_count;
    uint8_t results[PROGRAM_OUTPUTS];
    program_step steps[PROGRAM_STEPS];
} program_key;

/* Writes the source for a program_key. */
void source_of_program(builder *text, const void *key);

#endif
