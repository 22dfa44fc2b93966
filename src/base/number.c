/* The C library's number conversions, held to the C locale. */
#include "base/number.h"

#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static locale_t the_c_locale;

static void open_c_locale(void) {
    the_c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static locale_t c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_c_locale);
    return the_c_locale;
}

double number_parse(const char *text, const char **end) {
    return strtod_l(text, (char **)end, c_locale());
}

int number_format(char *out, size_t size, const char *format, ...) {
    locale_t host = uselocale(c_locale());
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    uselocale(host);
    return length;
}
