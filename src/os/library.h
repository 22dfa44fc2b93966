/* Loading shared libraries at run time. */
#ifndef TENON_OS_LIBRARY_H
#define TENON_OS_LIBRARY_H

/* By a path, or a name to look for where the system does. NULL on failure. */
void *os_library_open(const char *name);
void os_library_close(void *library);

/* Why this thread's last opening or look-up failed. Valid until its next call of these. */
const char *os_library_error(void);

/* NULL if the library has no such symbol. */
void *os_library_symbol(void *library, const char *name);

#endif
