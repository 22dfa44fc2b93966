/* Large blocks of memory, straight from the system. */
#ifndef TENON_OS_PAGES_H
#define TENON_OS_PAGES_H

#include <stddef.h>

enum { OS_HUGE_PAGE = 2 << 20 };

/* On huge pages where the system has them. `bytes` is a multiple of 64 KiB. NULL if there is no memory. */
void *os_pages_allocate(size_t bytes);
void os_pages_release(void *memory, size_t bytes);

#endif
