/* libtenon-mpi, on however many ranks it is started with. */
#include "support/faults.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <tenon/mpi.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

TEST(a_broadcast_gives_the_roots_list_in_any_dtype_and_layout) {
    tn_tensor *matrix = tensor_of(TN_F16, TN_SHAPE(2, 2), VALUES(rank, 1, 2, 3));
    tn_list *mine =
        TN_LIST(s, {"flag", VECTOR(TN_BOOL, rank == size - 1)}, {"m", tn_matrix_transpose(s, matrix)},
                {NULL, tn_int(s, 100 + rank)}, {"none", tn_zeros(s, TN_F64, TN_SHAPE(0, 3))});
    tn_list *got = tn_mpi_broadcast(s, mine, size - 1, WORLD);
    assert_tensor(tn_list_get(s, got, "flag"), TN_BOOL, TN_SHAPE(1), VALUES(1));
    assert_tensor(tn_list_get(s, got, "m"), TN_F16, TN_SHAPE(2, 2), VALUES(size - 1, 2, 1, 3));
    assert_tensor(tn_list_at(s, got, 2), TN_I64, TN_SCALAR, VALUES(99 + size));
    assert_tensor(tn_list_at(s, got, 3), TN_F64, TN_SHAPE(0, 3), NO_VALUES);
    assert_int_equal(tn_list_count(tn_mpi_broadcast(s, tn_list_new(s), 0, WORLD)), 0);
}

TEST(sums_and_means_have_the_dtypes_of_local_ones) {
    tn_list *mine = TN_LIST(s, {"w", tn_variable(s, VECTOR(TN_F32, rank, 1))}, {"n", VECTOR(TN_I8, -100)},
                            {"h", VECTOR(TN_F16, 60000)}, {"b", VECTOR(TN_BOOL, rank > 0)});
    number total = size * (size - 1) / 2.0;
    tn_list *sums = tn_mpi_all_reduce(s, mine, TN_MPI_SUM, WORLD),
            *means = tn_mpi_all_reduce(s, mine, TN_MPI_MEAN, WORLD);
    assert_tensor(tn_list_get(s, sums, "w"), TN_F32, TN_SHAPE(2), VALUES(total, size));
    assert_tensor(tn_list_get(s, sums, "n"), TN_I64, TN_SHAPE(1), VALUES(-100 * size));
    assert_tensor(tn_list_get(s, sums, "b"), TN_I64, TN_SHAPE(1), VALUES(size - 1));
    assert_tensor(tn_list_get(s, means, "w"), TN_F32, TN_SHAPE(2), VALUES(total / size, 1));
    assert_tensor(tn_list_get(s, means, "n"), TN_F32, TN_SHAPE(1), VALUES(-100));
    assert_tensor(tn_list_get(s, means, "h"), TN_F16, TN_SHAPE(1), VALUES(60000));
    assert_false(tn_is_recorded(tn_list_get(s, sums, "w")));
}

TEST(a_gather_joins_uneven_parts_in_the_order_of_the_ranks) {
    tn_list *mine = TN_LIST(s, {"rows", tn_full(s, TN_U8, TN_SHAPE(rank, 3), tn_int(s, rank))},
                            {"who", tn_float(s, rank)});
    tn_list *got = tn_mpi_all_gather(s, mine, WORLD);
    const number rows[] = {1, 1, 1, 2, 2, 2, 2, 2, 2}, who[] = {0, 1, 2};
    int64_t count = size * (size - 1) / 2;
    assert_tensor(tn_list_get(s, got, "rows"), TN_U8, TN_SHAPE(count, 3),
                  ((numbers){rows, (size_t)count * 3}));
    assert_tensor(tn_list_get(s, got, "who"), TN_F32, TN_SHAPE(size), ((numbers){who, (size_t)size}));
}

