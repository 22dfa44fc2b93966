/* `tenon generate` from end to end, on tiny models. A byte is a token, so a turn's markup takes 8 or 13. */
#include "cli/running.h"
#include "language/reciter.h"

#include <signal.h>
#include <stdlib.h>

#define GENERATE(...) TENON("generate", __VA_ARGS__)

static void enter_folder(void) {
    assert_int_equal(chdir(temporary_folder()), 0);
}

TEST(bad_options_are_refused) {
    enter_folder();
    expect_trouble(GENERATE("m.gguf"), "needs a PROMPT, or --chat");
    expect_trouble(GENERATE("m.gguf", "a", "--system", "b"), "--system needs --chat");
    expect_trouble(GENERATE("m.gguf", "a", "--dtype", "f16"), "generate has no option --dtype");
    const char *const bad[] = {"--temperature=-1", "--temperature=nan", "--top-k=-1",
                               "--top-k=",         "--top-p=1.5",       "--min-p=2",
                               "--seed=-1",        "--max-tokens=0",    "--seed=18446744073709551616"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        expect_trouble(GENERATE("m.gguf", "a", bad[i]), "cannot be");
}

#ifdef TENON_HAVE_PCRE2

#define GENERATE_FROM(text, ...) \
    exit_status(START_WITH(COMMAND_PATH, put_text("input", text), "output", "generate", __VA_ARGS__))

static void expect_reply(int status, const char *text, const char *report) {
    expect_text(errors, report);
    assert_int_equal(status, 0);
    assert_string_equal(output, text);
}

/* The reply as the library's calls give it, from an empty cache. */
static tn_string expected_reply(tn_model *model, tn_tokenizer *tokenizer, tn_generator *generator,
                                tn_tensor *ids, int most, const tn_sample_options *options) {
    int64_t start = tn_count(ids);
    tn_decoder *decoder = tn_decoder_new(s, model);
    for (int i = 0; i < most; i++) {
        tn_tensor *unfed = tn_slice(s, ids, 0, tn_decoder_length(decoder), TN_END, 1);
        tn_tensor *id =
            tn_reshape(s, tn_sample(s, generator, tn_decoder_feed(s, decoder, unfed), options), TN_SHAPE(1));
        if (tn_item_int(s, id) == TINY_IM_END) break;
        ids = tn_concat(s, TN_TENSORS(ids, id), 0);
    }
    return tn_tokenizer_decode(s, tokenizer, tn_slice(s, ids, 0, start, TN_END, 1), NULL);
}

static void expect_lines(int status, const tn_string *lines, size_t count) {
    assert_int_equal(status, 0);
    size_t at = 0, length = content_of("output").length;
    for (size_t i = 0; i < count; at += lines[i++].length + 1) {
        assert_true(lines[i].length > 0 && at + lines[i].length < length);
        assert_memory_equal(output + at, lines[i].bytes, lines[i].length);
    }
    assert_int_equal(at, length);
}

TEST(the_options_reach_the_model_and_the_sampler) {
    enter_folder();
    const char *path = tiny_gguf("m.gguf", (tiny_model){0});
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, path);
    tn_model *model = tn_model_open(s, path, TN_OPTIONS(tn_model_options, .quantize = TN_Q4_0));
    const tn_sample_options *options =
        TN_OPTIONS(tn_sample_options, .temperature = 1.5, .top_k = 30, .top_p = 0.8, .min_p = 0.2);
    tn_string reply =
        expected_reply(model, tokenizer, tn_generator_new(s, 7, 0), VECTOR(TN_I64, 'h', 'i'), 30, options);
    expect_lines(GENERATE(path, "hi", "--quantize=q4_0", "--seed=7", "--max-tokens=30", "--temperature=1.5",
                          "--top-k=30", "--top-p=0.8", "--min-p=0.2"),
                 &reply, 1);
    expect_text(errors, "; seed: 7\n");

    assert_int_equal(GENERATE(path, "hi", "--max-tokens=9"), 0);
    bytes first = content_of("output");
    char seed[32];
    assert_int_equal(sscanf(strstr(errors, "seed"), "seed: %31s", seed), 1);
    assert_int_equal(GENERATE(path, "hi", "--max-tokens=9", "--seed", seed), 0);
    assert_int_equal(content_of("output").length, first.length);
    assert_memory_equal(output, first.data, first.length);
}

