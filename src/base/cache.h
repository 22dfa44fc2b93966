/* The system's memory, behind a bounded cache of large freed buffers. */
#ifndef TENON_BASE_CACHE_H
#define TENON_BASE_CACHE_H

#include <tenon/scope.h>

extern const tn_allocator cache_allocator;

#endif
