/* Striking every step of every row of the table of operations, and of its gradient. */
#include "support/cases.h"
#include "support/faults.h"

static void sweep_row(const sweep *how, const op_case *row, tn_dtype dtype, layout strides) {
    tn_scope *outer = s;
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *in[CASE_INPUTS];
    case_inputs(row, dtype, in);
    for (size_t k = 0; k < row->input_count; k++)
        in[k] = laid_out(in[k], strides);
    tn_list *expected = case_outcome(row, in);
    assert_ok();

    for (fault f = EACH_FAULT(how->kind); fault_next(&f);) {
        s = how->new_scope();
        tn_list *outcome = case_outcome(row, in);
        bool struck = fault_end(), unnoticed = outcome && how->may_go_unnoticed, fails = struck && !unnoticed;
        if (tn_error(s) != (fails ? how->status : TN_OK) || (outcome == NULL) != fails)
            fail_msg("%s, %s: status %d: %s", row->function, fault_text(), tn_error(s), tn_error_message(s));
        tn_error_clear(s);
        tn_scope_resume(s);
        /* Up to its first failure a lasting fault is the same, so once is enough for this. */
        if (s && !f.lasting && !is_same_list(outcome ? outcome : case_outcome(row, in), expected))
            fail_msg("%s, after %s: another result: %s", row->function, fault_text(), tn_error_message(s));
        tn_scope_free(s);
        s = outer;
        if (ledger_bytes())
            fail_msg("%s, %s: %ld bytes are left", row->function, fault_text(), ledger_bytes());
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

long sweep_small_cases(const sweep *how) {
    for (size_t i = 0; case_at(i); i++)
        sweep_row(how, case_at(i), i % 2 ? TN_F32 : TN_F64, TRANSPOSED);
    return faults_tried();
}

long sweep_large_cases(const sweep *how) {
    for (const op_case *row = large_cases; row->function; row++) {
        op_case forward = *row;
        forward.no_gradient = "it takes long, in the same kernels";
        sweep_row(how, &forward, TN_F32, CONTIGUOUS);
    }
    return faults_tried();
}
