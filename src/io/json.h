/* Using Jansson so that a lack of memory is an error. It reports a failed malloc as something else, or not at
 * all. */
#ifndef TENON_IO_JSON_H
#define TENON_IO_JSON_H

#include <jansson.h>
#include <tenon/scope.h>

/* Fails if a malloc has since errno was cleared, which the caller does before it calls Jansson. */
void jansson_require_memory(tn_scope *s);

/* A new reference to the one object in `text`, or NULL with an error about `what`. */
json_t *jansson_parse_object(tn_scope *s, const char *text, size_t length, const char *what);

#endif