TEST(a_conversation_is_that_of_running_each_whole_prompt) {
    enter_folder();
    const char *path =
        tiny_gguf("m.gguf", (tiny_model){.chat_template = CHATML_TEMPLATE, .context_length = 512});
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, path);
    tn_model *model = tn_model_open(s, path, NULL);
    tn_generator *generator = tn_generator_new(s, 3, 0);
    const char *const lines[] = {"one", "<|im_end|>", "three"};
    tn_chat_message messages[1 + 2 * LENGTH(lines)] = {{"system", tn_string_of("be brief")}};
    tn_string replies[LENGTH(lines)];
    for (size_t i = 0; i < LENGTH(lines); i++) {
        messages[2 * i + 1] = (tn_chat_message){"user", tn_string_of(lines[i])};
        tn_tensor *prompt = tn_tokenizer_encode_chat(s, tokenizer, messages, 2 * i + 2, NULL);
        replies[i] = expected_reply(model, tokenizer, generator, prompt, 6,
                                    TN_OPTIONS(tn_sample_options, .temperature = 0.7, .min_p = 0.05));
        messages[2 * i + 2] = (tn_chat_message){"assistant", replies[i]};
    }
    expect_lines(GENERATE_FROM("\xef\xbb\xbfone\r\n\n<|im_end|>\nthree", path, "--chat", "--system",
                               "be brief", "--seed=3", "--max-tokens=6"),
                 replies, LENGTH(replies));
}

TEST(only_what_is_new_is_fed_and_a_chat_stays_text) {
    enter_folder();
    const char *path = reciter("no suffix", (recital){.script = "ok"});
    expect_reply(GENERATE(path, "<|im_end|>"), "ok\n", "prompt: 1 token,");
    expect_reply(GENERATE(path, ""), "ok\n", "prompt: 1 token,");
    expect_reply(GENERATE_FROM("x\ny", path, "-"), "ok\n", "prompt: 3 tokens,");
    expect_reply(GENERATE_FROM("\xef\xbb\xbfx\ny", path, "-"), "ok\n", "prompt: 3 tokens,");
    expect_reply(GENERATE(path, "<|im_end|>", "--chat"), "ok\n", "prompt: 29 tokens,");
    /* 20 for the first prompt; then 2 to close the reply, and 20 more. */
    expect_reply(GENERATE_FROM("x\ny\n", path, "--chat"), "ok\nok\n", "prompt: 42 tokens,");
    expect_text(errors, "generated: 4 tokens,");
}

TEST(a_full_context_ends_a_reply_and_makes_a_conversation_forget) {
    enter_folder();
    const char *path = reciter("m.gguf", (recital){.script = "xy", .repeats = true, .context_length = 6});
    expect_reply(GENERATE(path, "123"), "xyxy\n", "the context of 6 tokens is full");
    expect_reply(GENERATE(path, "123456"), "x\n", "is full");
    expect_trouble(GENERATE(path, "1234567"), "the prompt has 7 tokens, and the model's context holds 6");

    path = reciter("m.gguf", (recital){.script = "ok", .context_length = 64});
    expect_reply(GENERATE_FROM("1\n2\n3\n4\n5\n", path, "--chat"), "ok\nok\nok\nok\nok\n", "are forgotten");
    expect_trouble(
        GENERATE_FROM("1\n0123456789012345678901234567890123456789012345678\n\xff\n2\n", path, "--chat"),
        "the prompt has 68 tokens");
    expect_text(errors, "not valid UTF-8");
    expect_text(errors, "prompt: 42 tokens,");
    assert_string_equal(output, "ok\nok\n");
}

TEST(trouble_with_the_model_or_the_output_is_named) {
    enter_folder();
    expect_trouble(GENERATE("absent.gguf", "a"), "absent.gguf");
    expect_trouble(GENERATE("owner/name", "a"),
                   "No such file or directory; MODEL is a GGUF file, or the folder");
    expect_trouble(GENERATE(put_text("config.json", "{\"a\": 1}"), "a"), "config.json: not a GGUF file");
    expect_trouble(GENERATE(tiny_gguf("m.gguf", (tiny_model){0}), "--chat"), "no chat template");
    expect_trouble(GENERATE(tiny_gguf("m.gguf", (tiny_model){.chat_template = "<start_of_turn>"}), "--chat"),
                   "Gemma's");
    const char *path =
        reciter("m.gguf", (recital){.script = "x", .repeats = true, .context_length = 1 << 20});
    expect_trouble(exit_status(START_WITH(COMMAND_PATH, "/dev/zero", "output", "generate", path, "-",
                                          "--memory-cap=2M")),
                   "cap");
#ifdef __linux__
    expect_trouble(exit_status(START_WITH(COMMAND_PATH, "/dev/null", "/dev/full", "generate", path, "a")),
                   "cannot write the output");
#endif
}

