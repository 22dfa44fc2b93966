"""A row or a column of a sparse matrix, as A[i] and A[:, j] give."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from . import _sparse, _sparse_matrix
from ._conversion import asarray
from ._core import Tensor
from ._creation import arange
from ._sparse_base import SparseBase, is_dense
from ._sparse_index import read_key, select
from ._typing import Ints, TensorLike


def wrap_selection(picked: Tensor | tuple[_sparse.Matrix, int]) -> Any:
    if isinstance(picked, Tensor):
        return picked
    return (SparseVector if picked[1] == 1 else _sparse_matrix.SparseMatrix)(picked[0])


class SparseVector(SparseBase):
    """A sparse array with one axis. v[None] is the matrix of one row, and v[:, None] of one column."""

    __module__ = "tenon.sparse"
    __slots__ = ()
    ndim = 1

    def _row(self) -> _sparse_matrix.SparseMatrix:
        return _sparse_matrix.SparseMatrix(self._matrix)

    def __repr__(self) -> str:
        return f"SparseVector(col={self.col!r}, val={self.val!r}, shape={self.shape}, nnz={self.nnz})"

    def __bool__(self) -> bool:
        raise ValueError("the truth of a sparse vector is ambiguous; ask count_nonzero()")

    def __reduce__(self) -> tuple[Callable[..., SparseVector], tuple[object, ...]]:
        return _unpickle, (self._row(),)

    @property
    def shape(self) -> tuple[int]:
        return (_sparse.shape(self._matrix)[1],)

    @property
    def col(self) -> Tensor:
        """Each entry's index, as read-only int64."""
        return self._row().col

    indices = col

    @property
    def coords(self) -> tuple[Tensor]:
        return (self.col,)

    @property
    def T(self) -> SparseVector:
        return self

    def to_dense(self) -> Tensor:
        """Duplicates are summed."""
        return _sparse.to_dense(self._matrix)[0]

    toarray = todense = to_dense

    def nonzero(self) -> tuple[Tensor]:
        """The indices of the elements that are not zero, in order."""
        return (self._row().nonzero()[1],)

    def __getitem__(self, key: Any) -> Any:
        (item,), new_axes = read_key(key, self.shape)
        return wrap_selection(select(self._matrix, 0, item, [place + 1 for place in new_axes]))

    def __iter__(self) -> Iterator[Tensor]:
        return (self[place] for place in range(self.shape[0]))

    def multiply(self, other: SparseVector | TensorLike) -> SparseVector:
        """Element by element."""
        return self * other

    def __matmul__(self, other: SparseVector | _sparse_matrix.SparseMatrix | TensorLike) -> Any:
        if isinstance(other, SparseVector):
            return (self @ other._row().T).to_dense()[0]
        if isinstance(other, _sparse_matrix.SparseMatrix):
            if self.shape[0] != other.shape[0]:
                raise ValueError(f"inner sizes differ: {self.shape} and {other.shape}")
            # Only the rows that it names are read, so that a loop does not pay for all of them each time.
            weights = _sparse.from_csr([0, self.nnz], arange(self.nnz), self.val, (1, self.nnz))
            return SparseVector(_sparse.spspmm(weights, _sparse.take(other._matrix, self.col, 0)))
        return _sparse.spmm(self._matrix, other)[0]

    dot = __matmul__

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        if not is_dense(other):
            return NotImplemented
        return _sparse.matmul_sparse(other, _sparse.transpose(self._matrix))[..., 0]

    def _whole(self, axis: Ints | None) -> _sparse_matrix.SparseMatrix:
        """The matrix to reduce over all its axes, once `axis` is known to name the only one here."""
        asarray([0]).sum(axis)
        return self._row()

    def sum(self, axis: Ints | None = None) -> Tensor:
        return self._whole(axis).sum()

    def mean(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not."""
        return self._whole(axis).mean()

    def max(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not."""
        return self._whole(axis).max()

    def min(self, axis: Ints | None = None) -> Tensor:
        """Of all elements, stored or not."""
        return self._whole(axis).min()

    def argmax(self, axis: int | None = None) -> Tensor:
        return self._whole(axis).argmax()

    def argmin(self, axis: int | None = None) -> Tensor:
        return self._whole(axis).argmin()

    def count_nonzero(self, axis: Ints | None = None) -> Tensor:
        return self._whole(axis).count_nonzero()


def _unpickle(row: _sparse_matrix.SparseMatrix) -> SparseVector:
    return SparseVector(row._matrix)
