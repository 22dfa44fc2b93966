/* Running LAPACK's routines over a batch of matrices. */
#ifndef TENON_LINALG_LAPACK_H
#define TENON_LINALG_LAPACK_H

#include "ops/call.h"

/*
 * A routine and what it does with its operands, which are column-major unless it says otherwise. `a` is m by
 * n, and k is the smaller. Those from LAPACK_QR on spoil `a`.
 */
typedef enum {
    LAPACK_LU,          /* a <- its factors; values <- the pivots, as i32 */
    LAPACK_LU_SOLVE,    /* from those two, and all row-major: left[n, columns] <- inverse(a) left */
    LAPACK_DETERMINANT, /* from those two: left <- the determinant, or its sign if right takes the logarithm
                         */
    LAPACK_PIVOTS,      /* only fails, if there is a zero on the diagonal of a */
    LAPACK_TRIANGULAR,  /* row-major: left[n, columns] <- inverse(a triangle of a) left */
    LAPACK_CHOLESKY,    /* a triangle of the row-major a <- its factor */
    LAPACK_QR,          /* the upper triangle of a <- R; left[m, columns] <- Q */
    LAPACK_SVD,         /* values; and if `vectors`, left[m, k or m] <- U and right[k or n, n] <- Vh */
    LAPACK_EIGH,        /* values; and if `vectors`, a <- the eigenvectors */
    LAPACK_EIG,         /* complex values; and if it is there, right <- the complex eigenvectors */
    LAPACK_ROUTINES
} lapack_routine;

typedef struct {
    lapack_routine routine;
    int64_t m, n, columns;
    bool upper, vectors, complete;
    const char *failure; /* about a matrix on which the routine fails, as "is singular"; NULL to go on */
    tn_ints batch;
    /*
     * Contiguous, on the host, and each with as many matrices or vectors as the batch. But `a` and the pivots
     * may have fewer, if the batch of `a` broadcasts to that.
     */
    tn_tensor *a, *values, *left, *right;
} lapack_job;

/* Fails if the build has no LAPACK. */
bool lapack_require(tn_scope *s);

/*
 * Uninitialised matrices for the routines from LAPACK_QR on. OpenBLAS's complex kernels read one step past
 * the end of a strided vector, so there is a column to spare behind the last.
 */
tn_tensor *lapack_allocate(tn_scope *s, tn_dtype dtype, tn_ints shape);

/* Fails, naming the matrix, unless the contiguous `x` is finite. LAPACK may print or never end otherwise. */
bool lapack_require_finite(tn_scope *s, const tn_tensor *x);

/* lapack_run checks this too. It needs only `a` of the tensors, so it can come before vast factors are made.
 */
bool lapack_require_size(tn_scope *s, const lapack_job *job);

/* Does nothing in a failed scope, or if `a` is empty. Returns whether the scope is still good. */
bool lapack_run(tn_scope *s, const lapack_job *job);

#endif
