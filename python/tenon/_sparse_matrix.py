"""The class of tenon.sparse's matrices."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable
from textwrap import indent
from typing import TypeGuard, overload

from . import _sparse
from ._arrange import stack
from ._conversion import asarray
from ._core import DType, Tensor, float32, float64, int32, int64
from ._creation import arange, zeros
from ._random import Generator
from ._reductions import all as all_true
from ._typing import TensorLike
from ._views import broadcast_to

_REDUCTIONS = {
    "sum": _sparse.sum,
    "smax": _sparse.max,
    "smin": _sparse.min,
    "smean": _sparse.mean,
    "sprod": _sparse.prod,
}


def _is_scalar(x: object) -> TypeGuard[TensorLike]:
    return isinstance(x, int | float) or getattr(x, "ndim", None) == 0


def _unpickle(row: Tensor, col: Tensor, val: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    return SparseMatrix(_sparse.from_coo(row, col, val, shape))


def _for_callers(indices: Tensor) -> Tensor:
    """An int64 copy, so that no arithmetic wraps and no writer spoils the pattern. A repeat is read-only."""
    return broadcast_to(asarray(indices, dtype=int64, copy=True), (2, indices.size))[0]


def unwrap(matrix: SparseMatrix) -> _sparse.Matrix:
    if not isinstance(matrix, SparseMatrix):
        raise TypeError(f"expected a SparseMatrix, got {type(matrix).__name__}")
    return matrix._matrix


class SparseMatrix:
    """An immutable pattern with a value or a vector for each entry. from_coo and its kin make one."""

    __module__ = "tenon.sparse"
    __slots__ = ("__weakref__", "_col", "_matrix", "_row")
    __array_ufunc__ = None  # so that NumPy leaves `scalar * matrix` to us

    def __init__(self, matrix: _sparse.Matrix) -> None:
        if not isinstance(matrix, _sparse.Matrix):
            raise TypeError("make a SparseMatrix with from_coo, from_dense, from_scipy or their kin")
        self._matrix = matrix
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
    def val(self) -> Tensor:
        """The matrix's own values, in stored order."""
        return _sparse.values(self._matrix)

    @property
    def nnz(self) -> builtins.int:
        """The number of stored entries, zeros and duplicates included."""
        return self.val.shape[0]

    @property
    def dtype(self) -> DType:
        return self.val.dtype

    @property
    def device(self) -> str:
        return self.val.device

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
        """The row pointers, the columns, and the place in `val` of each entry."""
        return self._compressed(_sparse.to_csr)

    def csc(self) -> tuple[Tensor, Tensor, Tensor]:
        """The column pointers, the rows, and the place in `val` of each entry."""
        return self._compressed(_sparse.to_csc)

    def to_dense(self) -> Tensor:
        """Duplicates are summed."""
        return _sparse.to_dense(self._matrix)

    def to(self, device: str | DType | None = None, dtype: DType | None = None) -> SparseMatrix:
        """The same pattern, with the values moved or converted. A dtype may also come first."""
        if isinstance(device, DType):
            return self.to(None, device)
        return SparseMatrix(_sparse.with_values(self._matrix, asarray(self.val, dtype=dtype, device=device)))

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

    def coalesce(self) -> SparseMatrix:
        """One entry for each position, row-major, with duplicates summed."""
        return SparseMatrix(_sparse.coalesce(self._matrix))

    def drop_zeros(self) -> SparseMatrix:
        """Without the entries that are zero."""
        return SparseMatrix(_sparse.drop_zeros(self._matrix))

    def neg(self) -> SparseMatrix:
        return SparseMatrix(_sparse.negative(self._matrix))

    __neg__ = neg

    def inv(self) -> SparseMatrix:
        """The inverse of a square diagonal matrix."""
        return SparseMatrix(_sparse.invert_diagonal(self._matrix))

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        if not isinstance(other, SparseMatrix):
            return NotImplemented
        return SparseMatrix(_sparse.add(self._matrix, other._matrix))

    def __sub__(self, other: SparseMatrix) -> SparseMatrix:
        if not isinstance(other, SparseMatrix):
            return NotImplemented
        return SparseMatrix(_sparse.subtract(self._matrix, other._matrix))

    def __mul__(self, other: SparseMatrix | TensorLike) -> SparseMatrix:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(_sparse.multiply(self._matrix, other._matrix))
        if not _is_scalar(other):
            return NotImplemented
        return SparseMatrix(_sparse.multiply_scalar(self._matrix, other))

    __rmul__ = __mul__

    def __truediv__(self, other: SparseMatrix | TensorLike) -> SparseMatrix:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(_sparse.divide(self._matrix, other._matrix))
        if not _is_scalar(other):
            return NotImplemented
        return SparseMatrix(_sparse.divide_scalar(self._matrix, other))

    def __pow__(self, other: TensorLike) -> SparseMatrix:
        if not _is_scalar(other):
            return NotImplemented
        return SparseMatrix(_sparse.pow_scalar(self._matrix, other))

    @overload
    def __matmul__(self, other: SparseMatrix) -> SparseMatrix: ...
    @overload
    def __matmul__(self, other: TensorLike) -> Tensor: ...
    def __matmul__(self, other: SparseMatrix | TensorLike) -> SparseMatrix | Tensor:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(_sparse.spspmm(self._matrix, other._matrix))
        return (_sparse.bspmm if asarray(other).ndim == 3 else _sparse.spmm)(self._matrix, other)

    def reduce(self, dim: builtins.int | None = None, rtype: str = "sum") -> Tensor:
        """Reduces the stored entries of each column (dim 0), of each row (dim 1), or all of them."""
        if rtype not in _REDUCTIONS:
            raise ValueError(f"rtype must be one of {', '.join(_REDUCTIONS)}, got {rtype!r}")
        return _REDUCTIONS[rtype](self._matrix, dim)

    def sum(self, dim: builtins.int | None = None) -> Tensor:
        return self.reduce(dim, "sum")

    def smax(self, dim: builtins.int | None = None) -> Tensor:
        return self.reduce(dim, "smax")

    def smin(self, dim: builtins.int | None = None) -> Tensor:
        return self.reduce(dim, "smin")

    def smean(self, dim: builtins.int | None = None) -> Tensor:
        return self.reduce(dim, "smean")

    def sprod(self, dim: builtins.int | None = None) -> Tensor:
        return self.reduce(dim, "sprod")

    def softmax(self, dim: builtins.int = 1) -> SparseMatrix:
        """Over the stored entries of each row (dim 1) or column (dim 0)."""
        return SparseMatrix(_sparse.softmax(self._matrix, dim))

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
