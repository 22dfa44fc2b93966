/* Tenon's own ONNX runtime: choosing it, inputs and outputs, control flow, functions and parameters. */
#include "support/onnx_text.h"
#include "support/system.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

POOL_THREADS(2)

static tn_tensor *output(tn_model *model, tn_list *inputs) {
    return tn_list_at(s, tn_model_run(s, model, inputs), 0);
}

static tn_tensor *apply(const char *text, tn_tensor *x) {
    return output(OPEN_ONNX(text, ), TN_LIST(s, {"x", x}));
}

#define NEGATE "in x f32[n]; out y f32[n]; y = Neg(x);"
#define OPEN(text, ...) tn_model_open(s, onnx_from_text(text), TN_OPTIONS(tn_model_options, __VA_ARGS__))

TEST(tenon_runs_a_model_unless_a_library_or_another_runtime_is_named) {
    unsetenv("TENON_ONNXRUNTIME");
    assert_string_equal(tn_model_runtime(OPEN(NEGATE, .fallback_library = "./none.so")), "tenon");
    assert_fails(OPEN(NEGATE, .library = "./none.so"), TN_ERR_UNSUPPORTED, "cannot load ONNX Runtime");
    assert_fails(OPEN(NEGATE, .runtime = "onnxruntime", .fallback_library = "./none.so"), TN_ERR_UNSUPPORTED,
                 TEST_HAS_SHARED_LIBRARIES ? "none.so" : "no shared libraries");
    setenv("TENON_ONNXRUNTIME", "./other.so", 1);
    assert_fails(OPEN(NEGATE, .fallback_library = "./none.so"), TN_ERR_UNSUPPORTED,
                 TEST_HAS_SHARED_LIBRARIES ? "other.so" : "no shared libraries");
    assert_string_equal(tn_model_runtime(OPEN(NEGATE, .runtime = "tenon", .library = "./none.so")), "tenon");
    unsetenv("TENON_ONNXRUNTIME");
    assert_fails(OPEN("in x f32; out y f32; y = Strange(x);", .fallback_library = "./none.so"),
                 TN_ERR_UNSUPPORTED, "lacks Strange; and cannot load ONNX Runtime");
    assert_fails(OPEN(NEGATE, .runtime = "onnx"), TN_ERR_ARGUMENT, "not 'onnx'");
}

TEST(an_option_that_cannot_be_honoured_is_an_error) {
    assert_fails(OPEN_ONNX(NEGATE, .quantize = TN_Q8_0), TN_ERR_UNSUPPORTED, "'quantize'");
    assert_fails(OPEN(NEGATE, .runtime = "onnxruntime", .quantize = TN_Q8_0), TN_ERR_UNSUPPORTED,
                 "'quantize'");
    assert_fails(OPEN(NEGATE, .library = "./none.so", .skip_rewrites = true), TN_ERR_UNSUPPORTED,
                 "'skip_rewrites'");
    assert_fails(OPEN(NEGATE, .reserved = {0, 1}), TN_ERR_UNSUPPORTED, "'reserved'");
    assert_fails(OPEN(NEGATE, .reserved_ = {1}), TN_ERR_UNSUPPORTED, "unknown to Tenon");
}

TEST(all_that_is_lacking_is_named_once_unless_no_chosen_output_needs_it) {
    const char *text = "in x f32; weight w int4[2]; out y f32; out z f32; y = Neg(x);"
                       "a = Strange(Strange(their.Odd(Abs(x, what=1), w)));"
                       "z = If(a, then_branch={out r f32; r = Inner(x);}, else_branch={out x f32;});";
    assert_fails(OPEN_ONNX(text, ), TN_ERR_UNSUPPORTED,
                 "lacks Abs (attribute 'what'), their.Odd, tensors of int4, Strange, Inner");
    tn_model *model = OPEN_ONNX(text, .outputs = (const char *[]){"y"}, .output_count = 1);
    assert_same(output(model, TN_LIST(s, {"x", VECTOR(TN_F32, 2)})), VECTOR(TN_F32, -2));
    assert_fails(OPEN_ONNX("in x string; out y f32; y = Strange(x);", ), TN_ERR_UNSUPPORTED,
                 "lacks Strange; the input 'x' is not a tensor");
    assert_fails(OPEN_ONNX("opset 6;" NEGATE, ), TN_ERR_UNSUPPORTED, "opset 6");
    assert_fails(OPEN_ONNX("opset 99;" NEGATE, ), TN_ERR_UNSUPPORTED, "opset 99");
}

