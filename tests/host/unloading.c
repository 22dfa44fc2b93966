/* A host that loads and unloads a plug-in, with the static library inside it. */
#include "support/testing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 4 << 20, KIBIBYTES = COUNT / 1024 * 8, ROUNDS = 6 };

static long process_status(const char *format) {
    FILE *file = fopen("/proc/self/status", "r");
    assert_non_null(file);
    long value = -1;
    for (char line[256]; value < 0 && fgets(line, sizeof line, file);)
        if (sscanf(line, format, &value) != 1) value = -1;
    fclose(file);
    return value;
}

/* The system goes on counting a thread for a moment after it has been joined. */
static long threads_once_settled(long expected) {
    for (int tries = 0; tries < 1000 && process_status("Threads: %ld") != expected; tries++)
        usleep(5000);
    return process_status("Threads: %ld");
}

TEST(unloading_leaves_no_code_no_thread_and_no_cached_buffer) {
    setenv("TENON_THREADS", "3", 1);
    long threads = process_status("Threads: %ld"), resident = process_status("RssAnon: %ld");
    for (int round = 0; round < ROUNDS; round++) {
        void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
        assert_non_null(plugin);
        double (*count_ones)(int64_t);
        *(void **)&count_ones = dlsym(plugin, "count_ones");
        assert_true(count_ones(COUNT) == COUNT);
        assert_int_equal(process_status("Threads: %ld"), threads + 2);
        assert_int_equal(dlclose(plugin), 0);
        assert_null(dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_NOLOAD));
        assert_int_equal(threads_once_settled(threads), threads);
    }
    assert_true(process_status("RssAnon: %ld") < resident + KIBIBYTES);
}

RUN_TESTS(CASE(unloading_leaves_no_code_no_thread_and_no_cached_buffer))
