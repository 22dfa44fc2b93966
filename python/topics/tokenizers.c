/* Tokenizers. */
#include "binding.h"

static PyTypeObject *tokenizer_type, *detokenizer_type;

/* The bytes are the string's own. */
static tn_string as_string(call *c, PyObject *object) {
    if (!PyUnicode_Check(object)) call_raise(c, PyExc_TypeError, "expected a str, got %S", Py_TYPE(object));
    Py_ssize_t length = 0;
    const char *bytes = call_ok(c) ? PyUnicode_AsUTF8AndSize(object, &length) : NULL;
    call_check(c);
    call_weigh(c, bytes ? length * 16 : 0);
    return (tn_string){bytes, bytes ? (size_t)length : 0};
}

static const tn_string *as_strings(call *c, PyObject *object, size_t *count) {
    if (PyUnicode_Check(object)) call_raise(c, PyExc_TypeError, "expected a sequence of texts, not one");
    PyObject *items = as_tuple(c, object);
    *count = items ? (size_t)Py_SIZE(items) : 0;
    tn_string *texts = call_memory(c, *count, sizeof *texts);
    for (size_t i = 0; texts && i < *count; i++)
        texts[i] = as_string(c, PyTuple_GetItem(items, (Py_ssize_t)i));
    return texts;
}

static PyObject *give_string(call *c, tn_string text) {
    return call_ok(c) ? PyUnicode_FromStringAndSize(text.bytes, (Py_ssize_t)text.length) : NULL;
}

static PyObject *id_or_none(int64_t id) {
    return id < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(id);
}

CONSTRUCTOR(Tokenizer, "path, /", "The tokenizer in a tokenizer.json, a model's folder or a GGUF file.") {
    const char *path = as_path(c, arg[0]);
    return give_handle(c, tokenizer_type, tn_tokenizer_open(call_long_work(c), path));
}

#define ENCODE_OPTIONS "*, add_special_tokens=True, literal=False, max_length=None, truncate=True, pad=True"

static tn_tokenize_options as_encode_options(call *c, PyObject *const *arg) {
    tn_tokenize_options o = {.size = sizeof o};
    o.no_template = !as_bool(c, arg[0]);
    o.literal = as_bool(c, arg[1]);
    if (arg[2] != Py_None && (o.max_length = as_int(c, arg[2])) <= 0)
        call_raise(c, PyExc_ValueError, "max_length cannot be %R", arg[2]);
    if (!as_bool(c, arg[3])) {
        if (o.max_length) call_raise(c, PyExc_ValueError, "max_length needs truncate=True");
        o.max_length = INT64_MAX;
    }
    o.no_padding = !as_bool(c, arg[4]);
    return o;
}

METHOD(encode, "text, /, " ENCODE_OPTIONS,
       "The ids, as int64. With `literal`, no text becomes a special or added token.") {
    tn_string text = as_string(c, arg[0]);
    tn_tokenize_options o = as_encode_options(c, arg + 1);
    return give_tensor(c, tn_tokenizer_encode(call_work(c), handle_of(c->self), text, &o));
}

METHOD(encode_batch, "texts, pairs=None, /, " ENCODE_OPTIONS,
       "A dict of input_ids, attention_mask and token_type_ids, for a model or a Batcher.") {
    size_t count, pair_count = 0;
    const tn_string *texts = as_strings(c, arg[0], &count);
    const tn_string *pairs = arg[1] == Py_None ? NULL : as_strings(c, arg[1], &pair_count);
    if (pairs && pair_count != count)
        call_raise(c, PyExc_ValueError, "there are %zu texts and %zu pairs", count, pair_count);
    tn_tokenize_options o = as_encode_options(c, arg + 2);
    return give_list(
        c, tn_tokenizer_encode_batch(call_long_work(c), handle_of(c->self), texts, pairs, count, &o),
        FORM_DICT);
}

static tn_chat_message as_message(call *c, PyObject *object) {
    PyObject *role = call_ok(c) ? call_keep(c, PyMapping_GetItemString(object, "role")) : NULL;
    PyObject *content = role ? call_keep(c, PyMapping_GetItemString(object, "content")) : NULL;
    return content ? (tn_chat_message){as_text(c, role), as_string(c, content)} : (tn_chat_message){0};
}

METHOD(
    encode_chat, "messages, /, *, thinking=True",
    "The prompt for the assistant's next turn. Each message maps 'role' and 'content', which stays text.") {
    PyObject *items = as_tuple(c, arg[0]);
    size_t count = items ? (size_t)Py_SIZE(items) : 0;
    tn_chat_message *messages = call_memory(c, count, sizeof *messages);
    for (size_t i = 0; messages && i < count; i++)
        messages[i] = as_message(c, PyTuple_GetItem(items, (Py_ssize_t)i));
    tn_chat_options o = {.size = sizeof o, .no_thinking = !as_bool(c, arg[1])};
    return give_tensor(c, tn_tokenizer_encode_chat(call_work(c), handle_of(c->self), messages, count, &o));
}

