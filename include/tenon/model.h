/* Models: a list in and a list out, whether Tenon, another runtime or the program's code does the work. */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include <tenon/encoding.h>
#include <tenon/signature.h>

/** Something that can be run. Immutable, and may be run from many threads at once. */
typedef struct tn_model tn_model;

/**
 * Told of each operator that a run has finished, on the thread of that run. `name` is the operator's, or
 * those of several that were fused, and is valid only during the call. It must not use the run's scope.
 */
typedef struct tn_profiler {
    void (*report)(void *context, const char *name, double seconds);
    void *context; /**< Must stay valid for as long as the model runs. */
} tn_profiler;

/** For tn_model_open. */
typedef struct tn_model_options {
    size_t size;
    /** ONNX Runtime's shared library, which then runs an ONNX file. By default $TENON_ONNXRUNTIME. */
    const char *library;
    const char *const *outputs; /**< The names of the outputs wanted, in the order wanted. */
    size_t output_count;        /**< 0 for all of them. */
    int32_t threads;            /**< The most that a run may use; 0 for tn_scope_threads. */
    /** With no `outputs`, leave out those that are not tensors of numbers. Otherwise one is an error. */
    bool skip_unsupported;
    /** Run an ONNX graph in Tenon's runtime node by node as it is written, with nothing folded or fused. */
    bool skip_rewrites;
    uint8_t reserved[2];
    const char *runtime; /**< "tenon", "onnxruntime" or "coreml"; NULL for the one that suits the file. */
    /** Where ONNX Runtime is, should it be needed and no `library` be named. By default, the library path. */
    const char *fallback_library;
    tn_profiler profiler; /**< For an ONNX graph in Tenon's runtime. By default, nobody is told. */
    tn_encoding quantize; /**< Quantise a language model's matrices on opening, as by tn_quantize. */
    uint8_t reserved_[4];
    /**
     * The bytes of an ONNX or GGUF file for Tenon's own runtime, as a contiguous u8 tensor on the CPU. The
     * path is then not opened, and serves only for its suffix and in messages. An ONNX model retains the
     * tensor, which must not be written while the model or its parameters live, and can have no external
     * data.
     */
    tn_tensor *content;
} tn_model_options;

/**
 * Opens a model with the runtime that the options name, or else the one that its name's suffix calls for: one
 * given to tn_runtime_register, Core ML for .mlmodel, .mlmodelc and .mlpackage, or ONNX Runtime for .ort. A
 * GGUF file or any other folder is a language model, which Tenon runs itself. Any other file is ONNX. That
 * goes to ONNX Runtime if its library is named; otherwise to Tenon's own runtime, if that has every operator;
 * otherwise to ONNX Runtime if it can be found. A runtime that cannot be had, or cannot honour an option, is
 * TN_ERR_UNSUPPORTED. Tenon maps an ONNX file that it runs itself, which must then not be changed while the
 * model or its parameters live.
 */
TN_API tn_model *tn_model_open(tn_scope *s, const char *path, const tn_model_options *options);

/** What runs the model: "tenon", "onnxruntime" or "coreml". NULL for the program's own runner, and for NULL.
 */
TN_API const char *tn_model_runtime(const tn_model *model);

/**
 * The tensors of a model that Tenon runs itself, under the names in its file. They are read-only, and may be
 * encoded. Any other model is TN_ERR_UNSUPPORTED.
 */
TN_API tn_list *tn_model_parameters(tn_scope *s, tn_model *model);

/**
 * The same model with these tensors in place of its parameters of the same names; it shares the rest. Each
 * has its parameter's shape, and is a float if that is. A variable is used as it is, so a run is recorded and
 * sees an optimiser's steps.
 */
TN_API tn_model *tn_model_with_parameters(tn_scope *s, tn_model *model, tn_list *parameters);

/** What the model needs and gives. Each is the model's own, and valid as long as it is; NULL for NULL. */
TN_API tn_signature *tn_model_inputs(const tn_model *model);
TN_API tn_signature *tn_model_outputs(const tn_model *model);

/** The same for the inputs that may be left out, since the file gives them a default or calls them optional.
 */
TN_API tn_signature *tn_model_optional_inputs(const tn_model *model);

/**
 * Runs the model. `inputs` has one entry for each input: named ones in any order, and unnamed ones in the
 * input's place. Optional ones go by name. They must fit the signature, and are not copied if contiguous and
 * on the runtime's device. The outputs come in their signature's order, outlive the model, and never share
 * memory with an input. If the runner records nothing of a recorded input, a tn_grad that needs the way
 * through it fails.
 */
TN_API tn_list *tn_model_run(tn_scope *s, tn_model *model, tn_list *inputs);

/**
 * As tn_model_run, into the caller's tensors, which are matched to the outputs as inputs are, and must have
 * the results' dtypes and shapes. Each may be any writable view; a contiguous one that overlaps no other is
 * handed to the runtime to write. If the runtime fails or is cancelled, their contents are unspecified. While
 * recording, a recorded input is an error.
 */
TN_API tn_status tn_model_run_into(tn_scope *s, tn_model *model, tn_list *inputs, tn_list *outputs);

/** What does a model's work; make one with TN_OPTIONS. A plain function needs only `run`. */
typedef struct tn_runner {
    size_t size;
    /**
     * Called in the scope of tn_model_run, so on many threads if that is. `inputs` are checked, contiguous,
     * on `device` and in the signature's order. Each of `outputs` is NULL, or a contiguous tensor that may be
     * filled in and left there; otherwise set it to the result. Reports failure with tn_fail.
     */
    void (*run)(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor **outputs);
    /** May be NULL. Called exactly once, on any thread: when the model is freed, or cannot be made. */
    void (*release)(void *context);
    void *context;
    tn_device device;  /**< Where inputs are brought, and where `run` makes new tensors. */
    bool keeps_inputs; /**< `run` may retain its inputs, so it gets copies of borrowed ones. */
    uint8_t reserved[3];
} tn_runner;

/** A model that calls `runner`, whose results are checked against `outputs`. */
TN_API tn_model *tn_model_new(tn_scope *s, tn_signature *inputs, tn_signature *outputs,
                              const tn_runner *runner);

/** What opens one kind of model file; make one with TN_OPTIONS. */
typedef struct tn_runtime {
    size_t size;
    /**
     * Called in the scope of tn_model_open, with options that are never NULL. Returns what tn_model_new
     * gives, or reports failure with tn_fail.
     */
    tn_model *(*open)(tn_scope *s, void *context, const char *path, const tn_model_options *options);
    void *context; /**< Must stay valid for as long as the process opens models. */
} tn_runtime;

/**
 * Has tn_model_open use a copy of `runtime` for paths that end in `suffix`, such as ".tflite", from now on
 * and on every thread. The latest that matches wins. A process may register 16 suffixes, of up to 31 bytes.
 */
TN_API tn_status tn_runtime_register(tn_scope *s, const char *suffix, const tn_runtime *runtime);

#endif
