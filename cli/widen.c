/*
 * Casts for a formula over files. The library promotes an integer to the float that it meets, or to f32,
 * which holds only 24 bits. Here a part of the formula that is an integer, and that a float is made from, is
 * first cast to a float that holds it. The library tells each part's dtype, by running it on empty tensors.
 */
#include "command.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const char *begin, *end;
} span;

/* Loosest first. The operators of LOGIC give no float, so their order among themselves does not matter. */
typedef enum { COMMA, CHOICE, LOGIC, SUM, PRODUCT, SIGN, POWER, OPERAND } precedence;

static const char BLANKS[] = " \t\r\n";

static bool is_word(span token, const char *word) {
    return (size_t)(token.end - token.begin) == strlen(word) && strncmp(token.begin, word, strlen(word)) == 0;
}

/* A name, a number, an operator, or all that a pair of brackets holds. */
static span token_at(const char *at) {
    const char *end = at + 1;
    if (*at == '(') {
        for (int depth = 1; depth && *end; end++)
            depth += (*end == '(') - (*end == ')');
    } else if (isalnum((unsigned char)*at) || *at == '_' || *at == '.') {
        bool decimal = (isdigit((unsigned char)*at) || *at == '.') && tolower(at[1]) != 'x';
        while (isalnum((unsigned char)*end) || *end == '_' || *end == '.' ||
               (decimal && tolower(end[-1]) == 'e' && (*end == '+' || *end == '-')))
            end++;
    } else if (*end == *at && (*at == '*' || *at == '/')) {
        end++;
    }
    return (span){at, end};
}

static precedence precedence_of(span token, bool follows_operand) {
    if (is_word(token, "if") || is_word(token, "else")) return CHOICE;
    if (is_word(token, "or") || is_word(token, "and") || is_word(token, "not") ||
        strchr("<>=!|^&", *token.begin))
        return LOGIC;
    if (strchr("+-~", *token.begin)) return follows_operand ? SUM : SIGN;
    if (strchr("*/%", *token.begin)) return is_word(token, "**") ? POWER : PRODUCT;
    return *token.begin == ',' ? COMMA : OPERAND;
}

/* The operator that is applied last; failing that, the last token. */
static span root_of(span part) {
    span root = {part.begin, part.begin};
    precedence loosest = OPERAND;
    bool follows_operand = false;
    for (const char *at = part.begin; (at += strspn(at, BLANKS)) < part.end;) {
        span token = token_at(at);
        precedence level = precedence_of(token, follows_operand);
        bool from_right = level == CHOICE || level == SIGN || level == POWER;
        if ((level != SIGN || root.begin == root.end) &&
            (level < loosest || (level == loosest && !from_right))) {
            root = token;
            loosest = level;
        }
        follows_operand = level == OPERAND;
        at = token.end;
    }
    return root;
}

typedef struct {
    tn_scope *s;
    tn_list *empties;
    char *scratch, *out;
} rewriter;

static void put(rewriter *w, const char *begin, const char *end) {
    w->out = (char *)memcpy(w->out, begin, (size_t)(end - begin)) + (end - begin);
}

/* 0 for what is no formula, such as a list of arguments. A part that has no variable in it is weak. */
static tn_dtype dtype_of(rewriter *w, span part, bool *weak) {
    if (tn_error(w->s)) return 0;
    snprintf(w->scratch, (size_t)(part.end - part.begin) + 1, "%s", part.begin);
    tn_mark mark = tn_scope_mark(w->s);
    tn_tensor *result = tn_eval(w->s, w->scratch, w->empties);
    tn_dtype dtype = tn_dtype_of(result);
    *weak = tn_count(result) > 0;
    if (tn_error(w->s) != TN_ERR_MEMORY) tn_error_clear(w->s);
    tn_scope_tidy(w->s, mark, TN_KEEP_NOTHING);
    return dtype;
}

static void rewrite(rewriter *w, span part, bool makes_float) {
    bool weak = true;
    tn_dtype dtype = dtype_of(w, part, &weak);
    bool is_float = tn_dtype_kind(dtype) == TN_KIND_FLOAT;
    bool cast = makes_float && !is_float && !weak && tn_dtype_size(dtype) > 1;
    if (cast) w->out = stpcpy(w->out, tn_dtype_size(dtype) > 2 ? " f64(" : " f32(");
    if (dtype) makes_float = is_float;

    span root = root_of(part);
    if (root.begin < root.end && *root.begin == '(') root = (span){root.begin + 1, root.end - 1};
    if (root.begin > part.begin && root.begin[-1] == '(') {
        put(w, part.begin, root.begin);
        rewrite(w, root, makes_float);
        put(w, root.end, part.end);
    } else if (root.begin < root.end && precedence_of(root, true) != OPERAND) {
        rewrite(w, (span){part.begin, root.begin}, makes_float);
        put(w, root.begin, root.end);
        rewrite(w, (span){root.end, part.end}, makes_float);
    } else {
        put(w, part.begin, part.end);
    }
    if (cast) *w->out++ = ')';
}

const char *widen_integers(tn_scope *s, const char *formula, const variable *variables, int count) {
    static const int64_t zeros[TN_MAX_RANK];
    int64_t size = (int64_t)strlen(formula) + 1;
    rewriter w = {s, tn_list_new(s), tn_data_mut(s, tn_empty(s, TN_U8, TN_SHAPE(size)), TN_U8), NULL};
    /* Each cast is around a name or an operator of its own. */
    char *text = w.out = tn_data_mut(s, tn_zeros(s, TN_U8, TN_SHAPE(size, sizeof " f64()")), TN_U8);
    for (int i = 0; i < count; i++) {
        array a = variables[i].array;
        size_t rank = array_shape(a).count;
        tn_dtype dtype = tn_dtype_of(a.sparse ? tn_sparse_values(s, a.sparse) : a.dense);
        tn_list_append(s, w.empties, variables[i].name,
                       tn_zeros(s, dtype, (tn_ints){zeros, rank ? rank : 1}));
    }
    if (tn_error(s)) return NULL;
    rewrite(&w, (span){formula, formula + size - 1}, false);
    return text;
}
