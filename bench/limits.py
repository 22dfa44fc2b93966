"""What the machine can do at best, through the library that is built from limits.c."""

import ctypes
import timeit
from functools import cache, partial

import numpy as np

import tenon
from harness import Run

TRIALS = 9


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("build/release/bench/liblimits.so")


def work(name: str, amount: int, memory: tenon.Tensor | None = None) -> Run:
    """One of the library's functions, on as many threads as Tenon has. A tensor gives it huge pages."""
    start = None if memory is None else np.asarray(memory).ctypes.data_as(ctypes.c_void_p)
    return partial(getattr(library(), name), start, ctypes.c_size_t(amount), tenon.threads())


def reader(count: int) -> Run:
    return work("read_bytes", count, tenon.ones(count, dtype=tenon.uint8))


def f32_work(operations: int) -> Run:
    return work("multiply_f32", operations)


def int8_work(operations: int) -> Run:
    return work("multiply_int8", operations)


def least_seconds(run: Run) -> float:
    return min(timeit.repeat(run, number=1, repeat=TRIALS))


def bandwidth() -> float:
    """Bytes a second of a = b + c, counting what is read and what is written."""
    memory = tenon.ones(3 << 24, dtype=tenon.float32)
    ways = (work(name, memory.nbytes, memory) for name in ("add_through_cache", "add_past_cache"))
    return memory.nbytes / min(map(least_seconds, ways))


def peak() -> float:
    """Operations a second in f32."""
    return (1 << 32) / least_seconds(f32_work(1 << 32))
