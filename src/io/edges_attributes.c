/* NetworkX's edge lists, whose lines end in a Python dict: "0 1 {'weight': 0.5, 'colour': 'red'}". */
#include "io/text.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/edges.h"

/* NULL if the line has none. */
static const char *find_dict(const char *line) {
    for (const char *at = line + 1; *line != '\n' && *at != '\n'; at++)
        if (*at == '{' && (at[1] == '}' || at[1] == '\'') && strchr(" \t,;|", at[-1])) return at;
    return NULL;
}

/* Where the key or the value at `at` ends: at the first of `stops` that no quotes or brackets hold. */
static const char *skip_literal(const char *at, const char *stops) {
    char quote = 0;
    for (int64_t depth = 0; *at != '\n' && (quote || depth || !strchr(stops, *at)); at++) {
        if (quote && *at == '\\' && at[1] != '\n')
            at++;
        else if (quote || *at == '\'' || *at == '"')
            quote = (char)(!quote ? *at : *at == quote ? 0 : quote);
        else
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
    }
    return at;
}

/* No bytes if the dict is not closed, or if more than a comment follows it. */
static tn_string find_weight(const char *dict) {
    static const char KEY[] = "'weight':";
    tn_string weight = {"1", 1};
    const char *at = dict;
    do {
        const char *key = text_skip_blanks(at + 1);
        at = skip_literal(key, ",}");
        if (strncmp(key, KEY, strlen(KEY)) != 0) continue;
        const char *value = text_skip_blanks(key + strlen(KEY));
        const char *bracket = memchr(value, '(', (size_t)(at - value));
        bool wrapped = bracket && strncmp(value, "np.", strlen("np.")) == 0 && at[-1] == ')';
        if (wrapped) value = bracket + 1; /* np.float64(0.5) */
        weight = (tn_string){value, (size_t)(at - wrapped - value)};
    } while (*at == ',');
    return *at == '}' && strchr("#\n", *text_skip_blanks(at + 1)) ? weight : (tn_string){0};
}

bool edges_has_attributes(const char *line) {
    const char *dict = find_dict(line);
    return dict && find_weight(dict).bytes;
}

/* A line that is left as it is has text for a weight, and so is refused later. */
static void reduce_chunk(void *context, text_chunk *chunk) {
    (void)context;
    for (text_lines rest = chunk->text; rest.begin < rest.end;) {
        char *dict = (char *)find_dict(rest.begin);
        text_advance(&rest);
        tn_string weight = dict ? find_weight(dict) : (tn_string){0};
        if (!weight.bytes) continue;
        memmove(dict, weight.bytes, weight.length);
        memset(dict + weight.length, ' ', (size_t)(rest.begin - 1 - dict) - weight.length);
    }
}

void edges_reduce_attributes(tn_scope *s, const tn_file *file, text_lines *text) {
    text->verbatim = 0;
    text_parse(s, file, text_split(s, *text, '\0', false), reduce_chunk, NULL);
}
#endif
