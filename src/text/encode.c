/* From texts to tensors of ids: truncation, the template and padding. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "text/encoder.h"

#include <inttypes.h>

/* The ids of one text, among those of an encoder. */
typedef struct {
    const text_encoder *encoder;
    size_t start;
    int64_t length;
} id_run;

typedef struct {
    const tn_tokenizer *tokenizer;
    tn_tokenize_options options;
    const tn_string *texts[2]; /* the second is NULL unless there are pairs */
    size_t count, bytes, longest;
    const char *literal; /* long enough for any of the texts */
    id_run (*rows)[2];
    text_encoder *encoders[POOL_MOST_THREADS];
} encoding_job;

static bool begin_job(tn_scope *s, encoding_job *job, const tn_tokenizer *tokenizer,
                      const tn_tokenize_options *options) {
    s->device = TN_CPU;
    job->tokenizer = tokenizer;
    scope_require(s, tokenizer, "tokenizer");
    scope_read_options(s, &job->options, offsetof(tn_tokenize_options, reserved), options);
    if (job->options.max_length < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "max_length is %" PRId64, job->options.max_length);
    return scope_ok(s);
}

/* Counts a text that is to be encoded. `what` and `index` name it, unless it is the only one. */
static void admit(tn_scope *s, encoding_job *job, tn_string text, const char *what, size_t index) {
    if (!scope_poll(s)) return;
    if (!text.length || scope_require(s, text.bytes, "the text")) {
        size_t valid = utf8_valid_length(text);
        if (valid < text.length) tn_fail(s, TN_ERR_FORMAT, "the text is not valid UTF-8 at byte %zu", valid);
    }
    if (what) scope_add_context(s, "%s %zu", what, index);
    memory_require_addressable(s, (uint64_t)job->bytes + text.length);
    job->bytes += text.length;
    if (text.length > job->longest) job->longest = text.length;
}

static void encode_rows(void *context, int64_t begin, int64_t end, int worker) {
    encoding_job *job = context;
    text_encoder *e = job->encoders[worker];
    for (int64_t i = begin; i < end && encoder_poll(e); i++) {
        for (int side = 0; side < 2; side++) {
            size_t start = e->count;
            if (job->texts[side]) encoder_run(e, job->texts[side][i], job->literal);
            job->rows[i][side] = (id_run){e, start, (int64_t)(e->count - start)};
        }
    }
}

static bool encode_texts(tn_scope *s, encoding_job *job) {
    enum { BYTES_FOR_A_TASK = 16384 };
    if (job->options.literal) {
        char *all = scope_scratch(s, job->longest, 1);
        job->literal = all ? memset(all, true, job->longest) : NULL;
    }
    job->rows = scope_scratch(s, job->count, sizeof *job->rows);
    int64_t count = (int64_t)job->count, tasks = smaller(count, (int64_t)(job->bytes / BYTES_FOR_A_TASK));
    int threads = tasks > 1 ? tn_scope_threads(s) : 1;
    size_t share = (size_t)larger((int64_t)job->bytes / threads, (int64_t)job->longest);
    for (int i = 0; i < threads; i++)
        job->encoders[i] = encoder_new(s, job->tokenizer, share, threads > 1);
    if (!scope_ok(s)) return false;
    if (threads == 1)
        encode_rows(job, 0, count, 0);
    else
        pool_run_cancellable(s, count, count / tasks, encode_rows, job);
    for (int i = 0; threads > 1 && i < threads; i++) {
        const tn_scope *worker = job->encoders[i]->s;
        if (tn_error(worker)) tn_fail(s, tn_error(worker), "%s", tn_error_message(worker));
    }
    return scope_ok(s);
}

static const id_template *template_of(const encoding_job *job) {
    return &job->tokenizer->templates[job->texts[1] != NULL];
}

/* The ids of a row in all; with no `row`, those that the template adds. */
static int64_t row_length(const encoding_job *job, const id_run *row) {
    const id_template *form = template_of(job);
    int64_t length = 0;
    for (int i = 0; i < form->count; i++) {
        int32_t id = form->items[i].id;
        length += id >= 0 ? !job->options.no_template : row ? row[id == SECOND_TEXT].length : 0;
    }
    return length;
}

static void truncate_row(tn_scope *s, const truncation_rule *rule, id_run row[2], int64_t room) {
    int64_t kept[2] = {row[0].length, row[1].length}, excess = kept[0] + kept[1] - room;
    if (excess <= 0) return;
    if (rule->strategy == CUT_LONGEST) {
        int longer = kept[0] <= kept[1];
        kept[!longer] = smaller(kept[!longer], room / 2);
        kept[longer] = room - kept[!longer];
    } else if ((kept[rule->strategy == CUT_SECOND] -= excess) <= 0) {
        tn_fail(s, TN_ERR_ARGUMENT,
                "only the %s text may be truncated, and it is too short to lose %" PRId64 " ids",
                rule->strategy == CUT_SECOND ? "second" : "first", excess);
    }
    for (int side = 0; side < 2 && scope_ok(s); side++) {
        if (rule->left) row[side].start += (size_t)(row[side].length - kept[side]);
        row[side].length = kept[side];
    }
}

