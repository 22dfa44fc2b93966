/* Cutting a formula into names, numbers and symbols. */
#ifndef TENON_EXPR_TOKENS_H
#define TENON_EXPR_TOKENS_H

#include "tensor/dtype.h"

typedef enum { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_SYMBOL } token_kind;

typedef struct {
    token_kind kind;
    const char *start;
    int length;
    int column; /* from 1 */
    scalar value;
} token;

/* The token that follows `previous`. On failure, and from then on, it is the end. */
token token_after(tn_scope *s, token previous);

/* What comes before the first token of `text`. */
static inline token token_before(const char *text) {
    return (token){.start = text, .column = 1};
}

bool token_is(token t, const char *text);

#endif
