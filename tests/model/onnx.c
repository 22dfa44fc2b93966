/* ONNX Runtime, on the models of make_models.py, which are in the working folder. */
#include "support/testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static tn_model *open_model(const char *path) {
    return tn_model_open(s, path, NULL);
}

static tn_tensor *first_output(tn_model *model, tn_tensor *x) {
    return tn_list_at(s, tn_model_run(s, model, TN_LIST(s, {NULL, x})), 0);
}

static tn_list *operands(layout how) {
    return TN_LIST(s, {"b", tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(1, 2, 3, 4))},
                   {"a", laid_out(tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(10, 20, 30, 40)), how)});
}

static void assert_difference(tn_tensor *y) {
    assert_tensor(y, TN_F32, TN_SHAPE(2, 2), VALUES(9, 18, 27, 36));
}

TEST(any_layout_goes_in_and_comes_out) {
    tn_model *model = open_model("subtract.onnx");
    assert_string_equal(tn_signature_text(tn_model_inputs(model)), "a: f32[batch, 2], b: f32[batch, 2]");
    for (layout how = CONTIGUOUS; how < LAYOUT_COUNT; how++) {
        assert_difference(tn_list_get(s, tn_model_run(s, model, operands(how)), "y"));
        tn_tensor *target = laid_out(tn_zeros(s, TN_F32, TN_SHAPE(2, 2)), how);
        tn_model_run_into(s, model, operands(how), TN_LIST(s, {"y", target}));
        assert_difference(target);
    }
    tn_tensor *none = tn_zeros(s, TN_F32, TN_SHAPE(0, 2));
    assert_same(tn_list_at(s, tn_model_run(s, model, TN_LIST(s, {"a", none}, {"b", none})), 0), none);
}

TEST(every_dtype_crosses) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        char path[32];
        snprintf(path, sizeof path, "from_%s.onnx", tn_dtype_name(dtype));
        tn_tensor *x = random_tensor(dtype, TN_SHAPE(9), 0, dtype == TN_BOOL ? 2 : 100);
        tn_list *outputs = tn_model_run(s, open_model(path), TN_LIST(s, {"x", x}));
        assert_tensor(tn_list_get(s, outputs, "wide"), TN_F64, TN_SHAPE(9), ((numbers){values_of(x), 9}));
        assert_same(tn_list_get(s, outputs, "same"), x);
    }
}

/* A copy on Tenon's side would pass the scope's cap. */
TEST(nothing_is_copied_and_outputs_outlive_the_model) {
    tn_tensor *a = tn_ones(s, TN_F32, TN_SHAPE(1 << 16, 2)), *b = tn_add(s, a, a), *target = tn_copy(s, a);
    tn_scope *small = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = tn_bytes(a) / 4));
    tn_model *model = tn_model_open(small, "subtract.onnx", NULL);
    tn_list *inputs = TN_LIST(s, {"a", a}, {"b", b});
    tn_tensor *y = tn_list_at(s, tn_model_run(small, model, inputs), 0);
    assert_int_equal(tn_model_run_into(small, model, inputs, TN_LIST(s, {"y", target})), TN_OK);
    tn_scope_free(small);
    assert_same(y, tn_negative(s, a));
    assert_same(target, y);
}

TEST(the_runtime_works_at_the_tensors_own_addresses) {
    tn_model *model = tn_model_open(s, "subtract.onnx", TN_OPTIONS(tn_model_options, .library = ONNX_SPY));
    void **seen = dlsym(dlopen(ONNX_SPY, RTLD_NOW), "spied_addresses");
    tn_list *inputs = operands(CONTIGUOUS);
    tn_tensor *y = tn_list_at(s, tn_model_run(s, model, inputs), 0),
              *target = tn_zeros(s, TN_F32, TN_SHAPE(2, 2));
    assert_difference(y);
    assert_ptr_equal(seen[0], tn_data(s, tn_list_get(s, inputs, "a"), TN_F32));
    assert_ptr_equal(seen[1], tn_data(s, tn_list_get(s, inputs, "b"), TN_F32));
    assert_ptr_equal(seen[2], tn_data(s, y, TN_F32));
    tn_model_run_into(s, model, inputs, TN_LIST(s, {"y", target}));
    assert_ptr_equal(seen[2], tn_data(s, target, TN_F32));
}

TEST(what_the_runtime_would_let_pass_is_refused) {
    tn_list *unequal =
        TN_LIST(s, {"a", tn_ones(s, TN_F32, TN_SHAPE(2, 2))}, {"b", tn_ones(s, TN_F32, TN_SHAPE(1, 2))});
    assert_fails(tn_model_run(s, open_model("subtract.onnx"), unequal), TN_ERR_SHAPE,
                 "batch is 1 here but 2");
    assert_fails(first_output(open_model("scalar.onnx"), VECTOR(TN_F32, 1, 2)), TN_ERR_SHAPE, "ranks differ");
    assert_tensor(first_output(open_model("scalar.onnx"), tn_float(s, 2)), TN_F32, TN_SCALAR, VALUES(-2));
    assert_tensor(first_output(open_model("shapeless.onnx"), VECTOR(TN_F32, 1, 2)), TN_F32, TN_SHAPE(2),
                  VALUES(-1, -2));
    assert_fails(first_output(open_model("shapeless.onnx"), VECTOR(TN_I8, 1)), TN_ERR_DTYPE, "'x'");
    assert_fails(tn_model_run_into(s, open_model("subtract.onnx"), operands(CONTIGUOUS),
                                   TN_LIST(s, {"y", tn_ones(s, TN_F32, TN_SHAPE(3, 2))})),
                 TN_ERR_SHAPE, "gave (y: f32[2, 2]), not (y: f32[3, 2])");
}

