/* Lists: ordered collections of tensors of mixed dtypes, each with an optional unique name. */
#ifndef TENON_LIST_H
#define TENON_LIST_H

#include <tenon/tensor.h>

/** A tensor and the name that it is to have in a list. */
typedef struct tn_entry {
    const char *name; /**< Copied. NULL or "" for none. */
    tn_tensor *tensor;
} tn_entry;

/** The strings that an entry's elements stand for: the element k means `strings[k]`. */
typedef struct tn_categories {
    const char *const *strings; /**< NULL for an entry that holds plain numbers. */
    size_t count;
} tn_categories;

/** An empty list. */
TN_API tn_list *tn_list_new(tn_scope *s);

/** A list of `count` entries, which keeps their tensors alive. Two with one name are an error. */
TN_API tn_list *tn_list_of(tn_scope *s, const tn_entry *entries, size_t count);

/** tn_list_of for one or more entries, as in TN_LIST(s, {"x", x}, {"y", y}). */
#ifdef __cplusplus
#define TN_LIST(s, ...) (::tn_detail::list_of<tn_entry>(tn_list_of, s, {__VA_ARGS__}))
#else
#define TN_LIST(s, ...) \
    tn_list_of(s, (const tn_entry[]){__VA_ARGS__}, sizeof((const tn_entry[]){__VA_ARGS__}) / sizeof(tn_entry))
#endif

/** Adds an entry at the end; the list keeps the tensor alive. Needs exclusive access to the list. */
TN_API tn_status tn_list_append(tn_scope *s, tn_list *list, const char *name, tn_tensor *tensor);

/** The number of entries; 0 for NULL. */
TN_API size_t tn_list_count(const tn_list *list);

/** An entry's name, valid as long as the list; NULL if it has none or there is no such entry. */
TN_API const char *tn_list_name(const tn_list *list, size_t index);

/** The index of the entry with this name, or -1. */
TN_API int64_t tn_list_find(const tn_list *list, const char *name);

/**
 * The tensor with this name. If there is none, it is TN_ERR_INDEX, and the message lists the names, with the
 * nearest.
 */
TN_API tn_tensor *tn_list_get(tn_scope *s, tn_list *list, const char *name);

/** The tensor at this index, counted from 0. Past the end it is TN_ERR_INDEX. */
TN_API tn_tensor *tn_list_at(tn_scope *s, tn_list *list, size_t index);

/**
 * The strings of an entry that holds text, such as a column of tn_load_table, valid until the list is freed
 * or they are set again. Zero for any other entry, and if there is none at this index.
 */
TN_API tn_categories tn_list_categories(const tn_list *list, size_t index);

/**
 * Makes an entry of integers stand for text, which tn_save then writes. The strings are copied, and NULL
 * `strings` make it numbers again. Needs exclusive access to the list.
 */
TN_API tn_status tn_list_set_categories(tn_scope *s, tn_list *list, size_t index, tn_categories categories);

/** A list of the same names and categories, with each tensor on `device`, as by tn_to_device. */
TN_API tn_list *tn_list_to_device(tn_scope *s, tn_list *list, tn_device device);

/**
 * For a call into any runtime: writes each entry's address and length, as by tn_data and tn_bytes. Both
 * arrays have `count` elements, which must be the number of entries.
 */
TN_API tn_status tn_list_data(tn_scope *s, tn_list *list, const void **data, size_t *bytes, size_t count);

/** As tn_list_data, for writing, as by tn_data_mut. */
TN_API tn_status tn_list_data_mut(tn_scope *s, tn_list *list, void **data, size_t *bytes, size_t count);

#endif