TEST(an_input_with_a_default_or_of_an_optional_type_may_be_left_out) {
    tn_model *model = OPEN_ONNX(
        "maybe plus f32[n]; in by f32[1]; in x f32[n]; weight by f32[1] = 10; out y f32; h = Mul(x, Neg(by));"
        "y = If(OptionalHasElement(plus), then_branch={out a f32; a = Add(h, OptionalGetElement(plus));},"
        "       else_branch={out h f32;});", );
    assert_string_equal(tn_signature_text(tn_model_optional_inputs(model)), "plus: f32[n], by: f32[1]");
    tn_tensor *x = VECTOR(TN_F32, 1, 2);
    assert_same(output(model, TN_LIST(s, {"x", x})), VECTOR(TN_F32, -10, -20));
    assert_same(output(model, TN_LIST(s, {"x", x}, {"by", VECTOR(TN_F32, 2)})), VECTOR(TN_F32, -2, -4));
    assert_same(output(model, TN_LIST(s, {"x", x}, {"plus", x})), VECTOR(TN_F32, -9, -18));
    assert_fails(apply("in x f32; maybe z f32; out y f32; y = OptionalGetElement(z);", x), TN_ERR_ARGUMENT,
                 "'z' is needed");
}

TEST(outputs_share_memory_with_nothing) {
    tn_model *model =
        OPEN_ONNX("in x f32[2]; weight w f32[2] = 1 2; out x f32; out w f32; out c f32; out a f32;"
                  "out b f32; c = Neg(w); a = Add(x, w); b = Transpose(a);", );
    tn_list *inputs = TN_LIST(s, {"x", VECTOR(TN_F32, 3, 4)});
    const number first[] = {3, 1, -1, 4, 4};
    for (int again = 0; again < 2; again++) {
        tn_list *outputs = tn_model_run(s, model, inputs);
        for (size_t i = 0; i < LENGTH(first); i++) {
            assert_true(values_of(tn_list_at(s, outputs, i))[0] == first[i]);
            tn_assign(s, tn_list_at(s, outputs, i), tn_int(s, 0));
        }
    }
}

TEST(a_failing_node_is_named_and_a_branch_not_taken_cannot_fail) {
    const char *text = "in x bool[]; out y f32; y = If(x, then_branch={out bad f32; bad = Reshape(1, [2]);},"
                       "else_branch={out good f32; good = Neg(1);});";
    assert_same(apply(text, tn_bool(s, false)), tensor_of(TN_F32, TN_SCALAR, VALUES(-1)));
    assert_fails(apply(text, tn_bool(s, true)), TN_ERR_SHAPE, "If 'y': Reshape 'bad': ");
    assert_fails(apply("in x f32; out y i64; y = Neg(x);", tn_float(s, 1)), TN_ERR_FORMAT, "declared as i64");
}

TEST(nodes_may_come_in_any_order) {
    const char *text =
        "in x f32; out y f32; y = If(Less(0, 1), then_branch={out b f32;}, else_branch={out x f32;});"
        "b = Add(a, x); a = Mul(x, x);";
    assert_same(apply(text, VECTOR(TN_F32, 3)), VECTOR(TN_F32, 12));
}

static const char doubling[] =
    "in trips i64[]; in x f32[2]; weight yes bool[] = 1; out y f32; out all f32; limit = Mul(ReduceMax(x), "
    "5);"
    "y, all = Loop(trips, yes, x, body={in i i64; in go bool; in a f32; out more bool; out b f32; out c "
    "f32[2];"
    "    b = Add(a, a); more = Less(ReduceMax(b), limit); c = Add(a, Cast(i, to=1)); });";

TEST(a_loop_ends_by_its_count_or_its_condition) {
    tn_model *model = OPEN_ONNX(doubling, );
    const number stacked[] = {1, 2, 3, 5, 6, 10};
    for (int64_t trips = 0; trips < 6; trips++) {
        int64_t taken = trips < 3 ? trips : 3;
        tn_list *outputs =
            tn_model_run(s, model, TN_LIST(s, {"trips", tn_int(s, trips)}, {"x", VECTOR(TN_F32, 1, 2)}));
        assert_same(tn_list_get(s, outputs, "y"), VECTOR(TN_F32, 1 << taken, 2 << taken));
        assert_tensor(tn_list_get(s, outputs, "all"), TN_F32, TN_SHAPE(taken, 2),
                      ((numbers){stacked, 2 * (size_t)taken}));
    }
}

