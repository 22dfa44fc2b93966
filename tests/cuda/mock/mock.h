/* What the mocks of NVIDIA's libraries offer beyond the real ones. Functions declare only the leading
 * parameters that they use. */
#ifndef TENON_TESTS_CUDA_MOCK_H
#define TENON_TESTS_CUDA_MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes the GPUs' memory reachable from the host, or not. */
void mock_open_memory(bool open);

/* Whether the libraries of this major version of CUDA work with the driver and the first GPU. */
bool mock_runs_toolkit(int major);

#endif