METHOD(decode, "ids, /, *, skip_special_tokens=True", "The text of a sequence of ids, or of one.") {
    tn_tensor *ids = as_indices(c, arg[0]);
    tn_detokenize_options o = {.size = sizeof o, .keep_special = !as_bool(c, arg[1])};
    return give_string(c, tn_tokenizer_decode(call_work(c), handle_of(c->self), ids, &o));
}

METHOD(token_to_id, "token, /", "The id of a token as the vocabulary spells it, or None.") {
    tn_string token = as_string(c, arg[0]);
    return call_ok(c) ? id_or_none(tn_tokenizer_id(handle_of(c->self), token)) : NULL;
}

METHOD(id_to_token, "id, /", "The token as the vocabulary spells it, or None.") {
    tn_string token = tn_tokenizer_token(handle_of(c->self), as_int(c, arg[0]));
    return token.bytes ? give_string(c, token) : give_none(c);
}

static PyObject *size_of(PyObject *self, void *unused) {
    (void)unused;
    return PyLong_FromLongLong(tn_tokenizer_size(handle_of(self)));
}

static PyObject *bos_of(PyObject *self, void *unused) {
    (void)unused;
    return id_or_none(tn_tokenizer_bos(handle_of(self)));
}

static PyObject *eos_of(PyObject *self, void *unused) {
    (void)unused;
    call c;
    call_begin(&c);
    return call_end(&c, give_ints(&c, tn_tokenizer_eos(handle_of(self))));
}

static PyObject *chat_template_of(PyObject *self, void *unused) {
    (void)unused;
    return Py_BuildValue("z", tn_tokenizer_chat_template(handle_of(self)));
}

static PyObject *tokenizer_repr(PyObject *self) {
    return PyUnicode_FromFormat("<tenon.Tokenizer of %lld tokens>",
                                (long long)tn_tokenizer_size(handle_of(self)));
}

CONSTRUCTOR(Detokenizer, "tokenizer, /, *, skip_special_tokens=True, continues=False",
            "Decodes ids as they come. `continues` keeps the space before the first word.") {
    const tn_tokenizer *tokenizer = as_handle(c, tokenizer_type, arg[0]);
    tn_detokenize_options o = {.size = sizeof o, .keep_special = !as_bool(c, arg[1])};
    o.continues = as_bool(c, arg[2]);
    return give_handle(c, detokenizer_type, tn_detokenizer_new(c->s, tokenizer, &o));
}

METHOD(feed, "id, /", "The whole characters that this id completes, which may be none.") {
    int64_t id = as_int(c, arg[0]);
    return give_string(c, tn_detokenizer_feed(c->s, as_sole_handle(c, detokenizer_type, c->self), id));
}

METHOD(finish, "", "What is still held back after the last id. It is then as it was when new.") {
    return give_string(c, tn_detokenizer_finish(c->s, as_sole_handle(c, detokenizer_type, c->self)));
}

TOPIC(tokenizers) {
    static PyMethodDef methods[] = {METHOD_ENTRY(encode),
                                    METHOD_ENTRY(encode_batch),
                                    METHOD_ENTRY(decode),
                                    METHOD_ENTRY(token_to_id),
                                    METHOD_ENTRY(id_to_token),
                                    METHOD_ENTRY(encode_chat),
                                    {0}};
    static PyGetSetDef properties[] = {
        {"size", size_of, NULL, "One more than the highest id.", NULL},
        {"bos", bos_of, NULL, "The id that begins a sequence, or None.", NULL},
        {"eos", eos_of, NULL, "The ids that end a text or a turn.", NULL},
        {"chat_template", chat_template_of, NULL, "The Jinja source of the chat template, or None.", NULL},
        {0}};
    PyType_Slot slots[] = {CONSTRUCTOR_SLOTS(Tokenizer),
                           SLOT(Py_tp_methods, methods),
                           SLOT(Py_tp_getset, properties),
                           SLOT(Py_tp_repr, tokenizer_repr),
                           {0}};
    tokenizer_type = handle_type(module, "tenon.Tokenizer", slots);
    static PyMethodDef stream_methods[] = {METHOD_ENTRY(feed), METHOD_ENTRY(finish), {0}};
    PyType_Slot stream_slots[] = {CONSTRUCTOR_SLOTS(Detokenizer), SLOT(Py_tp_methods, stream_methods), {0}};
    detokenizer_type = tokenizer_type ? handle_type(module, "tenon.Detokenizer", stream_slots) : NULL;
    return detokenizer_type ? 0 : -1;
}
