"""The dense cases, in f32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numexpr
import numpy as np
import scipy.special
import torch

import tenon
from compilers import compiled
from harness import Case, Run
from operands import Operand, each, mask, normal, operand, random

SMALL, LARGE = 1 << 16, 1 << 24
CHAIN = "where(a > 0, a*b + c, 0.01*a)"


def through_numexpr(text: str, **operands: Operand) -> Run:
    arrays = {name: x.numpy for name, x in operands.items()}
    return lambda: numexpr.evaluate(text, arrays)


def add() -> Iterator[Case]:
    ours, theirs = normal(16), normal(16)
    (a, x, p), (b, y, q) = ours, theirs
    yield Case("add, 16", {"Tenon": lambda: a + b, "NumPy": lambda: x + y, "PyTorch": lambda: p + q}, 2)
    for name, count, target in (("64K", SMALL, 1.8), ("16M", LARGE, 2)):
        u, v = normal(count), normal(count)
        contenders = each((u, v), tenon.add, np.add, torch.add)
        contenders["numexpr"] = through_numexpr("u + v", u=u, v=v)
        yield Case(f"add, {name}", contenders, target, 12 * count)


def chain(xp: Any, a: Any, b: Any, c: Any) -> Any:
    return xp.where(a > 0, a * b + c, 0.01 * a)


def fused_chain(a: Operand, b: Operand, c: Operand) -> dict[str, Run]:
    contenders = each(
        (a, b, c), lambda a, b, c: tenon.eval(CHAIN, a=a, b=b, c=c), partial(chain, np), partial(chain, torch)
    )
    # With a literal 0.01, numexpr would work in f64.
    slope = operand(np.array(0.01, np.float32))
    contenders["numexpr"] = through_numexpr(CHAIN.replace("0.01", "k"), a=a, b=b, c=c, k=slope)
    return contenders | compiled((a, b, c), partial(chain, torch), partial(chain, jax.numpy))


def where() -> Iterator[Case]:
    a, b, full = normal(256, 256), normal(256, 256), mask(256, 256)
    functions = tenon.where, np.where, torch.where
    yield Case("where, 64K, full mask", each((full, a, b), *functions), 12, 13 * SMALL)
    yield Case("where, 64K, row mask", each((mask(256, 1), a, b), *functions), 5, 12 * SMALL)
    yield Case("where, 64K, scalar branch", each((full, a, (0.0, 0.0, 0.0)), *functions), 12, 9 * SMALL)

    a, b, c, m = normal(LARGE), normal(LARGE), normal(LARGE), mask(LARGE)
    contenders = each((m, a, b), *functions) | {"numexpr": through_numexpr("where(m, a, b)", m=m, a=a, b=b)}
    contenders |= compiled((m, a, b), lambda *x: torch.where(*x), jax.numpy.where)
    yield Case("where, 16M", contenders, 2.3, 13 * LARGE)
    yield Case("fused chain, 16M", fused_chain(a, b, c), 3.5, 16 * LARGE)


def along_axes() -> Iterator[Case]:
    x = [normal(4096, 1024)]
    size = 4 * 4096 * 1024
    yield Case("sum, 4096 x 1024", each(x, tenon.sum, np.sum, torch.sum), 1.1, size, tolerance=1e-3)
    yield Case(
        "sum over axis 0",
        each(x, lambda x: tenon.sum(x, axis=0), lambda x: x.sum(0), lambda x: x.sum(0)),
        3,
        size,
    )
    yield Case(
        "argmax along rows",
        each(x, lambda x: tenon.argmax(x, axis=1), lambda x: x.argmax(1), lambda x: x.argmax(1)),
        3,
        size,
    )
    softmax = each(
        x, lambda x: tenon.softmax(x, axis=1), lambda x: scipy.special.softmax(x, 1), lambda x: x.softmax(1)
    )
    softmax |= compiled(x, lambda x: x.softmax(1), jax.nn.softmax)
    yield Case("softmax along rows", softmax, 1.8, 2 * size)
    top = each(
        [normal(256, 10000)],
        lambda x: tenon.topk(x, 10)[0],
        lambda x: np.sort(np.partition(x, -10)[:, -10:])[:, ::-1],
        lambda x: x.topk(10)[0],
    )
    yield Case("top 10 of 256 x 10,000", top, 3, 4 * 256 * 10000)


def functions() -> Iterator[Case]:
    x = [normal(1 << 20)]
    yield Case("exp, 1M", each(x, tenon.exp, np.exp, torch.exp), 1.8, 8 << 20)
    yield Case("tanh, 1M", each(x, tenon.tanh, np.tanh, torch.tanh), 3, 8 << 20)
    yield Case("erf, 1M", each(x, tenon.erf, scipy.special.erf, torch.erf), 1.4, 8 << 20)


def copies() -> Iterator[Case]:
    x = [normal(4096, 4096)]
    halves = each(
        x, lambda x: tenon.astype(x, tenon.float16), lambda x: x.astype(np.float16), lambda x: x.half()
    )
    yield Case("cast to f16, 16M", halves, 1.1, 6 * LARGE)
    turned = each(
        x, lambda x: tenon.asarray(x.T, copy=True), lambda x: x.T.copy(), lambda x: x.T.contiguous()
    )
    yield Case("transposed copy, 4096 x 4096", turned, 6, 8 * LARGE)


def batches() -> Iterator[Case]:
    """The orders differ, so the contenders agree if each gives the same number of rows of the right shape."""

    def ours(x: Any) -> Any:
        return [batch["x"].shape for batch in tenon.Batcher({"x": x}, 256, keep_last=True, shuffle=True)]

    def with_numpy(x: Any) -> Any:
        return [
            x.take(rows, 0).shape for rows in np.split(random.permutation(len(x)), range(256, len(x), 256))
        ]

    def with_torch(x: Any) -> Any:
        return [x.index_select(0, rows).shape for rows in torch.randperm(len(x)).split(256)]

    images = operand(random.integers(0, 256, (60000, 784), dtype=np.uint8))
    yield Case(
        "shuffled epoch, u8[60000, 784]", each([images], ours, with_numpy, with_torch), 1.5, 2 * 60000 * 784
    )


def products() -> Iterator[Case]:
    squares = [((n, n, n), target) for n, target in ((32, 2), (128, 1.3), (512, 1.1), (1024, 1), (2048, 1))]
    for (m, k, n), target in [*squares, ((256, 784, 128), 1.2)]:
        contenders = each((normal(m, k), normal(k, n)), tenon.matmul, np.matmul, torch.mm)
        yield Case(
            f"matmul, {m} x {k} x {n}",
            contenders,
            target,
            operations=2 * m * k * n,
            pause=0.15 if m > 32 else 0.03,
        )


GROUPS = [add, where, along_axes, functions, copies, batches, products]
