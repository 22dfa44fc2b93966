/* Reading lines of numbers. */
#include "io/text.h"

#include "base/arithmetic.h"
#include "base/number.h"
#include "base/pool.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_GZIP_READ = 1 << 16, CHUNK_BYTES = 256 << 10, CHUNKS_PER_REPORT = 128 };

typedef struct {
    handle handle;
    char *bytes;
    size_t used, capacity;
} text_buffer;

static void buffer_destroy(void *object) {
    memory_free(((text_buffer *)object)->bytes);
}

/* Leaves room for two more bytes. */
static text_buffer *read_bytes(tn_scope *s, tn_file *file, int64_t most) {
    source *in = source_open(s, file);
    text_buffer *buffer = handle_new(s, sizeof *buffer, 0, buffer_destroy);
    if (!buffer) return NULL;
    int64_t step = file->gzipped ? FIRST_GZIP_READ : file->bytes + 1;
    while ((step = smaller(step, most - (int64_t)buffer->used)) > 0) {
        if (!memory_reserve(s, &buffer->bytes, &buffer->capacity, buffer->used + (uint64_t)step + 2, 1))
            break;
        char *fresh = buffer->bytes + buffer->used;
        int64_t got = source_read_some(s, in, fresh, step);
        buffer->used += (size_t)got;
        if (memchr(fresh, '\0', (size_t)got))
            tn_fail(s, TN_ERR_FORMAT,
                    "the file holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text");
        step = got < step || !scope_ok(s) ? 0 : (int64_t)buffer->used;
    }
    return scope_ok(s) ? buffer : NULL;
}

