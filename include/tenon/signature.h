/* Signatures: the names, dtypes and shapes that a list has, or must have. */
#ifndef TENON_SIGNATURE_H
#define TENON_SIGNATURE_H

#include <tenon/list.h>

/** Describes a list. Immutable, and may be read from many threads. */
typedef struct tn_signature tn_signature;

/** In an entry's shape: an axis whose size is a symbol, or `?`. */
#define TN_ANY_SIZE (-1)

/** What a signature says of one tensor. */
typedef struct tn_signature_entry {
    const char *name; /**< NULL or "" for none. */
    tn_ints shape;    /**< Each a size, or TN_ANY_SIZE. */
    /** NULL, or one for each axis: the symbol of an axis of TN_ANY_SIZE, and NULL or "" for any other. */
    const char *const *symbols;
    tn_dtype dtype;
    uint32_t reserved; /**< Zero. */
} tn_signature_entry;

/**
 * Reads text such as `f32[1, 2], u8[?, 256]` or `ids: i64[batch, seq], scale: f32[]`. A name or symbol other
 * than a C identifier with dots goes in double quotes, with \", \\ and \xNN as escapes. Blank text has no
 * entries. An error gives its column, in bytes from 1.
 */
TN_API tn_signature *tn_signature_parse(tn_scope *s, const char *text);

/** A signature of `count` entries, which are copied. Names must be unique. */
TN_API tn_signature *tn_signature_of(tn_scope *s, const tn_signature_entry *entries, size_t count);

/** The names, dtypes and shapes that `list` has now. */
TN_API tn_signature *tn_list_signature(tn_scope *s, tn_list *list);

/** One line without control characters, which parses back. Valid as long as the signature; "" for NULL. */
TN_API const char *tn_signature_text(const tn_signature *signature);

/** The number of entries; 0 for NULL. */
TN_API size_t tn_signature_count(const tn_signature *signature);

/**
 * An entry, valid as long as the signature; NULL if there is no such entry. A name or a symbol that is absent
 * is NULL, and `symbols` itself is NULL only at rank 0.
 */
TN_API const tn_signature_entry *tn_signature_at(const tn_signature *signature, size_t index);

/** The index of the entry with this name, or -1. */
TN_API int64_t tn_signature_find(const tn_signature *signature, const char *name);

/**
 * Fails unless `list` has the signature's entries, in its order, with each symbol at one size throughout. An
 * unnamed entry matches any name. The status is TN_ERR_ARGUMENT for the count, TN_ERR_INDEX for a name,
 * TN_ERR_DTYPE or TN_ERR_SHAPE.
 */
TN_API tn_status tn_signature_check(tn_scope *s, tn_signature *signature, tn_list *list);

/**
 * A list of zeroed tensors that fits the signature. `sizes` holds an integer for each symbol, as in
 * TN_LIST(s, {"batch", tn_int(s, 8)}); its other entries are ignored. A `?` is an error.
 */
TN_API tn_list *tn_signature_zeros(tn_scope *s, tn_signature *signature, tn_list *sizes);

#endif
