/* An edge list's comments: those that end a line, as in "1 2 # note", and those that may be edges. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/edges.h"

static const char SEPARATORS[] = " \t,;|";

typedef enum { IN_A_CELL, COMMENT, IN_DOUBT } verdict;

/* What stands before a mark on its line. */
typedef struct {
    int64_t cells;
    bool all_numbers, last_is_number;
    bool parted; /* a separator follows the last cell */
} prefix;

typedef struct {
    const tn_load_options *options;
    char mark, separator; /* the second is 0 while it is unknown */
    bool may_be_header;
} comment_rules;

/* Ids may hold the mark, as "C#" and "Room #5" do, and so may the name of a column. */
static verdict judge(const comment_rules *rules, prefix before, const char *mark) {
    if (before.cells < 2 || cell_is_error_code(mark)) return IN_A_CELL;
    bool after_blank = mark[-1] == ' ', before_blank = strchr(" \t\n", mark[1]);
    if (before.all_numbers)
        return after_blank || (before.parted ? before_blank : !rules->options->renumber) ? COMMENT
                                                                                         : IN_A_CELL;
    if (!rules->separator) return IN_A_CELL;
    if (rules->options->comment) return after_blank || before.parted ? COMMENT : IN_A_CELL;
    if (rules->separator == ' ')
        return before.parted && (before_blank || !rules->may_be_header) ? COMMENT : IN_A_CELL;
    if (before.parted) return before_blank && !rules->may_be_header ? COMMENT : IN_A_CELL;
    if (after_blank && before.last_is_number && before.cells > 2) return COMMENT;
    if (!after_blank || !before_blank || before.cells > 2) return IN_A_CELL;
    return rules->options->renumber ? IN_DOUBT : COMMENT;
}

static bool is_separator(char c, char separator) {
    if (!separator) return strchr(SEPARATORS, c);
    return c == separator || (separator == ' ' && c == '\t');
}

/* Sets `*end` to the end of the last cell before the comment. */
static verdict find_comment(const comment_rules *rules, const char *line, const char **end) {
    prefix before = {.all_numbers = true, .parted = true};
    bool quoted = false;
    for (const char *at = line; *at != '\n'; at++) {
        verdict found = *at == rules->mark && !quoted ? judge(rules, before, at) : IN_A_CELL;
        if (found != IN_A_CELL) return found;
        quoted ^= *at == '"';
        if (!quoted && is_separator(*at, rules->separator)) {
            before.parted = true;
        } else if (*at != ' ') {
            before.cells += before.parted;
            bool numeric = strchr(before.parted ? "0123456789+-." : "0123456789+-.eE", *at);
            before.last_is_number = numeric && (before.parted || before.last_is_number);
            before.all_numbers &= numeric;
            before.parted = false;
            *end = at + 1;
        }
    }
    return IN_A_CELL;
}

void edges_erase_comments(tn_scope *s, text_lines text, const tn_load_options *o, char separator) {
    comment_rules rules = {o, (char)(o->comment ? o->comment : '#'), separator, .may_be_header = true};
    const char *mark = NULL;
    for (; text.begin < text.end && scope_poll(s); text_advance(&text)) {
        if (!mark || mark < text.begin)
            mark = memchr(text.begin, rules.mark, (size_t)(text.end - text.begin));
        if (!mark) return;
        if (!text_is_row(text.begin, rules.mark) || (!o->comment && !text_is_row(text.begin, '%'))) continue;
        const char *end = text.begin, *line_end = memchr(end, '\n', (size_t)(text.end - end));
        verdict found = mark < line_end ? find_comment(&rules, text.begin, &end) : IN_A_CELL;
        rules.may_be_header = false;
        if (found == IN_DOUBT)
            tn_fail(s, TN_ERR_FORMAT,
                    "line %" PRId64 ": the '#' may start a comment or be part of an id; set the option "
                    "'comment' to it for a comment, or to another mark for an id",
                    text.line);
        if (found != COMMENT) continue;
        memset((char *)end, ' ', (size_t)(line_end - end));
        memset((char *)end + text.verbatim, ' ', (size_t)(line_end - end));
    }
}

void edges_check_comments(tn_scope *s, text_lines text, const table_layout *layout) {
    bool below_header = !edges_names_ends(layout);
    for (; text.begin < text.end && scope_poll(s); text_advance(&text)) {
        const char *start = text_skip_blanks(text.begin);
        if (*start != '#' && *start != '%')
            below_header |= *start != '\n';
        else if (below_header)
            table_check_comment(s, text, layout->dialect, layout->width);
    }
}
#endif
