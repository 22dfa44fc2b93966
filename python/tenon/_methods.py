"""NumPy's methods on a Tensor. Each hands its arguments to the functions; _core.pyi has their types.

A call that PyTorch would take in another sense is refused, wherever NumPy has a second way to spell it.
"""

from collections.abc import Callable
from functools import wraps
from operator import index
from types import EllipsisType, FunctionType
from typing import Any, Literal, Never, SupportsIndex

from ._arrange import repeat
from ._axis import cumulative_prod, cumulative_sum
from ._conversion import asarray, astype, contiguous, copy
from ._core import Tensor
from ._elementwise import clip, conj, imag, multiply, real, round
from ._gradients import detach
from ._indexing import take
from ._linalg import diagonal, trace
from ._products import matmul, tensordot
from ._reductions import all, any, max, mean, min, prod, std, sum, var
from ._sorting import argmax, argmin, argsort, searchsorted
from ._typing import DTypeLike, Ints, TensorLike
from ._views import broadcast_to, moveaxis, permute_dims, reshape, squeeze

# These take what the method takes, after the tensor.
_SAME: list[Callable[..., Tensor]] = [sum, prod, min, max, all, any, argmin, argmax, argsort, take]
_SAME += [astype, copy, contiguous, detach, clip, round, conj]