TEST(a_scan_takes_any_axis_and_direction) {
    tn_model *model = OPEN_ONNX(
        "in x f32; out last f32; out sums f32; weight zero f32[2] = 0 0;"
        "last, sums = Scan(zero, x, num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],"
        "    scan_output_axes=[-1], scan_output_directions=[1],"
        "    body={in a f32; in b f32; out c f32; out c f32; c = Add(a, b);});", );
    tn_list *outputs = tn_model_run(
        s, model, TN_LIST(s, {"x", tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(1, 2, 3, 10, 20, 30))}));
    assert_same(tn_list_get(s, outputs, "last"), VECTOR(TN_F32, 6, 60));
    assert_tensor(tn_list_get(s, outputs, "sums"), TN_F32, TN_SHAPE(2, 3), VALUES(6, 5, 3, 60, 50, 30));
}

TEST(functions_nest_and_pass_on_attributes_and_absent_inputs) {
    const char *text =
        "function my.Leak(x, most) y { y = Clip(LeakyRelu(x, alpha=@slope), _, most); }"
        "function my.Both(x) a, x { a = my.Leak(x, slope=@by); }"
        "function my.Either(x) y { y = If(Less(0, 1), then_branch=@way, else_branch={out x f32;}); }"
        "in x f32; out y f32; a, b = my.Both(x, by=0.5); c = my.Both(x);"
        "y = Concat(a, b, c, my.Leak(x, 3, slope=2.0), my.Either(x, way={out z f32; z = Neg(a);}), axis=0);";
    assert_near(apply(text, VECTOR(TN_F32, -100, 4)), VECTOR(TN_F32, -50, 4, -100, 4, -1, 4, -200, 3, 50, -4),
                1e-6, 0);
}

TEST(a_value_is_freed_after_its_last_use) {
    enum { ELEMENTS = 1 << 16 };
    tn_model *model = OPEN_ONNX("in x f32; out y f32; y = Neg(Neg(Neg(Neg(Neg(Neg(Neg(Neg(x))))))));",
                                .skip_rewrites = true);
    tn_list *inputs = TN_LIST(s, {"x", tn_ones(s, TN_F32, TN_SHAPE(ELEMENTS))});
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 3 * sizeof(float) * ELEMENTS));
    assert_true(
        is_same(tn_list_at(capped, tn_model_run(capped, model, inputs), 0), tn_list_at(s, inputs, 0)));
    tn_scope_free(capped);
}

static void cancel_soon(void *context, const char *name, double seconds) {
    static int steps;
    (void)name, (void)seconds;
    if (++steps == 20000) tn_scope_cancel(context);
}

TEST(an_endless_loop_holds_no_more_as_it_goes_and_can_be_cancelled) {
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 16));
    tn_model *model =
        OPEN_ONNX("out y f32; y = Loop(_, _, 0, body={in i i64; in go bool; in a f32; out go bool;"
                  "out b f32; b = Neg(a);});",
                  .profiler = {cancel_soon, capped});
    assert_null(tn_model_run(capped, model, tn_list_new(s)));
    assert_int_equal(tn_error(capped), TN_ERR_CANCELLED);
    tn_scope_free(capped);
}

typedef struct {
    tn_model *model;
    tn_list *inputs, *expected;
    bool agreed;
} job;

static void *run_and_plan(void *context) {
    job *j = context;
    tn_scope *own = tn_scope_new(NULL);
    tn_model *again = tn_model_with_parameters(own, j->model, tn_list_new(own));
    j->agreed = true;
    for (int i = 0; i < 10; i++)
        j->agreed &= is_same_list(tn_model_run(own, i ? j->model : again, j->inputs), j->expected);
    tn_scope_free(own);
    return NULL;
}

TEST(many_threads_may_share_a_model) {
    tn_model *model = OPEN_ONNX(varied_onnx, .threads = 1);
    pthread_t threads[4];
    job jobs[LENGTH(threads)];
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = (job){
            model, .inputs = TN_LIST(s, {"x", random_tensor(TN_F32, TN_SHAPE(3 + (int64_t)i, 2), -1, 1)})};
        jobs[i].expected = tn_model_run(s, model, jobs[i].inputs);
        assert_int_equal(pthread_create(&threads[i], NULL, run_and_plan, &jobs[i]), 0);
    }
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        pthread_join(threads[i], NULL);
        assert_true(jobs[i].agreed);
    }
    assert_int_equal(tn_scope_threads(s), 2);
}

#define AFFINE                                                                                              \
    "in x f32[2]; out y f32; weight w f32[2, 2] = 1 2 3 4; weight b f32[2] = 10 20; y = Add(MatMul(x, w), " \
    "b);"

