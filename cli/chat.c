/* Holding a conversation. */
#include "generate.h"

typedef struct {
    buffer text;     /* the user's messages and the replies in turn, end to end */
    buffer contents; /* a tn_string for each, of which only the length lasts, since the text moves */
    size_t forgotten;
} conversation;

tn_tensor *chat_prompt(tn_scope *s, const session *g, const tn_string *contents, size_t count) {
    const request *r = g->request;
    tn_chat_message *messages = items_of(s, count + 1, sizeof *messages);
    if (!messages) return NULL;
    size_t used = 0;
    if (r->system) messages[used++] = (tn_chat_message){"system", tn_string_of(r->system)};
    for (size_t i = 0; i < count; i++)
        messages[used++] = (tn_chat_message){i % 2 ? "assistant" : "user", contents[i]};
    return tn_tokenizer_encode_chat(s, g->tokenizer, messages, used,
                                    TN_OPTIONS(tn_chat_options, .no_thinking = r->no_thinking));
}

static void end_message(tn_scope *s, conversation *c, size_t start) {
    buffer_add(s, &c->contents, &(tn_string){NULL, c->text.length - start}, sizeof(tn_string));
}

/*
 * Leaves a quarter of the context for the reply, by forgetting the oldest turns. That spoils the cache, so it
 * then forgets enough for several turns to come.
 */
static tn_tensor *prompt_that_fits(tn_scope *s, const session *g, conversation *c) {
    tn_string *contents = (void *)c->contents.bytes;
    size_t count = c->contents.length / sizeof *contents, first = c->forgotten;
    if (tn_error(s)) return NULL;
    for (size_t i = 0, start = 0; i < count; start += contents[i++].length)
        contents[i].bytes = c->text.bytes + start;

    int64_t context = tn_model_context_length(g->model);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *prompt = chat_prompt(s, g, contents + first, count - first);
    for (int64_t most = context - context / 4; tn_count(prompt) > most && count - first > 1;
         most = context / 2) {
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        first += 2;
        prompt = chat_prompt(s, g, contents + first, count - first);
    }
    if (prompt && first > c->forgotten && tn_count(prompt) <= context) {
        fputs("tenon: the context is nearly full, so the oldest turns are forgotten\n", stderr);
        c->forgotten = first;
    }
    return prompt;
}

/* Answers the message that the text has from `start` on. Returns false if a signal ends the conversation. */
static bool answer(tn_scope *s, session *g, conversation *c, size_t start, bool is_interactive) {
    end_message(s, c, start);
    tn_tensor *prompt = prompt_that_fits(s, g, c);
    size_t reply_start = c->text.length;
    signals_defer(s);
    print_reply(s, g, prompt, &c->text);
    bool goes_on = signals_admit(s, is_interactive);
    end_message(s, c, reply_start);
    return goes_on;
}

/* Skips empty lines. Returns false at the end of the input. */
static bool read_message(tn_scope *s, buffer *text, bool is_interactive) {
    for (size_t start = text->length; text->length == start;) {
        if (is_interactive) fputs("> ", stderr);
        if (!buffer_read(s, text, '\n')) {
            if (is_interactive) fputc('\n', stderr);
            return false;
        }
        if (text->length > start && text->bytes[text->length - 1] == '\r') text->length--;
    }
    return true;
}

int converse(tn_scope *s, session *g) {
    bool is_interactive = os_is_terminal(stdin);
    conversation c = {0};
    int status = FINE;
    tn_mark mark = tn_scope_mark(s);
    while (!tn_error(s) && !ferror(stdout)) {
        size_t start = c.text.length, listed = c.contents.length;
        if (!read_message(s, &c.text, is_interactive) || !answer(s, g, &c, start, is_interactive)) break;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        /* A message that is too long, or is not UTF-8, should not cost the whole conversation. */
        if (tn_error(s) == TN_ERR_LIMIT || tn_error(s) == TN_ERR_FORMAT) {
            report_error(s);
            c.text.length = start;
            c.contents.length = listed;
            status = TROUBLE;
        }
    }
    buffer_free(&c.text);
    buffer_free(&c.contents);
    return status;
}
