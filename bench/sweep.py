"""Looks for cliffs beside the main cases: other dtypes, odd sizes, strides and shapes. None should lose."""

from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

import tenon
from dense import fused_chain
from harness import Case
from matrices import matrix, positions
from operands import Operand, each, mask, normal, operand, random

quick = partial(Case, rounds=3)
threaded_peer = partial(Case, pause=0.15, rounds=3)

# PyTorch under the array API's names.
TORCH = SimpleNamespace(
    **{name: getattr(torch, name) for name in ("argmax", "exp", "float32", "sin", "sum", "where")},
    astype=torch.Tensor.to,
    cumulative_sum=lambda x, axis=0: x.cumsum(axis),
    max=torch.amax,
    take=lambda x, indices, axis=0: x.index_select(axis, indices),
)


def case_of(name: str, operands: Sequence[Any], function: Any, **options: Any) -> Case:
    """`function` takes the library's namespace first."""
    return quick(name, each(operands, *(partial(function, xp) for xp in (tenon, np, TORCH))), **options)


def typed(dtype: str, *shape: int) -> Operand:
    return operand((random.random(shape) * (1 if dtype[0] == "f" else 100)).astype(dtype))


def dtypes() -> Iterator[Case]:
    for dtype in ("float64", "float16", "int32", "uint8"):
        a, b = typed(dtype, 1001, 999), typed(dtype, 1001, 999)
        loose: dict[str, Any] = {"tolerance": 2e-3 if dtype == "float16" else 1e-6}
        yield case_of(f"add, {dtype}", (a, b), lambda xp, a, b: a + b)
        yield case_of(f"multiply by a number, {dtype}", [a], lambda xp, a: a * 2)
        yield case_of(f"compare, {dtype}", (a, b), lambda xp, a, b: a < b)
        yield case_of(f"where, {dtype}", (mask(1001, 999), a, b), lambda xp, m, a, b: xp.where(m, a, b))
        yield case_of(f"sum of rows, {dtype}", [a], lambda xp, a: xp.sum(a, axis=1), **loose)
        yield case_of(f"max over axis 0, {dtype}", [a], lambda xp, a: xp.max(a, axis=0))
        yield case_of(f"argmax of rows, {dtype}", [a], lambda xp, a: xp.argmax(a, axis=1))
        yield case_of(f"cast to float32, {dtype}", [a], lambda xp, a: xp.astype(a, xp.float32))
        if dtype[0] == "f":
            yield case_of(f"exp, {dtype}", [a], lambda xp, a: xp.exp(a), **loose)
        pair = typed(dtype, 201, 199), typed(dtype, 199, 203)
        yield threaded_peer(f"matmul, {dtype}", each(pair, tenon.matmul, np.matmul, torch.matmul), **loose)


def brain_floats() -> Iterator[Case]:
    a, b = (
        (tenon.astype(x.tenon, tenon.bfloat16), None, x.torch.bfloat16())
        for x in (normal(1001, 999), normal(1001, 999))
    )
    case = partial(Case, rounds=3, tolerance=0.01)
    yield case("add, bfloat16", each((a, b), tenon.add, False, torch.add))
    yield case("exp, bfloat16", each([a], tenon.exp, False, torch.exp))
    yield case("sum of rows, bfloat16", each([a], lambda a: tenon.sum(a, axis=1), False, lambda a: a.sum(1)))
    yield case("matmul, bfloat16", each((a, b), lambda a, b: a @ b.T, False))


def layouts() -> Iterator[Case]:
    for count in (7, 1001, 10_007, 100_003):
        yield case_of(f"add, {count} elements", (normal(count), normal(count)), lambda xp, a, b: a + b)
    yield quick("fused chain, 100,003 elements", fused_chain(*(normal(100_003) for _ in range(3))))
    a, b = normal(1001, 1001), normal(1001, 1001)
    yield case_of("add, one transposed", (a, b), lambda xp, a, b: a + b.T)
    row_major = each(
        (a, b),
        lambda a, b: a.T + b.T,
        lambda a, b: np.add(a.T, b.T, order="C"),
        lambda a, b: torch.add(a.T, b.T, out=torch.empty_like(a)),
    )
    column_major = each((a, b), False, *[lambda a, b: a.T + b.T] * 2)
    aside = {f"{name}, column-major result": run for name, run in column_major.items()}
    yield quick("add, both transposed", row_major, aside=aside)
    yield case_of("add, steps of 2", (a, b), lambda xp, a, b: a[:, ::2] + b[:, ::2])
    yield case_of("add, steps of 3", (a, b), lambda xp, a, b: a[::3, ::3] + b[::3, ::3])
    yield quick(
        "add, reversed", each((a, b), lambda a, b: a[::-1, ::-1] + b, None, lambda a, b: a.flip(0, 1) + b)
    )
    yield case_of("add a row", (a, normal(1001)), lambda xp, a, b: a + b)
    yield case_of("add a column", (a, normal(1001, 1)), lambda xp, a, b: a + b)
    yield case_of("outer sum", (normal(1001, 1), normal(1001)), lambda xp, a, b: a + b)
    yield case_of("sum of rows, transposed", [a], lambda xp, a: xp.sum(a.T, axis=1))
    yield case_of("sum over axis 0, 1001 x 999", [normal(1001, 999)], lambda xp, a: xp.sum(a, axis=0))
    yield case_of("sum, steps of 2", [a], lambda xp, a: xp.sum(a[:, ::2], axis=1))
    yield case_of("sin", [a], lambda xp, a: xp.sin(a))