/* Truncates the rows, and returns the length to pad them to. */
static int64_t fit_rows(tn_scope *s, encoding_job *job) {
    const tn_tokenizer *t = job->tokenizer;
    int64_t most = job->options.max_length ? job->options.max_length : t->truncation.length;
    int64_t added = row_length(job, NULL), length = 0;
    if (most && most < added)
        tn_fail(s, TN_ERR_ARGUMENT, "a length of %" PRId64 " has no room for the template's %" PRId64 " ids",
                most, added);
    for (size_t i = 0; i < job->count && scope_ok(s); i++) {
        if (most) truncate_row(s, &t->truncation, job->rows[i], most - added);
        length = larger(length, row_length(job, job->rows[i]));
    }
    if (job->options.no_padding) return length;
    int64_t padded = round_up(larger(length, t->padding.length), larger(t->padding.multiple, 1));
    return job->options.max_length ? larger(length, smaller(padded, most)) : padded;
}

static void fill(int64_t *row, int64_t at, int64_t count, int64_t value) {
    for (int64_t i = 0; row && i < count; i++)
        row[at + i] = value;
}

/* `mask` and `types` may be NULL. */
static void write_row(const encoding_job *job, const id_run row[2], int64_t width, int64_t *ids,
                      int64_t *mask, int64_t *types) {
    const padding_rule *padding = &job->tokenizer->padding;
    const id_template *form = template_of(job);
    int64_t length = row_length(job, row), at = padding->left ? width - length : 0,
            gap = padding->left ? 0 : length;
    fill(ids, gap, width - length, padding->id);
    fill(types, gap, width - length, padding->type);
    fill(mask, gap, width - length, 0);
    fill(mask, at, length, 1);
    for (int k = 0; k < form->count; k++) {
        int32_t id = form->items[k].id;
        const id_run *run = &row[id == SECOND_TEXT];
        int64_t count = id >= 0 ? !job->options.no_template : run->length;
        for (int64_t i = 0; i < count; i++)
            ids[at + i] = id >= 0 ? id : run->encoder->ids[run->start + (size_t)i];
        fill(types, at, count, form->items[k].type);
        at += count;
    }
}

static tn_tensor *encode_one(tn_scope *s, encoding_job *job, const tn_string *text) {
    job->texts[0] = text;
    job->count = 1;
    if (!encode_texts(s, job)) return NULL;
    int64_t width = fit_rows(s, job);
    tn_tensor *result = tn_empty(s, TN_I64, TN_SHAPE(width));
    int64_t *ids = tn_data_mut(s, result, TN_I64);
    if (ids) write_row(job, job->rows[0], width, ids, NULL, NULL);
    return result;
}

tn_tensor *tn_tokenizer_encode(tn_scope *s, const tn_tokenizer *tokenizer, tn_string text,
                               const tn_tokenize_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_encode")) return NULL;
    encoding_job job = {0};
    if (begin_job(s, &job, tokenizer, options)) admit(s, &job, text, NULL, 0);
    return scope_leave(&call, encode_one(s, &job, &text));
}

tn_tensor *tn_tokenizer_encode_parts(tn_scope *s, const tn_tokenizer *tokenizer, const tn_text_part *parts,
                                     size_t count, const tn_tokenize_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_encode_parts")) return NULL;
    encoding_job job = {0};
    if (begin_job(s, &job, tokenizer, options) && count) scope_require(s, parts, "parts");
    for (size_t i = 0; i < count && scope_ok(s); i++)
        admit(s, &job, parts[i].text, "part", i);
    char *joined = scope_scratch(s, job.bytes, 1), *literal = scope_scratch(s, job.bytes, 1);
    for (size_t i = 0, at = 0; literal && i < count; at += parts[i++].text.length) {
        if (parts[i].text.length) memcpy(joined + at, parts[i].text.bytes, parts[i].text.length);
        memset(literal + at, parts[i].literal, parts[i].text.length);
        if (parts[i].literal) job.literal = literal;
    }
    job.longest = job.bytes;
    return scope_leave(&call, encode_one(s, &job, &(tn_string){joined, job.bytes}));
}

static tn_list *encode_batch(tn_scope *s, encoding_job *job) {
    static const char *const NAMES[] = {"input_ids", "attention_mask", "token_type_ids"};
    if (job->count) scope_require(s, job->texts[0], "texts");
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; job->texts[side] && i < job->count && scope_ok(s); i++)
            admit(s, job, job->texts[side][i], side ? "pair" : "text", i);
    if (!encode_texts(s, job)) return NULL;
    int64_t width = fit_rows(s, job), *data[COUNT_OF(NAMES)];
    tn_entry columns[COUNT_OF(NAMES)];
    for (size_t k = 0; k < COUNT_OF(NAMES); k++) {
        columns[k] = (tn_entry){NAMES[k], tn_empty(s, TN_I64, TN_SHAPE((int64_t)job->count, width))};
        data[k] = tn_data_mut(s, columns[k].tensor, TN_I64);
    }
    for (size_t i = 0, at = 0; i < job->count && scope_poll(s); i++, at += (size_t)width)
        write_row(job, job->rows[i], width, data[0] + at, data[1] + at, data[2] + at);
    return tn_list_of(s, columns, COUNT_OF(NAMES));
}

tn_list *tn_tokenizer_encode_batch(tn_scope *s, const tn_tokenizer *tokenizer, const tn_string *texts,
                                   const tn_string *pairs, size_t count, const tn_tokenize_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_encode_batch")) return NULL;
    encoding_job job = {.texts = {texts, pairs}, .count = count};
    return scope_leave(&call, begin_job(s, &job, tokenizer, options) ? encode_batch(s, &job) : NULL);
}