TEST(ranks_that_differ_all_get_an_error) {
    tn_list *same = TN_LIST(s, {"w", VECTOR(TN_F32, 1)});
    tn_list *other = TN_LIST(s, {"w", tn_zeros(s, TN_F32, TN_SHAPE(2, rank == 1 ? 4 : 3))});
    assert_fails(tn_mpi_all_reduce(s, other, TN_MPI_SUM, WORLD), TN_ERR_SHAPE,
                 "rank 1 calls mpi_all_reduce of (w: f32[2, 4])");
    assert_fails(tn_mpi_all_gather(s, other, WORLD), TN_ERR_SHAPE, "the ranks differ");
    assert_fails(tn_mpi_broadcast(s, same, rank, WORLD), TN_ERR_SHAPE, "with root 1");
    assert_fails(rank ? tn_mpi_all_gather(s, same, WORLD) : tn_mpi_broadcast(s, same, 0, WORLD), TN_ERR_SHAPE,
                 "rank 0 calls mpi_broadcast");
    assert_fails(tn_mpi_broadcast(s, same, size, WORLD), TN_ERR_ARGUMENT, "there is no rank");
    assert_fails(tn_mpi_broadcast(s, same, 0, MPI_COMM_NULL), TN_ERR_ARGUMENT, "MPI_COMM_NULL");
    assert_non_null(tn_mpi_all_reduce(s, same, TN_MPI_SUM, WORLD));
}

TEST(one_ranks_failure_reaches_all) {
    tn_list *list = TN_LIST(s, {"w", VECTOR(TN_F32, 1)});
    if (rank == 1) tn_fail(s, TN_ERR_IO, "the disk is gone");
    assert_fails(tn_mpi_all_reduce(s, list, TN_MPI_MEAN, WORLD), TN_ERR_IO,
                 rank == 1 ? "the disk is gone" : "rank 1 failed: the disk is gone");
}

static tn_list *broadcast(tn_scope *scope, tn_list *list) {
    return tn_mpi_broadcast(scope, list, 0, WORLD);
}

static tn_list *all_reduce(tn_scope *scope, tn_list *list) {
    return tn_mpi_all_reduce(scope, list, TN_MPI_MEAN, WORLD);
}

static tn_list *all_gather(tn_scope *scope, tn_list *list) {
    return tn_mpi_all_gather(scope, list, WORLD);
}

static tn_list *batcher_next(tn_scope *scope, tn_list *list) {
    const tn_batcher_options *options = TN_OPTIONS(tn_batcher_options, .keep_last = true);
    return tn_mpi_batcher_next(scope, list ? tn_batcher_from_list(scope, list, options) : NULL, WORLD);
}

static tn_list *(*const collectives[])(tn_scope *, tn_list *) = {broadcast, all_reduce, all_gather,
                                                                 batcher_next};

TEST(the_sweeps_have_every_function_of_the_header) {
    FILE *header = fopen(source_path("mpi/include/tenon/mpi.h"), "r");
    assert_non_null(header);
    size_t declared = 0;
    for (char word[64]; fscanf(header, "%63s", word) == 1;)
        declared += strcmp(word, "TN_API") == 0;
    fclose(header);
    assert_int_equal(declared, LENGTH(collectives));
}

TEST(a_null_or_a_failed_scope_on_one_rank_fails_each_function_on_all) {
    tn_list *list = TN_LIST(s, {"w", VECTOR(TN_F32, 1)});
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        assert_fails(collectives[i](s, rank ? list : NULL), TN_ERR_ARGUMENT, "is NULL");
        assert_null(collectives[i](rank ? s : NULL, list));
        assert_int_equal(tn_error(s), rank ? TN_ERR_MEMORY : TN_OK);
        tn_error_clear(s);
        if (rank == 0) tn_fail(s, TN_ERR_IO, "the first error");
        assert_fails(collectives[i](s, list), TN_ERR_IO, "the first error");
    }
}

static bool spoils_messages;

/* Stands before MPI's own, as its profiling interface allows, and fails in the same way. */
__attribute__((visibility("default"))) int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count,
                                                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    if (!spoils_messages) return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
}

