"""What the array API standard lets a program ask about dtypes and devices."""

import sys
from contextlib import suppress
from typing import NamedTuple

from . import _core
from ._conversion import _promote
from ._core import DType, Tensor
from ._system import cuda_count
from ._typing import DTypeLike

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

Kind = DTypeLike | tuple[DTypeLike, ...]

_ALL = tuple(value for value in vars(_core).values() if isinstance(value, DType))
_SIGNED, _UNSIGNED, _FLOATS = (
    tuple(dtype for dtype in _ALL if dtype.name.startswith(word))
    for word in ("int", "uint", ("float", "bfloat"))
)
_PARTS = {_core.complex64: _core.float32, _core.complex128: _core.float64}
_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (_core.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": (*_SIGNED, *_UNSIGNED),
    "real floating": _FLOATS,
    "complex floating": tuple(_PARTS),
    "numeric": (*_SIGNED, *_UNSIGNED, *_FLOATS, *_PARTS),
}
_STANDARD = (_core.bool, *_SIGNED, *_UNSIGNED, _core.float32, _core.float64, *_PARTS)


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


_NAMED = {dtype.name: dtype for dtype in _ALL}
_PYTHON_NAMES = {"int": "int64", "float": "float64", "complex": "complex128"}


def translate(value: object) -> DType | None:
    """The dtype that a name, one of Python's types, or one of NumPy's types or dtypes stands for."""
    if isinstance(value, DType):
        return value
    if isinstance(value, type) and value.__module__ == "builtins":
        value = value.__name__
    if isinstance(value, str):
        return _NAMED.get(_PYTHON_NAMES.get(value, value))
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, type) and issubclass(value, numpy.generic):
        with suppress(TypeError):  # an abstract one, such as numpy.floating
            value = numpy.dtype(value)
    if numpy and isinstance(value, numpy.dtype) and value.isnative:
        return _NAMED.get(value.name)
    return None


def _dtype_of(value: object) -> DType:
    dtype = value.dtype if isinstance(value, Tensor) else translate(value)
    if dtype is None:
        raise TypeError(f"expected a dtype or a tensor, got {value!r}")
    return dtype


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a float dtype, or of the parts of a complex one."""
    dtype = _dtype_of(type)
    dtype = _PARTS.get(dtype, dtype)
    if dtype not in _FLOATS:
        raise ValueError(f"{dtype} is no float dtype")
    bits, fraction = 8 * dtype.itemsize, dtype._digits - 1
    bias = 2 ** (bits - fraction - 2) - 1
    eps = 2.0**-fraction
    # With no infinity, the highest exponent holds numbers too, and one NaN.
    largest = (2 - 2 * eps) * 2.0 ** (bias + 1) if dtype == _core.float8_e4m3fn else (2 - eps) * 2.0**bias
    return FloatInfo(bits, eps, largest, -largest, 2.0 ** (1 - bias), dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype not in _KINDS["integral"]:
        raise ValueError(f"{dtype} is no integer dtype")
    bits = 8 * dtype.itemsize
    lowest = -(1 << bits - 1) if dtype in _SIGNED else 0
    return IntegerInfo(bits, lowest + (1 << bits) - 1, lowest, dtype)


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Whether `dtype` is `kind`, is of the kind so named, or matches any in a tuple."""
    if translate(dtype) is None:
        raise TypeError(f"expected a dtype, got {dtype!r}")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return translate(dtype) is _dtype_of(kind)
    if kind not in _KINDS:
        raise ValueError(f"a kind is one of {', '.join(_KINDS)}; got {kind!r}")
    return dtype in _KINDS[kind]


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether promotion takes `from_` to `to`."""
    return _promote(_dtype_of(from_), _dtype_of(to)) == to


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType:
    """The promoted dtype. A Python number counts only if it is of a higher kind than the rest."""
    numbers = [each for each in arrays_and_dtypes if isinstance(each, int | float | complex)]
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if not isinstance(each, int | float | complex)]
    if not dtypes:
        raise ValueError("result_type needs at least one tensor or dtype")
    result = dtypes[0]
    for dtype in dtypes[1:]:
        promoted = _promote(result, dtype)
        if promoted is None:
            raise TypeError(f"no dtype holds both {result} and {dtype}")
        result = promoted
    for number in numbers:
        if result in _PARTS:
            break
        if isinstance(number, complex):
            result = _core.complex128 if result == _core.float64 else _core.complex64
        elif isinstance(number, float) and result not in _FLOATS:
            result = _core.float32
        elif not isinstance(number, bool) and result == _core.bool:
            result = _core.int64
    return result


class NamespaceInfo:
    """The array API standard's inspection functions."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> str:
        return "cpu"

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        return {
            "real floating": _core.float32,
            "complex floating": _core.complex64,
            "integral": _core.int64,
            "indexing": _core.int64,
        }

    def dtypes(self, *, device: str | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """Only those that the standard names, as it asks: floats of 8 and 16 bits are left out."""
        return {each.name: each for each in _STANDARD if kind is None or isdtype(each, kind)}

    def devices(self) -> tuple[str, ...]:
        """The CPU, and each GPU."""
        return ("cpu", *(f"cuda:{number}" for number in range(cuda_count())))


def __array_namespace_info__() -> NamespaceInfo:
    """The array API standard's inspection functions."""
    return NamespaceInfo()
