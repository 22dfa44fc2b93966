/* The element-wise formulas, for integers and bool. */
#include "backend/maths.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/vector.h"

#define NAME boolean
#define T uint8_t
#define IS_BOOL
#include "cpu/kernels/formulas.inc"

#define NAME i8
#define T int8_t
#define U uint32_t
#define IS_SIGNED
#include "cpu/kernels/formulas.inc"

#define NAME i16
#define T int16_t
#define U uint32_t
#define IS_SIGNED
#include "cpu/kernels/formulas.inc"

#define NAME i32
#define T int32_t
#define U uint32_t
#define IS_SIGNED
#include "cpu/kernels/formulas.inc"

#define NAME i64
#define T int64_t
#define U uint64_t
#define IS_SIGNED
#include "cpu/kernels/formulas.inc"

#define NAME u8
#define SIGNED_NAME i8
#define T uint8_t
#define U uint32_t
#define IS_UNSIGNED
#include "cpu/kernels/formulas.inc"

#define NAME u16
#define SIGNED_NAME i16
#define T uint16_t
#define U uint32_t
#define IS_UNSIGNED
#include "cpu/kernels/formulas.inc"

#define NAME u32
#define SIGNED_NAME i32
#define T uint32_t
#define U uint32_t
#define IS_UNSIGNED
#include "cpu/kernels/formulas.inc"

#define NAME u64
#define SIGNED_NAME i64
#define T uint64_t
#define U uint64_t
#define IS_UNSIGNED
#include "cpu/kernels/formulas.inc"

const struct formula_tables KERNEL_TABLE(integer_formulas) = {{
    [TN_BOOL] = &boolean_formulas,
    [TN_I8] = &i8_formulas,
    [TN_I16] = &i16_formulas,
    [TN_I32] = &i32_formulas,
    [TN_I64] = &i64_formulas,
    [TN_U8] = &u8_formulas,
    [TN_U16] = &u16_formulas,
    [TN_U32] = &u32_formulas,
    [TN_U64] = &u64_formulas,
}};
