from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, final

from ._typing import TensorLike

@final
class Batcher:
    def __new__(
        cls,
        source: Mapping[str, TensorLike] | Iterable[Any],
        batch_size: int = 16,
        keep_last: bool = False,
        shuffle: bool = False,
        seed: int = 0,
    ) -> Self: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __next__(self) -> Any: ...
    def restart(self) -> None: ...
    def close(self) -> None: ...
