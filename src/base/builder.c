/* Adding to text in a buffer. */
#include "base/builder.h"

#include <stdarg.h>
#include <stdio.h>

void builder_add(builder *b, const char *format, ...) {
    size_t room = b->length < b->size ? b->size - b->length : 0;
    va_list arguments;
    va_start(arguments, format);
    b->length += (size_t)vsnprintf(room ? b->text + b->length : NULL, room, format, arguments);
    va_end(arguments);
}