static void assert_errors_are_fatal(void) {
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(WORLD, &handler);
    assert_true(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

static tn_list *check_handler(tn_scope *scope, void *context, tn_list *batch, tn_generator *generator) {
    (void)scope, (void)context, (void)generator;
    assert_errors_are_fatal();
    return batch;
}

TEST(a_failure_of_mpi_is_an_error_and_the_program_keeps_its_handler) {
    tn_list *list = TN_LIST(s, {"w", VECTOR(TN_F32, 1)});
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        spoils_messages = true;
        assert_fails(collectives[i](s, list), TN_ERR_BACKEND, "MPI failed: ");
        spoils_messages = false;
        assert_non_null(collectives[i](s, list));
        assert_errors_are_fatal();
    }
    tn_batcher *batcher = tn_batcher_from_list(
        s, list, TN_OPTIONS(tn_batcher_options, .batch_size = 1, .transform = check_handler));
    assert_non_null(tn_mpi_batcher_next(s, batcher, WORLD));
}

TEST(cancelling_one_rank_stops_all) {
    tn_list *list = TN_LIST(s, {"w", VECTOR(TN_F32, 1)});
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        if (rank == 1) tn_scope_cancel(s);
        assert_fails(collectives[i](s, list), TN_ERR_CANCELLED, "cancelled");
        tn_scope_resume(s);
        assert_non_null(collectives[i](s, list));
    }
}

TEST(empty_scalar_and_rank_32_entries_travel) {
    int64_t ones[TN_MAX_RANK];
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        ones[axis] = 1;
    const tn_ints shapes[] = {TN_SCALAR, TN_SHAPE(0, 1LL << 40), TN_SHAPE(2, 0), {ones, TN_MAX_RANK}};
    for (size_t k = 0; k < LENGTH(shapes); k++) {
        tn_tensor *t = tn_ones(s, TN_F32, shapes[k]), *row = k ? t : tn_reshape(s, t, TN_SHAPE(1));
        tn_list *list = TN_LIST(s, {"w", t});
        assert_same(tn_list_at(s, broadcast(s, list), 0), t);
        assert_same(tn_list_at(s, all_reduce(s, list), 0), t);
        assert_same(tn_list_at(s, all_gather(s, list), 0),
                    tn_concat(s, (tn_tensors){(tn_tensor *[]){row, row, row}, (size_t)size}, 0));
    }
}

/* A rank that runs out after the exchange tells the others in its next call. */
TEST(memory_may_run_out_on_one_rank_at_any_point) {
    tn_list *list = TN_LIST(s, {"w", VECTOR(TN_F16, 1, 2)}), *none = tn_list_new(s);
    /* Ranks wait by spinning, so more of them than cores would take long. */
    for (size_t i = 0; i < LENGTH(collectives) && size == 2; i++) {
        tn_list *expected = collectives[i](s, list);
        for (int nth = 1, struck = true; struck; nth++) {
            tn_scope *scope = ledger_scope();
            fault_begin((fault){SCOPE_ALLOCATION, rank == 1 ? nth : INT_MAX, false});
            tn_list *got = collectives[i](scope, list);
            struck = fault_end();
            MPI_Bcast(&struck, 1, MPI_INT, 1, WORLD);
            assert_true(!got || is_same_list(got, expected));
            broadcast(scope, none);
            assert_int_equal(tn_error(scope), struck ? TN_ERR_MEMORY : TN_OK);
            tn_scope_free(scope);
            assert_int_equal(ledger_bytes(), 0);
        }
    }
    if (rank == 1 && size == 2) print_message("figure: %ld allocations failed on one rank\n", faults_tried());
}

TEST(lists_that_are_too_large_are_refused) {
    tn_tensor *vast = tn_broadcast_to(s, VECTOR(TN_U8, 1), TN_SHAPE(1LL << 62));
    tn_list *wrapping = TN_LIST(s, {NULL, vast}, {NULL, vast}, {NULL, vast}, {NULL, vast});
    assert_fails(tn_mpi_broadcast(s, wrapping, 0, WORLD), TN_ERR_LIMIT, "past 2^62 bytes");
    assert_fails(tn_mpi_all_gather(s, wrapping, WORLD), TN_ERR_LIMIT, "past 2^62 bytes");

    /* The result would fit, but not beside the buffer that it travels in. */
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20));
    assert_null(tn_mpi_broadcast(capped, TN_LIST(s, {NULL, tn_zeros(s, TN_U8, TN_SHAPE(700000))}), 0, WORLD));
    assert_int_equal(tn_error(capped), TN_ERR_MEMORY);
    tn_scope_free(capped);
}

