/* Matrix products through CBLAS, in a build that asks for it. */
#include "cpu/matmul.h"

#ifndef TENON_CBLAS

bool matmul_by_cblas(const product *p) {
    (void)p;
    return false;
}

#else

#include <limits.h>
#ifdef TENON_ACCELERATE
#include <Accelerate/Accelerate.h>
#else
#include <cblas.h>
#endif

/* Smaller and thinner products gain less than the call costs. */
enum { SHORTEST_SIDE = 32 };

static enum CBLAS_TRANSPOSE turn(blas_layout layout) {
    return layout.transposed ? CblasTrans : CblasNoTrans;
}

static bool suits(int64_t side) {
    return side >= SHORTEST_SIDE && side <= INT_MAX;
}

bool matmul_by_cblas(const product *p) {
    if (!dtype_is_float(p->dtype) || !product_is_plain(p) || !suits(p->m) || !suits(p->n) || !suits(p->k))
        return false;
    blas_layout a = product_blas_layout(p->a, p->m, p->k), b = product_blas_layout(p->b, p->k, p->n),
                out = product_blas_layout(p->out, p->m, p->n);
    if (!a.leading || !b.leading || !out.leading) return false;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    for (int64_t place = 0, count = product_batch_count(p); place < count; place++) {
        product_offsets at = product_locate(p, place);
        if (p->dtype == TN_F32)
            cblas_sgemm(CblasRowMajor, turn(a), turn(b), m, n, k, 1, (float *)p->a.data + at.a, a.leading,
                        (float *)p->b.data + at.b, b.leading, 0, (float *)p->out.data + at.out, out.leading);
        else
            cblas_dgemm(CblasRowMajor, turn(a), turn(b), m, n, k, 1, (double *)p->a.data + at.a, a.leading,
                        (double *)p->b.data + at.b, b.leading, 0, (double *)p->out.data + at.out,
                        out.leading);
    }
    return true;
}

#endif
