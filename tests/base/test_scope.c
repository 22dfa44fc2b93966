/* Scopes: errors, options, marks and ownership. */
#include "support/testing.h"

#include <stdio.h>
#include <string.h>

static void count_release(void *count) {
    ++*(int *)count;
}

/* A tensor that adds one to `*released` when its memory is given up. */
static tn_tensor *watched(tn_scope *scope, int *released) {
    static float data[2];
    return tn_wrap(scope, TN_F32, TN_SHAPE(2), data, sizeof data,
                   TN_OPTIONS(tn_wrap_options, .release = count_release, .context = released));
}

TEST(the_first_error_stays_and_later_calls_do_nothing) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *longer = VECTOR(TN_F32, 1, 2, 3), *nine = tn_int(s, 9);
    assert_string_equal(tn_error_message(s), "");
    assert_null(tn_exp(s, tn_add(s, x, longer)));
    assert_null(tn_zeros(s, TN_F32, TN_SCALAR));
    assert_int_equal(tn_assign(s, x, nine), TN_ERR_SHAPE);
    assert_int_equal(tn_fail(s, TN_ERR_IO, "later"), TN_ERR_SHAPE);
    assert_string_equal(tn_error_message(s), "add: shapes do not broadcast: f32[2] and f32[3]");
    tn_error_clear(s);
    assert_same(x, VECTOR(TN_F32, 1, 2));
}

TEST(an_error_names_the_call_that_the_user_made) {
    assert_fails(tn_select(s, VECTOR(TN_F32, 1), 3, 0), TN_ERR_SHAPE,
                 "select: axis 3 is out of range for rank 1");
    tn_fail(s, TN_ERR_IO, "mine");
    assert_string_equal(tn_error_message(s), "mine");
    tn_error_clear(s);
}

TEST(messages_are_one_bounded_line_of_text) {
    assert_fails(tn_fail(s, TN_ERR_FORMAT, "a\nb\033[1m\xc2\x9b \xc3\xa9 %d", 5), TN_ERR_FORMAT,
                 "a?b?[1m? \xc3\xa9 5");
    tn_fail(s, TN_ERR_IO, "%3000s", "");
    assert_int_equal(strlen(tn_error_message(s)), 1023);
    tn_error_clear(s);
    assert_fails(tn_fail(s, TN_OK, "still a failure"), TN_ERR_ARGUMENT, "still a failure");
}

TEST(a_null_scope_reads_as_out_of_memory) {
    tn_tensor *x = VECTOR(TN_F32, 1);
    assert_int_equal(tn_error(NULL), TN_ERR_MEMORY);
    assert_non_null(strstr(tn_error_message(NULL), "out of memory"));
    assert_null(tn_add(NULL, x, x));
    assert_null(tn_float(NULL, 1));
    assert_null(tn_list_new(NULL));
    assert_null(tn_grad(NULL, x, NULL, NULL));
    assert_int_equal(tn_assign(NULL, x, x), TN_ERR_MEMORY);
    assert_int_equal(tn_unshare(NULL, &x), TN_ERR_MEMORY);
    assert_int_equal(tn_scope_bytes(NULL) + (size_t)tn_scope_threads(NULL) + tn_set_recording(NULL, true), 0);
    tn_scope_tidy(NULL, tn_scope_mark(NULL), TN_KEEP_NOTHING);
    tn_error_clear(NULL);
    tn_scope_free(NULL);
    tn_retain(NULL);
    tn_release(NULL);
}

static void check_new_scope(const void *options, tn_status status, const char *words) {
    tn_scope *made = tn_scope_new(options);
    assert_int_equal(tn_error(made), status);
    assert_non_null(strstr(tn_error_message(made), words));
    tn_scope_free(made);
}

static void *no_memory(void *context, size_t bytes) {
    (void)context;
    (void)bytes;
    return NULL;
}

TEST(bad_options_give_a_scope_that_says_why) {
    check_new_scope(TN_OPTIONS(tn_scope_options, .threads = -1), TN_ERR_ARGUMENT, "threads is negative");
    check_new_scope(TN_OPTIONS(tn_scope_options, .device = -1), TN_ERR_ARGUMENT, "no device -1");
    check_new_scope(TN_OPTIONS(tn_scope_options, .allocator = {.allocate = no_memory}), TN_ERR_ARGUMENT,
                    "both");
    check_new_scope(&(tn_scope_options){.threads = 1}, TN_ERR_ARGUMENT, "TN_OPTIONS");
}

TEST(options_of_older_and_newer_versions_are_read) {
    check_new_scope(&(tn_scope_options){.size = offsetof(tn_scope_options, threads), .threads = -1}, TN_OK,
                    "");
    struct {
        tn_scope_options known;
        uint64_t added;
    } newer = {{.size = sizeof newer}, 0};
    check_new_scope(&newer, TN_OK, "");
    newer.added = 1;
    check_new_scope(&newer, TN_ERR_UNSUPPORTED, "unknown");
}

TEST(a_tidy_frees_all_since_the_mark_but_what_is_kept) {
    int before = 0, dropped = 0, kept = 0;
    watched(s, &before);
    tn_mark mark = tn_scope_mark(s);
    watched(s, &dropped);
    tn_tensor *view = tn_flip(s, watched(s, &kept), TN_ALL_AXES);
    tn_scope_tidy(s, mark, TN_KEEP(NULL, view, view));
    assert_true(before == 0 && dropped == 1 && kept == 0);
    tn_fail(s, TN_ERR_IO, "clean-up still works");
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    assert_true(before == 0 && dropped == 1 && kept == 1);
    tn_scope_free(s);
    assert_int_equal(before, 1);
    s = tn_scope_new(NULL);
}