TEST(an_intercommunicator_is_refused) {
    MPI_Comm group, between;
    MPI_Comm_split(WORLD, rank == 0, rank, &group);
    MPI_Intercomm_create(group, 0, WORLD, rank == 0, 0, &between);
    assert_fails(tn_mpi_all_reduce(s, TN_LIST(s, {"w", VECTOR(TN_F32, 1)}), TN_MPI_SUM, between),
                 TN_ERR_ARGUMENT, "intercommunicator");
    MPI_Comm_free(&between);
    MPI_Comm_free(&group);
}

TEST(uneven_shards_end_together) {
    tn_list *columns = TN_LIST(s, {"x", tn_zeros(s, TN_F32, TN_SHAPE(4 + 2 * rank))});
    tn_batcher *batcher = tn_batcher_from_list(s, columns, TN_OPTIONS(tn_batcher_options, .batch_size = 2));
    int batches = 0;
    while (tn_mpi_batcher_next(s, batcher, WORLD))
        batches++;
    assert_int_equal(batches, 2);
}

/* Trains on rows `first`, `first + step` and so on of each batch, and averages gradients over `communicator`.
 */
static tn_list *trained(int first, int step, MPI_Comm communicator) {
    tn_generator *random = tn_generator_new(s, 1, 0), *own = tn_generator_new(s, 2, (uint64_t)first);
    tn_list *start = TN_LIST(s, {"hidden", tn_random_normal(s, own, TN_F32, TN_SHAPE(8, 16), 0, 0.3)},
                             {"output", tn_random_normal(s, own, TN_F32, TN_SHAPE(16, 3), 0, 0.3)});
    tn_list *weights = tn_variables(s, tn_mpi_broadcast(s, start, 0, communicator)), *state = tn_list_new(s);
    for (int turn = 0; turn < 50; turn++) {
        tn_tensor *x =
            tn_slice(s, tn_random_normal(s, random, TN_F32, TN_SHAPE(24, 8), 0, 1), 0, first, TN_END, step);
        tn_tensor *labels = tn_argmax(s, tn_slice(s, x, 1, 0, 3, 1), 1, TN_DROP_AXES);
        tn_tensor *hidden = tn_tanh(s, tn_matmul(s, x, tn_list_at(s, weights, 0)));
        tn_tensor *loss = tn_cross_entropy(s, tn_matmul(s, hidden, tn_list_at(s, weights, 1)), labels);
        tn_adam_step(s, weights,
                     tn_mpi_all_reduce(s, tn_grad(s, loss, weights, NULL), TN_MPI_MEAN, communicator), state,
                     0.01, NULL);
    }
    assert_false(tn_allclose(s, tn_list_at(s, weights, 1), tn_list_at(s, start, 1), 0, 0.1));
    return weights;
}

TEST(fifty_steps_match_one_process_with_the_combined_batch) {
    tn_list *together = trained(rank, size, WORLD), *alone = trained(0, 1, MPI_COMM_SELF);
    for (size_t i = 0; i < 2; i++)
        assert_near(tn_list_at(s, together, i), tn_list_at(s, alone, i), 0, 1e-4);
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    const struct CMUnitTest tests[] = {CASE(a_broadcast_gives_the_roots_list_in_any_dtype_and_layout),
                                       CASE(sums_and_means_have_the_dtypes_of_local_ones),
                                       CASE(a_gather_joins_uneven_parts_in_the_order_of_the_ranks),
                                       CASE(ranks_that_differ_all_get_an_error),
                                       CASE(one_ranks_failure_reaches_all),
                                       CASE(the_sweeps_have_every_function_of_the_header),
                                       CASE(a_null_or_a_failed_scope_on_one_rank_fails_each_function_on_all),
                                       CASE(a_failure_of_mpi_is_an_error_and_the_program_keeps_its_handler),
                                       CASE(cancelling_one_rank_stops_all),
                                       CASE(empty_scalar_and_rank_32_entries_travel),
                                       CASE(memory_may_run_out_on_one_rank_at_any_point),
                                       CASE(lists_that_are_too_large_are_refused),
                                       CASE(an_intercommunicator_is_refused),
                                       CASE(uneven_shards_end_together),
                                       CASE(fifty_steps_match_one_process_with_the_combined_batch)};
    int failures = size == 2 || size == 3 ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    MPI_Finalize();
    return failures;
}
