/* What nearly every kernel starts with. Parsing it would be half of each compilation, so it is precompiled.
 */
#include "device.h"

#include "cuda/kernels/common.cuh"

#include "backend/slopes.h"
