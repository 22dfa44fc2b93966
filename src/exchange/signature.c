/* Making signatures, and reading their entries. */
#include "exchange/signature.h"

#include "base/scope.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

#include <inttypes.h>

static void signature_destroy(void *object) {
    tn_signature *signature = object;
    for (size_t i = 0; i < signature->count; i++)
        memory_free((void *)signature->entries[i].shape.values);
    memory_free(signature->entries);
    memory_free(signature->text);
    names_free(&signature->names);
    names_free(&signature->symbols);
}

tn_signature *signature_begin(tn_scope *s) {
    return handle_new(s, sizeof(tn_signature), 0, signature_destroy);
}

static const char *symbol_of(const tn_signature_entry *entry, size_t axis) {
    const char *symbol = entry->symbols ? entry->symbols[axis] : NULL;
    return symbol && *symbol ? symbol : NULL;
}

static bool entry_check(tn_scope *s, const tn_signature_entry *entry) {
    dtype_check(s, entry->dtype);
    if (entry->reserved) tn_fail(s, TN_ERR_UNSUPPORTED, "the reserved field is not zero");
    if (!ints_check(s, entry->shape, "shape")) return false;
    shape_buffer least = shape_copy(entry->shape);
    for (size_t axis = 0; axis < entry->shape.count; axis++) {
        if (least.values[axis] == TN_ANY_SIZE)
            least.values[axis] = 1;
        else if (symbol_of(entry, axis))
            tn_fail(s, TN_ERR_ARGUMENT, "axis %zu has both the size %" PRId64 " and the symbol '%s'", axis,
                    least.values[axis], symbol_of(entry, axis));
    }
    return shape_check(s, shape_ints(&least), (int64_t)tn_dtype_size(entry->dtype)) >= 0;
}

/* The table's own copy of `symbol`, which is added if it is new. */
static const char *intern(tn_scope *s, name_table *symbols, const char *symbol) {
    if (!symbol) return NULL;
    int64_t place = names_find(symbols, symbol);
    if (place >= 0) return symbols->names[place];
    return names_append(s, symbols, symbol) ? symbols->names[symbols->count - 1] : NULL;
}

void signature_append(tn_scope *s, tn_signature *signature, const tn_signature_entry *entry) {
    if (!entry_check(s, entry) ||
        !memory_reserve(s, &signature->entries, &signature->capacity, signature->count + 1, sizeof *entry) ||
        !names_append(s, &signature->names, entry->name))
        return;
    tn_signature_entry *own = &signature->entries[signature->count];
    *own = (tn_signature_entry){.name = signature->names.names[signature->count], .dtype = entry->dtype};
    signature->count++;

    size_t rank = entry->shape.count;
    int64_t *sizes = rank ? memory_allocate(s, rank, sizeof(int64_t) + sizeof(char *)) : NULL;
    if (!sizes) return;
    const char **symbols = (const char **)(sizes + rank);
    for (size_t axis = 0; axis < rank; axis++) {
        sizes[axis] = entry->shape.values[axis];
        symbols[axis] = intern(s, &signature->symbols, symbol_of(entry, axis));
    }
    own->shape = (tn_ints){sizes, rank};
    own->symbols = symbols;
}

tn_signature *signature_end(tn_scope *s, tn_signature *signature) {
    if (!scope_ok(s)) return NULL;
    size_t size = signature_print(signature->entries, signature->count, NULL, 0) + 1;
    signature->text = memory_allocate(s, size, 1);
    if (!signature->text) return NULL;
    signature_print(signature->entries, signature->count, signature->text, size);
    return signature;
}

tn_signature *tn_signature_of(tn_scope *s, const tn_signature_entry *entries, size_t count) {
    scope_call call;
    if (!scope_enter(&call, s, "signature_of")) return NULL;
    tn_signature *signature = signature_begin(s);
    for (size_t i = 0; i < count && scope_require(s, entries, "entries"); i++) {
        signature_append(s, signature, &entries[i]);
        scope_add_context(s, "entry %zu", i);
    }
    return scope_leave(&call, signature_end(s, signature));
}

tn_signature *tn_list_signature(tn_scope *s, tn_list *list) {
    scope_call call;
    if (!scope_enter(&call, s, "list_signature")) return NULL;
    scope_require(s, list, "list");
    tn_signature *signature = signature_begin(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(list); i++) {
        tn_tensor *t = tn_list_at(s, list, i);
        tn_signature_entry entry = {
            .name = tn_list_name(list, i), .shape = tn_shape(t), .dtype = tn_dtype_of(t)};
        signature_append(s, signature, &entry);
    }
    return scope_leave(&call, signature_end(s, signature));
}

const char *tn_signature_text(const tn_signature *signature) {
    return signature ? signature->text : "";
}

size_t tn_signature_count(const tn_signature *signature) {
    return signature ? signature->count : 0;
}

const tn_signature_entry *tn_signature_at(const tn_signature *signature, size_t index) {
    return index < tn_signature_count(signature) ? &signature->entries[index] : NULL;
}

int64_t tn_signature_find(const tn_signature *signature, const char *name) {
    return signature ? names_find(&signature->names, name) : -1;
}
