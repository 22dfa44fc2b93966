/* Threads that cannot start, and memory that runs out on one: in the pool, and in a prefetching batcher. */
#include "faults/system.h"
#include "support/cases.h"

#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, SAMPLES = 12, BATCH = 4, EPOCHS = 3 };

POOL_THREADS(THREADS)

/* Workers stay once they have started, so each try is in a new process. Returns whether the fault struck. */
static bool run_in_child(const op_case *row, tn_tensor *const *in, tn_list *expected, fault f) {
    enum { WRONG = 1, STRUCK = 2 };
    pid_t child = fork();
    if (child == 0) {
        alarm(120); /* a hang becomes a failure */
        fault_begin(f);
        tn_list *got = case_outcome(row, in);
        bool struck = fault_end();
        _exit(!is_same_list(got, expected) || !is_same_list(case_outcome(row, in), expected) ? WRONG
              : struck                                                                       ? STRUCK
                                                                                             : 0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFEXITED(status) || WEXITSTATUS(status) == WRONG)
        fail_msg("%s, failing thread %ld: status %#x", row->function, f.nth, status);
    return WEXITSTATUS(status) == STRUCK;
}

TEST(without_some_or_all_of_the_pools_threads_the_bits_are_the_same) {
    long struck = 0, rows = 0;
    for (const op_case *row = large_cases; row->function; row++, rows++) {
        tn_mark mark = tn_scope_mark(s);
        tn_tensor *in[CASE_INPUTS];
        case_inputs(row, TN_F32, in);
        tn_list *expected = case_outcome(row, in);
        for (long i = 0; i < 2 * (THREADS - 1); i++)
            struck += run_in_child(row, in, expected, (fault){THREAD_START, 1 + i / 2, i % 2});
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    assert_true(struck > 2 * rows);
    print_message("figure: %ld threads of the pool refused\n", struck);
}

static tn_list *doubled(tn_scope *scope, void *context, tn_list *batch, tn_generator *generator) {
    (void)context, (void)generator;
    tn_tensor *x = tn_list_at(scope, batch, 0);
    return TN_LIST(scope, {"x", tn_add(scope, x, x)});
}

static tn_batcher *shuffler(tn_scope *scope, int64_t prefetch) {
    return tn_batcher_from_list(scope, TN_LIST(scope, {"x", tn_arange(scope, TN_I64, 0, SAMPLES, 1)}),
                                TN_OPTIONS(tn_batcher_options, .batch_size = BATCH, .shuffle = true,
                                           .prefetch = prefetch, .transform = doubled));
}

static tn_list *all_batches(tn_scope *scope, tn_batcher *batcher, int epochs) {
    tn_list *all = tn_list_new(scope);
    for (int epoch = 0; epoch < epochs; epoch++) {
        for (tn_list *batch; (batch = tn_batcher_next(scope, batcher));)
            tn_list_append(scope, all, NULL, tn_list_at(scope, batch, 0));
        tn_batcher_restart(scope, batcher);
    }
    return tn_error(scope) ? NULL : all;
}

static void fail_behind_a_batcher(fault_kind kind, tn_status status) {
    tn_list *expected = all_batches(s, shuffler(s, 0), EPOCHS);
    for (fault f = EACH_FAULT(kind); fault_next(&f);) {
        tn_scope *scope = ledger_scope();
        tn_batcher *batcher = shuffler(scope, 2);
        tn_list *got = all_batches(scope, batcher, EPOCHS);
        fault_end();
        if (got ? !is_same_list(got, expected) : tn_error(scope) != status)
            fail_msg("%s: status %d: %s", fault_text(), tn_error(scope), tn_error_message(scope));
        tn_error_clear(scope);
        /* The thread may have met the fault again in a batch that it made ahead, which a restart drops. */
        if (batcher && tn_batcher_restart(scope, batcher) == TN_OK)
            assert_int_equal(tn_list_count(all_batches(scope, batcher, 1)), SAMPLES / BATCH);
        if (batcher) assert_string_equal(tn_error_message(scope), "");
        tn_scope_free(scope);
        assert_int_equal(ledger_bytes(), 0);
    }
}

TEST(without_its_thread_in_any_epoch_a_batcher_gives_the_same_batches) {
    fail_behind_a_batcher(THREAD_START, TN_OK);
    assert_int_equal(faults_tried(), 2 * EPOCHS);
}

TEST(memory_may_run_out_on_either_side_of_a_prefetch) {
    fail_behind_a_batcher(SCOPE_ALLOCATION, TN_ERR_MEMORY);
    print_message("figure: %ld allocations failed around a prefetch\n", faults_tried());
}

RUN_TESTS(CASE(without_some_or_all_of_the_pools_threads_the_bits_are_the_same),
          CASE(without_its_thread_in_any_epoch_a_batcher_gives_the_same_batches),
          CASE(memory_may_run_out_on_either_side_of_a_prefetch))