TEST(parameters_are_the_files_own_and_may_be_replaced) {
    tn_model *model = OPEN_ONNX(AFFINE, );
    tn_list *own = tn_model_parameters(s, model), *inputs = TN_LIST(s, {"x", VECTOR(TN_F32, 1, 1)});
    assert_string_equal(tn_signature_text(tn_list_signature(s, own)), "w: f32[2, 2], b: f32[2]");
    assert_tensor(tn_list_get(s, own, "w"), TN_F32, TN_SHAPE(2, 2), VALUES(1, 2, 3, 4));
    assert_true(tn_is_read_only(tn_list_get(s, own, "b")));

    tn_model *unbiased = tn_model_with_parameters(s, model, TN_LIST(s, {"b", VECTOR(TN_F16, 0, 0)}));
    tn_tensor *packed = tn_pack(s, tn_eye(s, TN_F32, 2, 2, 0));
    assert_same(output(unbiased, inputs), VECTOR(TN_F32, 4, 6));
    assert_same(output(tn_model_with_parameters(s, unbiased, TN_LIST(s, {"w", packed})), inputs),
                VECTOR(TN_F32, 1, 1));
    assert_same(output(model, inputs), VECTOR(TN_F32, 14, 26));
    assert_fails(tn_model_with_parameters(s, model, TN_LIST(s, {"b", VECTOR(TN_F32, 0)})), TN_ERR_SHAPE,
                 "'b'");
    assert_fails(tn_model_with_parameters(s, model, TN_LIST(s, {"b", VECTOR(TN_I32, 0, 0)})), TN_ERR_DTYPE,
                 "'b'");
    assert_fails(tn_model_with_parameters(s, model, TN_LIST(s, {"c", packed})), TN_ERR_INDEX, "'c'");
    assert_fails(tn_model_with_parameters(s, model, TN_LIST(s, {NULL, packed})), TN_ERR_ARGUMENT, "no name");
}

TEST(a_model_over_other_parameters_shares_the_rest) {
    tn_model *model = OPEN_ONNX("in x i64[n]; out y f32; weight table f32[128, 128]; weight w f32[128, 128];"
                                "weight b f32[128]; y = Add(MatMul(Gather(table, x), w), b);", );
    tn_list *bias = tn_variables(s, TN_LIST(s, {"b", tn_zeros(s, TN_F32, TN_SHAPE(128))}));
    size_t before = tn_scope_bytes(s);
    assert_non_null(tn_model_with_parameters(s, tn_model_with_parameters(s, model, bias), bias));
    assert_true(tn_scope_bytes(s) - before < sizeof(float) * 128 * 128);
}

TEST(a_variable_of_any_float_dtype_gets_its_gradient_and_its_steps_are_seen) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        tn_tensor *w = tn_zeros(s, dtype, TN_SHAPE(2, 2));
        tn_list *variables = tn_variables(s, TN_LIST(s, {"w", w})),
                *inputs = TN_LIST(s, {"x", VECTOR(TN_F32, 2, 3)});
        tn_model *model = tn_model_with_parameters(s, OPEN_ONNX(AFFINE, ), variables);
        tn_list *gradients =
            tn_grad(s, tn_sum(s, output(model, inputs), TN_ALL_AXES, TN_DROP_AXES), variables, NULL);
        assert_tensor(tn_list_at(s, gradients, 0), dtype, TN_SHAPE(2, 2), VALUES(2, 2, 3, 3));
        tn_assign(s, w, tn_int(s, 1));
        assert_same(output(model, inputs), VECTOR(TN_F32, 15, 25));
    }
}

RUN_TESTS(CASE(tenon_runs_a_model_unless_a_library_or_another_runtime_is_named),
          CASE(an_option_that_cannot_be_honoured_is_an_error),
          CASE(all_that_is_lacking_is_named_once_unless_no_chosen_output_needs_it),
          CASE(an_input_with_a_default_or_of_an_optional_type_may_be_left_out),
          CASE(outputs_share_memory_with_nothing),
          CASE(a_failing_node_is_named_and_a_branch_not_taken_cannot_fail), CASE(nodes_may_come_in_any_order),
          CASE(a_loop_ends_by_its_count_or_its_condition), CASE(a_scan_takes_any_axis_and_direction),
          CASE(functions_nest_and_pass_on_attributes_and_absent_inputs),
          CASE(a_value_is_freed_after_its_last_use),
          CASE(an_endless_loop_holds_no_more_as_it_goes_and_can_be_cancelled),
          CASE(many_threads_may_share_a_model), CASE(parameters_are_the_files_own_and_may_be_replaced),
          CASE(a_model_over_other_parameters_shares_the_rest),
          CASE(a_variable_of_any_float_dtype_gets_its_gradient_and_its_steps_are_seen))
