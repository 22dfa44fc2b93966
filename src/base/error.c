/* The first error of a scope. */
#include "base/scope.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

tn_status tn_error(const tn_scope *s) {
    return s ? s->status : TN_ERR_MEMORY;
}

const char *tn_error_message(const tn_scope *s) {
    if (!s) return "out of memory: the scope is NULL";
    return s->status ? s->message : "";
}

void tn_error_clear(tn_scope *s) {
    if (s) s->status = TN_OK;
}

/* Messages quote names and paths from users and files, and end up on terminals. */
static void copy_as_text(char *to, const char *from) {
    const unsigned char *c = (const unsigned char *)from;
    for (; *c; c++) {
        bool wide_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f;
        *to++ = (char)(*c < ' ' || *c == 0x7f || wide_control ? '?' : *c);
        c += wide_control;
    }
    *to = '\0';
}

tn_status tn_fail(tn_scope *s, tn_status status, const char *format, ...) {
    if (!scope_ok(s)) return tn_error(s);
    char text[sizeof s->message]; /* an argument may be the message that was just cleared */
    size_t used = s->operation ? (size_t)snprintf(text, sizeof text, "%.64s: ", s->operation) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format ? format : "failed", arguments);
    va_end(arguments);
    copy_as_text(s->message, text);
    s->status = status == TN_OK ? TN_ERR_ARGUMENT : status;
    return s->status;
}

void scope_add_context(tn_scope *s, const char *format, ...) {
    if (!s || s->status == TN_OK) return;
    char context[sizeof s->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    size_t name = s->operation ? strlen(s->operation) : 0;
    bool named = name && strncmp(s->message, s->operation, name) == 0 && s->message[name] == ':';
    tn_status status = s->status;
    tn_error_clear(s);
    tn_fail(s, status, "%s: %s", context, s->message + (named ? name + 2 : 0));
}

bool scope_require(tn_scope *s, const void *pointer, const char *name) {
    if (!pointer) tn_fail(s, TN_ERR_ARGUMENT, "%s is NULL", name);
    return pointer && scope_ok(s);
}

bool scope_require_device(tn_scope *s, tn_device device) {
    if (device < 0) tn_fail(s, TN_ERR_ARGUMENT, "there is no device %d", device);
    return scope_ok(s);
}
