/* A harness as a test. The arguments are files of inputs that once found a fault. */
#include "fuzz/fuzz.h"

static char **findings;

void add_seed(bytes input) {
    enum { CUTS = 16, LONGEST = 2048 }; /* scripts/fuzz cuts off the rest */
    assert_in_range(input.length, 0, LONGEST);
    for (size_t cut = 1; cut <= CUTS; cut++)
        run_input((bytes){input.data, input.length * cut / CUTS});
}

TEST(the_seeds_pass_whole_and_cut_short) {
    assert_int_equal(tn_dtype_size(LAST_DTYPE + 1), 0);
    make_seeds();
}

TEST(what_once_found_a_fault_passes) {
    for (char **path = findings; *path; path++) {
        print_message("%s\n", *path);
        run_input(content_of(*path));
    }
}

int main(int argc, char **argv) {
    findings = argv + 1;
    const struct CMUnitTest seeds[] = {CASE(the_seeds_pass_whole_and_cut_short)};
    const struct CMUnitTest found[] = {CASE(what_once_found_a_fault_passes)};
    return cmocka_run_group_tests(seeds, NULL, NULL) ||
           (argc > 1 && cmocka_run_group_tests(found, NULL, NULL));
}
