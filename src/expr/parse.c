/* From the text of a formula to its instructions, by precedence climbing over Python's grammar. */
#include "expr/expression.h"
#include "expr/tokens.h"

#include <string.h>

enum { LONGEST_TEXT = 64 << 10, DEEPEST = 256, LONGEST_QUOTE = 60 };

/* How tightly operators bind. */
typedef enum { IF, OR, AND, NOT, COMPARE, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER } level;

typedef struct {
    const char *text;
    level level;
    operation operation;
} operator_row;

static const operator_row prefixes[] = {
    {"-", SIGN, OP_negative},
    {"+", SIGN, OP_positive},
    {"~", SIGN, OP_bitwise_invert},
    {"not", NOT, OP_logical_not},
};

static const operator_row infixes[] = {
    {"+", SUM, OP_add},
    {"-", SUM, OP_subtract},
    {"*", PRODUCT, OP_multiply},
    {"/", PRODUCT, OP_divide},
    {"//", PRODUCT, OP_floor_divide},
    {"%", PRODUCT, OP_remainder},
    {"**", POWER, OP_pow},
    {"<", COMPARE, OP_less},
    {"<=", COMPARE, OP_less_equal},
    {">", COMPARE, OP_greater},
    {">=", COMPARE, OP_greater_equal},
    {"==", COMPARE, OP_equal},
    {"!=", COMPARE, OP_not_equal},
    {"&", BIT_AND, OP_bitwise_and},
    {"|", BIT_OR, OP_bitwise_or},
    {"^", BIT_XOR, OP_bitwise_xor},
    {"<<", SHIFT, OP_bitwise_left_shift},
    {">>", SHIFT, OP_bitwise_right_shift},
    {"and", AND, OP_logical_and},
    {"or", OR, OP_logical_or},
};

typedef struct {
    tn_scope *s;
    tn_expression *made;
    char *next_name;
    token token;
    int depth;
} parser;

static token take(parser *p) {
    token taken = p->token;
    p->token = token_after(p->s, taken);
    return taken;
}

static bool accept(parser *p, const char *text) {
    return token_is(p->token, text) && take(p).length;
}

static int quoted_length(token t) {
    return (int)smaller(t.length, LONGEST_QUOTE);
}

static void fail_expecting(parser *p, const char *wanted) {
    token t = p->token;
    if (t.kind == TOKEN_END)
        tn_fail(p->s, TN_ERR_FORMAT, "column %d: expected %s, but the text ends", t.column, wanted);
    else
        tn_fail(p->s, TN_ERR_FORMAT, "column %d: expected %s, got '%.*s'", t.column, wanted, quoted_length(t),
                t.start);
}

static void expect(parser *p, const char *text, const char *wanted) {
    if (!accept(p, text)) fail_expecting(p, wanted);
}

static void emit(parser *p, instruction next) {
    tn_expression *e = p->made;
    if (scope_ok(p->s) && memory_reserve(p->s, &e->instructions, &e->capacity, e->count + 16, sizeof next))
        e->instructions[e->count++] = next;
}

static const operator_row *operator_at(const parser *p, const operator_row *rows, size_t count,
                                       level lowest) {
    for (size_t i = 0; i < count && scope_ok(p->s); i++)
        if (token_is(p->token, rows[i].text) && rows[i].level >= lowest) return &rows[i];
    return NULL;
}

/* The token as a string that lives as long as the expression. */
static const char *keep_name(parser *p, token t) {
    char *name = memcpy(p->next_name, t.start, (size_t)t.length);
    name[t.length] = '\0';
    p->next_name += t.length + 1;
    return name;
}

static void parse(parser *p, level lowest);

/* Every way of recursing without bound comes through here. */
static void parse_nested(parser *p, level lowest) {
    if (++p->depth > DEEPEST)
        tn_fail(p->s, TN_ERR_LIMIT, "column %d: nested deeper than the limit of %d", p->token.column,
                DEEPEST);
    else
        parse(p, lowest);
    p->depth--;
}

