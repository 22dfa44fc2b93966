/* What JavaScript calls so that it need not know the layouts of the public structs. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

/* Only JavaScript calls these, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static tn_mark start;

/* The first call. The pool must have as many threads as there are workers, whatever the processors. */
tn_scope *web_scope_new(int threads) {
    char setting[16];
    snprintf(setting, sizeof setting, "%d", threads);
    setenv("TENON_THREADS", setting, true);
    tn_scope *s = tn_scope_new(NULL);
    start = tn_scope_mark(s);
    return s;
}

void web_scope_empty(tn_scope *s) {
    tn_scope_tidy(s, start, TN_KEEP_NOTHING);
}

/* The text is the scope's. */
const char *web_format(tn_scope *s, tn_tensor *t) {
    size_t bytes = tn_format(s, t, NULL, 0, NULL) + 1;
    char *text = tn_data_mut(s, tn_empty(s, TN_U8, TN_SHAPE((int64_t)bytes)), TN_U8);
    return text && tn_format(s, t, text, bytes, NULL) ? text : NULL;
}

/* Valid until the next call. */
const tn_load_options *web_load_options(tn_tensor *content, const char *member, bool skip_unsupported) {
    static tn_load_options options;
    options = *TN_OPTIONS(tn_load_options, .member = member, .skip_unsupported = skip_unsupported,
                          .content = content);
    return &options;
}

tn_model *web_model_open(tn_scope *s, const char *name, tn_tensor *content) {
    return tn_model_open(s, name, TN_OPTIONS(tn_model_options, .runtime = "tenon", .content = content));
}

const char *web_entry_name(const tn_signature_entry *entry) {
    return entry->name;
}

tn_dtype web_entry_dtype(const tn_signature_entry *entry) {
    return entry->dtype;
}

tn_ints web_entry_shape(const tn_signature_entry *entry) {
    return entry->shape;
}

const char *web_entry_symbol(const tn_signature_entry *entry, size_t axis) {
    return entry->symbols[axis];
}
