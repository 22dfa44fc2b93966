"""What stands between the brackets of A[...], read as SciPy's sparse arrays read it."""

from numbers import Integral
from operator import index
from typing import Any, TypeAlias

from . import _sparse
from ._conversion import asarray
from ._core import Tensor, int64
from ._indexing import nonzero
from ._sparse_base import SparseBase, is_dense

Item: TypeAlias = int | slice | Tensor
_WHOLE = slice(None)


def _item(given: Any) -> Item:
    if type(given) is int or type(given) is slice:
        return given
    if isinstance(given, Integral) or not (is_dense(given) or isinstance(given, range)):
        if isinstance(given, bool) or not hasattr(given, "__index__"):
            raise IndexError("an index is an integer, a slice, None, ..., or an array of integers or bools")
        return index(given)
    array = asarray(given)
    if not array.size and not hasattr(given, "dtype"):
        return asarray(array, dtype=int64)
    if "int" not in array.dtype.name and (array.dtype.name != "bool" or not array.ndim):
        raise IndexError(f"an index array is of integers or bools, got {array.dtype.name} of {array.shape}")
    return array if array.ndim else index(array)


def _unmasked(mask: Any, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    if mask.dtype.name != "bool" or mask.shape != shape:
        raise IndexError(f"a mask must be bool of {shape}, got {mask.dtype.name} of {mask.shape}")
    return tuple(nonzero(mask) if isinstance(mask, Tensor) else mask.nonzero())


def read_key(key: Any, shape: tuple[int, ...]) -> tuple[list[Item], list[int]]:
    """An item for each axis, with masks as their indices; and how many items come before each None."""
    if type(key) is int:
        return [key] + [_WHOLE] * (len(shape) - 1), []
    items: list[Item] = []
    new_axes: list[int] = []
    parts = [
        each if each is None or each is ... or isinstance(each, SparseBase) else _item(each)
        for each in (key if isinstance(key, tuple) else (key,))
    ]
    widths = [
        each.ndim if _is_mask(each) else int(each is not None and each is not ...)  # type: ignore[union-attr]
        for each in parts
    ]
    unnamed = len(shape) - sum(widths)
    if unnamed < 0 or sum(each is ... for each in parts) > 1:
        raise IndexError(f"too many indices for a shape of {shape}")
    for part, width in zip(parts, widths, strict=True):
        if part is None:
            new_axes.append(len(items))
        elif part is ...:
            items += [_WHOLE] * unnamed
        elif isinstance(part, SparseBase) or _is_mask(part):
            items += _unmasked(part, shape[len(items) : len(items) + width])
        else:
            items.append(part)
    return items + [_WHOLE] * (len(shape) - len(items)), new_axes


def _is_mask(part: object) -> bool:
    return isinstance(part, SparseBase) or (isinstance(part, Tensor) and part.dtype.name == "bool")


def _rank(item: Item) -> int:
    return item.ndim if isinstance(item, Tensor) else int(isinstance(item, slice))


def _picked(matrix: _sparse.Matrix, rows: Item, columns: Item) -> Tensor | tuple[_sparse.Matrix, int]:
    ranks = _rank(rows), _rank(columns)
    if isinstance(rows, Tensor) and isinstance(columns, Tensor):
        if rows.shape[1:] == (1,) and columns.shape[:-1] in ((), (1,)):  # as from numpy.ix_
            return _sparse.submatrix(matrix, rows.ravel(), columns.ravel()), 2
    elif max(ranks) == 1:
        part = _sparse.submatrix(matrix, rows, columns)
        return part if ranks[1] else _sparse.transpose(part), sum(ranks)
    if isinstance(rows, slice) or isinstance(columns, slice) or max(ranks) > 2:
        raise IndexError("the result would have more than two axes")
    elements = _sparse.elements(matrix, rows, columns)
    return (_sparse.from_dense(elements), 2) if max(ranks) == 2 else elements


def select(
    matrix: _sparse.Matrix, rows: Item, columns: Item, new_axes: list[int]
) -> Tensor | tuple[_sparse.Matrix, int]:
    """Dense elements, or a sparse result and its rank. A vector lies along a row."""
    picked = _picked(matrix, rows, columns)
    if not new_axes:
        return picked
    if isinstance(picked, Tensor) or picked[1] + len(new_axes) > 2:
        raise IndexError("None can only make a matrix of a row or a column")
    comes_first = new_axes[0] <= (0 if _rank(rows) else 1)
    return picked[0] if comes_first else _sparse.transpose(picked[0]), 2
