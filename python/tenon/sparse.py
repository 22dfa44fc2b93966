"""Sparse matrices, under the names and operators of dgl.sparse and of SciPy's sparse arrays."""

from collections.abc import Iterable
from typing import Any, overload

from . import _sparse
from ._conversion import asarray
from ._core import Tensor
from ._creation import ones
from ._neighbor_sampler import NeighborSampler, sampled_blocks
from ._products import matmul as _dense_matmul
from ._sparse_construct import (
    _finished,
    block_array,
    block_diag,
    coo_array,
    csc_array,
    csr_array,
    diags,
    eye,
    find,
    hstack,
    issparse,
    kron,
    kronsum,
    tril,
    triu,
    vstack,
)
from ._sparse_exchange import (
    from_scipy,
    from_torch_sparse,
    to_scipy,
    to_torch_sparse_coo,
    to_torch_sparse_csc,
    to_torch_sparse_csr,
)
from ._sparse_files import load, save
from ._sparse_matrix import SparseMatrix
from ._sparse_matrix import unwrap as _unwrap
from ._sparse_paths import connected_components, shortest_paths
from ._sparse_vector import SparseVector
from ._typing import DTypeLike, Ints, TensorLike

__all__ = [
    "NeighborSampler",
    "SparseMatrix",
    "SparseVector",
    "add",
    "aggregate",
    "block_array",
    "block_diag",
    "bmat",
    "bsddmm",
    "bspmm",
    "connected_components",
    "coo_array",
    "csc_array",
    "csr_array",
    "diag",
    "diags",
    "diags_array",
    "div",
    "eval",
    "eye",
    "eye_array",
    "find",
    "from_coo",
    "from_csc",
    "from_csr",
    "from_dense",
    "from_scipy",
    "from_torch_sparse",
    "hstack",
    "identity",
    "inv",
    "issparse",
    "kron",
    "kronsum",
    "load",
    "matmul",
    "mul",
    "neg",
    "pool",
    "power",
    "reduce",
    "sampled_blocks",
    "save",
    "sddmm",
    "shortest_paths",
    "smax",
    "smean",
    "smin",
    "softmax",
    "sp_add_v",
    "sp_broadcast_v",
    "sp_div_v",
    "sp_mul_v",
    "sp_sub_v",
    "spmatrix",
    "spmm",
    "sprod",
    "spspmm",
    "sub",
    "sum",
    "to_scipy",
    "to_torch_sparse_coo",
    "to_torch_sparse_csc",
    "to_torch_sparse_csr",
    "tril",
    "triu",
    "val_like",
    "vstack",
]

bmat, diags_array, eye_array = block_array, diags, eye

_BROADCASTS = {
    "add": _sparse.add_vector,
    "sub": _sparse.subtract_vector,
    "mul": _sparse.multiply_vector,
    "truediv": _sparse.divide_vector,
}


def __dir__() -> list[str]:
    return __all__


def _values(val: TensorLike | None, indices: TensorLike) -> TensorLike:
    """SciPy and PyTorch reorder their values in place, even to sum them, so only a tensor is shared."""
    if val is not None:
        return val if isinstance(val, Tensor) else asarray(val, copy=True)
    like = asarray(indices)
    return ones(like.size, device=like.device)


def from_coo(
    row: TensorLike, col: TensorLike, val: TensorLike | None = None, shape: Ints | None = None
) -> SparseMatrix:
    """Entry k is at (row[k], col[k]). Values default to ones, and are shared if they are a Tensor."""
    return SparseMatrix(_sparse.from_coo(row, col, _values(val, col), shape))


def spmatrix(indices: TensorLike, val: TensorLike | None = None, shape: Ints | None = None) -> SparseMatrix:
    """from_coo, with the rows above the columns in one tensor."""
    pair = asarray(indices)
    if pair.ndim != 2 or pair.shape[0] != 2:
        raise ValueError(f"indices must have shape (2, nnz), got {pair.shape}")
    return from_coo(pair[0], pair[1], val, shape) if pair.size else from_coo([], [], val, shape)


def from_csr(
    indptr: TensorLike, indices: TensorLike, val: TensorLike | None = None, shape: Ints | None = None
) -> SparseMatrix:
    """Row i has the entries from indptr[i] up to indptr[i + 1]."""
    return SparseMatrix(_sparse.from_csr(indptr, indices, _values(val, indices), shape))


def from_csc(
    indptr: TensorLike, indices: TensorLike, val: TensorLike | None = None, shape: Ints | None = None
) -> SparseMatrix:
    """Column i has the entries from indptr[i] up to indptr[i + 1]."""
    return SparseMatrix(_sparse.from_csc(indptr, indices, _values(val, indices), shape))


def from_dense(x: TensorLike) -> SparseMatrix:
    """The elements of `x` that are not zero."""
    return SparseMatrix(_sparse.from_dense(x))


def val_like(mat: SparseMatrix, val: TensorLike) -> SparseMatrix:
    """The pattern of `mat`, shared, with other values."""
    return SparseMatrix(_sparse.with_values(_unwrap(mat), val))


def diag(val: TensorLike, shape: Ints | None = None) -> SparseMatrix:
    """`val` along the main diagonal."""
    return SparseMatrix(_sparse.from_diagonal(val, shape))


def identity(
    shape: tuple[int, int] | int,
    d: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    *,
    format: str | None = None,
) -> SparseMatrix:
    """Ones along the main diagonal; with `d`, a vector of that many at each position."""
    rows, columns = shape if isinstance(shape, Iterable) else (shape, shape)
    return _finished(
        _sparse.identity((rows, columns) if d is None else (rows, columns, d), dtype, device), format
    )


