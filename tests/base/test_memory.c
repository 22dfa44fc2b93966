/* Memory: the cap, the buffer cache, custom allocators, and running out at every step of every operation. */
#include "support/cases.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MEGABYTE = 1 << 20 };

typedef struct {
    atomic_long calls, blocks, bytes; /* the last two are what is still out */
    long failing_call;                /* counted from 1; 0 for none */
} ledger;

/* Its addresses are odd, as an allocator's may be. */
static void *ledger_allocate(void *context, size_t bytes) {
    ledger *l = context;
    if (++l->calls == l->failing_call) return NULL;
    l->blocks++;
    l->bytes += (long)bytes;
    char *memory = malloc(bytes + 1);
    return memory + 1;
}

static void ledger_release(void *context, void *memory, size_t bytes) {
    ledger *l = context;
    l->blocks--;
    l->bytes -= (long)bytes;
    free((char *)memory - 1);
}

static tn_scope *scope_on(ledger *l) {
    return tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = {ledger_allocate, ledger_release, l}));
}

TEST(the_cap_counts_what_is_held_and_not_what_is_borrowed) {
    void *foreign = test_memory(2, MEGABYTE);
    tn_scope *outer = s;
    s = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = MEGABYTE));
    assert_non_null(tn_borrow(s, TN_U8, TN_SHAPE(2 * MEGABYTE), foreign, 2 * MEGABYTE));
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *half = tn_zeros(s, TN_U8, TN_SHAPE(MEGABYTE / 2));
    assert_fails(tn_copy(s, half), TN_ERR_MEMORY, "memory cap of 1048576");
    tn_retain(half);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    assert_fails(tn_copy(s, half), TN_ERR_MEMORY, "memory cap");
    tn_release(half);
    assert_non_null(tn_zeros(s, TN_U8, TN_SHAPE(MEGABYTE / 2)));
    tn_scope_free(s);
    s = outer;
}

TEST(a_size_that_no_machine_has_is_an_error) {
    assert_fails(tn_zeros(s, TN_U8, TN_SHAPE(INT64_MAX)), TN_ERR_MEMORY, "out of memory");
    assert_fails(tn_copy(s, tn_broadcast_to(s, tn_int(s, 1), TN_SHAPE(1 << 29, 1 << 30))), TN_ERR_MEMORY,
                 "copy: out of memory");
}

TEST(an_operation_leaves_only_its_result) {
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(500, 500));
    size_t before = tn_scope_bytes(s);
    assert_true(before > tn_bytes(x));
    tn_std(s, tn_matrix_transpose(s, x), TN_AXES(0), 0, TN_DROP_AXES);
    assert_in_range(tn_scope_bytes(s) - before, 500 * sizeof(float), 500 * sizeof(float) + 1024);
}

TEST(freed_buffers_are_reused_and_can_be_trimmed) {
    static const int64_t sizes[] = {100 << 10, 3 << 20};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        tn_cache_trim(0);
        tn_mark mark = tn_scope_mark(s);
        uintptr_t first = (uintptr_t)tn_data(s, tn_ones(s, TN_U8, TN_SHAPE(sizes[i])), TN_U8);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        assert_in_range(tn_cache_bytes(), sizes[i], sizes[i] * 5 / 4);
        tn_tensor *zeros = tn_zeros(s, TN_U8, TN_SHAPE(sizes[i] + 1));
        assert_int_equal((uintptr_t)tn_data(s, zeros, TN_U8), first);
        assert_int_equal(tn_item_int(s, tn_any(s, zeros, TN_ALL_AXES, TN_DROP_AXES)), 0);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        tn_cache_trim(0);
        assert_int_equal(tn_cache_bytes(), 0);
    }
}

TEST(the_cache_is_bounded) {
    static const int64_t sizes[] = {MEGABYTE / 16, 4 * MEGABYTE}, most[] = {128 * 72 << 10, 512 * MEGABYTE};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        tn_mark mark = tn_scope_mark(s);
        for (int k = 0; k < 140; k++)
            tn_empty(s, TN_U8, TN_SHAPE(sizes[i]));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        assert_in_range(tn_cache_bytes(), most[i] / 2, most[i]);
        tn_cache_trim(0);
    }
}

