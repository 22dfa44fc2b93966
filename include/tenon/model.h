/* Models, which map a list of inputs to a list of outputs, run by Tenon, another runtime or your own code. */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include <tenon/encoding.h>
#include <tenon/signature.h>

/** A model. It is immutable, and many threads may run it at once. */
typedef struct tn_model tn_model;

/**
 * A callback after each operator of a run, on that run's thread. `name` is the operator's name, or the names
 * of several fused ones, and is valid only during the call. The callback must not use the run's scope.
 */
typedef struct tn_profiler {
    void (*report)(void *context, const char *name, double seconds);
    void *context; /**< Must stay valid for as long as the model runs. */
} tn_profiler;

/** For tn_model_open. */
typedef struct tn_model_options {
    size_t size;
    /**
     * The path of ONNX Runtime's library, which is then used for ONNX files. By default $TENON_ONNXRUNTIME.
     */
    const char *library;
    const char *const *outputs; /**< The names of the outputs wanted, in the order wanted. */
    size_t output_count;        /**< 0 for all of them. */
    int32_t threads;            /**< The most threads that a run may use; 0 for tn_scope_threads. */
    /** Without `outputs`, leave out outputs that are not numeric tensors, which are otherwise an error. */
    bool skip_unsupported;
    /** In Tenon's ONNX runtime, run the graph exactly as written, with no folding or fusion. */
    bool skip_rewrites;
    uint8_t reserved[2];
    const char *runtime; /**< "tenon", "onnxruntime" or "coreml"; NULL for the one that suits the file. */
    /** Where to find ONNX Runtime if it is needed and `library` is not set. By default, the library path. */
    const char *fallback_library;
    tn_profiler profiler; /**< For Tenon's ONNX runtime. By default there is none. */
    tn_encoding quantize; /**< Quantise a language model's matrices on opening, as by tn_quantize. */
    uint8_t reserved_[4];
    /**
     * The bytes of an ONNX or GGUF file for Tenon's own runtime, as a contiguous u8 tensor on the CPU. The
     * path is then not opened, and only supplies the suffix and a name for messages. An ONNX model cannot
     * have external data, and retains the tensor, which must not be modified while the model or its
     * parameters are alive.
     */
    tn_tensor *content;
} tn_model_options;

/**
 * Opens a model. Unless the option `runtime` is set, the path selects the runtime:
 *
 * - A suffix given to tn_runtime_register: that runtime.
 * - .mlmodel, .mlmodelc or .mlpackage: Core ML.
 * - .ort: ONNX Runtime.
 * - A GGUF file or any other folder: Tenon, as a language model.
 * - Any other file is ONNX. It goes to ONNX Runtime if that library's path is set, otherwise to Tenon's
 *   runtime if that has every operator, and otherwise to ONNX Runtime if it can be found.
 *
 * A runtime that is unavailable, or does not support an option, gives TN_ERR_UNSUPPORTED. Tenon's runtime
 * maps an ONNX file, so do not modify the file while the model or its parameters are alive.
 */
TN_API tn_model *tn_model_open(tn_scope *s, const char *path, const tn_model_options *options);

/** The runtime's name: "tenon", "onnxruntime" or "coreml". NULL for a custom runner, and for NULL. */
TN_API const char *tn_model_runtime(const tn_model *model);

/**
 * The weights of a model that Tenon runs itself, under their names in the file. They are read-only, and may
 * be packed or quantised. Any other model is TN_ERR_UNSUPPORTED.
 */
TN_API tn_list *tn_model_parameters(tn_scope *s, tn_model *model);

/**
 * A copy of the model in which these tensors replace the parameters of the same names; the rest are shared.
 * Each must have its parameter's shape, and be a float if the parameter is. Variables are used directly, so
 * gradients flow to them and each run sees the optimiser's latest step.
 */
TN_API tn_model *tn_model_with_parameters(tn_scope *s, tn_model *model, tn_list *parameters);

/** The signatures of the inputs and outputs, valid as long as the model is; NULL for NULL. */
TN_API tn_signature *tn_model_inputs(const tn_model *model);
TN_API tn_signature *tn_model_outputs(const tn_model *model);

/** The same for the optional inputs: those that have a default or an optional type. */
TN_API tn_signature *tn_model_optional_inputs(const tn_model *model);

/**
 * Runs the model. `inputs` has one entry for each input, matched by name, or by position if unnamed. Optional
 * inputs must be named. Inputs must fit the signature, and are not copied if they are contiguous and on the
 * runtime's device. The outputs are in their signature's order, outlive the model, and never share memory
 * with an input. If the runtime is not differentiable, a tn_grad that needs a gradient through it fails.
 */
TN_API tn_list *tn_model_run(tn_scope *s, tn_model *model, tn_list *inputs);

/**
 * Like tn_model_run, but writes into the caller's tensors. They are matched to the outputs by name or
 * position, and must have the results' dtypes and shapes. Each may be any writable view; the runtime writes
 * directly into one that is contiguous and overlaps no other. If the run fails or is cancelled, their
 * contents are unspecified. While recording is on, an input that requires gradients is an error.
 */
TN_API tn_status tn_model_run_into(tn_scope *s, tn_model *model, tn_list *inputs, tn_list *outputs);

/** The callbacks that implement a model; create one with TN_OPTIONS. Only `run` is required. */
typedef struct tn_runner {
    size_t size;
    /**
     * Called with the scope of tn_model_run, possibly from many threads at once. `inputs` are validated,
     * contiguous, on `device` and in the signature's order. Each of `outputs` is either NULL or a contiguous
     * tensor that `run` may fill in; otherwise it must set that slot to its result. Report errors with
     * tn_fail.
     */
    void (*run)(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor **outputs);
    /** May be NULL. Called exactly once, on any thread: when the model is freed, or cannot be made. */
    void (*release)(void *context);
    void *context;
    tn_device device;  /**< The device to which inputs are moved, and for `run`'s new tensors. */
    bool keeps_inputs; /**< `run` may retain its inputs, so it gets copies of borrowed ones. */
    uint8_t reserved[3];
} tn_runner;

/** A model that calls `runner`, whose results are checked against `outputs`. */
TN_API tn_model *tn_model_new(tn_scope *s, tn_signature *inputs, tn_signature *outputs,
                              const tn_runner *runner);

/** A loader for one kind of model file; create one with TN_OPTIONS. */
typedef struct tn_runtime {
    size_t size;
    /**
     * Called with the scope of tn_model_open, and options that are never NULL. Returns a model from
     * tn_model_new, or reports an error with tn_fail.
     */
    tn_model *(*open)(tn_scope *s, void *context, const char *path, const tn_model_options *options);
    void *context; /**< Must stay valid for as long as the process opens models. */
} tn_runtime;

/**
 * Makes tn_model_open, on every thread, use a copy of `runtime` for paths that end in `suffix`, such as
 * ".tflite". The most recent match wins. A process may register 16 suffixes, of up to 31 bytes each.
 */
TN_API tn_status tn_runtime_register(tn_scope *s, const char *suffix, const tn_runtime *runtime);

#endif