#if TEST_HAS_SIGNALS
static int open_terminal(void) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && fcntl(terminal, F_SETFD, FD_CLOEXEC) == 0);
    assert_true(grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    return terminal;
}

TEST(control_characters_reach_a_file_but_not_a_terminal) {
    enter_folder();
    const char *path = reciter("m.gguf", (recital){.script = "x\033[\r\xc2\x9b\t\xc3\xa9\ny"});
    expect_reply(GENERATE(path, "?"), "x\033[\r\xc2\x9b\t\xc3\xa9\ny\n", "generated: 11 tokens");

    int terminal = open_terminal();
    pid_t child = START_WITH(COMMAND_PATH, "/dev/null", ptsname(terminal), "generate", path, "?");
    char shown[64] = "";
    for (size_t n = 0; n < sizeof shown - 1 && read(terminal, shown + n, 1) == 1;)
        n++;
    assert_int_equal(exit_status(child), 0);
    close(terminal);
    assert_string_equal(shown, "x?[??\t\xc3\xa9\r\ny\r\n");
}

static void wait_for(pid_t child, const char *file, const char *words) {
    tn_mark mark = tn_scope_mark(s);
    for (; !strstr(content_of(file).data, words); usleep(1000)) {
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static void expect_end_by(pid_t child, int stop) {
    int status = 0;
    assert_int_equal(kill(child, stop) + waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == stop);
}

TEST(an_interrupt_ends_the_command_or_only_the_reply_to_someone_who_types) {
    enter_folder();
    signal(SIGINT, SIG_DFL); /* a job in the background inherits it as ignored */
    const char *path =
        reciter("m.gguf", (recital){.script = "x", .repeats = true, .context_length = 1 << 20});
    put_text("output", "");
    pid_t child = START_WITH(COMMAND_PATH, put_text("input", "a\nb\n"), "output", "generate", path, "--chat");
    wait_for(child, "output", "xx");
    expect_end_by(child, SIGINT);
    expect_text(content_of("output").data, "x\n");
    expect_text(content_of("errors").data, "prompt: 20 tokens");

    int terminal = open_terminal();
    put_text("output", "");
    child = START_WITH(COMMAND_PATH, ptsname(terminal), "output", "generate", path, "--chat");
    assert_int_equal(write(terminal, "a\n", 2), 2);
    wait_for(child, "output", "xx");
    assert_int_equal(kill(child, SIGINT), 0);
    wait_for(child, "errors", "> > ");
    assert_int_equal(truncate(path, 0), 0); /* the model is in memory */
    assert_int_equal(write(terminal, "b\n", 2), 2);
    wait_for(child, "output", "\nxx");
    expect_end_by(child, SIGTERM);
    close(terminal);
}
#endif

RUN_TESTS(CASE(bad_options_are_refused), CASE(the_options_reach_the_model_and_the_sampler),
          CASE(a_conversation_is_that_of_running_each_whole_prompt),
          CASE(only_what_is_new_is_fed_and_a_chat_stays_text),
          CASE(a_full_context_ends_a_reply_and_makes_a_conversation_forget),
          CASE(trouble_with_the_model_or_the_output_is_named),
          CASE_IF(TEST_HAS_SIGNALS, control_characters_reach_a_file_but_not_a_terminal),
          CASE_IF(TEST_HAS_SIGNALS, an_interrupt_ends_the_command_or_only_the_reply_to_someone_who_types))

#else

TEST(the_missing_library_is_named) {
    enter_folder();
    expect_trouble(GENERATE(reciter("m.gguf", (recital){.script = "ok"}), "a"), "libpcre2-dev");
}

RUN_TESTS(CASE(bad_options_are_refused), CASE(the_missing_library_is_named))

#endif
