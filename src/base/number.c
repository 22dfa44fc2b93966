/* Numbers as text. */
#include "base/number.h"

#include "os/locale.h"

double number_parse(const char *text, const char **end) {
    return os_strtod(text, (char **)end);
}

int number_format(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = os_vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length;
}
