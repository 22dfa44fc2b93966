"""Switching the recording of gradients for a block."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._gradients import set_recording

__all__ = ["recording"]


@contextmanager
def recording(on: bool) -> Iterator[None]:
    """Has recording on or off in this thread for a `with` block, or for the function that it decorates."""
    before = set_recording(on)
    try:
        yield
    finally:
        set_recording(before)
