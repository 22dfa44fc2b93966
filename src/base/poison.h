/* Marking the unused part of a block, which would otherwise hide overruns from AddressSanitizer. */
#ifndef TENON_BASE_POISON_H
#define TENON_BASE_POISON_H

#ifdef TENON_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#endif

#endif
