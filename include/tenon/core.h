/* What every other header needs: the version, the handle types, array arguments, and options. */
#ifndef TENON_CORE_H
#define TENON_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of these headers, as text and as numbers for `#if`. tn_version gives the library's. */
#define TN_VERSION "0.2.0"
#define TN_VERSION_MAJOR 0
#define TN_VERSION_MINOR 2
#define TN_VERSION_PATCH 0

// A DLL's exports are listed as it is linked, so one declaration serves it and the static library.
#if defined(__GNUC__) && !defined(_WIN32)
#define TN_VISIBLE_ __attribute__((visibility("default")))
#else
#define TN_VISIBLE_
#endif

/** Marks a function that the library exports. */
#ifdef __cplusplus
#define TN_API extern "C" TN_VISIBLE_
#else
#define TN_API TN_VISIBLE_
#endif

// Has a format checked. To GCC, plain `printf` means the system's dialect, which may be older than C99.
#if defined(__clang__)
#define TN_PRINTF_(text, first) __attribute__((format(printf, text, first)))
#elif defined(__GNUC__)
#define TN_PRINTF_(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define TN_PRINTF_(text, first)
#endif

/** Owns results and holds the first error. Used by one thread at a time; any may cancel it. */
typedef struct tn_scope tn_scope;

/** A typed, strided view of reference-counted storage. May be read from many threads. */
typedef struct tn_tensor tn_tensor;

/** Tensors of mixed dtypes in order, each with an optional name. May be read from many threads. */
typedef struct tn_list tn_list;

/** A sparse matrix: an immutable pattern and a tensor of values. May be read from many threads. */
typedef struct tn_sparse tn_sparse;

/** The most axes that a tensor can have. */
#define TN_MAX_RANK 32

/** A borrowed array of integers: a shape, strides or axes. */
typedef struct tn_ints {
    const int64_t *values;
    size_t count;
} tn_ints;

/** A borrowed array of tensors. */
typedef struct tn_tensors {
    tn_tensor *const *values;
    size_t count;
} tn_tensors;

#ifdef __cplusplus
#include <tenon/cxx.h>
#else
#define TN_RUN_(run, item, ...) \
    ((run){(item const[]){__VA_ARGS__}, sizeof((item const[]){__VA_ARGS__}) / sizeof(item)})
#define TN_EMPTY_RUN_(run, count) ((run){NULL, count})

// Options of a type that has a TN_DEFAULTS_<type>_ start from those, and all others from zero.
#define TN_SIZED_(type, ...) TN_CHOOSE_(TN_DEFAULTS_##type##_)(type, __VA_ARGS__)
#define TN_CHOOSE_(defaults) TN_SECOND_OF_(TN_IF_DEFINED_ defaults, TN_ZEROED_, )
#define TN_IF_DEFINED_(...) , TN_PRESET_
#define TN_SECOND_OF_(...) TN_SECOND_(__VA_ARGS__)
#define TN_SECOND_(first, second, ...) second
#define TN_ZEROED_(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})

// Overriding an initialiser is the point here. GCC takes a pragma in an expression only inside a struct.
#if defined(__GNUC__) || defined(__clang__)
#define TN_PRAGMAS_(pragmas) (0 * sizeof(struct { pragmas char unused; }))
#else
#define TN_PRAGMAS_(pragmas) 0
#endif
#define TN_SPREAD_(list) TN_ITEMS_ list
#define TN_ITEMS_(...) __VA_ARGS__
#define TN_PRESET_(type, ...)                                                                              \
    (TN_PRAGMAS_(_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Woverride-init\"")) +   \
     &(const type){TN_SPREAD_(TN_DEFAULTS_##type##_), .preset = true, .size = sizeof(type), __VA_ARGS__} + \
     TN_PRAGMAS_(_Pragma("GCC diagnostic pop")))
#endif

// C++ cannot override an initialiser, so there the same defaults stand beside their fields.
#ifdef __cpp_aggregate_nsdmi // C++14, where MSVC's __cplusplus still says 1997
#define TN_DEFAULT_(value) = value
#else
#define TN_DEFAULT_(value)
#endif

/*
 * Macros that make a value are for use as arguments: the value lives until the end of the enclosing block, or
 * in C++ of the statement. Each is only a shorthand for filling in the struct.
 */

/**
 * Points to a struct that starts with its own `size`, as in TN_OPTIONS(tn_load_options, .map = true); in C++,
 * name the fields in the struct's order. A field that is left out has its default, and NULL in place of
 * options means all defaults. Leave `reserved` alone: later versions put new fields there. A field that the
 * loaded library does not know, and that is not zero, is TN_ERR_UNSUPPORTED.
 *
 * In most structs, zero means the default. Where zero is also a valid value, the struct has a field `preset`,
 * which this macro sets as it fills in the defaults, so that an explicit 0 means 0. To set fields one by one,
 * start from a copy, as in `tn_adam_options o = *TN_OPTIONS(tn_adam_options, );`.
 */
#define TN_OPTIONS(type, ...) TN_SIZED_(type, __VA_ARGS__)

/** A tn_ints of one or more integers. The three differ only in what they tell the reader. */
#define TN_INTS(...) TN_RUN_(tn_ints, int64_t, __VA_ARGS__)
#define TN_SHAPE(...) TN_INTS(__VA_ARGS__)
#define TN_AXES(...) TN_INTS(__VA_ARGS__)

/** The shape of a rank-0 tensor. */
#define TN_SCALAR TN_EMPTY_RUN_(tn_ints, 0)

/** Every axis: NULL values with a count of SIZE_MAX. A count of 0 means no axis. */
#define TN_ALL_AXES TN_EMPTY_RUN_(tn_ints, SIZE_MAX)

/** A tn_tensors of one or more tensors. */
#define TN_TENSORS(...) TN_RUN_(tn_tensors, tn_tensor *, __VA_ARGS__)

#endif