TEST(the_declared_shape_of_an_output_is_only_a_hint) {
    tn_model *model = open_model("mistaken.onnx");
    for (int64_t length = 0; length < 4; length++) {
        tn_tensor *x = random_tensor(TN_F32, TN_SHAPE(length), 1, 2);
        assert_same(first_output(model, x), tn_negative(s, x));
    }
}

TEST(outputs_share_memory_with_neither_inputs_nor_weights) {
    tn_model *model = open_model("through.onnx");
    tn_list *inputs = TN_LIST(s, {"x", VECTOR(TN_F32, 1, 2)}), *outputs = tn_model_run(s, model, inputs);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < 3; i++) {
            assert_same(tn_list_at(s, outputs, i), i < 2 ? VECTOR(TN_F32, 1, 2) : VECTOR(TN_F32, 7, 8));
            tn_assign(s, tn_list_at(s, outputs, i), tn_float(s, 0));
        }
        tn_model_run_into(s, model, inputs, outputs);
    }
}

static tn_model *with_output(const char *name) {
    return tn_model_open(s, "mixed.onnx", TN_OPTIONS(tn_model_options, .outputs = &name, .output_count = 1));
}

TEST(what_is_no_tensor_can_be_left_out) {
    assert_fails(open_model("mixed.onnx"), TN_ERR_UNSUPPORTED,
                 "'all' is not a tensor of numbers; choose with the option 'outputs' from (y: f32[n])");
    tn_model *without =
        tn_model_open(s, "mixed.onnx", TN_OPTIONS(tn_model_options, .skip_unsupported = true));
    assert_string_equal(tn_signature_text(tn_model_outputs(without)), "y: f32[n]");
    assert_tensor(first_output(with_output("y"), VECTOR(TN_F32, 3)), TN_F32, TN_SHAPE(1), VALUES(-3));
    assert_fails(with_output("z"), TN_ERR_INDEX, "no output 'z'");
    assert_fails(open_model("text.onnx"), TN_ERR_UNSUPPORTED, "the input 'x' is not a tensor of numbers");
}

TEST(the_runtimes_errors_are_passed_on) {
    assert_fails(open_model(source_path("LICENSE")), TN_ERR_FORMAT, "LICENSE: ONNX Runtime: ");
    tn_model *model = open_model("lookup.onnx");
    assert_fails(first_output(model, VECTOR(TN_I64, 3)), TN_ERR_BACKEND, "Gather");
    assert_tensor(first_output(model, VECTOR(TN_I64, 2)), TN_F32, TN_SHAPE(1), VALUES(30));
}

static void *look_up_many(void *model) {
    tn_scope *own = tn_scope_new(NULL);
    double total = 0;
    for (int64_t i = 0; i < 300; i++) {
        tn_list *inputs = TN_LIST(own, {"ids", tn_full(own, TN_I64, TN_SHAPE(1), tn_int(own, i % 3))});
        total += tn_item_float(own, tn_list_at(own, tn_model_run(own, model, inputs), 0));
    }
    tn_scope_free(own);
    return total == 6000 ? model : NULL;
}

TEST(several_threads_may_run_one_session) {
    tn_model *model = open_model("lookup.onnx");
    pthread_t threads[4];
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, look_up_many, model), 0);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

typedef struct {
    long left, blocks;
} ration;

static void *rationed_allocate(void *context, size_t bytes) {
    ration *r = context;
    if (r->left-- == 0) return NULL;
    r->blocks++;
    return malloc(bytes);
}

static void rationed_release(void *context, void *memory, size_t bytes) {
    (void)bytes;
    ((ration *)context)->blocks--;
    free(memory);
}

TEST(running_out_of_memory_at_any_step_leaks_nothing) {
    tn_list *inputs = operands(TRANSPOSED);
    tn_status status = TN_ERR_MEMORY;
    for (long failing = 0; status == TN_ERR_MEMORY; failing++) {
        ration r = {failing, 0};
        tn_scope *own = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1,
                                                .allocator = {rationed_allocate, rationed_release, &r}));
        tn_model_run(own, tn_model_open(own, "subtract.onnx", NULL), inputs);
        status = tn_error(own);
        tn_scope_free(own);
        assert_int_equal(r.blocks, 0);
    }
    assert_int_equal(status, TN_OK);
}

TEST(a_forked_child_can_free_a_model) {
    tn_mark mark = tn_scope_mark(s);
    tn_model *model = tn_model_open(s, "subtract.onnx", TN_OPTIONS(tn_model_options, .threads = 2));
    assert_difference(tn_list_at(s, tn_model_run(s, model, operands(CONTIGUOUS)), 0));
    pid_t child = fork();
    if (child == 0) {
        alarm(60); /* makes a failure of a hang */
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

RUN_TESTS(CASE(any_layout_goes_in_and_comes_out), CASE(every_dtype_crosses),
          CASE(nothing_is_copied_and_outputs_outlive_the_model),
          CASE(the_runtime_works_at_the_tensors_own_addresses),
          CASE(what_the_runtime_would_let_pass_is_refused),
          CASE(the_declared_shape_of_an_output_is_only_a_hint),
          CASE(outputs_share_memory_with_neither_inputs_nor_weights), CASE(what_is_no_tensor_can_be_left_out),
          CASE(the_runtimes_errors_are_passed_on), CASE(several_threads_may_run_one_session),
          CASE(a_forked_child_can_free_a_model), CASE(running_out_of_memory_at_any_step_leaks_nothing))
