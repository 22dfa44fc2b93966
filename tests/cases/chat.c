/* Chat formats. */
#include "language/reciter.h"
#include "support/cases.h"
#include "support/tokenizers.h"

#include <limits.h>
#include <stdio.h>

/* Every build can open it. It is written when the row first runs, which is before any fault is set. */
static const char *chatml_tokenizer(void) {
    static char path[PATH_MAX];
    if (*path) return path;
    snprintf(path, sizeof path, "%s/row-chat.gguf", temporary_folder());
    tn_typed_metadata *entries = tiny_sentencepiece_metadata();
    entries[TINY_SENTENCEPIECE_ENTRIES - 1] = text_entry("tokenizer.chat_template", CHATML_TEMPLATE);
    tn_save(s, path, tn_list_new(s),
            TN_OPTIONS(tn_save_options, .typed_metadata = entries,
                       .typed_metadata_count = TINY_SENTENCEPIECE_ENTRIES));
    return path;
}

static tn_tensor *asked(tn_tensor *const *in) {
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, chatml_tokenizer());
    tn_tensor *ids = tn_tokenizer_encode_chat(s, tokenizer, &(tn_chat_message){"user", TEXT("ab")}, 1, NULL);
    return tn_to_device(s, ids, tn_device_of(in[0]));
}

CASES(chat) = {
    CONSTANT_ROW(tokenizer_encode_chat, "it gives integers", asked, INPUT(1)),
    {0},
};
