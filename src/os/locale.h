/* The C library's conversions of numbers, held to the C locale on any thread. */
#ifndef TENON_OS_LOCALE_H
#define TENON_OS_LOCALE_H

#include <stdarg.h>
#include <stddef.h>

double os_strtod(const char *text, char **end);
int os_vsnprintf(char *out, size_t size, const char *format, va_list arguments);

#endif
