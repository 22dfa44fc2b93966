/* Opening a model while memory runs out or the disk fails. */
#include "faults/system.h"
#include "support/onnx_text.h"
#include "support/tiny_model.h"

#include <stdio.h>
#include <unistd.h>

static tn_tensor *result_of(tn_model *model) {
    if (!tn_signature_count(tn_model_inputs(model)))
        return tn_list_at(s, tn_model_run(s, model, tn_list_new(s)), 0);
    return tn_decoder_feed(s, tn_decoder_new(s, model), VECTOR(TN_I64, 2, 0, 1));
}

/* A file that is left open changes it. */
static int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

static void strike_each_step(const char *path, fault_kind kind, tn_status status) {
    tn_model *sound = tn_model_open(s, path, TN_OPTIONS(tn_model_options, .runtime = "tenon"));
    tn_tensor *expected = result_of(sound);
    int descriptor = lowest_free_descriptor();
    tn_mark mark = tn_scope_mark(s);
    for (fault f = EACH_FAULT(kind); fault_next(&f);) {
        tn_scope *scope = kind == SYSTEM_ALLOCATION ? tn_scope_new(NULL) : ledger_scope();
        tn_model *model = tn_model_open(scope, path, TN_OPTIONS(tn_model_options, .runtime = "tenon"));
        fault_end();
        if (tn_error(scope) != (model ? TN_OK : status))
            fail_msg("%s: status %d: %s", fault_text(), tn_error(scope), tn_error_message(scope));
        if (model) assert_same(result_of(model), expected);
        if (model) assert_int_equal(tn_model_eos(model).count, tn_model_eos(sound).count);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        tn_scope_free(scope);
        assert_int_equal(ledger_bytes(), 0);
        assert_int_equal(lowest_free_descriptor(), descriptor);
    }
    print_message("figure: %ld faults\n", faults_tried());
}

TEST(an_onnx_file_with_external_data_gives_the_right_model_or_an_error) {
    tn_save_bytes(s, temporary_path("data"), (const float[]){1, 2, 3, 4}, 4 * sizeof(float));
    const char *path = onnx_from_text("weight w f32[2, 2] = \"data\" 0; out y f32; y = Relu(MatMul(w, w));");
    struck_file_call = FAILS;
    strike_each_step(path, FILE_CALL, TN_ERR_IO);
    strike_each_step(path, SYSTEM_ALLOCATION, TN_ERR_MEMORY);
}

TEST(a_gguf_file_gives_the_right_model_or_an_error) {
    const char *path = tiny_gguf("model.gguf", (tiny_model){.depth = 1, .vocabulary = 3});
    struck_file_call = FAILS;
    strike_each_step(path, FILE_CALL, TN_ERR_IO);
}

#ifdef TENON_HAVE_JANSSON
TEST(so_does_a_folder) {
    static const char ENDS[] = "{\"eos_token_id\": [1, 2]}";
    const char *path = tiny_folder("folder", (tiny_model){.depth = 1, .vocabulary = 3},
                                   "\"rope_scaling\": {\"type\": \"llama3\", \"factor\": 2, "
                                   "\"low_freq_factor\": 1, \"high_freq_factor\": 4}");
    tn_save_bytes(s, temporary_path("folder/generation_config.json"), ENDS, sizeof ENDS - 1);
    struck_file_call = FAILS;
    strike_each_step(path, FILE_CALL, TN_ERR_IO);
    strike_each_step(path, SYSTEM_ALLOCATION, TN_ERR_MEMORY);
}

TEST(and_a_folder_of_shards) {
    static const char INDEX[] = "{\"weight_map\": {\"model.norm.weight\": \"shard\"}}";
    const char *path = tiny_folder("shards", (tiny_model){.depth = 1, .vocabulary = 3}, NULL);
    assert_int_equal(rename(temporary_path("shards/model.safetensors"), temporary_path("shards/shard")), 0);
    tn_save_bytes(s, temporary_path("shards/model.safetensors.index.json"), INDEX, sizeof INDEX - 1);
    struck_file_call = FAILS;
    strike_each_step(path, FILE_CALL, TN_ERR_IO);
    strike_each_step(path, SYSTEM_ALLOCATION, TN_ERR_MEMORY);
}

RUN_TESTS(CASE(an_onnx_file_with_external_data_gives_the_right_model_or_an_error),
          CASE(a_gguf_file_gives_the_right_model_or_an_error), CASE(so_does_a_folder),
          CASE(and_a_folder_of_shards))
#else
RUN_TESTS(CASE(an_onnx_file_with_external_data_gives_the_right_model_or_an_error),
          CASE(a_gguf_file_gives_the_right_model_or_an_error))
#endif
