/* Cancelling at every poll of every row of the table of operations, and of its gradient. */
#include "base/scope.h"
#include "support/cases.h"
#include "support/faults.h"

#include <string.h>

/* The linker sends the library's polls here. */
bool real_should_stop(const tn_scope *polled) __asm__("__real_scope_should_stop");
bool watched_should_stop(const tn_scope *polled) __asm__("__wrap_scope_should_stop");

static tn_scope *victim;

bool watched_should_stop(const tn_scope *polled) {
    if (fault_strikes(CANCELLATION)) tn_scope_cancel(victim);
    return real_should_stop(polled);
}

/* Unwritten memory is an index, a count or a pointer that nothing survives using. */
static void *allocate_poisoned(void *context, size_t bytes) {
    void *memory = ledger.allocate(context, bytes);
    return memory ? memset(memory, 0x5a, bytes) : NULL;
}

static tn_scope *new_victim(void) {
    tn_allocator poisoned = {allocate_poisoned, ledger.release, NULL};
    return victim = tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = poisoned));
}

/* A cancellation lasts by itself, so there is no second round of lasting faults. */
static bool next_poll(fault *f) {
    if (fault_next(f) && !f->lasting) return true;
    fault_end();
    return false;
}

static void cancel_at_each_poll(const op_case *row, tn_dtype dtype, layout how) {
    tn_scope *outer = s;
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *in[CASE_INPUTS];
    case_inputs(row, dtype, in);
    for (size_t k = 0; k < row->input_count; k++)
        in[k] = laid_out(in[k], how);
    tn_list *expected = case_outcome(row, in);
    assert_ok();

    for (fault f = EACH_FAULT(CANCELLATION); next_poll(&f);) {
        s = new_victim();
        tn_list *outcome = case_outcome(row, in);
        bool struck = fault_end();
        if (tn_error(s) != (outcome ? TN_OK : TN_ERR_CANCELLED) || (!outcome && !struck))
            fail_msg("%s, %s: status %d: %s", row->function, fault_text(), tn_error(s), tn_error_message(s));
        tn_scope_resume(s);
        if (!is_same_list(outcome ? outcome : case_outcome(row, in), expected))
            fail_msg("%s, after %s: another result: %s", row->function, fault_text(), tn_error_message(s));
        tn_scope_free(s);
        s = outer;
        if (ledger_bytes())
            fail_msg("%s, %s: %ld bytes are left", row->function, fault_text(), ledger_bytes());
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(a_cancelled_call_fails_cleanly_and_the_resumed_scope_gives_the_right_result) {
    for (size_t i = 0; case_at(i); i++)
        cancel_at_each_poll(case_at(i), i % 2 ? TN_F32 : TN_F64, TRANSPOSED);
    print_message("figure: cancelled at %ld polls in small operations\n", faults_tried());
}

TEST(the_same_holds_between_the_chunks_of_large_work) {
    for (const op_case *row = large_cases; row->function; row++) {
        op_case forward = *row;
        forward.no_gradient = "it takes long, in the same kernels";
        cancel_at_each_poll(&forward, TN_F32, CONTIGUOUS);
    }
    print_message("figure: cancelled at %ld polls in large operations\n", faults_tried());
}

enum { ELEMENTS = 50000 }; /* several chunks */

static void assign_all(tn_scope *in, tn_list *targets, tn_list *sources) {
    tn_assign(in, tn_list_at(in, targets, 0), tn_list_at(in, sources, 0));
}

static void step_with_sgd(tn_scope *in, tn_list *targets, tn_list *sources) {
    tn_sgd_step(in, targets, sources, tn_list_new(in), 0.5, NULL);
}

static void step_with_adam(tn_scope *in, tn_list *targets, tn_list *sources) {
    tn_adam_step(in, targets, sources, tn_list_new(in), 0.5, NULL);
}

static tn_list *two_of_ones(void) {
    tn_list *list = tn_list_new(s);
    tn_list_append(s, list, "a", tn_ones(s, TN_F32, TN_SHAPE(ELEMENTS)));
    tn_list_append(s, list, "b", tn_ones(s, TN_F32, TN_SHAPE(ELEMENTS)));
    return list;
}

TEST(a_write_in_place_is_done_whole_or_not_at_all) {
    void (*const writes[])(tn_scope *, tn_list *, tn_list *) = {assign_all, step_with_sgd, step_with_adam};
    tn_list *before = two_of_ones(), *sources = two_of_ones();
    tn_assign(s, tn_list_at(s, sources, 0), tn_int(s, 3));
    for (size_t i = 0; i < LENGTH(writes); i++) {
        tn_list *after = two_of_ones();
        writes[i](s, after, sources);
        assert_false(is_same_list(after, before));
        for (fault f = EACH_FAULT(CANCELLATION); next_poll(&f);) {
            fault_end();
            tn_mark mark = tn_scope_mark(s);
            tn_list *targets = two_of_ones();
            fault_begin(f);
            writes[i](new_victim(), targets, sources);
            fault_end();
            assert_true(is_same_list(targets, tn_error(victim) ? before : after));
            tn_scope_free(victim);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

RUN_TESTS(CASE(a_cancelled_call_fails_cleanly_and_the_resumed_scope_gives_the_right_result),
          CASE(the_same_holds_between_the_chunks_of_large_work),
          CASE(a_write_in_place_is_done_whole_or_not_at_all))
