"""The names that the stubs use for kinds of arguments."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsArray(Protocol):
    def __array__(self) -> object: ...


TensorLike: TypeAlias = SupportsDLPack | SupportsBuffer | SupportsArray | float | Sequence[Any]
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
