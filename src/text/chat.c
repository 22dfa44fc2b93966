/* Writing a conversation in a model's chat format. */
#include "text/chat_formats.h"
#include "text/tokenizer.h"
#include "text/unicode.h"

#include <tenon/chat.h>

/* BOS, the system message inside the turn, the content, what surrounds those two, and EOS. */
enum { MOST_PARTS_OF_A_TURN = 8 };

typedef struct {
    chat_format format;
    tn_string bos, eos;
    tn_text_part *parts;
    size_t count;
} prompt;

static void add(prompt *p, tn_string text, bool literal) {
    if (text.length) p->parts[p->count++] = (tn_text_part){text, .literal = literal};
}

static void add_markup(prompt *p, const char *markup) {
    add(p, tn_string_of(markup), false);
}

/* Templates trim as Python does, which also counts ASCII's four separators. */
static bool is_space(int32_t c) {
    return unicode_is_space(c) || (c >= 0x1c && c <= 0x1f);
}

/* Drops the white space at both ends of the parts from `first` on, taken as one text. */
static void trim(prompt *p, size_t first) {
    for (size_t i = first; i < p->count; i++) {
        tn_string *text = &p->parts[i].text;
        for (size_t at = 0; text->length && is_space(utf8_next(text->bytes, &at)); at = 0)
            *text = string_slice(*text, at, text->length);
        if (text->length) break;
    }
    for (; p->count > first; p->count--) {
        tn_string *text = &p->parts[p->count - 1].text;
        for (size_t at = text->length; at && is_space(utf8_previous(text->bytes, &at));)
            text->length = at;
        if (text->length) break;
    }
}

static tn_string without_thinking(tn_string content) {
    static const char tag[] = "</think>";
    for (size_t end = content.length; end >= strlen(tag); end--)
        if (memcmp(content.bytes + end - strlen(tag), tag, strlen(tag)) == 0) {
            while (end < content.length && content.bytes[end] == '\n')
                end++;
            return string_slice(content, end, content.length);
        }
    return content;
}

/* `system` is NULL, or a system message to go inside the turn. */
static void add_turn(prompt *p, const chat_turn *turn, const tn_string *system, tn_string content) {
    add_markup(p, turn->before);
    size_t first = p->count;
    if (system) {
        add_markup(p, p->format.system.before);
        add(p, *system, true);
        add_markup(p, p->format.system.after);
    }
    add(p, content, true);
    if (turn->trims) trim(p, first);
    add_markup(p, turn->after);
}

/* `turns` are the user's and the assistant's. */
static void add_conversation(prompt *p, const tn_string *system, const tn_chat_message *turns, size_t count) {
    const chat_format *f = &p->format;
    if (f->has_bos && !f->bos_each_turn) add(p, p->bos, false);
    if (f->system_place == SYSTEM_TURN_ALWAYS ||
        (f->system_place == SYSTEM_TURN && (system || f->default_system.bytes)))
        add_turn(p, &f->system, NULL, system ? *system : f->default_system);

    size_t holder = f->system_place == SYSTEM_IN_FIRST  ? 0
                    : f->system_place == SYSTEM_IN_LAST ? count - 1
                                                        : count;
    for (size_t i = 0; i < count; i++) {
        tn_string content = turns[i].content;
        if (i % 2 == 0) {
            if (f->bos_each_turn) add(p, p->bos, false);
            add_turn(p, &f->user, i == holder ? system : NULL, content);
        } else {
            add_turn(p, &f->assistant, NULL, f->drops_thinking ? without_thinking(content) : content);
            if (f->eos_each_turn) add(p, p->eos, false);
        }
    }
    add_markup(p, f->prompt);
}

static bool is_added_token(const tn_tokenizer *t, tn_string text) {
    int32_t id = vocabulary_find(&t->vocabulary, text);
    return id != NO_TOKEN && t->vocabulary.tokens[id].added;
}

