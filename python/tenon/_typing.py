"""The names that the stubs use for kinds of arguments."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


TensorLike: TypeAlias = SupportsDLPack | SupportsBuffer | float | Sequence[Any]
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
