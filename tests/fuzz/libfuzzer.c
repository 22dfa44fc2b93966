/* A harness under libFuzzer. The first argument that is not a flag is the corpus, which gets the seeds. */
#include "fuzz/fuzz.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

void add_seed(bytes input) {
    static int count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%d", corpus, count++);
    put_file(path, &input, 1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    setenv("CMOCKA_TEST_ABORT", "1", true); /* outside a test, cmocka would exit without its message */
    for (int i = 1; i < *argc && !corpus; i++)
        if (*(*argv)[i] != '-') corpus = (*argv)[i];
    struct stat status;
    if (!corpus || stat(corpus, &status) != 0 || !S_ISDIR(status.st_mode)) return 0;
    scope_setup(NULL);
    make_seeds();
    return scope_teardown(NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_input((bytes){(const char *)data, size});
    return 0;
}
