// Sparse matrices.
import { Handle, addressOf, own, scope } from "./handle.js";
import { axes, c, call, exactNumber, int32, ints, readInts, s } from "./library.js";
import { newTensor, newTensors, operand } from "./tensor.js";

/** @import { Operand, Tensor } from "./tensor.js" */

/**
 * The matrix that `body` gets from C.
 * @param {() => number} body
 * @returns {SparseMatrix}
 */
export const newMatrix = (body) => call(() => own(new SparseMatrix(), SparseMatrix, body()));

/** @param {SparseMatrix} a */
const matrix = (a) => addressOf(a, SparseMatrix);

/** An immutable pattern of positions, and a tensor with a value for each. Gradients flow through the values. */
export class SparseMatrix extends Handle {
  /**
   * Entry `k` is at (row[k], col[k]). Positions may repeat.
   * @param {Tensor} row
   * @param {Tensor} col
   * @param {Tensor} values
   * @param {readonly number[]} [shape] By default the smallest that holds the indices.
   */
  static fromCoo(row, col, values, shape = []) {
    return newMatrix(() => c._tn_sparse_from_coo(s, ints(shape), operand(row), operand(col), operand(values)));
  }

  /**
   * Row `i` has the entries from pointers[i] up to pointers[i + 1].
   * @param {Tensor} pointers
   * @param {Tensor} col
   * @param {Tensor} values
   * @param {readonly number[]} [shape] By default the smallest that holds the indices.
   */
  static fromCsr(pointers, col, values, shape = []) {
    return newMatrix(() => c._tn_sparse_from_csr(s, ints(shape), operand(pointers), operand(col), operand(values)));
  }

  /**
   * The elements of `x` that are not zero.
   * @param {Tensor} x
   */
  static fromDense(x) {
    return newMatrix(() => c._tn_sparse_from_dense(s, operand(x)));
  }

  /** @returns {number[]} */
  get shape() {
    return call(() => readInts((shape) => c._tn_sparse_shape(shape, matrix(this))));
  }

  /** The number of stored entries. */
  get count() {
    return call(() => exactNumber(c._tn_sparse_count(matrix(this))));
  }

  /** The dtype, the shape and the number of entries, as in "sparse f32[3, 4], 5 stored". */
  toString() {
    return scope(() => `sparse ${this.values().dtype}[${this.shape.join(", ")}], ${this.count} stored`);
  }

  /** Each entry's value. */
  values() {
    return newTensor(() => c._tn_sparse_values(s, matrix(this)));
  }

  /** Each entry's row. */
  rowIndices() {
    return newTensor(() => c._tn_sparse_row_indices(s, matrix(this)));
  }

  /** Each entry's column. */
  columnIndices() {
    return newTensor(() => c._tn_sparse_column_indices(s, matrix(this)));
  }

  /** The compressed rows, each sorted. */
  toCsr() {
    const parts = newTensors(() => c._tn_sparse_to_csr(s, matrix(this)));
    return /** @type {{pointers: Tensor, indices: Tensor, values: Tensor}} */ (parts);
  }

  /** The dense matrix, with duplicates summed. */
  toDense() {
    return newTensor(() => c._tn_sparse_to_dense(s, matrix(this)));
  }

  /**
   * The same pattern with other values.
   * @param {Tensor} values
   */
  withValues(values) {
    return newMatrix(() => c._tn_sparse_with_values(s, matrix(this), operand(values)));
  }

  /** One entry for each position, row-major, with duplicates summed. */
  coalesce() {
    return newMatrix(() => c._tn_sparse_coalesce(s, matrix(this)));
  }

  /** Swaps rows and columns, and copies nothing. */
  transpose() {
    return newMatrix(() => c._tn_sparse_transpose(s, matrix(this)));
  }

  /**
   * The sum, on the union of the positions.
   * @param {SparseMatrix} b
   */
  add(b) {
    return newMatrix(() => c._tn_sparse_add(s, matrix(this), matrix(b)));
  }

  /**
   * Multiplies each entry by that of another matrix, by a scalar, or by a number for each row, [rows, 1], or
   * column, [columns].
   * @param {SparseMatrix | Operand} b
   */
  multiply(b) {
    return newMatrix(() => {
      if (b instanceof SparseMatrix) return c._tn_sparse_multiply(s, matrix(this), matrix(b));
      const x = operand(b);
      return (c._tn_rank(x) ? c._tn_sparse_multiply_vector : c._tn_sparse_multiply_scalar)(s, matrix(this), x);
    });
  }

  /**
   * The sum of each row with axis 1, of each column with axis 0, or by default of all entries.
   * @param {number} [axis]
   */
  sum(axis) {
    return newTensor(() => c._tn_sparse_sum(s, matrix(this), axes(axis)));
  }

  /**
   * Softmax over the stored entries of each row, or with axis 0 of each column.
   * @param {number} [axis]
   */
  softmax(axis = 1) {
    return newMatrix(() => c._tn_sparse_softmax(s, matrix(this), int32(axis)));
  }

  /**
   * The product with a dense vector or matrix.
   * @param {Tensor} x
   */
  spmm(x) {
    return newTensor(() => c._tn_spmm(s, matrix(this), operand(x)));
  }

  /**
   * The product with another sparse matrix.
   * @param {SparseMatrix} b
   */
  spspmm(b) {
    return newMatrix(() => c._tn_spspmm(s, matrix(this), matrix(b)));
  }

  /**
   * Multiplies each entry by the element at its position of the product of `left` and `right`.
   * @param {Tensor} left
   * @param {Tensor} right
   */
  sddmm(left, right) {
    return newMatrix(() => c._tn_sddmm(s, matrix(this), operand(left), operand(right)));
  }
}
