/* What every other header needs: the version, the handle types, lists of integers and options. */
#ifndef TENON_CORE_H
#define TENON_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TN_VERSION "0.1.0"

#ifdef __cplusplus
#define TN_API extern "C" __attribute__((visibility("default")))
#else
#define TN_API __attribute__((visibility("default")))
#endif

/** Owns results and holds the first error. Used by one thread at a time. */
typedef struct tn_scope tn_scope;
/** A typed, strided view of counted storage. May be read from many threads. */
typedef struct tn_tensor tn_tensor;
/** Tensors of mixed dtypes in order, each with an optional name. May be read from many threads. */
typedef struct tn_list tn_list;
/** A sparse matrix: an immutable pattern and a tensor of values. May be read from many threads. */
typedef struct tn_sparse tn_sparse;

/** The most axes that a tensor can have. */
#define TN_MAX_RANK 32

/** A borrowed run of integers: a shape, strides or axes. */
typedef struct tn_ints {
    const int64_t *values;
    size_t count;
} tn_ints;

/*
 * The macros below are for use as arguments: their values die with the enclosing block (in C++, with the
 * statement).
 *
 * TN_OPTIONS(type, .field = value, ...) makes an options struct. Each starts with its own size and takes zero
 * as the default for every field; NULL in its place means all defaults. A field that this version of the
 * library does not know, and that is not zero, is TN_ERR_UNSUPPORTED.
 */
#ifdef __cplusplus
#include <tenon/cxx.h>
#else
#define TN_RUN_(run, item, ...) \
    ((run){(item const[]){__VA_ARGS__}, sizeof((item const[]){__VA_ARGS__}) / sizeof(item)})
#define TN_EMPTY_RUN_(run, count) ((run){NULL, count})
#define TN_OPTIONS(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})
#endif

#define TN_INTS(...) TN_RUN_(tn_ints, int64_t, __VA_ARGS__)
#define TN_SHAPE(...) TN_INTS(__VA_ARGS__)
#define TN_AXES(...) TN_INTS(__VA_ARGS__)
/** The shape of a rank-0 tensor. */
#define TN_SCALAR TN_EMPTY_RUN_(tn_ints, 0)
/** Every axis: NULL values with a count of SIZE_MAX. A count of 0 means no axis. */
#define TN_ALL_AXES TN_EMPTY_RUN_(tn_ints, SIZE_MAX)

#endif
