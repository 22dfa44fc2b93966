/* What stands in for the CUDA back end on a system that cannot load a driver. backend_of refuses it. */
#include "backend/backend.h"

#include <tenon/system.h>

const backend cuda_backend = {0};

int tn_cuda_count(void) {
    return 0;
}
