"""How Tenon's time grows with the data, and how it shares the processor. No peer takes part."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import Any

import tenon
import tenon.sparse
from harness import Run

SECONDS = 1.0
LINEAR = {
    "add": lambda x: x + x,
    "fused chain": lambda x: tenon.eval("where(x > 0, x*x + x, 0.01*x)", x=x),
    "sum over axis 0": lambda x: tenon.sum(x, axis=0),
    "softmax": lambda x: tenon.softmax(x, axis=1),
    "cumulative sum": lambda x: tenon.cumulative_sum(x, axis=1),
    "transposed copy": lambda x: tenon.asarray(x.T, copy=True),
}


def normal(*shape: int) -> Any:
    return tenon.random_normal(tenon.Generator(0), shape)


def sparse_runs(entries: int) -> dict[str, Run]:
    """On matrices with 20 entries a row. Their width is fixed, so that a vector takes the same cache."""
    random, shape = tenon.Generator(0), (entries // 20, 200_000)
    row, column, other = (tenon.random_integer(random, (entries,), 0, size) for size in (*shape, shape[1]))
    values, x = normal(entries), normal(shape[1])

    def coalesced(columns: Any) -> Any:
        return tenon.sparse.from_coo(row, columns, values, shape).coalesce()

    a, b = coalesced(column), coalesced(other)
    return {"coalesce": partial(coalesced, column), "A + B": lambda: a + b, "SpMV": lambda: a @ x}


def seconds_for(run: Run) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)


def calls_until(start: float, _: int = 0) -> float:
    """Calls a second, of work that uses the pool, in the second that follows `start`."""
    x, calls = normal(256, 256), 0
    time.sleep(max(0, start - time.time()))
    while time.time() < start + SECONDS:
        tenon.matmul(x, x)
        calls += 1
    return calls / SECONDS


def together(pool: Executor, callers: int, lead: float) -> float:
    with pool:
        return sum(pool.map(partial(calls_until, time.time() + lead), range(callers)))


def rows() -> Iterator[tuple[str, str]]:
    """Each is what was measured, and the figure."""
    small, large = normal(12_000, 1000), normal(120_000, 1000)
    for name, run in LINEAR.items():
        growth = seconds_for(partial(run, large)) / seconds_for(partial(run, small))
        yield f"{name}: time for 120M elements over time for 12M", f"{growth:.1f}"
    del small, large
    few, many = (
        {name: seconds_for(run) for name, run in sparse_runs(n).items()} for n in (3_000_000, 30_000_000)
    )
    for name in few:
        growth = many[name] / few[name]
        yield f"{name}: time for 30M entries over time for 3M", f"{growth:.1f}"

    alone = calls_until(time.time())
    yield (
        "8 threads at once, against one caller",
        f"{together(ThreadPoolExecutor(8), 8, 0.1) / alone:.0%}",
    )
    processes = ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
    yield "2 processes at once, against one caller", f"{together(processes, 2, 0.5) / alone:.0%}"

    calls_until(time.time())
    before = time.process_time()
    time.sleep(SECONDS)
    yield (
        "processor time in an idle second, straight after work",
        f"{(time.process_time() - before) * 1e3:.1f} ms",
    )
