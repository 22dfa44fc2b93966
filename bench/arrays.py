"""More of what NumPy's users call: indexing, einsum, statistics and complex numbers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import tenon
from harness import Case, Run
from operands import Operand, each, normal, operand, random


def indexing() -> Iterator[Case]:
    a, x, p = normal(64, 64, 8)
    picks: dict[str, Callable[[Any], Run]] = {
        "x[1]": lambda x: lambda: x[1],
        "x[1, 2, 3]": lambda x: lambda: x[1, 2, 3],
        "x[1:5, ::2]": lambda x: lambda: x[1:5, ::2],
    }
    for name, pick in picks.items():
        yield Case(f"index, {name}", {"Tenon": pick(a), "NumPy": pick(x), "PyTorch": pick(p)})


def einsums() -> Iterator[Case]:
    for equation, shapes in (
        ("bhqd,bhkd->bhqk", [(4, 8, 128, 64)] * 2),
        ("ij,jk,kl,lm->im", [(512, 512), (512, 512), (512, 16), (16, 512)]),
        ("ij,ij->i", [(4096, 256)] * 2),
    ):
        functions = (
            partial(f, equation) for f in (tenon.einsum, partial(np.einsum, optimize=True), torch.einsum)
        )
        yield Case(f"einsum, {equation}", each([normal(*shape) for shape in shapes], *functions))


def statistics() -> Iterator[Case]:
    # PyTorch's median is the lower of two middle elements, so the lengths are odd.
    for name, x in (("1M", normal(1_000_003)), ("4096 x 255", normal(4096, 255))):
        medians = lambda x: tenon.median(x, -1), lambda x: np.median(x, -1), lambda x: x.median(-1)[0]
        yield Case(f"median, {name}", each([x], *medians))
    labels = operand(random.integers(0, 1000, 1 << 20))
    yield Case("bincount, 1M", each([labels], tenon.bincount, np.bincount, torch.bincount))


def complex_numbers() -> Iterator[Case]:
    def drawn(*shape: int) -> Operand:
        return operand(normal(*shape).numpy + 1j * normal(*shape).numpy)

    a, b, square = drawn(1 << 16), drawn(1 << 16), drawn(512, 512)
    for name in ("multiply", "divide", "abs", "exp", "sum"):
        operands = [a, b] if name in ("multiply", "divide") else [a]
        yield Case(
            f"{name}, 64K c64", each(operands, *(getattr(library, name) for library in (tenon, np, torch)))
        )
    yield Case("matmul, 512 c64", each([square, drawn(512, 512)], lambda x, y: x @ y), operations=8 * 512**3)


GROUPS = [indexing, einsums, statistics, complex_numbers]
