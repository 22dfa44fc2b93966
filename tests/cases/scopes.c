/* Rows for the functions that work on no elements: scopes, dtypes and the system. */
#include "support/cases.h"

#include <string.h>

static tn_tensor *kept_past_a_tidy(tn_tensor *const *in) {
    tn_mark mark = tn_scope_mark(s);
    bool was_recording = tn_set_recording(s, false);
    tn_tensor *kept = tn_negative(s, in[0]), *retained = tn_abs(s, in[0]);
    tn_set_recording(s, was_recording);
    tn_retain(retained);
    tn_scope_tidy(s, mark, TN_KEEP(kept));
    tn_tensor *sum = tn_add(s, kept, retained);
    tn_release(retained);
    return sum;
}

static tn_tensor *failed_and_cleared(tn_tensor *const *in) {
    (void)in;
    tn_scope *other = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1));
    tn_fail(other, TN_ERR_IO, "a reason");
    tn_tensor *facts = FACTS(tn_error(other), (int64_t)strlen(tn_error_message(other)),
                             tn_scope_threads(other), tn_scope_bytes(other) > 0);
    tn_error_clear(other);
    tn_scope_cancel(other);
    tn_scope_resume(other);
    tn_scope_free(other);
    return facts;
}

static tn_tensor *about_the_system(tn_tensor *const *in) {
    tn_cache_trim(SIZE_MAX);
    tn_device_wait(s, tn_device_of(in[0]));
    tn_stream_wait(s, tn_device_of(in[0]), NULL);
    return FACTS(*tn_version(), *tn_isa(), tn_cuda_count(), tn_cache_bytes() < SIZE_MAX);
}

RUN(about_dtypes,
    FACTS((int64_t)tn_dtype_size(TN_F16), tn_dtype_kind(TN_U8), tn_dtype_from_name(tn_dtype_name(TN_BF16)),
          tn_dtype_digits(TN_F16), tn_dtype_from_kind(TN_KIND_FLOAT, 2), tn_result_type(TN_I8, TN_U8)))

CASES(scopes) = {
    CONSTANT_ROW(scope_tidy, "gives no tensor", kept_past_a_tidy, INPUT(3)),
    CONSTANT_ROW(fail, "gives no tensor", failed_and_cleared, INPUT(1)),
    CONSTANT_ROW(device_wait, "gives no tensor", about_the_system, INPUT(1)),
    CONSTANT_ROW(dtype_from_name, "gives no tensor", about_dtypes, INPUT(1)),
    {0},
};
