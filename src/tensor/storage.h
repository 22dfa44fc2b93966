/* Storage: counted memory that tensors view. */
#ifndef TENON_TENSOR_STORAGE_H
#define TENON_TENSOR_STORAGE_H

#include "base/handle.h"

typedef enum {
    STORAGE_OWN,      /* Tenon allocated it */
    STORAGE_FOREIGN,  /* another's, which lives until we call `release` */
    STORAGE_BORROWED, /* another's, which lives as long as the caller says */
} storage_origin;

typedef struct storage {
    handle handle;
    void *data;
    tn_device device;
    storage_origin origin;
    bool is_volatile;             /* it may be written with no rise in `version` */
    atomic_uint_fast64_t version; /* raised by each write */
    uint64_t tie;                 /* equal and not 0 in the copies of a tied weight's gradient */
    void (*release)(void *context);
    void *context;
    const struct encoding_info *encoding; /* NULL unless it holds an encoded weight */
    int64_t encoded_row;                  /* the elements in a row of that */
} storage;

/* Aligned, uninitialised host memory. */
storage *storage_new(tn_scope *s, size_t bytes);

/* Memory from elsewhere. `release` may be NULL; otherwise it runs exactly once, at once if this fails. */
storage *storage_adopt(tn_scope *s, void *data, tn_device device, void (*release)(void *), void *context);

#endif
