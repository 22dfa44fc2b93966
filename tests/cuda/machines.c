/* Machines of other kinds, as the mocks play them. Each is a new process, since libraries are loaded once. */
#include "cuda/gpu.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns "" if a kernel of Tenon's and a product by cuBLAS both give the right values. */
static const char *try_the_gpu(void) {
    tn_tensor *x = on_gpu(tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(1, 2, 3, 4)));
    float got[4] = {0};
    tn_read(s, tn_negative(s, tn_matmul(s, x, x)), TN_F32, got, sizeof got);
    if (tn_error(s) == TN_ERR_UNSUPPORTED) return tn_error_message(s);
    fputs(tn_error_message(s), stderr);
    return got[0] == -7 && got[1] == -10 && got[2] == -15 && got[3] == -22 ? "" : "wrong";
}

static void cancel_on_signal(int which) {
    (void)which;
    tn_scope_cancel(s);
}

static const char *cancel_a_wait(void) {
    tn_tensor *x = on_gpu(VECTOR(TN_F32, 1));
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = cancel_on_signal}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    tn_item_float(s, x);
    return tn_error_message(s);
}

/* `settings` are the mock driver's. With no `words`, the work must give "". */
static void expect_on(const char *settings, const char *(*work)(void), const char *words) {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        setenv("TENON_MOCK_MACHINE", settings, 1);
        const char *said = work();
        bool right = words ? strstr(said, words) != NULL : !*said;
        if (!right) fprintf(stderr, "with %s: '%s'\n", settings, said);
        _exit(!right);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(the_newest_toolkit_serves_a_gpu_that_it_knows) {
    expect_on("gpus=120 expect=sm_120", try_the_gpu, NULL);
}

TEST(an_older_toolkit_serves_a_gpu_that_the_newest_has_dropped) {
    expect_on("gpus=70 expect=sm_70", try_the_gpu, NULL);
}

TEST(or_a_driver_that_is_too_old_for_the_newest) {
    expect_on("driver=12080 expect=sm_90", try_the_gpu, NULL);
}

TEST(a_gpu_that_is_newer_than_its_compiler_gets_ptx) {
    expect_on("gpus=130 expect=compute_120", try_the_gpu, NULL);
    expect_on("gpus=100 second=70 expect=compute_90", try_the_gpu, NULL);
}

TEST(a_gpu_that_no_compiler_knows_is_named) {
    expect_on("gpus=35", try_the_gpu, "cuda:0 is sm_35, and NVRTC 12.4 starts at sm_50");
}

static const char *count_then_try(void) {
    return tn_cuda_count() == 0 ? try_the_gpu() : "some were counted";
}

TEST(a_driver_that_cannot_start_says_why) {
    expect_on("init=803", count_then_try,
              "there is no cuda:0: the driver cannot start: refused by the mock (error 803)");
    expect_on("init=100", count_then_try, "there is no cuda:0: the driver sees 0 GPUs");
}

TEST(waiting_for_a_busy_gpu_can_be_cancelled) {
    expect_on("busy=1", cancel_a_wait, "cancelled");
}

RUN_TESTS(CASE(the_newest_toolkit_serves_a_gpu_that_it_knows),
          CASE(an_older_toolkit_serves_a_gpu_that_the_newest_has_dropped),
          CASE(or_a_driver_that_is_too_old_for_the_newest),
          CASE(a_gpu_that_is_newer_than_its_compiler_gets_ptx), CASE(a_gpu_that_no_compiler_knows_is_named),
          CASE(a_driver_that_cannot_start_says_why), CASE(waiting_for_a_busy_gpu_can_be_cancelled))