TEST(a_loop_that_tidies_holds_steady) {
    tn_tensor *x = tn_zeros(s, TN_F32, TN_SHAPE(100));
    tn_mark mark = tn_scope_mark(s);
    size_t steady = 0;
    for (int step = 0; step < 1000; step++) {
        x = tn_contiguous(s, tn_add(s, x, tn_int(s, 1)));
        tn_scope_tidy(s, mark, TN_KEEP(x));
        if (step == 1) steady = tn_scope_bytes(s);
    }
    assert_int_equal(tn_scope_bytes(s), steady);
    assert_true(values_of(x)[99] == 1000);
}

TEST(stale_and_foreign_marks_are_errors_that_free_nothing) {
    tn_mark outer = tn_scope_mark(s);
    tn_int(s, 1);
    tn_mark inner = tn_scope_mark(s);
    tn_scope_tidy(s, outer, TN_KEEP_NOTHING);
    tn_scope_tidy(s, inner, TN_KEEP_NOTHING);
    assert_fails(0, TN_ERR_ARGUMENT, "stale");
    tn_int(s, 2);
    tn_tensor *later = tn_int(s, 3);
    tn_scope_tidy(s, inner, TN_KEEP_NOTHING);
    assert_fails(0, TN_ERR_ARGUMENT, "stale");
    tn_scope *other = tn_scope_new(NULL);
    tn_scope_tidy(s, tn_scope_mark(other), TN_KEEP_NOTHING);
    tn_scope_free(other);
    assert_fails(0, TN_ERR_ARGUMENT, "not from this scope");
    tn_scope_tidy(s, outer, (tn_handles){NULL, 1});
    assert_fails(0, TN_ERR_ARGUMENT, "NULL");
    assert_int_equal(tn_item_int(s, later), 3);
}

TEST(a_handle_outlives_its_scope_when_retained_viewed_listed_or_got) {
    int released = 0;
    tn_scope *maker = tn_scope_new(NULL), *user = tn_scope_new(NULL), *getter = tn_scope_new(NULL);
    tn_tensor *t = watched(maker, &released);
    tn_retain(t);
    tn_scope_free(maker);
    tn_list *list = TN_LIST(user, {"view", tn_select(user, t, 0, 1)});
    tn_release(t);
    tn_tensor *got = tn_list_get(getter, list, "view");
    tn_scope_free(user);
    assert_true(tn_item_float(s, got) == 0 && released == 0);
    tn_scope_free(getter);
    assert_int_equal(released, 1);
}

TEST(reserved_bytes_must_be_zero) {
#define SPOILT(type) TN_OPTIONS(type, .reserved = {1})
    tn_tensor *x = VECTOR(TN_F32, 1), *first = VECTOR(TN_I64, 0);
    tn_list *none = tn_list_new(s);
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(1, 1), first, first, x);
    const char *path = temporary_path("x.npy"), *words = "is unknown to Tenon";
    assert_fails(tn_wrap(s, TN_F32, TN_SHAPE(0), NULL, 0, SPOILT(tn_wrap_options)), TN_ERR_UNSUPPORTED,
                 words);
    assert_fails(tn_format(s, x, NULL, 0, SPOILT(tn_print_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_to_dlpack(s, x, SPOILT(tn_dlpack_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_to_dlpack_legacy(s, x, SPOILT(tn_dlpack_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_grad(s, x, none, SPOILT(tn_grad_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_sgd_step(s, none, none, none, 1, SPOILT(tn_sgd_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_load(s, path, SPOILT(tn_load_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_save_tensor(s, path, x, SPOILT(tn_save_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_sparse_save(s, path, a, SPOILT(tn_save_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(
        tn_sparse_sample(s, tn_generator_new(s, 0, 0), a, first, 0, 1, SPOILT(tn_sparse_sample_options)),
        TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_prepare_image(s, x, SPOILT(tn_image_options)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_index(s, x, TN_INDEX((tn_index_item){.kind = TN_INDEX_AT, .reserved = 1})),
                 TN_ERR_UNSUPPORTED, "reserved");
    assert_fails(tn_model_new(s, NULL, NULL, SPOILT(tn_runner)), TN_ERR_UNSUPPORTED, words);
    assert_fails(tn_model_open(s, path, SPOILT(tn_model_options)), TN_ERR_UNSUPPORTED, words);
}

TEST(the_version_is_the_same_as_text_and_as_numbers) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", TN_VERSION_MAJOR, TN_VERSION_MINOR, TN_VERSION_PATCH);
    assert_string_equal(text, TN_VERSION);
    assert_string_equal(text, tn_version());
}

RUN_TESTS(CASE(the_first_error_stays_and_later_calls_do_nothing),
          CASE(an_error_names_the_call_that_the_user_made), CASE(messages_are_one_bounded_line_of_text),
          CASE(a_null_scope_reads_as_out_of_memory), CASE(bad_options_give_a_scope_that_says_why),
          CASE(options_of_older_and_newer_versions_are_read),
          CASE(a_tidy_frees_all_since_the_mark_but_what_is_kept), CASE(a_loop_that_tidies_holds_steady),
          CASE(stale_and_foreign_marks_are_errors_that_free_nothing),
          CASE(a_handle_outlives_its_scope_when_retained_viewed_listed_or_got),
          CASE(reserved_bytes_must_be_zero), CASE(the_version_is_the_same_as_text_and_as_numbers))
