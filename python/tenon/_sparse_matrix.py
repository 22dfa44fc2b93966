"""The class of tenon.sparse's matrices."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any, overload

from . import _sparse, _sparse_vector
from ._arrange import stack
from ._conversion import asarray
from ._core import DType, Tensor, float32, float64, int32, int64
from ._creation import arange, zeros
from ._methods import _read_only
from ._random import Generator
from ._reductions import all as all_true
from ._sparse_base import SparseBase, is_dense
from ._sparse_index import read_key, select
from ._typing import Ints, TensorLike

_REDUCTIONS = {
    "sum": _sparse.sum,
    "smax": _sparse.max,
    "smin": _sparse.min,
    "smean": _sparse.mean,
    "sprod": _sparse.prod,
}


def _one_axis(dim: Ints | None, axis: Ints | None) -> Ints | None:
    if dim is not None and axis is not None:
        raise TypeError("dim and axis are two names for one thing; give only one")
    return dim if axis is None else axis


def _unpickle(row: Tensor, col: Tensor, val: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    return SparseMatrix(_sparse.from_coo(row, col, val, shape))


def _for_callers(indices: Tensor) -> Tensor:
    """An int64 copy, so that no arithmetic wraps and no writer spoils the pattern."""
    return _read_only(asarray(indices, dtype=int64, copy=True))


def unwrap(matrix: SparseMatrix) -> _sparse.Matrix:
    if not isinstance(matrix, SparseMatrix):
        raise TypeError(f"expected a SparseMatrix, got {type(matrix).__name__}")
    return matrix._matrix


class SparseMatrix(SparseBase):
    """An immutable pattern with a value or a vector for each entry. from_coo and its kin make one."""

    __module__ = "tenon.sparse"
    __slots__ = ("_col", "_row")
    ndim = 2

    def __init__(self, matrix: _sparse.Matrix) -> None:
        super().__init__(matrix)
        self._row: Tensor | None = None
        self._col: Tensor | None = None

    def __repr__(self) -> str:
        parts = indent(f"row={self.row!r},\ncol={self.col!r},\nval={self.val!r},", "    ")
        return f"SparseMatrix(\n{parts}\n    shape={self.shape}, nnz={self.nnz})"

    def __reduce__(self) -> tuple[Callable[..., SparseMatrix], tuple[object, ...]]:
        return _unpickle, (*self._stored_indices(), self.val, self.shape)

    def _stored_indices(self) -> tuple[Tensor, Tensor]:
        return _sparse.row_indices(self._matrix), _sparse.column_indices(self._matrix)

    @property
    def shape(self) -> tuple[builtins.int, builtins.int]:
        return _sparse.shape(self._matrix)

    @property
    def row(self) -> Tensor:
        """Each entry's row, as read-only int64."""
        if self._row is None:
            self._row = _for_callers(_sparse.row_indices(self._matrix))
        return self._row

    @property
    def col(self) -> Tensor:
        """Each entry's column, as read-only int64."""
        if self._col is None:
            self._col = _for_callers(_sparse.column_indices(self._matrix))
        return self._col

    def coo(self) -> tuple[Tensor, Tensor]:
        """`row` and `col`."""
        return self.row, self.col

    @property
    def coords(self) -> tuple[Tensor, Tensor]:
        return self.coo()

    def indices(self) -> Tensor:
        """`row` above `col`."""
        return asarray(stack(self._stored_indices()), dtype=int64)

    def _compressed(
        self, compress: Callable[[_sparse.Matrix], tuple[Tensor, Tensor, Tensor]]
    ) -> tuple[Tensor, Tensor, Tensor]:
        pointers, indices, places = compress(
            _sparse.with_values(self._matrix, arange(self.nnz, device=self.device))
        )
        return _for_callers(pointers), _for_callers(indices), places

    def csr(self) -> tuple[Tensor, Tensor, Tensor]:
        """The row pointers, the columns, and the index in `val` of each entry."""
        return self._compressed(_sparse.to_csr)

    def csc(self) -> tuple[Tensor, Tensor, Tensor]:
        """The column pointers, the rows, and the index in `val` of each entry."""
        return self._compressed(_sparse.to_csc)

    def to_dense(self) -> Tensor:
        """Duplicates are summed."""
        return _sparse.to_dense(self._matrix)

    toarray = todense = to_dense

    def tocoo(self) -> SparseMatrix:
        """The matrix itself, which serves as every format."""
        return self

    def tocsr(self) -> SparseMatrix:
        """As coalesce, but the values are always a copy."""
        return self.coalesce().copy()

    def tocsc(self) -> SparseMatrix:
        """As tocsr, but column by column."""
        return self.T.tocsr().T

    def to(self, device: str | DType | None = None, dtype: DType | None = None) -> SparseMatrix:
        """The same pattern, with the values moved or converted. A dtype may also come first."""
        if isinstance(device, DType):
            return self.to(None, device)
        return self._with(asarray(self.val, dtype=dtype, device=device))

    def cpu(self) -> SparseMatrix:
        return self.to("cpu")

    def cuda(self) -> SparseMatrix:
        return self.to("cuda")

    def float(self) -> SparseMatrix:
        return self.to(dtype=float32)

    def double(self) -> SparseMatrix:
        return self.to(dtype=float64)

    def int(self) -> SparseMatrix:
        return self.to(dtype=int32)

    def long(self) -> SparseMatrix:
        return self.to(dtype=int64)

    def transpose(self) -> SparseMatrix:
        """Swaps rows and columns, and copies nothing."""
        return SparseMatrix(_sparse.transpose(self._matrix))

    t = transpose

    @property
    def T(self) -> SparseMatrix:
        return self.transpose()

    def has_duplicate(self) -> bool:
        """Whether two entries share a position."""
        return _sparse.has_duplicates(self._matrix)

    def is_diag(self) -> bool:
        """Whether the entries are those of the main diagonal, each once."""
        row, col = self._stored_indices()
        return self.nnz == min(self.shape) and bool(all_true(row == col)) and not self.has_duplicate()

    def nonzero(self) -> tuple[Tensor, Tensor]:
        """The rows and columns of the elements that are not zero, row-major."""
        return self.coalesce().drop_zeros().coo()

    def __getitem__(self, key: Any) -> Any:
        """As for SciPy's sparse arrays: a SparseMatrix, a SparseVector, or a Tensor of single elements."""
        (rows, columns), new_axes = read_key(key, self.shape)
        return _sparse_vector.wrap_selection(select(self._matrix, rows, columns, new_axes))

    def __iter__(self) -> Iterator[_sparse_vector.SparseVector]:
        return (self[row] for row in range(self.shape[0]))

    def diagonal(self, k: builtins.int = 0) -> Tensor:
        """The elements along the diagonal `k` places above the main one."""
        return _sparse.diagonal(self._matrix, k)

    def trace(self, offset: builtins.int = 0) -> Tensor:
        """The sum of that diagonal."""
        return self.diagonal(offset).sum(0)

    def neg(self) -> SparseMatrix:
        return -self

    def inv(self) -> SparseMatrix:
        """The inverse of a square diagonal matrix."""
        return SparseMatrix(_sparse.invert_diagonal(self._matrix))

    def multiply(self, other: SparseMatrix | TensorLike) -> SparseMatrix:
        """Element by element, as `*`, but also by a dense matrix of the same shape."""
        if not is_dense(other) or asarray(other).shape != self.shape or 1 in self.shape:
            return self * other
        factors = asarray(other)[self._stored_indices()]
        return self._with(self.val * (factors if self.val.ndim == 1 else factors[:, None]))

    @overload
    def __matmul__(self, other: SparseMatrix) -> SparseMatrix: ...
    @overload
    def __matmul__(self, other: _sparse_vector.SparseVector) -> _sparse_vector.SparseVector: ...
    @overload
    def __matmul__(self, other: TensorLike) -> Tensor: ...
    def __matmul__(self, other: SparseMatrix | _sparse_vector.SparseVector | TensorLike) -> Any:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(_sparse.spspmm(self._matrix, other._matrix))
        if isinstance(other, _sparse_vector.SparseVector):
            return other @ self.T
        return (_sparse.bspmm if asarray(other).ndim == 3 else _sparse.spmm)(self._matrix, other)

    dot = __matmul__

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return _sparse.matmul_sparse(other, self._matrix)

    def reduce(self, dim: Ints | None = None, rtype: str = "sum", *, axis: Ints | None = None) -> Tensor:
        """Reduces the stored entries of each column (dim or axis 0), of each row (1), or all of them."""
        if rtype not in _REDUCTIONS:
            raise ValueError(f"rtype must be one of {', '.join(_REDUCTIONS)}, got {rtype!r}")
        return _REDUCTIONS[rtype](self._matrix, _one_axis(dim, axis))

    def sum(self, dim: Ints | None = None, *, axis: Ints | None = None) -> Tensor:
        return self.reduce(dim, "sum", axis=axis)

    def smax(self, dim: Ints | None = None, *, axis: Ints | None = None) -> Tensor:
        return self.reduce(dim, "smax", axis=axis)

    def smin(self, dim: Ints | None = None, *, axis: Ints | None = None) -> Tensor:
        return self.reduce(dim, "smin", axis=axis)

    def smean(self, dim: Ints | None = None, *, axis: Ints | None = None) -> Tensor:
        return self.reduce(dim, "smean", axis=axis)

    def sprod(self, dim: Ints | None = None, *, axis: Ints | None = None) -> Tensor:
        return self.reduce(dim, "sprod", axis=axis)

    def max(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not, as in SciPy. smax sees only the stored ones."""
        return _sparse.max_with_zeros(self._matrix, axis)

    def min(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not, as in SciPy. smin sees only the stored ones."""
        return _sparse.min_with_zeros(self._matrix, axis)

    def mean(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not, as in SciPy. smean sees only the stored ones."""
        return _sparse.mean_with_zeros(self._matrix, axis)

    def _index_of(self, extreme: str, axis: builtins.int | None) -> Tensor:
        if axis is not None:
            return getattr(_sparse, f"arg{extreme}")(self._matrix, axis)  # type: ignore[no-any-return]
        row = getattr(getattr(self, extreme)(1), f"arg{extreme}")().item()
        return asarray(row * self.shape[1] + self[row : row + 1]._index_of(extreme, 1).item(), dtype=int64)

    def argmax(self, axis: builtins.int | None = None) -> Tensor:
        """The first index of the greatest element, stored or not; without an axis, in row-major order."""
        return self._index_of("max", axis)

    def argmin(self, axis: builtins.int | None = None) -> Tensor:
        """The same for the least."""
        return self._index_of("min", axis)

    def count_nonzero(self, axis: Ints | None = None) -> Tensor:
        """How many elements are not zero, once duplicates are summed."""
        return self._eval("a != 0").sum(axis)

    def softmax(self, dim: builtins.int = 1, *, axis: builtins.int | None = None) -> SparseMatrix:
        """Over the stored entries of each row (dim or axis 1) or column (0)."""
        return SparseMatrix(_sparse.softmax(self._matrix, dim if axis is None else axis))

    def index_select(self, dim: builtins.int, index: TensorLike) -> SparseMatrix:
        """The rows (dim 0) or columns (dim 1) that `index` names, in its order."""
        return SparseMatrix(_sparse.take(self._matrix, index, dim))

    def range_select(self, dim: builtins.int, index: slice) -> SparseMatrix:
        """The rows or columns in a slice, which is read as Python reads one."""
        start, stop, step = index.indices(self.shape[dim])
        if step != 1:
            return self.index_select(dim, arange(start, stop, step, device=self.device))
        return SparseMatrix(_sparse.slice(self._matrix, dim, start, max(start, stop)))

    def sample(
        self,
        dim: builtins.int,
        fanout: builtins.int,
        ids: TensorLike | None = None,
        replace: bool = False,
        bias: bool = False,
        *,
        generator: Generator | None = None,
    ) -> SparseMatrix:
        """The rows or columns `ids`, or all, each with at most `fanout` of its entries, drawn at random.

        With `bias` the values are the weights. Without a generator, the system seeds a new one.
        """
        if generator is None:
            generator = Generator(int.from_bytes(os.urandom(8)))
        if ids is None:
            ids = arange(self.shape[dim], device=self.device)
        return SparseMatrix(_sparse.sample(generator, self._matrix, ids, dim, fanout, replace, bias))

    def compact(
        self, dim: builtins.int, leading_indices: TensorLike | None = None
    ) -> tuple[SparseMatrix, Tensor]:
        """Puts `leading_indices` first, drops other empty rows or columns, and gives the old numbering."""
        if leading_indices is None:
            leading_indices = zeros(0, dtype=int64, device=self.device)
        matrix, origins = _sparse.compact(self._matrix, dim, leading_indices)
        return SparseMatrix(matrix), origins
