/* Saving a language model together with its tokenizer. */
#include "base/scope.h"
#include "language/language.h"
#include "text/gguf.h"

#include <tenon/tenon.h>

tn_status tn_model_save_gguf(tn_scope *s, const char *path, tn_model *model, const tn_tokenizer *tokenizer,
                             const tn_save_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "model_save_gguf")) return tn_error(s);
    tn_save_options o = {0};
    scope_require(s, path, "path");
    scope_read_options(s, &o, sizeof o, options);
    int64_t tokens = language_vocabulary(s, model);
    s->device = TN_CPU;
    bool recording = tn_set_recording(s, false);
    tn_typed_metadata *entries = NULL;
    size_t count = tokenizer && scope_ok(s) ? tokenizer_gguf_metadata(s, tokenizer, tokens, &entries) : 0;
    if (scope_ok(s)) language_save(s, path, model, entries, count, o);
    tn_set_recording(s, recording);
    return scope_finish(&call);
}