/* Sets what a function of this name does. Returns how many arguments it takes, or 0 if there is none. */
static int find_function(const char *name, instruction *call) {
    if (strcmp(name, "where") == 0 || strcmp(name, "clip") == 0) {
        call->kind = *name == 'w' ? APPLY_WHERE : APPLY_CLIP;
        return 3;
    }
    for (int op = 0; op < OP_nextafter_f16; op++) {
        if (strcmp(name, operation_table[op].name) != 0) continue;
        call->kind = APPLY;
        call->operation = (operation)op;
        return operation_table[op].operands;
    }
    call->kind = APPLY_CAST;
    call->dtype = tn_dtype_from_name(name);
    return call->dtype != 0;
}

static void fail_for_reduction(parser *p, int column, const outer_reduction *outer) {
    bool extreme = !outer->of_truth && (outer->kind == REDUCE_MIN || outer->kind == REDUCE_MAX);
    const char *hint =
        outer->kind == REDUCE_MIN ? "; for two values, use minimum" : "; for two values, use maximum";
    tn_fail(p->s, TN_ERR_FORMAT,
            "column %d: %s is a reduction, and can only wrap the whole formula, as in %s(x, axis=0)%s",
            column, outer->name, outer->name, extreme ? hint : "");
}

static void parse_call(parser *p, token function) {
    const char *name = keep_name(p, function);
    instruction call = {.column = function.column};
    int wanted = find_function(name, &call), given = 0;
    const outer_reduction *misplaced = outer_reduction_named(name, strlen(name));
    if (misplaced) fail_for_reduction(p, call.column, misplaced);
    if (!wanted)
        tn_fail(p->s, TN_ERR_FORMAT, "column %d: there is no function '%.*s'", call.column, LONGEST_QUOTE,
                name);
    for (bool more = true; more && !token_is(p->token, ")"); more = accept(p, ","), given++)
        parse_nested(p, IF);
    expect(p, ")", "',' or ')'");
    if (given != wanted)
        tn_fail(p->s, TN_ERR_FORMAT, "column %d: %s takes %d argument%s, got %d", call.column, name, wanted,
                wanted == 1 ? "" : "s", given);
    emit(p, call);
}

static bool is_keyword(const parser *p) {
    return operator_at(p, infixes, COUNT_OF(infixes), IF) || token_is(p->token, "not") ||
           token_is(p->token, "if") || token_is(p->token, "else");
}

static void parse_operand(parser *p, level lowest) {
    const operator_row *prefix = operator_at(p, prefixes, COUNT_OF(prefixes), lowest);
    token t = p->token;
    if (prefix) {
        take(p);
        parse_nested(p, prefix->level);
        emit(p, (instruction){APPLY, t.column, .operation = prefix->operation});
    } else if (accept(p, "(")) {
        parse_nested(p, IF);
        expect(p, ")", "')'");
    } else if (t.kind == TOKEN_NUMBER) {
        emit(p, (instruction){PUSH_NUMBER, t.column, .number = take(p).value});
    } else if (accept(p, "True") || accept(p, "False")) {
        emit(p, (instruction){PUSH_NUMBER, t.column, .number = {TN_BOOL, .integer = *t.start == 'T'}});
    } else if (t.kind != TOKEN_NAME || is_keyword(p)) {
        fail_expecting(p, "a value");
    } else if (take(p), accept(p, "(")) {
        parse_call(p, t);
    } else {
        emit(p, (instruction){PUSH_NAME, t.column, .name = keep_name(p, t)});
    }
}

/* a < b < c means (a < b) and (b < c). The links wait on the stack, so they count as nesting. */
static void parse_comparisons(parser *p, const operator_row *comparison) {
    int links = 0, column = 0;
    for (; comparison; links++) {
        column = take(p).column;
        p->depth += links;
        (links ? parse_nested : parse)(p, BIT_OR);
        p->depth -= links;
        const operator_row *next = operator_at(p, infixes, COUNT_OF(infixes), COMPARE);
        emit(p, (instruction){next ? APPLY_CHAINED : APPLY, column, .operation = comparison->operation});
        comparison = next;
    }
    while (--links)
        emit(p, (instruction){APPLY, column, .operation = OP_logical_and});
}