def short_axes() -> Iterator[Case]:
    a = normal(300_001, 3)
    yield case_of("[N, 3] + [3]", (a, normal(3)), lambda xp, a, b: a + b)
    yield case_of("[N, 3] * [N, 1]", (a, normal(300_001, 1)), lambda xp, a, b: a * b)
    yield case_of("[N, 3], sum of rows", [a], lambda xp, a: xp.sum(a, axis=1))
    yield case_of("[N, 3], max over axis 0", [a], lambda xp, a: xp.max(a, axis=0))
    yield case_of("[N, 3], argmax of rows", [a], lambda xp, a: xp.argmax(a, axis=1))
    yield case_of(
        "[N, 4, 4] * [N, 1, 4]", (normal(50_001, 4, 4), normal(50_001, 1, 4)), lambda xp, a, b: a * b
    )


def products() -> Iterator[Case]:
    for left, right in (
        ((2000, 2000), (2000,)),
        ((2000,), (2000, 2000)),
        ((100_000, 16), (16, 7)),
        ((4, 1000), (1000, 1000)),
        ((16, 100_000), (100_000, 16)),
        ((10_000, 4, 4), (10_000, 4, 4)),
        ((96, 64, 64), (96, 64, 64)),
    ):
        yield threaded_peer(
            f"matmul, {list(left)} x {list(right)}",
            each((normal(*left), normal(*right)), tenon.matmul, np.matmul, torch.matmul),
        )
    a = matrix(positions("uniform", 20_000, 200_000), 20_000)
    for width in (1, 2, 3, 7, 17, 33, 100, 300):
        contenders = each((a, normal(20_000, width)), lambda a, x: a @ x)
        contenders["SciPy"] = contenders.pop("NumPy")
        yield quick(f"spmm, width {width}", contenders)


def orders() -> Iterator[Case]:
    """The peers sort values in their default way. Indices show stability, so all argsorts are stable."""
    for name, x in (
        ("1M float32", normal(1_000_003)),
        ("1M float64", typed("float64", 1_000_003)),
        ("1M int32", operand(random.integers(0, 1 << 31, 1_000_003, np.int32))),
        ("1M int32 below 100", typed("int32", 1_000_003)),
        ("rows of 100", normal(10_000, 100)),
        ("rows of 1,000", normal(1000, 1000)),
    ):
        yield quick(f"sort, {name}", each([x], tenon.sort, np.sort, lambda x: x.sort()[0]))
    x = normal(1_000_003)
    stable = each([x], *(partial(xp.argsort, stable=True) for xp in (tenon, np, torch)))
    yield quick("argsort, 1M", stable)
    x = normal(1001, 999)
    for axis in (0, 1):
        yield case_of(
            f"cumulative sum, axis {axis}", [x], lambda xp, x, axis=axis: xp.cumulative_sum(x, axis=axis)
        )
        yield case_of(
            f"take, axis {axis}",
            (x, operand(random.integers(0, 999, 999))),
            lambda xp, x, i, axis=axis: xp.take(x, i, axis=axis),
        )
    long = normal(1_000_003)
    yield case_of("cumulative sum, 1M", [long], lambda xp, x: xp.cumulative_sum(x), tolerance=1e-3)
    yield case_of(
        "take, 1M of 1M",
        (long, operand(random.integers(0, 1_000_003, 1_000_003))),
        lambda xp, x, i: xp.take(x, i),
    )


GROUPS = [dtypes, brain_floats, layouts, short_axes, products, orders]