def add(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """On the union of the positions."""
    return A + B


def sub(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """On the union of the positions."""
    return A - B


def mul(A: SparseMatrix | TensorLike, B: SparseMatrix | TensorLike) -> SparseMatrix:
    """On the positions that both have, or each entry times a scalar."""
    if isinstance(A, SparseMatrix):
        return A * B
    if isinstance(B, SparseMatrix):
        return B * A
    raise TypeError("mul needs at least one SparseMatrix")


def div(A: SparseMatrix, B: SparseMatrix | TensorLike) -> SparseMatrix:
    """By a scalar, or by a matrix with the same positions."""
    return A / B


def power(A: SparseMatrix, scalar: TensorLike) -> SparseMatrix:
    """Each stored entry to a power."""
    return A**scalar


def eval(
    formula: str, a: SparseMatrix, b: SparseMatrix | None = None, /, **numbers: TensorLike
) -> SparseMatrix:
    """An element-wise formula of the matrices that it calls a and b, as for tenon.eval. It must keep zero."""
    if not issparse(a):
        raise TypeError(f"expected a SparseMatrix, got {type(a).__name__}")
    return a._eval(formula, b, **numbers)


def neg(A: SparseMatrix) -> SparseMatrix:
    return -A


def inv(A: SparseMatrix) -> SparseMatrix:
    """The inverse of a square diagonal matrix."""
    return A.inv()


def sp_broadcast_v(A: SparseMatrix, v: TensorLike, op: str) -> SparseMatrix:
    """Combines each entry with its row's number in `v`, of shape (rows, 1), or else its column's."""
    if op not in _BROADCASTS:
        raise ValueError(f"op must be one of {', '.join(_BROADCASTS)}, got {op!r}")
    return SparseMatrix(_BROADCASTS[op](_unwrap(A), v))


def sp_add_v(A: SparseMatrix, v: TensorLike) -> SparseMatrix:
    return sp_broadcast_v(A, v, "add")


def sp_sub_v(A: SparseMatrix, v: TensorLike) -> SparseMatrix:
    return sp_broadcast_v(A, v, "sub")


def sp_mul_v(A: SparseMatrix, v: TensorLike) -> SparseMatrix:
    return sp_broadcast_v(A, v, "mul")


def sp_div_v(A: SparseMatrix, v: TensorLike) -> SparseMatrix:
    return sp_broadcast_v(A, v, "truediv")


@overload
def matmul(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix: ...
@overload
def matmul(A: SparseMatrix | TensorLike, B: TensorLike) -> Tensor: ...
@overload
def matmul(A: TensorLike, B: SparseMatrix) -> Tensor: ...
def matmul(A: Any, B: Any) -> Any:
    """The product of two matrices, each sparse or dense."""
    return A @ B if issparse(A) or issparse(B) else _dense_matmul(A, B)


def spmm(A: SparseMatrix, X: TensorLike) -> Tensor:
    """A sparse matrix times a dense matrix or vector."""
    return _sparse.spmm(_unwrap(A), X)


def aggregate(A: SparseMatrix, x: TensorLike, reduce: str = "sum") -> Tensor:
    """For each row, the "sum", "mean", "max" or "min" of value * x[column] over its entries, or else 0."""
    return _sparse.aggregate(_unwrap(A), x, reduce)


def pool(x: TensorLike, sizes: TensorLike, reduce: str = "sum") -> Tensor:
    """Aggregates the rows of `x` over each graph of a batch. `sizes` has each graph's number of nodes."""
    return _sparse.pool(x, sizes, reduce)


def bspmm(A: SparseMatrix, X: TensorLike) -> Tensor:
    """A product for each channel of vector values. The last axis of `X` counts the channels."""
    return _sparse.bspmm(_unwrap(A), X)


def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """The product of two sparse matrices."""
    return SparseMatrix(_sparse.spspmm(_unwrap(A), _unwrap(B)))


def sddmm(A: SparseMatrix, X1: TensorLike, X2: TensorLike) -> SparseMatrix:
    """Each entry times the element of X1 @ X2 at its position."""
    return SparseMatrix(_sparse.sddmm(_unwrap(A), X1, X2))


def bsddmm(A: SparseMatrix, X1: TensorLike, X2: TensorLike) -> SparseMatrix:
    """sddmm for each channel, which the last axis of `X1` and `X2` counts."""
    return SparseMatrix(_sparse.bsddmm(_unwrap(A), X1, X2))


def reduce(
    input: SparseMatrix, dim: int | None = None, rtype: str = "sum", *, axis: int | None = None
) -> Tensor:
    """Reduces the stored entries of each column (dim 0), of each row (dim 1), or all of them."""
    return input.reduce(dim, rtype, axis=axis)


def sum(input: SparseMatrix, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    return input.sum(dim, axis=axis)


def smax(input: SparseMatrix, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    return input.smax(dim, axis=axis)


def smin(input: SparseMatrix, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    return input.smin(dim, axis=axis)


def smean(input: SparseMatrix, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    return input.smean(dim, axis=axis)


def sprod(input: SparseMatrix, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    return input.sprod(dim, axis=axis)


def softmax(input: SparseMatrix, dim: int = 1, *, axis: int | None = None) -> SparseMatrix:
    """Over the stored entries of each row (dim 1) or column (dim 0)."""
    return input.softmax(dim, axis=axis)
