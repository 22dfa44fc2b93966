/* Memory for blocks that last and are read again and again, such as weights. */
#ifndef TENON_BASE_ARENA_H
#define TENON_BASE_ARENA_H

#include <tenon/scope.h>

enum { ARENA_SMALLEST = 48 << 10 }; /* a smaller block would waste too much of its last page */

extern const tn_allocator arena_allocator;

#endif