/* Mistral's templates write the space after a control token, which GGUF's tokenizer puts there too. */
static void drop_doubled_spaces(prompt *p, const tn_tokenizer *t) {
    bool follows_token = false;
    for (tn_text_part *part = p->parts; part < p->parts + p->count; part++) {
        tn_string text = part->text, stem = string_slice(text, 0, text.length - 1);
        if (!part->literal && follows_token && *text.bytes == ' ')
            part->text = string_slice(text, 1, text.length);
        else if (!part->literal && text.bytes[stem.length] == ' ' && is_added_token(t, stem))
            part->text = stem;
        follows_token = !part->literal && is_added_token(t, text);
    }
}

static bool has_role(const tn_chat_message *message, const char *role) {
    return message->role && strcmp(message->role, role) == 0;
}

static bool check_messages(tn_scope *s, const tn_chat_message *messages, size_t count) {
    size_t first = count && has_role(messages, "system");
    for (size_t i = 0; i < count && scope_poll(s); i++) {
        const char *due = i < first ? "system" : (i - first) % 2 ? "assistant" : "user";
        if (!has_role(&messages[i], due))
            tn_fail(s, TN_ERR_ARGUMENT, "message %zu has the role '%s', where '%s' is due", i,
                    messages[i].role ? messages[i].role : "", due);
        tn_string content = messages[i].content;
        if (content.length && scope_require(s, content.bytes, "a message's content") &&
            !utf8_is_valid(content))
            tn_fail(s, TN_ERR_FORMAT, "a message of the role '%s' is not valid UTF-8", due);
    }
    if ((count - first) % 2 == 0) tn_fail(s, TN_ERR_ARGUMENT, "the last message must be the user's");
    return scope_ok(s);
}

static bool choose_format(tn_scope *s, prompt *p, const tn_tokenizer *tokenizer, bool has_system) {
    const char *source = tn_tokenizer_chat_template(tokenizer);
    if (!source)
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "the tokenizer has no chat template: its model only continues text, or its folder lacks "
                "chat_template.jinja");
    if (!source || !chat_format_recognise(s, &p->format, source)) return false;

    tn_ints ends = tn_tokenizer_eos(tokenizer);
    p->bos = tn_tokenizer_token(tokenizer, tn_tokenizer_bos(tokenizer));
    p->eos = tn_tokenizer_token(tokenizer, ends.count ? ends.values[0] : -1);
    if (p->format.eos_each_turn && !p->eos.bytes)
        tn_fail(s, TN_ERR_FORMAT, "the chat format needs an EOS token, and the tokenizer names none");
    if (has_system && p->format.system_place == SYSTEM_NOWHERE)
        tn_fail(s, TN_ERR_UNSUPPORTED, "the model's chat format has no place for a system message");
    return scope_ok(s);
}

tn_tensor *tn_tokenizer_encode_chat(tn_scope *s, const tn_tokenizer *tokenizer,
                                    const tn_chat_message *messages, size_t count,
                                    const tn_chat_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_encode_chat")) return NULL;
    tn_chat_options o = {0};
    if (!scope_require(s, tokenizer, "tokenizer") || (count && !scope_require(s, messages, "messages")) ||
        !scope_read_options(s, &o, offsetof(tn_chat_options, reserved), options) ||
        !check_messages(s, messages, count))
        return scope_leave(&call, NULL);

    bool has_system = has_role(messages, "system");
    /* There is room for a default system turn, and for opening the assistant's. */
    prompt p = {.parts = scope_scratch(s, count + 2, MOST_PARTS_OF_A_TURN * sizeof *p.parts)};
    if (!p.parts || !choose_format(s, &p, tokenizer, has_system)) return scope_leave(&call, NULL);
    add_conversation(&p, has_system ? &messages->content : NULL, messages + has_system, count - has_system);
    if (o.no_thinking) add_markup(&p, p.format.no_thinking);
    if (tokenizer->spaces_after_tokens) drop_doubled_spaces(&p, tokenizer);
    return scope_leave(&call,
                       tn_tokenizer_encode_parts(s, tokenizer, p.parts, p.count,
                                                 TN_OPTIONS(tn_tokenize_options, .max_length = INT64_MAX,
                                                            .no_template = true, .no_padding = true)));
}
