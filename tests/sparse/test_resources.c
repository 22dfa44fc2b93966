/* Who pays for a matrix's cached forms, and the memory that a large graph takes. */
#include "support/matrices.h"

#include <stdatomic.h>
#include <stdlib.h>

POOL_THREADS(3)

/* Needs every cached form of `a`, which is square. */
static tn_tensor *use_every_form(tn_scope *scope, tn_sparse *a) {
    tn_tensor *values = tn_variable(scope, tn_sparse_values(scope, a));
    a = tn_sparse_with_values(scope, a, values);
    tn_tensor *y = tn_spmm(scope, a, tn_sparse_sum(scope, a, TN_AXES(0)));
    y = tn_spmm(scope, tn_sparse_add(scope, a, tn_sparse_transpose(scope, a)), y);
    tn_tensor *loss = tn_sum(scope, y, TN_ALL_AXES, TN_DROP_AXES);
    return tn_list_at(scope, tn_grad(scope, loss, TN_LIST(scope, {"values", values}), NULL), 0);
}

/* The same entries, with nothing cached. */
static tn_sparse *afresh(tn_scope *scope, tn_sparse *a) {
    return tn_sparse_from_coo(scope, tn_sparse_shape(a), tn_sparse_row_indices(s, a),
                              tn_sparse_column_indices(s, a), tn_sparse_values(s, a));
}

TEST(results_do_not_depend_on_the_number_of_threads) {
    tn_sparse *a = random_matrix(TN_F32, 3000, 3000, 100000, 0);
    a = tn_sparse_with_values(s, a, random_tensor(TN_F32, TN_SHAPE(100000), -1, 1));
    tn_scope *alone = one_thread_scope();
    assert_same(use_every_form(alone, afresh(alone, a)), use_every_form(s, a));
    tn_scope_free(alone);
}

typedef struct {
    atomic_size_t held, peak;
} meter;

static void *metered_allocate(void *context, size_t bytes) {
    meter *m = context;
    size_t held = atomic_fetch_add(&m->held, bytes) + bytes;
    if (held > m->peak) m->peak = held;
    return malloc(bytes);
}

static void metered_release(void *context, void *memory, size_t bytes) {
    ((meter *)context)->held -= bytes;
    free(memory);
}

static tn_scope *metered_scope(meter *m, size_t cap) {
    return tn_scope_new(
        TN_OPTIONS(tn_scope_options, .memory_cap = cap, .allocator = {metered_allocate, metered_release, m}));
}

TEST(cached_forms_are_the_makers_even_after_it_has_gone) {
    meter maker_meter = {0}, user_meter = {0};
    tn_sparse *original = random_matrix(TN_F32, 30, 30, 500, 0);
    tn_scope *maker = metered_scope(&maker_meter, 0);
    tn_sparse *a = afresh(maker, original);
    tn_retain(a);
    tn_scope_free(maker);
    size_t bare = maker_meter.held;
    for (int round = 0; round < 2; round++) {
        tn_scope *user = metered_scope(&user_meter, 0);
        assert_same(use_every_form(user, a), use_every_form(s, original));
        tn_scope_free(user);
        assert_int_equal(user_meter.held, 0);
    }
    assert_true(maker_meter.held > bare);
    tn_release(a);
    assert_int_equal(maker_meter.held, 0);
}

TEST(values_that_went_through_a_sort_are_the_users) {
    meter maker_meter = {0};
    tn_sparse *original = random_matrix(TN_F32, 30, 30, 500, 0);
    tn_scope *maker = metered_scope(&maker_meter, 0);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *values = tn_sparse_values(s, tn_sparse_coalesce(s, afresh(maker, original)));
    tn_scope_tidy(s, mark, TN_KEEP(values));
    tn_scope_free(maker);
    assert_int_equal(maker_meter.held, 0);
    assert_same(values, tn_sparse_values(s, tn_sparse_coalesce(s, original)));
}

TEST(a_form_that_passes_the_makers_cap_fails_the_user_and_can_be_tried_again) {
    tn_sparse *original = random_matrix(TN_F32, 30, 30, 5000, 0);
    tn_scope *maker = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20));
    tn_sparse *a = afresh(maker, original);
    tn_mark mark = tn_scope_mark(maker);
    tn_empty(maker, TN_U8, TN_SHAPE(990000));
    assert_fails(tn_sparse_coalesce(s, a), TN_ERR_MEMORY, "memory cap");
    assert_int_equal(tn_error(maker), TN_OK);
    tn_scope_tidy(maker, mark, TN_KEEP_NOTHING);
    assert_same(use_every_form(s, a), use_every_form(s, original));
    tn_scope_free(maker);
}

TEST(a_pass_there_and_back_over_ten_million_edges_fits_in_a_gigabyte_and_a_half) {
    enum { NODES = 1000000, EDGES = 10000000, FEATURES = 16 };
    meter m = {0};
    tn_scope *job = metered_scope(&m, 1500000000);
    tn_generator *generator = tn_generator_new(job, 1, 0);
    tn_tensor *row = tn_random_integer(job, generator, TN_I64, TN_SHAPE(EDGES), 0, NODES);
    tn_tensor *col = tn_random_integer(job, generator, TN_I64, TN_SHAPE(EDGES), 0, NODES);
    tn_tensor *weights = tn_variable(job, tn_ones(job, TN_F32, TN_SHAPE(EDGES)));
    tn_tensor *x = tn_variable(job, tn_ones(job, TN_F32, TN_SHAPE(NODES, FEATURES)));
    tn_tensor *y = tn_spmm(job, tn_sparse_from_coo(job, TN_SHAPE(NODES, NODES), row, col, weights), x);
    tn_tensor *loss = tn_sum(job, y, TN_ALL_AXES, TN_DROP_AXES);
    tn_list *grads = tn_grad(job, loss, TN_LIST(job, {"weights", weights}, {"x", x}), NULL);
    assert_string_equal(tn_error_message(job), "");
    print_message("the peak was %zu MB\n", m.peak / 1000000);
    assert_tensor(loss, TN_F32, TN_SCALAR, VALUES((number)EDGES * FEATURES));
    assert_true(tn_allclose(s, tn_list_at(job, grads, 0), tn_int(s, FEATURES), 0, 0));
    assert_same(tn_sum(s, tn_list_at(job, grads, 1), TN_ALL_AXES, TN_DROP_AXES), loss);
    tn_scope_free(job);
}

RUN_TESTS(CASE(results_do_not_depend_on_the_number_of_threads),
          CASE(cached_forms_are_the_makers_even_after_it_has_gone),
          CASE(values_that_went_through_a_sort_are_the_users),
          CASE(a_form_that_passes_the_makers_cap_fails_the_user_and_can_be_tried_again),
          CASE(a_pass_there_and_back_over_ten_million_edges_fits_in_a_gigabyte_and_a_half))
