/*
 * Stamps out the kernels of formulas.def for one dtype, and their table NAME##_formulas. Define NAME, the type T,
 * and one of IS_FLOAT, IS_SIGNED, IS_UNSIGNED and IS_BOOL; then U for integers, or LIBM for floats. An unsigned
 * dtype comes after the signed one of its size, which SIGNED_NAME names.
 */
#define OWN(function) JOIN(function##_, NAME)
#define KERNEL(name) JOIN(name##_kernel_, NAME)

#ifdef IS_FLOAT
#define FOR_FLOATS(...) __VA_ARGS__
#else
#define FOR_FLOATS(...)
#endif
#ifdef IS_SIGNED
#define FOR_SIGNED(...) __VA_ARGS__
#else
#define FOR_SIGNED(...)
#endif
#ifdef IS_UNSIGNED
#define FOR_UNSIGNED(...) __VA_ARGS__
#else
#define FOR_UNSIGNED(...)
#endif
#ifdef IS_BOOL
#define FOR_BOOLS(...) __VA_ARGS__
#define READ(run) __attribute__((unused)) = ((const T *)(run))[i] != 0
#else
#define FOR_BOOLS(...)
#define READ(run) __attribute__((unused)) = ((const T *)(run))[i]
#endif
#define FOR_INTEGERS(...) FOR_SIGNED(__VA_ARGS__) FOR_UNSIGNED(__VA_ARGS__)
#define FOR_NUMBERS(...) FOR_INTEGERS(__VA_ARGS__) FOR_FLOATS(__VA_ARGS__)
#define FOR_BITS(...) FOR_INTEGERS(__VA_ARGS__) FOR_BOOLS(__VA_ARGS__)
#define FOR_ANYTHING(...) __VA_ARGS__

#define ROUNDS(op) ((op) == OP_ceil || (op) == OP_floor || (op) == OP_round || (op) == OP_trunc)
#define IGNORES_SIGN(op)                                                                                  \
    ((op) == OP_add || (op) == OP_subtract || (op) == OP_multiply || (op) == OP_square ||                 \
     (op) == OP_negative || (op) == OP_positive || (op) == OP_equal || (op) == OP_not_equal ||            \
     (op) == OP_bitwise_and || (op) == OP_bitwise_or || (op) == OP_bitwise_xor || (op) == OP_bitwise_invert)

#define LOOP(name, Result, formula)                                                 \
    MAP_KERNEL(name) {                                                              \
        VECTORISE for (int64_t i = 0; i < count; i++) {                             \
            const T a READ(first), b READ(second), y READ(third), dy READ(fourth);  \
            ((Result *)out)[i] = (Result)(formula);                                 \
        }                                                                           \
    }

#define FORMULA(name, kinds, formula) FOR_##kinds(LOOP(KERNEL(name), T, formula))
#define PREDICATE(name, kinds, formula) FOR_##kinds(LOOP(KERNEL(name), uint8_t, formula))
#define GRADIENT(name, by, reads, formula) FOR_FLOATS(LOOP(KERNEL(name##_by_##by), T, formula))
#define PASSES_GRADIENT(name, by)
#include "backend/formulas.def"

#ifdef IS_FLOAT
static map_kernel *const JOIN(NAME, _gradients)[OP_COUNT][2] = {
#define FORMULA(name, kinds, formula)
#define PREDICATE(name, kinds, formula)
#define GRADIENT(name, by, reads, formula) [OP_##name][by] = KERNEL(name##_by_##by),
#define PASSES_GRADIENT(name, by)
#include "backend/formulas.def"
};
#endif

/* Integers share the kernels that would come out the same. The compiler drops those that no table has. */
#if defined(IS_SIGNED)
#define SHARED(name) (ROUNDS(OP_##name) ? KERNEL(positive) : KERNEL(name)) /* NOLINT(bugprone-branch-clone) */
#elif defined(IS_UNSIGNED)
#define SHARED(name)                                                                                     \
    (ROUNDS(OP_##name) || OP_##name == OP_abs || OP_##name == OP_relu ? JOIN(positive_kernel_, SIGNED_NAME) \
     : IGNORES_SIGN(OP_##name)                                        ? JOIN(name##_kernel_, SIGNED_NAME)   \
                                                                      : KERNEL(name))
#else
#define SHARED(name) KERNEL(name)
#endif

static const struct formula_kernels JOIN(NAME, _formulas) = {
    FOR_FLOATS(.gradients = JOIN(NAME, _gradients), )
#define FORMULA(name, kinds, formula) FOR_##kinds(.formulas[OP_##name] = SHARED(name), )
#define PREDICATE(name, kinds, formula) FORMULA(name, kinds, formula)
#define GRADIENT(name, by, reads, formula)
#define PASSES_GRADIENT(name, by)
#include "backend/formulas.def"
};

#undef NAME
#undef SIGNED_NAME
#undef SHARED
#undef T
#undef U
#undef LIBM
#undef IS_FLOAT
#undef IS_SIGNED
#undef IS_UNSIGNED
#undef IS_BOOL
#undef FOR_FLOATS
#undef FOR_SIGNED
#undef FOR_UNSIGNED
#undef FOR_BOOLS
#undef READ
