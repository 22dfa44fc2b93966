/* Lists that fit a signature: checking one, and making one. */
#include "exchange/signature.h"

#include "base/scope.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Text for a message. */
typedef struct {
    char text[200];
} phrase;

/* "entry 'ids'", or "entry 2" for one without a name. */
static phrase title_of(const tn_signature *signature, size_t index) {
    phrase title;
    const char *name = signature->entries[index].name;
    if (name)
        snprintf(title.text, sizeof title.text, "entry '%.150s'", name);
    else
        snprintf(title.text, sizeof title.text, "entry %zu", index);
    return title;
}

/* "i64[batch, 3]" */
static phrase type_of(tn_signature_entry entry) {
    phrase type;
    entry.name = NULL;
    signature_print(&entry, 1, type.text, sizeof type.text);
    return type;
}

/* The size that a symbol took where it was first met. */
typedef struct {
    int64_t size;
    size_t entry;
} binding;

typedef struct {
    const tn_signature *signature;
    binding *bindings;
    size_t bound; /* symbols are met in the order of their table, so these are its first */
} checker;

static void check_symbol(tn_scope *s, checker *c, size_t index, const char *symbol, int64_t size) {
    size_t place = (size_t)names_find(&c->signature->symbols, symbol);
    if (place == c->bound) c->bindings[c->bound++] = (binding){size, index};
    binding first = c->bindings[place];
    if (size != first.size)
        tn_fail(s, TN_ERR_SHAPE, "%.150s is %" PRId64 " here but %" PRId64 " in %s", symbol, size, first.size,
                title_of(c->signature, first.entry).text);
}

static void check_tensor(tn_scope *s, checker *c, size_t index, const tn_tensor *t) {
    const tn_signature_entry *entry = &c->signature->entries[index];
    if (t->dtype != entry->dtype) tn_fail(s, TN_ERR_DTYPE, "the dtypes differ");
    if ((size_t)t->rank != entry->shape.count) tn_fail(s, TN_ERR_SHAPE, "the ranks differ");
    for (int axis = 0; scope_ok(s) && axis < t->rank; axis++) {
        int64_t size = entry->shape.values[axis];
        if (entry->symbols[axis])
            check_symbol(s, c, index, entry->symbols[axis], t->shape[axis]);
        else if (size != TN_ANY_SIZE && size != t->shape[axis])
            tn_fail(s, TN_ERR_SHAPE, "axis %d differs", axis);
    }
    if (!scope_ok(s))
        scope_add_context(s, "%s: expected %s, got %s", title_of(c->signature, index).text,
                          type_of(*entry).text, LABEL(t));
}

static void check_name(tn_scope *s, size_t index, const char *expected, const char *name) {
    if (!expected) return;
    if (!name)
        tn_fail(s, TN_ERR_INDEX, "entry %zu: expected the name '%.400s', got none", index, expected);
    else if (strcmp(name, expected) != 0)
        tn_fail(s, TN_ERR_INDEX, "entry %zu: expected the name '%.400s', got '%.400s'", index, expected,
                name);
}

static void check_list(tn_scope *s, const tn_signature *signature, tn_list *list) {
    if (tn_list_count(list) != signature->count)
        tn_fail(s, TN_ERR_ARGUMENT, "the counts of entries differ: expected %zu (%.400s), got %zu (%.400s)",
                signature->count, signature->text, tn_list_count(list),
                tn_signature_text(tn_list_signature(s, list)));
    checker c = {signature, scope_scratch(s, signature->symbols.count, sizeof(binding)), 0};
    for (size_t i = 0; scope_ok(s) && i < signature->count; i++) {
        check_name(s, i, signature->entries[i].name, tn_list_name(list, i));
        tn_tensor *t = tn_list_at(s, list, i);
        if (t) check_tensor(s, &c, i, t);
    }
}

tn_status tn_signature_check(tn_scope *s, tn_signature *signature, tn_list *list) {
    scope_call call;
    if (!scope_enter(&call, s, "signature_check")) return tn_error(s);
    if (scope_require(s, signature, "signature") && scope_require(s, list, "list"))
        check_list(s, signature, list);
    return scope_finish(&call);
}

static tn_tensor *zeros_for(tn_scope *s, const tn_signature_entry *entry, tn_list *sizes) {
    shape_buffer shape = shape_copy(entry->shape);
    for (int axis = 0; scope_ok(s) && axis < shape.rank; axis++) {
        const char *symbol = entry->symbols[axis];
        if (symbol) {
            shape.values[axis] = tn_item_int(s, tn_list_get(s, sizes, symbol));
            scope_add_context(s, "the size of %s", symbol);
        } else if (shape.values[axis] == TN_ANY_SIZE) {
            tn_fail(s, TN_ERR_SHAPE, "axis %d is '?', which gives no size", axis);
        }
    }
    return tn_zeros(s, entry->dtype, shape_ints(&shape));
}

tn_list *tn_signature_zeros(tn_scope *s, tn_signature *signature, tn_list *sizes) {
    scope_call call;
    if (!scope_enter(&call, s, "signature_zeros")) return NULL;
    scope_require(s, signature, "signature");
    scope_require(s, sizes, "sizes");
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < signature->count; i++) {
        const tn_signature_entry *entry = &signature->entries[i];
        if (tn_list_append(s, list, entry->name, zeros_for(s, entry, sizes)))
            scope_add_context(s, "%s", title_of(signature, i).text);
    }
    return scope_leave(&call, list);
}
