/* The inside of a signature, and how one is built. */
#ifndef TENON_EXCHANGE_SIGNATURE_H
#define TENON_EXCHANGE_SIGNATURE_H

#include "base/handle.h"
#include "base/names.h"

#include <tenon/signature.h>

struct tn_signature {
    handle handle;
    name_table names;            /* with a place for each entry */
    name_table symbols;          /* in the order of their first use */
    tn_signature_entry *entries; /* the shape and symbols of each are one block; the text is the tables' */
    size_t count, capacity;
    char *text;
};

/* A signature is begun, given its entries, and ended. Each step does nothing in a failed scope. */
tn_signature *signature_begin(tn_scope *s);
void signature_append(tn_scope *s, tn_signature *signature, const tn_signature_entry *entry);
tn_signature *signature_end(tn_scope *s, tn_signature *signature);

/* Writes entries as text, as far as `size` bytes allow. Like snprintf, returns the length of the whole. */
size_t signature_print(const tn_signature_entry *entries, size_t count, char *text, size_t size);

#endif
