/* Cancelling at every poll of every row of the table of operations, and of its gradient. */
#include "base/scope.h"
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

/* It goes unnoticed if the last call has committed. */
static const sweep cancelling = {CANCELLATION, TN_ERR_CANCELLED, new_victim, true};

TEST(a_cancelled_call_fails_cleanly_and_the_resumed_scope_gives_the_right_result) {
    print_message("figure: cancelled at %ld polls in small operations\n", sweep_small_cases(&cancelling));
}

TEST(the_same_holds_between_the_chunks_of_large_work) {
    print_message("figure: cancelled at %ld polls in large operations\n", sweep_large_cases(&cancelling));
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
        for (fault f = EACH_FAULT(CANCELLATION); fault_next(&f);) {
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
