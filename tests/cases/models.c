/* Models. A gradient flows through a plain function, as through any other calls. */
#include "support/cases.h"

static void square(tn_scope *scope, void *context, tn_tensor *const *inputs, tn_tensor **outputs) {
    (void)context;
    outputs[0] = tn_multiply(scope, inputs[0], inputs[0]);
}

static tn_tensor *run_function(tn_tensor *const *in) {
    tn_list *inputs = TN_LIST(s, {"x", in[0]});
    tn_signature *signature = tn_list_signature(s, inputs);
    tn_model *model = tn_model_new(s, signature, signature,
                                   TN_OPTIONS(tn_runner, .run = square, .device = tn_device_of(in[0])));
    return tn_list_at(s, tn_model_run(s, model, inputs), 0);
}

CASES(models) = {
    ROW(model_run, run_function, INPUT(3, 2)),
    NO_GRADIENT(from_multiarray, "it copies foreign memory"),
    {0},
};
