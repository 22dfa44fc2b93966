/*
 * Parsing JSON. When Jansson cannot grow its buffer for a token it drops a byte and goes on, and if that was
 * the token's last it aborts or overruns the buffer. So it is given ["___", <text>], whose first string makes
 * the buffer as large as it will need to be, and is stopped at the byte after any failure.
 */
#include "base/scope.h"

#ifdef TENON_HAVE_JANSSON
#include "io/json.h"

#include <errno.h>

void jansson_require_memory(tn_scope *s) {
    if (errno == ENOMEM) tn_fail(s, TN_ERR_MEMORY, "out of memory in Jansson");
}

/* More than any token has. The buffer grows at powers of two, so an odd string does not end at one. */
static size_t filler_for(const char *text, size_t length) {
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < length; i++) {
        run = text[i] == '"' && (i == 0 || text[i - 1] != '\\') ? 0 : run + 1;
        if (run > longest) longest = run;
    }
    return (longest + 8) | 1;
}

typedef struct {
    const char *bytes; /* NULL for filler */
    size_t count;
} piece;

typedef struct {
    tn_scope *s;
    piece *next, *end;
} reading;

static size_t next_byte(void *out, size_t room, void *context) {
    (void)room;
    reading *r = context;
    jansson_require_memory(r->s);
    while (r->next < r->end && !r->next->count)
        r->next++;
    if (r->next == r->end || !scope_ok(r->s)) return 0;
    *(char *)out = (char)(r->next->bytes ? *r->next->bytes++ : '_');
    r->next->count--;
    return 1;
}

json_t *jansson_parse_object(tn_scope *s, const char *text, size_t length, const char *what) {
    piece pieces[] = {{"[\"", 2}, {NULL, filler_for(text, length)}, {"\",", 2}, {text, length}, {"]", 1}};
    reading r = {s, pieces, pieces + sizeof pieces / sizeof *pieces};
    json_error_t error;
    errno = 0;
    json_t *pair = json_load_callback(next_byte, &r, JSON_REJECT_DUPLICATES, &error);
    jansson_require_memory(s);
    json_t *object = json_array_get(pair, 1);
    if (!json_is_object(object) || json_array_size(pair) != 2)
        tn_fail(s, TN_ERR_FORMAT, "%s is no JSON object%s%s", what, pair ? "" : ": ", pair ? "" : error.text);
    object = scope_ok(s) ? json_incref(object) : NULL;
    json_decref(pair);
    return object;
}
#endif
