/* Asking for a GPU that is not there. */
#include "support/testing.h"

TEST(a_missing_gpu_is_a_clear_error) {
    tn_device missing = TN_CUDA(tn_cuda_count());
    tn_tensor *x = VECTOR(TN_F32, 1, 2);
    assert_fails(tn_to_device(s, x, missing), TN_ERR_UNSUPPORTED, "to_device: there is no cuda:");
    assert_fails(tn_device_wait(s, missing), TN_ERR_UNSUPPORTED, "there is no cuda:");
    assert_fails(tn_to_device(s, x, -1), TN_ERR_ARGUMENT, "there is no device -1");
    assert_int_equal(tn_device_wait(s, TN_CPU), TN_OK);

    tn_scope *there = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = missing));
    assert_null(tn_zeros(there, TN_F32, TN_SHAPE(2)));
    assert_int_equal(tn_error(there), TN_ERR_UNSUPPORTED);
    tn_scope_free(there);
}

RUN_TESTS(CASE(a_missing_gpu_is_a_clear_error))