/* An operand, and all the operators after it that bind at least as tightly as `lowest`. */
static void parse(parser *p, level lowest) {
    parse_operand(p, lowest);
    for (const operator_row *infix; (infix = operator_at(p, infixes, COUNT_OF(infixes), lowest));) {
        if (infix->level == COMPARE) {
            parse_comparisons(p, infix);
            continue;
        }
        int column = take(p).column;
        if (infix->level == POWER)
            parse_nested(p, SIGN); /* it groups from the right, and its exponent may have a sign */
        else
            parse(p, infix->level + 1);
        emit(p, (instruction){APPLY, column, .operation = infix->operation});
    }
    int column = p->token.column;
    if (lowest == IF && accept(p, "if")) {
        parse(p, OR);
        expect(p, "else", "'else'");
        parse_nested(p, IF);
        emit(p, (instruction){.kind = APPLY_IF, .column = column});
    }
}

static void parse_axes(parser *p) {
    shape_buffer *axes = &p->made->axes;
    axes->rank = 0;
    if ((p->made->all_axes = accept(p, "None"))) return;
    bool several = accept(p, "(");
    for (bool more = true; more && !(several && token_is(p->token, ")")); more = several && accept(p, ",")) {
        bool negative = accept(p, "-");
        if (p->token.value.dtype != TN_I64 || axes->rank == TN_MAX_RANK) {
            fail_expecting(p, axes->rank == TN_MAX_RANK ? "')'" : "an axis");
            return;
        }
        axes->values[axes->rank++] = (negative ? -1 : 1) * take(p).value.integer;
    }
    if (several) expect(p, ")", "',' or ')'");
}

/* What follows the argument of a reduction. */
static void parse_reduction_options(parser *p, int column) {
    while (accept(p, ",") && !token_is(p->token, ")")) {
        bool is_axis = accept(p, "axis");
        if (!is_axis && !accept(p, "keepdims")) fail_for_reduction(p, column, p->made->reduction);
        expect(p, "=", "'='");
        if (is_axis)
            parse_axes(p);
        else if (!(p->made->mode = accept(p, "True") ? TN_KEEP_AXES : TN_DROP_AXES))
            expect(p, "False", "True or False");
    }
    expect(p, ")", "',' or ')'");
    if (operator_at(p, infixes, COUNT_OF(infixes), IF)) fail_for_reduction(p, column, p->made->reduction);
}

static void parse_whole(parser *p) {
    token first = p->token;
    const outer_reduction *outer = outer_reduction_named(first.start, (size_t)first.length);
    if (outer && token_is(token_after(p->s, first), "(")) {
        p->made->reduction = outer;
        p->made->all_axes = true;
        take(p);
        take(p);
        parse_nested(p, IF);
        parse_reduction_options(p, first.column);
    } else {
        parse(p, IF);
    }
    while (token_is(p->token, ",") && token_is(token_after(p->s, p->token), "wide") && scope_ok(p->s)) {
        take(p);
        take(p);
        expect(p, "=", "'='");
        expect(p, "True", "True");
        p->made->wide = true;
    }
    if (p->token.kind != TOKEN_END) fail_expecting(p, "an operator or the end");
}

static void expression_destroy(void *object) {
    memory_free(((tn_expression *)object)->instructions);
}

tn_expression *tn_expression_compile(tn_scope *s, const char *text) {
    scope_call call;
    if (!scope_enter(&call, s, "expression_compile")) return NULL;
    size_t length = scope_require(s, text, "the formula") ? strnlen(text, LONGEST_TEXT + 1) : 0;
    if (length > LONGEST_TEXT)
        tn_fail(s, TN_ERR_LIMIT, "the formula is longer than the limit of %d bytes", LONGEST_TEXT);
    /* Each name is followed by another character or the end, which leaves room for its terminator. */
    tn_expression *made = handle_new(s, sizeof *made, length + 1, expression_destroy);
    if (made) parse_whole(&(parser){s, made, made->names, token_after(s, token_before(text)), 0});
    return scope_leave(&call, made);
}