text_lines text_read(tn_scope *s, tn_file *file, int64_t most) {
    text_buffer *buffer = read_bytes(s, file, most);
    if (!buffer) return (text_lines){0};
    buffer->bytes[buffer->used] = '\0';
    size_t first_return = strcspn(buffer->bytes, "\r");
    size_t verbatim = first_return < buffer->used && strchr(buffer->bytes, '"') ? buffer->used + 2 : 0;
    if (!memory_reserve(s, &buffer->bytes, &buffer->capacity, 2 * verbatim, 1)) return (text_lines){0};
    char *begin = buffer->bytes, *end = begin + buffer->used;
    memcpy(begin + verbatim, begin, verbatim);
    for (char *at = begin + first_return; (at = strchr(at, '\r')) && scope_poll(s);)
        *at = at[1] == '\n' ? ' ' : '\n';
    while ((int64_t)buffer->used == most && end > begin && end[-1] != '\n')
        end--;
    end[verbatim] = '\n';
    memcpy(end++, "\n", 2);
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    if (strncmp(begin, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) begin += strlen(BYTE_ORDER_MARK);
    return (text_lines){begin, end, 1, (ptrdiff_t)verbatim};
}

typedef struct {
    text_chunk *chunks;
    char comment;
    const tn_scope *s;
} counting;

/* How many lines there are. Sets `*all_rows` if none starts with a blank, a line break or a comment's mark.
 */
static int64_t count_breaks(const tn_scope *s, text_lines text, char comment, bool *all_rows) {
    enum { BLOCK = 192 }; /* whose count fits a byte, so that compilers make vectors of the loop */
    const unsigned char *at = (const unsigned char *)text.begin, mark = (unsigned char)comment;
    int64_t lines = 1;
    uint8_t others = *at <= ' ' || *at == mark;
    for (int64_t left = text.end - text.begin - 1; left > 0 && !scope_should_stop(s);) {
        uint8_t breaks = 0;
        int length = (int)smaller(left, BLOCK);
        for (int i = 0; i < length; i++) {
            uint8_t is_break = at[i] == '\n';
            breaks = (uint8_t)(breaks + is_break);
            others |= (uint8_t)(is_break & ((at[i + 1] <= ' ') | (at[i + 1] == mark)));
        }
        lines += breaks;
        left -= length;
        at += length;
    }
    *all_rows = !others;
    return lines;
}

/* Leaves the number of lines in place of the number of the first. */
static void count_lines(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const counting *job = context;
    for (text_chunk *chunk = job->chunks + begin; chunk < job->chunks + end; chunk++) {
        bool all_rows;
        chunk->rows = chunk->text.line = count_breaks(job->s, chunk->text, job->comment, &all_rows);
        if (all_rows || !job->comment) continue;
        for (text_lines rest = chunk->text; rest.begin < rest.end && !scope_should_stop(job->s);
             text_advance(&rest))
            chunk->rows -= !text_is_row(rest.begin, job->comment);
    }
}

text_chunks text_split(tn_scope *s, text_lines text, char comment, bool whole) {
    size_t most = (size_t)divide_up(text.end - text.begin, CHUNK_BYTES);
    text_chunks split = {.chunks = scope_scratch(s, most, sizeof(text_chunk))};
    while (split.chunks && text.begin < text.end) {
        text_lines rest = text;
        rest.begin = whole || text.end - text.begin <= CHUNK_BYTES ? text.end - 1 : text.begin + CHUNK_BYTES;
        text_advance(&rest);
        split.chunks[split.count++] = (text_chunk){.text = {text.begin, rest.begin, 0, text.verbatim}};
        text.begin = rest.begin;
    }
    if (!pool_run_cancellable(s, split.count, 1, count_lines, &(counting){split.chunks, comment, s}))
        return (text_chunks){0};
    for (int64_t i = 0; i < split.count; i++) {
        text_chunk *chunk = &split.chunks[i];
        int64_t lines = chunk->text.line;
        chunk->text.line = text.line;
        chunk->first_row = split.rows;
        text.line += lines;
        split.rows += chunk->rows;
    }
    return split;
}

typedef struct {
    text_chunk *chunks;
    void (*parse)(void *context, text_chunk *chunk);
    void *context;
} parsing;

static void parse_chunks(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const parsing *job = context;
    for (int64_t i = begin; i < end; i++)
        job->parse(job->context, &job->chunks[i]);
}

bool text_parse(tn_scope *s, const tn_file *file, text_chunks split,
                void (*parse)(void *context, text_chunk *chunk), void *context) {
    for (int64_t done = 0; done < split.count && scope_ok(s);) {
        int64_t end = smaller(done + CHUNKS_PER_REPORT, split.count);
        if (!pool_run_cancellable(s, end - done, 1, parse_chunks,
                                  &(parsing){split.chunks + done, parse, context}))
            break;
        for (const text_chunk *chunk = split.chunks + done; done < end; done++, chunk++)
            if (*chunk->problem)
                tn_fail(s, chunk->out_of_memory ? TN_ERR_MEMORY : TN_ERR_FORMAT, "%s", chunk->problem);
        progress_report(&file->options.progress, done, split.count);
    }
    return scope_ok(s);
}

void text_complain(text_chunk *chunk, const char *format, ...) {
    if (*chunk->problem) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(chunk->problem, sizeof chunk->problem, format, arguments);
    va_end(arguments);
}

tn_dtype text_wide_dtype(tn_dtype dtype) {
    if (tn_dtype_kind(dtype) == TN_KIND_FLOAT || tn_dtype_kind(dtype) == TN_KIND_COMPLEX) return TN_F64;
    return dtype == TN_U64 ? TN_U64 : TN_I64;
}

const char *text_read_number(const char *at, tn_dtype wide, text_number *value) {
    const char *end;
    double real = number_parse(at, &end);
    if (end == at) return NULL;
    value->f64 = real;
    if (wide == TN_F64) return end;
    if (wide == TN_U64 && real < 0) return NULL;
    if (fabs(real) < 0x1p53) {
        value->i64 = (int64_t)real;
        return real == trunc(real) ? end : NULL;
    }
    /* A double may have lost the last digits. */
    char *digits_end;
    errno = 0;
    value->u64 = wide == TN_U64 ? strtoull(at, &digits_end, 10) : (uint64_t)strtoll(at, &digits_end, 10);
    return errno == 0 && digits_end == end ? end : NULL;
}
