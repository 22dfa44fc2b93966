/*
 * Linear algebra. A tensor [..., m, n] is a batch of matrices, real or complex.
 *
 * The functions from tn_solve on need LAPACK, and without it are TN_ERR_UNSUPPORTED. They give f32 for
 * integers, compute 16-bit floats in f32, and take a GPU's tensors to the host and back. A matrix that holds
 * NaN or an infinity is TN_ERR_ARGUMENT, as is one that must be invertible or positive definite and is not;
 * the message names its index in the batch.
 */
#ifndef TENON_LINALG_H
#define TENON_LINALG_H

#include <tenon/list.h>
#include <tenon/reduce.h>

/** A view [..., length] of each matrix's diagonal, or of the one `offset` above it. */
TN_API tn_tensor *tn_diagonal(tn_scope *s, tn_tensor *x, int64_t offset);

/** The tn_sum of that diagonal. */
TN_API tn_tensor *tn_trace(tn_scope *s, tn_tensor *x, int64_t offset);

/** The matrix of a[i] * b[j], for two vectors. */
TN_API tn_tensor *tn_outer(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** The cross products of the vectors of 3 along `axis` of the shape that `a` and `b` broadcast to. */
TN_API tn_tensor *tn_cross(tn_scope *s, tn_tensor *a, tn_tensor *b, int axis);

/** Each square matrix to a power. A negative one is that of tn_inv. */
TN_API tn_tensor *tn_matrix_power(tn_scope *s, tn_tensor *x, int64_t exponent);

/**
 * sum(|x|^order)^(1 / order) along `axes`, which overflows only if the answer does. An order of INFINITY
 * gives the largest magnitude, -INFINITY the smallest, and 0 counts the elements that are not zero. The
 * gradient of a norm of zero is zero.
 */
TN_API tn_tensor *tn_vector_norm(tn_scope *s, tn_tensor *x, tn_ints axes, double order, tn_axes_mode mode);

/** A norm of matrices, with NumPy's `ord` for it. The last three need LAPACK. */
typedef enum tn_matrix_norm_kind {
    TN_NORM_FROBENIUS = 0,    /**< "fro": the root of the sum of squares. */
    TN_NORM_MAX_COLUMN = 1,   /**< 1: the largest sum of a column's magnitudes. */
    TN_NORM_MIN_COLUMN = 2,   /**< -1: the smallest. */
    TN_NORM_MAX_ROW = 3,      /**< inf: the largest sum of a row's magnitudes. */
    TN_NORM_MIN_ROW = 4,      /**< -inf: the smallest. */
    TN_NORM_MAX_SINGULAR = 5, /**< 2: the largest singular value. */
    TN_NORM_MIN_SINGULAR = 6, /**< -2: the smallest. */
    TN_NORM_NUCLEAR = 7       /**< "nuc": their sum. */
} tn_matrix_norm_kind;

/** The norm of each matrix. */
TN_API tn_tensor *tn_matrix_norm(tn_scope *s, tn_tensor *x, tn_matrix_norm_kind kind, tn_axes_mode mode);

/**
 * The x with a x = b, for `a` [..., n, n] and `b` either one vector [n] or matrices [..., n, k], whose batch
 * broadcasts with that of `a`. A matrix counts as singular only if a pivot is exactly zero.
 */
TN_API tn_tensor *tn_solve(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** The half of a matrix, with the diagonal, that a call reads or gives. */
typedef enum tn_triangle { TN_LOWER = 0, TN_UPPER = 1 } tn_triangle;

/** tn_solve for one triangle of `a`. The other is taken to be zero. */
TN_API tn_tensor *tn_solve_triangular(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_triangle triangle);

/** The inverse of each square matrix. */
TN_API tn_tensor *tn_inv(tn_scope *s, tn_tensor *x);

/** The determinant of each square matrix, which may be singular. */
TN_API tn_tensor *tn_det(tn_scope *s, tn_tensor *x);

/** The determinant as "sign" * exp("logabsdet"). For a singular matrix they are 0 and -INFINITY. */
TN_API tn_list *tn_slogdet(tn_scope *s, tn_tensor *x);

/**
 * The lower L with x = L L^H, or the upper U with x = U^H U, for Hermitian positive definite matrices. Only
 * that triangle of `x` is read. The gradient is Hermitian.
 */
TN_API tn_tensor *tn_cholesky(tn_scope *s, tn_tensor *x, tn_triangle triangle);

/** The size of the orthogonal factors of matrices [m, n], where k is the smaller of m and n. */
typedef enum tn_factor_size {
    TN_REDUCED = 0, /**< k vectors. */
    TN_COMPLETE = 1 /**< Square. Vectors past k are not unique; a gradient through them is an error. */
} tn_factor_size;

/** "Q" with orthonormal columns and the upper triangular "R", whose product is `x`. */
TN_API tn_list *tn_qr(tn_scope *s, tn_tensor *x, tn_factor_size size);

/** "U", the singular values "S" in descending order, and "Vh", with x = U diag(S) Vh. */
TN_API tn_list *tn_svd(tn_scope *s, tn_tensor *x, tn_factor_size size);

/** The singular values alone. */
TN_API tn_tensor *tn_svdvals(tn_scope *s, tn_tensor *x);

/**
 * The real "eigenvalues" of Hermitian matrices in ascending order, and orthonormal "eigenvectors" as columns.
 * Only the lower triangle is read. The gradient is Hermitian.
 */
TN_API tn_list *tn_eigh(tn_scope *s, tn_tensor *x);

/** Those eigenvalues alone. */
TN_API tn_tensor *tn_eigvalsh(tn_scope *s, tn_tensor *x);

/**
 * The "eigenvalues" of any square matrices in no order, and "eigenvectors" as unit columns. Both are complex.
 */
TN_API tn_list *tn_eig(tn_scope *s, tn_tensor *x);

/** Those eigenvalues alone. */
TN_API tn_tensor *tn_eigvals(tn_scope *s, tn_tensor *x);

/** For tn_matrix_rank, tn_pinv and tn_lstsq. */
typedef struct tn_rank_options {
    size_t size;
    /**
     * Singular values up to this times the largest count as zero. It broadcasts to the batch. The default is
     * the longer side times the epsilon of the arithmetic.
     */
    tn_tensor *rtol;
} tn_rank_options;

/** How many singular values of each matrix are not zero, as i64. */
TN_API tn_tensor *tn_matrix_rank(tn_scope *s, tn_tensor *x, const tn_rank_options *options);

/** The Moore-Penrose pseudoinverse [..., n, m]. Its gradient takes the rank to be constant. */
TN_API tn_tensor *tn_pinv(tn_scope *s, tn_tensor *x, const tn_rank_options *options);

/**
 * Least squares, for `a` [..., m, n] of any rank and `b` as in tn_solve. Gives the "solution" of least norm,
 * the sum of squared "residuals" for each column of `b`, and the "rank" and "singular_values" of `a`.
 */
TN_API tn_list *tn_lstsq(tn_scope *s, tn_tensor *a, tn_tensor *b, const tn_rank_options *options);

#endif