def _as_method(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(function)
    def method(self: Tensor, /, *args: Any, **keywords: Any) -> Tensor:
        return function(self, *args, **keywords)

    return method


def _cast(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else astype(x, dtype, copy=False)


def _along(x: Tensor, axis: SupportsIndex | None) -> Tensor:
    return reshape(x, -1) if axis is None else x


def _read_only(x: Tensor) -> Tensor:
    """For a copy that looks like a view, since a write to it would be lost. Any broadcast is read-only."""
    return broadcast_to(x, (2, *x.shape))[0]


class _Adapted:
    """The methods whose arguments are not those of a function."""

    def mean(
        self: Any, axis: Ints | None = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
    ) -> Tensor:
        """As tenon.mean, in `dtype` if one is given."""
        return _cast(mean(_cast(self, dtype), axis, keepdims=keepdims), dtype)

    def var(
        self: Any,
        axis: Ints | None = None,
        *,
        dtype: DTypeLike | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """As tenon.var. The divisor is the count less `ddof`, which is 0 as in NumPy, and not PyTorch's 1."""
        return _cast(var(_cast(self, dtype), axis, correction=ddof, keepdims=keepdims), dtype)

    def std(
        self: Any,
        axis: Ints | None = None,
        *,
        dtype: DTypeLike | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """The square root of var."""
        return _cast(std(_cast(self, dtype), axis, correction=ddof, keepdims=keepdims), dtype)

    def cumsum(self: Any, axis: SupportsIndex | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
        """Running sums along an axis; with None, of the flattened tensor."""
        return cumulative_sum(_along(self, axis), axis, dtype=dtype)

    def cumprod(self: Any, axis: SupportsIndex | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
        """Running products along an axis; with None, of the flattened tensor."""
        return cumulative_prod(_along(self, axis), axis, dtype=dtype)

    def reshape(self: Any, shape: Ints, /, *sizes: Any, order: str = "C", copy: bool | None = None) -> Tensor:
        """As tenon.reshape. The sizes may also be given one by one."""
        if order != "C":
            raise ValueError(f"order must be 'C', got {order!r}; for 'F', transpose before and after")
        return reshape(self, (shape, *sizes) if sizes else shape, copy=copy)  # type: ignore[arg-type]

    def ravel(self: Any) -> Tensor:
        """The elements as a vector, which is a view if the tensor is contiguous."""
        return reshape(contiguous(self), -1)

    def flatten(self: Any) -> Tensor:
        """A copy of the elements, as a vector."""
        return reshape(self, -1, copy=True)

    def squeeze(self: Any, axis: Ints | None = None) -> Tensor:
        """A view without these axes of size 1; with None, without any."""
        return squeeze(self, axis)

    def transpose(self: Any, *axes: Any) -> Tensor:
        """A view with all the axes in this order, as permute_dims gives; with none, in reverse order."""
        if len(axes) == 2 and (self.ndim != 2 or axes[0] in (0, -2)):
            raise ValueError(
                f"transpose{axes} orders all {self.ndim} axes in NumPy, and swaps two in PyTorch; "
                "give the order as a tuple, or use swapaxes"
            )
        order = axes[0] if len(axes) == 1 else axes or None
        return permute_dims(self, range(self.ndim)[::-1] if order is None else order)

    def swapaxes(self: Any, axis1: SupportsIndex, axis2: SupportsIndex, /) -> Tensor:
        """A view in which two axes have changed places."""
        if axis1 in (axis2, index(axis2) + self.ndim, index(axis2) - self.ndim):
            return moveaxis(self, axis1, axis2)
        return moveaxis(self, (axis1, axis2), (axis2, axis1))

    def repeat(
        self: Any, repeats: TensorLike, *refused: Never, axis: SupportsIndex | EllipsisType | None = ...
    ) -> Tensor:
        """As tenon.repeat. The axis must be named, even if it is None, since PyTorch's method would tile."""
        if refused or axis is ...:
            raise TypeError(
                "repeat needs axis= by name, even if it is None, to repeat each slice as NumPy does; "
                "PyTorch's repeat is tenon.tile"
            )
        return repeat(self, repeats, axis)

    def diagonal(self: Any, offset: int = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1) -> Tensor:
        """As linalg.diagonal, but by default over the first two axes. The diagonal becomes the last."""
        return diagonal(moveaxis(self, (axis1, axis2), (-2, -1)), offset=offset)

    def trace(
        self: Any,
        offset: int = 0,
        axis1: SupportsIndex = 0,
        axis2: SupportsIndex = 1,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """The sum along `diagonal`."""
        return trace(moveaxis(self, (axis1, axis2), (-2, -1)), offset=offset, dtype=dtype)

    def searchsorted(
        self: Any, v: TensorLike, /, side: Literal["left", "right"] = "left", sorter: TensorLike | None = None
    ) -> Tensor:
        """Where to insert each of `v` into this ascending vector."""
        return searchsorted(self, v, side=side, sorter=sorter)

    def dot(self: Any, other: TensorLike, /) -> Tensor:
        """Sums products over the last axis and the last but one of `other`. A number multiplies."""
        rank = asarray(other).ndim
        if not rank or not self.ndim:
            return multiply(self, other)
        return matmul(self, other) if rank <= 2 else tensordot(self, other, (-1, -2))

    def fill(self: Any, value: TensorLike, /) -> None:
        """Assigns `value` to every element."""
        self[...] = value

    def numpy(self: Any) -> Any:
        """A NumPy array over the same memory, as numpy.asarray gives."""
        return self.__array__()

    def tobytes(self: Any) -> bytes:
        """The elements' bytes, in row-major order."""
        return memoryview(self).tobytes()

    def __round__(self: Any, ndigits: SupportsIndex | None = None, /) -> Tensor:
        """As tenon.round."""
        return round(self, 0 if ndigits is None else ndigits)

    @property
    def real(self: Any) -> Tensor:
        """A read-only copy of the real parts; a tensor that is not complex is its own."""
        return _read_only(real(self)) if self.dtype.name.startswith("complex") else asarray(self)

    @property
    def imag(self: Any) -> Tensor:
        """A read-only copy of the imaginary parts."""
        return _read_only(imag(self))

    @property
    def itemsize(self: Any) -> int:
        """The bytes in one element."""
        return int(self.dtype.itemsize)


for _function in _SAME:
    setattr(Tensor, _function.__name__, _as_method(_function))
for _name, _member in vars(_Adapted).items():
    if isinstance(_member, FunctionType):
        _member.__qualname__ = f"Tensor.{_name}"
    if isinstance(_member, FunctionType | property):
        setattr(Tensor, _name, _member)
