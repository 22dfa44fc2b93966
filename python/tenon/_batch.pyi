from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, final

from ._core import DType
from ._random import Generator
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
        *,
        pad: bool = False,
        mask: str | None = None,
        mask_dtype: DType | None = None,
        pad_values: Mapping[str, TensorLike] | None = None,
        bucket_window: int = 0,
        shuffle_buffer: int = 0,
        shard: int = 0,
        shard_count: int = 1,
        start: tuple[int, int] = (0, 0),
        prefetch: int = 0,
        transform: Callable[[Any, Generator], Any] | None = None,
    ) -> Self: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __next__(self) -> Any: ...
    def restart(self) -> None: ...
    def tell(self) -> tuple[int, int]: ...
    def map(self, function: Callable[[Any], Any], /) -> Any: ...
    def close(self) -> None: ...
