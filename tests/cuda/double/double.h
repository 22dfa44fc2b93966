/* What the doubles of NVIDIA's libraries offer beyond the real ones. Functions declare only the leading
 * parameters that they use. */
#ifndef TENON_TESTS_CUDA_DOUBLE_H
#define TENON_TESTS_CUDA_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes the GPUs' memory reachable from the host, or not. */
void double_open_memory(bool open);

#endif
