"""What sparse matrices and their rows share: stored values, and work on each element."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, Never, Self, TypeGuard, TypeVar

from . import _elementwise, _sparse
from ._conversion import asarray
from ._core import DType, Tensor
from ._peers import _own_function
from ._typing import DTypeLike, TensorLike

_Sparse = TypeVar("_Sparse", bound="SparseBase")

# The method that each of NumPy's binary ufuncs stands for, with a sparse operand first and second.
_UFUNC_METHODS = {
    "add": ("__add__", "__radd__"),
    "subtract": ("__sub__", "__rsub__"),
    "multiply": ("__mul__", "__rmul__"),
    "divide": ("__truediv__", None),
    "power": ("power", None),
    "matmul": ("__matmul__", "__rmatmul__"),
    "maximum": ("maximum", "maximum"),
    "minimum": ("minimum", "minimum"),
    "equal": ("__eq__", "__eq__"),
    "not_equal": ("__ne__", "__ne__"),
    "less": ("__lt__", "__gt__"),
    "less_equal": ("__le__", "__ge__"),
    "greater": ("__gt__", "__lt__"),
    "greater_equal": ("__ge__", "__le__"),
}
_FUNCTIONS_AS_METHODS = {"sum", "mean", "max", "min", "argmax", "argmin", "count_nonzero", "nonzero"}
_FUNCTIONS_AS_METHODS |= {"diagonal", "trace", "dot"}
_INSTEAD = {
    "eliminate_zeros": "a pattern never changes; write A = A.drop_zeros()",
    "sum_duplicates": "a pattern never changes; write A = A.coalesce()",
    "sort_indices": "a pattern never changes; write A = A.coalesce()",
    "setdiag": "a pattern never changes; write A = A + diags(d - A.diagonal())",
    "tolil": "a pattern never changes; gather the entries, and then call from_coo",
    "todok": "a pattern never changes; gather the entries, and then call from_coo",
    "indptr": "A.csr() gives the pointers, the columns and the indices of the values",
    "reshape": "v[None] makes a row of a vector, and v[:, None] a column; otherwise use from_coo",
    "size": "write A.nnz",
    "A": "write A.toarray()",
    "getrow": "write A[i]",
    "getcol": "write A[:, j]",
    "getnnz": "write A.nnz or A.count_nonzero(axis)",
}


def is_scalar(x: object) -> TypeGuard[TensorLike]:
    return isinstance(x, int | float) or getattr(x, "ndim", None) == 0


def is_dense(x: object) -> TypeGuard[TensorLike]:
    return isinstance(x, list | tuple) or hasattr(x, "__dlpack__") or hasattr(x, "__array__")


def _has_elements(x: object) -> bool:
    """Whether a comparison with `x` is meant element by element, and so must not fall back on identity."""
    return is_scalar(x) or is_dense(x) or hasattr(x, "toarray")


def _applying(formula: str) -> Callable[[_Sparse], _Sparse]:
    def method(self: _Sparse) -> _Sparse:
        return self._eval(formula)

    method.__doc__ = f"{formula} of each element. Duplicates are summed first."
    return method


def _combining(formula: str, *, drops_zeros: bool) -> Callable[[_Sparse, _Sparse | TensorLike], _Sparse]:
    def method(self: _Sparse, other: _Sparse | TensorLike) -> _Sparse:
        result = self._eval(formula, other)
        return result.drop_zeros() if drops_zeros else result

    method.__doc__ = f"{formula} of each element, where b is a number or sparse. Duplicates are summed first."
    return method


class SparseBase:
    """Holds a matrix of the library's. A vector is a matrix of one row."""

    __slots__ = ("__weakref__", "_matrix")
    __array_priority__ = 100  # masked arrays go by this alone
    ndim: ClassVar[int]

    def __init__(self, matrix: _sparse.Matrix) -> None:
        if not isinstance(matrix, _sparse.Matrix):
            raise TypeError("make a SparseMatrix with from_coo, from_dense, from_scipy or their kin")
        self._matrix = matrix

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Never:
            advice = f": {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise AttributeError(f"a {type(self).__name__} has no {name!r}{advice}")

    def __setitem__(self, key: Never, value: Never) -> None:
        raise TypeError("a sparse pattern never changes; write to A.val, or add a matrix of the new entries")

    def __bool__(self) -> bool:
        if self.dtype.name == "bool":
            raise ValueError("the truth of sparse bools is ambiguous; ask count_nonzero()")
        return True

    @property
    def val(self) -> Tensor:
        """The matrix's own values, in stored order."""
        return _sparse.values(self._matrix)

    @property
    def data(self) -> Tensor:
        """SciPy's name for `val`. Assigning to it gives this object other values, and changes no other."""
        return self.val

    @data.setter
    def data(self, values: TensorLike) -> None:
        self._matrix = _sparse.with_values(self._matrix, values)

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros and duplicates included."""
        return self.val.shape[0]

    @property
    def dtype(self) -> DType:
        return self.val.dtype

    @property
    def device(self) -> str:
        return self.val.device

    def _with(self, values: TensorLike) -> Self:
        return type(self)(_sparse.with_values(self._matrix, values))

    def _distinct(self) -> Self:
        return self.coalesce() if _sparse.has_duplicates(self._matrix) else self

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Self:
        """In another dtype. As in SciPy, duplicates are summed first."""
        distinct = self._distinct()
        return distinct._with(asarray(distinct.val, dtype=dtype, copy=copy or None))

    def copy(self) -> Self:
        """The same pattern, with a copy of the values."""
        return self._with(self.val.copy())

    def coalesce(self) -> Self:
        """One entry for each position, row-major, with duplicates summed."""
        return type(self)(_sparse.coalesce(self._matrix))

    def drop_zeros(self) -> Self:
        """Without the entries that are zero."""
        return type(self)(_sparse.drop_zeros(self._matrix))

    def _is_alike(self, other: object) -> TypeGuard[Self]:
        return isinstance(other, SparseBase) and other.ndim == self.ndim

    def _are_bools(self, other: object) -> bool:
        return self._is_alike(other) and self.dtype.name == other.dtype.name == "bool"

    def _eval(self, formula: str, other: object = None, /, **numbers: TensorLike) -> Self:
        if self._is_alike(other):
            return type(self)(_sparse.eval(formula, self._matrix, other._matrix, **numbers))
        if is_scalar(other):
            numbers["b"] = other
        elif other is not None:
            raise TypeError(f"expected a number or a {type(self).__name__}, got {type(other).__name__}")
        return type(self)(_sparse.eval(formula, self._matrix, None, **numbers))

    __abs__ = _applying("abs(a)")
    sign = _applying("sign(a)")
    ceil = _applying("ceil(a)")
    floor = _applying("floor(a)")
    rint = _applying("round(a)")
    trunc = _applying("trunc(a)")
    sqrt = _applying("sqrt(a)")
    expm1 = _applying("expm1(a)")
    log1p = _applying("log1p(a)")
    sin = _applying("sin(a)")
    tan = _applying("tan(a)")
    arcsin = _applying("asin(a)")
    arctan = _applying("atan(a)")
    sinh = _applying("sinh(a)")
    tanh = _applying("tanh(a)")
    arcsinh = _applying("asinh(a)")
    arctanh = _applying("atanh(a)")
    deg2rad = _applying(f"a * {math.pi / 180}")
    rad2deg = _applying(f"a * {180 / math.pi}")
    power = _combining("a ** b", drops_zeros=False)
    maximum = _combining("maximum(a, b)", drops_zeros=False)
    minimum = _combining("minimum(a, b)", drops_zeros=False)
    # Only what is true is stored, so that (A != B).nnz counts the differences.
    __lt__ = _combining("a < b", drops_zeros=True)
    __le__ = _combining("a <= b", drops_zeros=True)
    __gt__ = _combining("a > b", drops_zeros=True)
    __ge__ = _combining("a >= b", drops_zeros=True)
    __and__ = _combining("a & b", drops_zeros=True)
    __or__ = _combining("a | b", drops_zeros=True)
    __xor__ = _combining("a ^ b", drops_zeros=True)

    def __eq__(self, other: object) -> Any:
        """Element by element, with a number. A matrix is equal to itself, as a weak key must be."""
        if other is self:
            return True
        if self._is_alike(other):
            raise ValueError("A == B would be dense; write (A != B).nnz == 0, or A is B")
        return self._eval("a == b", other).drop_zeros() if _has_elements(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        """Element by element, with a number or another matrix."""
        return self._eval("a != b", other).drop_zeros() if _has_elements(other) else NotImplemented

    __hash__ = object.__hash__

    def __round__(self, ndigits: int = 0) -> Self:
        distinct = self._distinct()
        return distinct._with(_elementwise.round(distinct.val, ndigits))

    def __neg__(self) -> Self:
        return type(self)(_sparse.negative(self._matrix))

    def __add__(self, other: Self | int) -> Self:
        """Of numbers, only 0 can be added, which is what Python's sum starts from."""
        if self._are_bools(other):
            return self._eval("a | b", other)
        if self._is_alike(other):
            return type(self)(_sparse.add(self._matrix, other._matrix))
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    __radd__ = __add__

    def __sub__(self, other: Self) -> Self:
        if not self._is_alike(other):
            return NotImplemented
        return type(self)(_sparse.subtract(self._matrix, other._matrix))

    def _scaled(self, sign: str, name: str, other: object) -> Any:
        if self._is_alike(other):
            return type(self)(getattr(_sparse, name)(self._matrix, other._matrix))
        if is_scalar(other):
            return type(self)(getattr(_sparse, f"{name}_scalar")(self._matrix, other))
        if not is_dense(other):
            return NotImplemented
        shape = asarray(other).shape
        if len(shape) > self.ndim or (len(shape) == 2 and 1 not in shape):
            raise TypeError(
                f"unsupported operand for {sign}: a dense one of {shape} is neither a row nor a column; "
                "use A @ X for a matrix product, or A.multiply(X) for each element's"
            )
        return type(self)(getattr(_sparse, f"{name}_vector")(self._matrix, other))

    def __mul__(self, other: Self | TensorLike) -> Self:
        """Element by element: by a number, a dense row or column, or another matrix."""
        if self._are_bools(other):
            return self._eval("a & b", other).drop_zeros()
        return self._scaled("*", "multiply", other)  # type: ignore[no-any-return]

    __rmul__ = __mul__

    def __truediv__(self, other: Self | TensorLike) -> Self:
        """Each stored entry, by a number, a dense row or column, or a matrix with the same positions."""
        return self._scaled("/", "divide", other)  # type: ignore[no-any-return]

    def __pow__(self, other: TensorLike) -> Self:
        """Each stored entry by itself, as in DGL. The method `power` is SciPy's."""
        if not is_scalar(other):
            return NotImplemented
        return type(self)(_sparse.pow_scalar(self._matrix, other))

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **keywords: Any) -> Any:
        name, result = ufunc.__name__, NotImplemented
        if method == "__call__" and not keywords and len(inputs) == 1:
            if name in ("deg2rad", "rad2deg"):
                return getattr(self, name)()
            if own := _own_function(name):
                return self._eval(f"{own.__name__}(a)")
        elif method == "__call__" and not keywords and name in _UFUNC_METHODS:
            is_second = inputs[0] is not self
            if own := getattr(self, _UFUNC_METHODS[name][is_second] or "", None):
                result = own(inputs[not is_second])
        if result is NotImplemented:
            raise TypeError(
                f"unsupported operand for NumPy's {name}: a sparse one; convert it with toarray()"
            )
        return result

    def __array_function__(
        self, func: Any, types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any], /
    ) -> Any:
        name = func.__name__
        if args and args[0] is self and name in ("shape", "ndim"):
            return getattr(self, name)
        if args and args[0] is self and name in _FUNCTIONS_AS_METHODS and hasattr(self, name):
            return getattr(self, name)(*args[1:], **kwargs)
        raise TypeError(
            f"NumPy's {name} takes nothing sparse; use tenon.sparse, or convert it with toarray()"
        )
