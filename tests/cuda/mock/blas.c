/* A mock of cuBLAS: column-major products by plain loops, with the real one's checks on leading dimensions.
 */
#include "cuda/mock/mock.h"

enum { NOT_INITIALIZED = 1, INVALID_VALUE = 7, REAL_64 = 1 };

int cublasCreate_v2(void **handle) {
    *handle = handle;
    return mock_runs_toolkit(TOOLKIT) ? 0 : NOT_INITIALIZED;
}

const char *cublasGetStatusString(void) {
    return "refused by the mock";
}

static double at(const void *matrix, int type, int64_t place) {
    return type == REAL_64 ? ((const double *)matrix)[place] : ((const float *)matrix)[place];
}

int cublasGemmStridedBatchedEx(const void *handle, int turn_a, int turn_b, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int a_leading, int64_t a_stride,
                               const void *b, int b_type, int b_leading, int64_t b_stride, const void *beta,
                               void *c, int type, int c_leading, int64_t c_stride, int count) {
    if (!handle || a_leading < (turn_a ? k : m) || b_leading < (turn_b ? n : k) || c_leading < m ||
        at(beta, type, 0) != 0)
        return INVALID_VALUE;
    mock_open_memory(true);
    for (int64_t place = 0; place < (int64_t)count * m * n; place++) {
        int64_t i = place % m, j = place / m % n, batch = place / m / n;
        double sum = 0;
        for (int64_t l = 0; l < k; l++)
            sum += at(alpha, type, 0) *
                   at(a, a_type, batch * a_stride + (turn_a ? l + i * a_leading : i + l * a_leading)) *
                   at(b, b_type, batch * b_stride + (turn_b ? j + l * b_leading : l + j * b_leading));
        if (type == REAL_64)
            ((double *)c)[batch * c_stride + i + j * c_leading] = sum;
        else
            ((float *)c)[batch * c_stride + i + j * c_leading] = (float)sum;
    }
    mock_open_memory(false);
    return 0;
}

int cublasGemmEx(const void *handle, int turn_a, int turn_b, int m, int n, int k, const void *alpha,
                 const void *a, int a_type, int a_leading, const void *b, int b_type, int b_leading,
                 const void *beta, void *c, int type, int c_leading) {
    return cublasGemmStridedBatchedEx(handle, turn_a, turn_b, m, n, k, alpha, a, a_type, a_leading, 0, b,
                                      b_type, b_leading, 0, beta, c, type, c_leading, 0, 1);
}
