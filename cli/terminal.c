/* Text for a terminal: labels, names and errors. */
#include "command.h"

#include <string.h>

static const char TABLE_READER[] = "tn_load_table (load_table in Python)";

label ints_label(tn_ints ints) {
    label result = {"["};
    size_t used = 1;
    for (size_t i = 0; i < ints.count; i++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, i ? ", " : "",
                                 ints.values[i]);
    result.text[used] = ']';
    return result;
}

label value_label(tn_scope *s, tn_tensor *scalar) {
    label result = {""};
    tn_format(s, scalar, result.text, sizeof result.text, TN_OPTIONS(tn_print_options, .bare = true));
    return result;
}

/* In whole runs, since a console may not join the bytes of a character that come apart. */
int print_plain(const char *text, size_t length) {
    progress_erase();
    int width = 0;
    const unsigned char *run = (const unsigned char *)text, *end = run + length;
    for (const unsigned char *c = run; c < end; c++) {
        bool wide_control = c[0] == 0xc2 && c + 1 < end && c[1] >= 0x80 && c[1] <= 0x9f;
        width += (*c & 0xc0) != 0x80;
        if (*c >= ' ' && *c != 0x7f && !wide_control) continue;
        fwrite(run, 1, (size_t)(c - run), stdout);
        putchar('?');
        c += wide_control;
        run = c + 1;
    }
    if (run < end) fwrite(run, 1, (size_t)(end - run), stdout);
    return width;
}

int print_name(const char *name) {
    return print_plain(name, strlen(name));
}

tn_string text_start(const char *text, int most, int *characters) {
    size_t length = 0;
    for (*characters = 0; text[length]; length++) {
        bool begins = (text[length] & 0xc0) != 0x80;
        if (begins && *characters == most) break;
        *characters += begins;
    }
    return (tn_string){text, length};
}

void print_lines(tn_string text) {
    for (size_t start = 0, end = 0; end <= text.length; end++) {
        if (end < text.length && text.bytes[end] != '\n' && text.bytes[end] != '\t') continue;
        print_plain(text.bytes + start, end - start);
        if (end < text.length) putchar(text.bytes[end]);
        start = end + 1;
    }
}

/* The library names its options as C spells them. Returns the length of the one at `at`, or 0. */
static size_t print_as_flag(const char *at) {
    static const char *const flags[][2] = {
        {"'first_line'", "--first-line"},
        {"'text_as_nan'", "--text-as-nan"},
        {"'separator'", "--separator"},
        {"'decimal'", "--decimal"},
        {"'columns'", "--columns"},
        {"'dtype'", "--dtype"},
        {"'format'", "--format"},
        {"'compress'", "--compress"},
        {"'outputs'", "--keep"},
        {"'empty_rows'", "--empty-rows"},
        {"'comment'", "--comment"},
        {"'quantize'", "--quantize"},
        {"'last_line'", "--last-line"},
        {"'text_columns'", "--text-columns"},
        {"'renumber'", "--renumber"},
        {"'nodes'", "--nodes"},
        {TABLE_READER, "--table (for info, show, and convert to .csv or an archive)"},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (strncmp(at, flags[i][0], strlen(flags[i][0])) == 0) {
            fputs(flags[i][1], stderr);
            return strlen(flags[i][0]);
        }
    return 0;
}

/* The library starts a message with the name of its function, which means nothing here. */
static const char *without_function(const char *message) {
    size_t length = strspn(message, "abcdefghijklmnopqrstuvwxyz0123456789_");
    bool named = strncmp(message + length, ": ", 2) == 0 && strncmp(message, "usage: ", length + 2) != 0;
    return named ? message + length + 2 : message;
}

bool report_error(tn_scope *s) {
    progress_erase();
    if (!tn_error(s)) return false;
    const char *at = without_function(tn_error_message(s)), *advice = strstr(at, "the option");
    const char *reader = strstr(at, TABLE_READER);
    fflush(stdout);
    fputs("tenon: ", stderr);
    while (*at) {
        size_t length = (advice && at > advice) || at == reader ? print_as_flag(at) : 0;
        if (!length) {
            int characters;
            length = text_start(at, 1, &characters).length;
            fwrite(at, 1, length, stderr);
        }
        at += length;
    }
    fputc('\n', stderr);
    tn_error_clear(s);
    return true;
}
