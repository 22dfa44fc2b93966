/* Running out of memory at every step of every row of the table of operations, and of its gradient. */
#include "support/faults.h"

static const sweep running_out = {SCOPE_ALLOCATION, TN_ERR_MEMORY, ledger_scope, false};

TEST(running_out_anywhere_is_an_error_and_no_leak_and_the_scope_works_again) {
    print_message("figure: %ld allocations failed in small operations\n", sweep_small_cases(&running_out));
}

TEST(the_same_holds_where_kernels_take_working_memory) {
    print_message("figure: %ld allocations failed in large operations\n", sweep_large_cases(&running_out));
}

RUN_TESTS(CASE(running_out_anywhere_is_an_error_and_no_leak_and_the_scope_works_again),
          CASE(the_same_holds_where_kernels_take_working_memory))
