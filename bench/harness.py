"""Checks that contenders agree, and times them in turn."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

import tenon

Run = Callable[[], Any]

ROUNDS = 7
BLOCK_SECONDS = 0.04
HOPELESS = 2.5  # a peer this many times slower than the best is timed no further,
TRIES = 3  # once it has had this many rounds: one alone can be unlucky


def as_array(result: Any) -> Any:
    """Any library's dense result, in NumPy."""
    if hasattr(result, "cpu"):
        result = result.detach().cpu()
        return (result.float() if "bfloat" in str(result.dtype) else result).numpy()
    if isinstance(result, tenon.Tensor):
        result = result.to_device("cpu")
        result = tenon.astype(result, tenon.float32) if result.dtype == tenon.bfloat16 else result
    return np.asarray(result)


@dataclass
class Case:
    """Each contender is a function of no arguments. Tenon's is called "Tenon"."""

    name: str
    contenders: Mapping[str, Run]
    target: float = 1.0
    moved: float = 0  # the fewest bytes that must be read and written
    operations: float = 0
    aside: dict[str, Run] = field(default_factory=dict)  # shown, but not the same work or setting
    read: Callable[[Any], Any] | None = as_array  # makes results comparable; None against a limit
    tolerance: float = 1e-4  # as a share of the largest value
    pause: float = 0.03  # for peers' idle threads to stop spinning
    wait: Run = lambda: None  # for work that runs on behind the caller
    rounds: int = ROUNDS


class Pair(NamedTuple):
    """Tenon's seconds and a peer's, in one round."""

    peer: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


@dataclass
class Result:
    name: str
    target: float
    moved: float
    operations: float
    against_limit: bool
    fastest: Pair
    aside: Pair | None
    first_calls: dict[str, float]  # seconds, which include a peer's compiling

    @property
    def lost(self) -> bool:
        return self.fastest.ratio < 1 and not self.against_limit


def first_calls(case: Case) -> dict[str, float]:
    """Times each contender's first call, and checks that its result is Tenon's."""
    seconds: dict[str, float] = {}
    ours = np.empty(0)
    for name, run in {"Tenon": case.contenders["Tenon"], **case.contenders, **case.aside}.items():
        start = time.perf_counter()
        result = run()
        seconds[name] = time.perf_counter() - start
        if not case.read:
            continue
        theirs = np.asarray(case.read(result)) * np.float64(1)  # a copy, in f64 or c128
        ours = theirs if name == "Tenon" else ours
        if (
            ours.shape != theirs.shape
            or not np.abs(ours - theirs).max() <= case.tolerance * np.abs(theirs).max()
        ):
            raise AssertionError(f"{case.name}: Tenon and {name} disagree")
    return seconds


def time_block(case: Case, run: Run) -> float:
    """Seconds a call. The first call warms up, unless it fills the block by itself many times over."""
    time.sleep(case.pause)
    calls, seconds, warm = 0, 0.0, False
    while seconds < BLOCK_SECONDS or (not warm and seconds < 5 * BLOCK_SECONDS):
        warm = calls > 0
        calls = min(10 * calls, ceil(1.2 * BLOCK_SECONDS * calls / seconds)) if warm else 1
        start = time.perf_counter()
        for _ in range(calls):
            run()
        case.wait()
        seconds = time.perf_counter() - start
    return seconds / calls


def median_round(times: dict[str, list[float]], peer: str) -> Pair:
    pairs = [Pair(peer, *seconds) for seconds in zip(times["Tenon"], times[peer], strict=False)]
    ratio = median_low(pair.ratio for pair in pairs)
    return next(pair for pair in pairs if pair.ratio == ratio)


def fastest(times: dict[str, list[float]], peers: Iterable[str]) -> Pair:
    """The median round of the peer against which Tenon does worst."""
    return min((median_round(times, peer) for peer in peers), key=lambda pair: pair.ratio)


def measure(case: Case) -> Result:
    firsts = first_calls(case)
    running = {**case.contenders, **case.aside}
    peers = [name for name in case.contenders if name != "Tenon"]
    times: dict[str, list[float]] = {name: [] for name in running}
    for _ in range(case.rounds):
        for name, run in running.items():
            times[name].append(time_block(case, run))
        for group in (peers, case.aside):
            for name in group:
                best = min(min(times[other]) for other in group)
                if len(times[name]) >= TRIES and min(times[name]) > HOPELESS * best:
                    running.pop(name, None)
    return Result(
        case.name,
        case.target,
        case.moved,
        case.operations,
        case.read is None,
        fastest(times, peers),
        fastest(times, case.aside) if case.aside else None,
        firsts,
    )