TEST(a_custom_allocator_bypasses_the_cache_and_serves_until_the_last_handle_goes) {
    tn_cache_trim(0);
    ledger l = {0};
    tn_scope *own = scope_on(&l);
    tn_tensor *t = tn_ones(own, TN_U8, TN_SHAPE(MEGABYTE));
    assert_int_equal((uintptr_t)tn_data(own, t, TN_U8) % 64, 0);
    tn_retain(t);
    tn_scope_free(own);
    assert_true(l.bytes > MEGABYTE);
    tn_release(t);
    assert_true(l.blocks == 0 && l.bytes == 0);
    assert_int_equal(tn_cache_bytes(), 0);
}

static void forward_and_backward(const op_case *row, tn_tensor *const *in) {
    tn_tensor *recorded[CASE_INPUTS];
    tn_list *variables = tn_list_new(s);
    for (size_t k = 0; k < row->input_count; k++)
        tn_list_append(s, variables, k ? NULL : "first", recorded[k] = tn_variable(s, in[k]));
    tn_tensor *result = row->run(recorded);
    if (!row->no_gradient) tn_grad(s, tn_sum(s, result, TN_ALL_AXES, TN_DROP_AXES), variables, NULL);
}

/* Returns false once the work needs fewer allocations than `failing_call`. */
static bool fail_one_allocation(const op_case *row, tn_tensor *const *in, long failing_call) {
    ledger l = {.failing_call = failing_call};
    tn_scope *outer = s;
    s = scope_on(&l);
    forward_and_backward(row, in);
    bool reached = l.calls >= failing_call, as_expected = tn_error(s) == (reached ? TN_ERR_MEMORY : TN_OK);
    if (!as_expected) print_error("status %d: %s\n", tn_error(s), tn_error_message(s));
    tn_scope_free(s);
    s = outer;
    if (!as_expected || l.blocks || l.bytes)
        fail_msg("%s, failing allocation %ld: %ld blocks left", row->function, failing_call, (long)l.blocks);
    return reached;
}

TEST(running_out_anywhere_in_any_operation_is_an_error_and_no_leak) {
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; case_at(i); i++) {
        const op_case *row = case_at(i);
        tn_tensor *in[CASE_INPUTS];
        case_inputs(row, i % 2 ? TN_F32 : TN_F64, in);
        for (size_t k = 0; k < row->input_count; k++)
            in[k] = laid_out(in[k], TRANSPOSED);
        for (long call = 1; row->run && fail_one_allocation(row, in, call); call++)
            continue;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static void count_release(void *count) {
    ++*(int *)count;
}

TEST(running_out_while_wrapping_writing_or_reading_still_releases_once) {
    for (long call = 1, made = 1; made >= call - 1; call++) {
        ledger l = {.failing_call = call};
        tn_scope *own = scope_on(&l);
        float data[] = {1, 2, 3, 4}, out[4] = {0};
        int released = 0;
        tn_tensor *t = tn_wrap(own, TN_F32, TN_SHAPE(4), data, sizeof data,
                               TN_OPTIONS(tn_wrap_options, .release = count_release, .context = &released));
        tn_status status = tn_assign(own, t, tn_flip(own, t, TN_ALL_AXES));
        assert_true(data[0] == (status ? 1 : 4) && data[3] == (status ? 4 : 1));
        tn_unshare(own, &t);
        status = tn_read(own, t, TN_F32, out, sizeof out);
        made = l.calls;
        assert_int_equal(status, made >= call ? TN_ERR_MEMORY : TN_OK);
        tn_scope_free(own);
        assert_true(released == 1 && l.blocks == 0);
    }
}

RUN_TESTS(CASE(the_cap_counts_what_is_held_and_not_what_is_borrowed),
          CASE(a_size_that_no_machine_has_is_an_error), CASE(an_operation_leaves_only_its_result),
          CASE(freed_buffers_are_reused_and_can_be_trimmed), CASE(the_cache_is_bounded),
          CASE(a_custom_allocator_bypasses_the_cache_and_serves_until_the_last_handle_goes),
          CASE(running_out_anywhere_in_any_operation_is_an_error_and_no_leak),
          CASE(running_out_while_wrapping_writing_or_reading_still_releases_once))
