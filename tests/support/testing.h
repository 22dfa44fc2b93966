/*
 * What the C tests share. Elements are read and written here with plain loops over the strides, so that no
 * expected value passes through the code under test.
 */
#ifndef TENON_TESTS_TESTING_H
#define TENON_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <tenon/tenon.h>

/* A test's scope, made afresh for each. The test fails if it ends with an error there. */
extern tn_scope *s;

int scope_setup(void **state);
int scope_teardown(void **state);

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, scope_setup, scope_teardown)
#define RUN_TESTS(...)                                    \
    int main(void) {                                      \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

/* At a file's top level: gives the pool this many threads whatever the machine, or every test fails. */
#define POOL_THREADS(count)                                          \
    __attribute__((constructor)) static void set_up_the_pool(void) { \
        ask_for_threads(count);                                      \
    }
void ask_for_threads(int count);

/* A new scope of one thread, whose results are to be compared with those of `s`. Fails unless `s` has more.
 */
tn_scope *one_thread_scope(void);

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Holds every value of every dtype exactly, on x86-64 and on Linux for aarch64. */
typedef long double number;

typedef struct {
    const number *values;
    size_t count;
} numbers;

#define VALUES(...) TN_RUN_(numbers, number, __VA_ARGS__)
#define NO_VALUES TN_EMPTY_RUN_(numbers, 0)

/* `value` as the nearest float of `dtype`, or wrapped into an integer of it. */
number rounded_to(tn_dtype dtype, number value);

/* A contiguous tensor of row-major values. */
tn_tensor *tensor_of(tn_dtype dtype, tn_ints shape, numbers values);
#define VECTOR(dtype, ...) tensor_of(dtype, TN_SHAPE((int64_t)VALUES(__VA_ARGS__).count), VALUES(__VA_ARGS__))

/* The elements of any tensor, in row-major order. They live until the scope is tidied past this call. */
number *values_of(tn_tensor *t);

/* Zeroed memory that lives as long. */
void *test_memory(size_t count, size_t size);

/* A seeded stream, which starts again with each test. */
uint64_t random_bits(void);
int64_t random_below(int64_t bound);
double random_between(double low, double high);

/* Uniform in [low, high), rounded to `dtype`; integers round down. */
tn_tensor *random_tensor(tn_dtype dtype, tn_ints shape, double low, double high);

typedef enum { CONTIGUOUS, TRANSPOSED, REVERSED, STEPPED, PADDED, LAYOUT_COUNT } layout;

/* The same shape and values, laid out in memory in another way. */
tn_tensor *laid_out(tn_tensor *t, layout how);

/* Exact comparisons tell 0 from -0, and take any NaN as equal to any other. */
#define assert_ok() check_ok(__FILE__, __LINE__)
#define assert_tensor(t, dtype, shape, values) check_tensor(t, dtype, shape, values, 0, 0, __FILE__, __LINE__)
#define assert_tensor_near(t, dtype, shape, values, rtol, atol) \
    check_tensor(t, dtype, shape, values, rtol, atol, __FILE__, __LINE__)
#define assert_same(t, expected) check_same(t, expected, 0, 0, __FILE__, __LINE__)
#define assert_near(t, expected, rtol, atol) check_same(t, expected, rtol, atol, __FILE__, __LINE__)

/* The call gives NULL, or a status that is not TN_OK, or 0; the message contains `words`. Clears the error.
 */
#define assert_fails(call, status, words) check_failure((intptr_t)(call), status, words, __FILE__, __LINE__)

void check_ok(const char *file, int line);
void check_tensor(tn_tensor *t, tn_dtype dtype, tn_ints shape, numbers values, double rtol, double atol,
                  const char *file, int line);
void check_same(tn_tensor *t, tn_tensor *expected, double rtol, double atol, const char *file, int line);
void check_failure(intptr_t result, tn_status status, const char *words, const char *file, int line);

/* Whether both are there, with the same dtypes, shapes and bits. These leave the scope `s` alone. */
bool is_same(tn_tensor *t, tn_tensor *expected);
bool is_same_list(tn_list *list, tn_list *expected);

/* A path in the checkout. Each of these three lives like test_memory. */
const char *source_path(const char *relative);

/* A path under TENON_TEST_DATA. Without that the test is skipped, or fails if CI is set. */
const char *data_path(const char *relative);

/* A path in a folder of this program's own, which is removed when it ends. */
const char *temporary_path(const char *name);

/* That folder, which needs no scope. */
const char *temporary_folder(void);

#endif
