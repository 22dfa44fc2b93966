/* Reading a small file whole, such as a model's configuration. */
#ifndef TENON_BASE_CONTENTS_H
#define TENON_BASE_CONTENTS_H

#include <tenon/tensor.h>

enum { LONGEST_CONTENTS = 100000000 };

/* The bytes of a regular file and then a NUL, as scratch memory. NULL with an error that lacks the path. */
char *contents_read(tn_scope *s, const char *path, size_t *length);

/* The bytes of the option `content`, or NULL with the error. */
const void *contents_given(tn_scope *s, tn_tensor *content);

/* "cannot <action>: <errno's text>" */
void fail_for_system(tn_scope *s, const char *action);

#endif
