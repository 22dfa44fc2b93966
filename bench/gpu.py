"""The first GPU, beside eager PyTorch on it. Operands are shared through DLPack."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch

import tenon
import tenon.sparse
from harness import Case, Run, time_block
from jobs import gcn

COUNT = 1 << 27
case = partial(Case, pause=0, wait=torch.cuda.synchronize)


def sampled(result: Any) -> Any:
    return torch.from_dlpack(result).flatten()[::997].float().cpu().numpy()


def pair(operands: Sequence[Any], ours: Any, theirs: Any) -> dict[str, Run]:
    return {"Tenon": partial(ours, *map(tenon.from_dlpack, operands)), "PyTorch": partial(theirs, *operands)}


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda")


def copy_bandwidth() -> float:
    """Bytes a second, read and written, of a large copy within the GPU."""
    source, target = normal(COUNT), normal(COUNT)
    return 8 * COUNT / time_block(case("copy", {}), lambda: target.copy_(source))


def elementwise() -> Iterator[Case]:
    a, b, c = normal(COUNT), normal(COUNT), normal(COUNT)
    large = partial(case, read=sampled)
    yield large("add, 128M", pair((a, b), tenon.add, torch.add), 0.95, 12 * COUNT)
    yield large("where, 128M", pair((c > 0, a, b), tenon.where, torch.where), 0.95, 13 * COUNT)
    yield large("exp, 128M", pair([a], tenon.exp, torch.exp), 0.95, 8 * COUNT)
    yield large("add a row, 128M", pair((a.view(-1, 1024), b[:1024]), tenon.add, torch.add), 0.95, 8 * COUNT)
    chain = pair(
        (a, b, c),
        lambda a, b, c: tenon.eval("where(a > 0, a*b + c, 0.01*a)", a=a, b=b, c=c),
        lambda a, b, c: torch.where(a > 0, a * b + c, 0.01 * a),
    )
    yield large("fused chain, 128M", chain, 3, 16 * COUNT)
    yield large("sum, 128M", pair([a], tenon.sum, torch.sum), 0.95, 4 * COUNT, tolerance=1e-3)
    rows = [a.view(-1, 1024)]
    yield large(
        "softmax of rows of 1024",
        pair(rows, partial(tenon.softmax, axis=1), lambda x: x.softmax(1)),
        0.95,
        8 * COUNT,
    )


def products() -> Iterator[Case]:
    for n in (1024, 4096):
        yield case(
            f"matmul, {n}", pair((normal(n, n), normal(n, n)), tenon.matmul, torch.mm), 0.95, read=sampled
        )
    rows = 200_000
    flat = torch.randint(rows * rows, (4_000_000,)).unique()
    pointers, columns = torch.searchsorted(flat, torch.arange(rows + 1) * rows).int(), (flat % rows).int()
    values = normal(len(flat))
    ours = tenon.sparse.from_csr(pointers.numpy(), columns.numpy(), tenon.from_dlpack(values), (rows, rows))
    theirs = torch.sparse_csr_tensor(pointers.cuda(), columns.cuda(), values, (rows, rows))
    for width in (16, 64):
        yield case(
            f"spmm, {width} columns",
            pair([normal(rows, width)], lambda x: ours @ x, lambda x: theirs @ x),
            0.95,
            read=sampled,
        )


def training() -> Iterator[Case]:
    for job in gcn("cuda:0", "cuda", 3):
        job.wait = torch.cuda.synchronize
        yield job


GROUPS = [elementwise, products, training]
