/* Running out of memory at every step of every row of the table of operations, and of its gradient. */
#include "support/cases.h"
#include "support/faults.h"

static void fail_each_allocation(const op_case *row, tn_dtype dtype, layout how) {
    tn_scope *outer = s;
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *in[CASE_INPUTS];
    case_inputs(row, dtype, in);
    for (size_t k = 0; k < row->input_count; k++)
        in[k] = laid_out(in[k], how);
    tn_list *expected = case_outcome(row, in);
    assert_ok();

    for (fault f = EACH_FAULT(SCOPE_ALLOCATION); fault_next(&f);) {
        s = ledger_scope();
        bool gave_all = case_outcome(row, in) != NULL, struck = fault_end();
        if (tn_error(s) != (struck ? TN_ERR_MEMORY : TN_OK) || gave_all == struck)
            fail_msg("%s, %s: status %d: %s", row->function, fault_text(), tn_error(s), tn_error_message(s));
        /* Up to its first failure a lasting fault is the same, so once is enough for this. */
        tn_error_clear(s);
        if (s && !f.lasting && !is_same_list(case_outcome(row, in), expected))
            fail_msg("%s, after %s: another result: %s", row->function, fault_text(), tn_error_message(s));
        tn_scope_free(s);
        s = outer;
        if (ledger_bytes())
            fail_msg("%s, %s: %ld bytes are left", row->function, fault_text(), ledger_bytes());
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(running_out_anywhere_is_an_error_and_no_leak_and_the_scope_works_again) {
    for (size_t i = 0; case_at(i); i++)
        fail_each_allocation(case_at(i), i % 2 ? TN_F32 : TN_F64, TRANSPOSED);
    print_message("figure: %ld allocations failed in small operations\n", faults_tried());
}

TEST(the_same_holds_where_kernels_take_working_memory) {
    for (const op_case *row = large_cases; row->function; row++) {
        op_case forward = *row;
        forward.no_gradient = "it takes long, in the same kernels";
        fail_each_allocation(&forward, TN_F32, CONTIGUOUS);
    }
    print_message("figure: %ld allocations failed in large operations\n", faults_tried());
}

RUN_TESTS(CASE(running_out_anywhere_is_an_error_and_no_leak_and_the_scope_works_again),
          CASE(the_same_holds_where_kernels_take_working_memory))
