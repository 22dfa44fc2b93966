"""The sparse cases, in f32, on a uniform matrix, one whose row lengths follow a power law, and a grid."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial, update_wrapper
from math import isqrt
from typing import Any, NamedTuple

import graphblas
import numpy as np
import scipy.sparse
import torch

import tenon
import tenon.sparse
from harness import Case, Run, as_array
from operands import normal, random
from tenon import _sparse

ROWS, ENTRIES = 200_000, 4_000_000
GRAPHS = "uniform", "power-law", "grid"


class Matrix(NamedTuple):
    tenon: Any
    scipy: Any
    torch: Any
    graphblas: Any


def positions(kind: str, rows: int, count: int) -> Any:
    """Distinct flat positions, in row-major order."""
    weights = np.ones(rows) if kind == "uniform" else random.permutation(np.arange(1, rows + 1) ** -0.7)
    row = np.repeat(np.arange(rows), random.multinomial(count, weights / weights.sum()))
    return np.unique(row * rows + random.integers(0, rows, count))


def matrix(flat: Any, rows: int) -> Matrix:
    row, column = (part.astype(np.int32) for part in np.divmod(flat, rows))
    values = random.uniform(1, 2, len(flat)).astype(np.float32)
    csr = scipy.sparse.csr_array((values, (row, column)), shape=(rows, rows))
    parts = csr.indptr.astype(np.int32), csr.indices.astype(np.int32), csr.data
    ours = tenon.sparse.from_csr(parts[0], parts[1], tenon.asarray(csr.data, copy=True), csr.shape)
    pytorch = torch.sparse_csr_tensor(*(torch.from_numpy(part).clone() for part in parts), csr.shape)
    return Matrix(ours, csr, pytorch, graphblas.io.from_scipy_sparse(csr))


def graph(kind: str, rows: int = ROWS, count: int = ENTRIES) -> Matrix:
    """One of GRAPHS, with about `count` weights from 1 to 2. A grid has a node for every four of them."""
    if kind != "grid":
        return matrix(positions(kind, rows, count), rows)
    side = isqrt(count // 4)
    nodes = np.arange(side * side).reshape(side, side)
    first = np.append(nodes[:, :-1], nodes[:-1])
    second = np.append(nodes[:, 1:], nodes[1:])
    return matrix(np.sort(np.append(first * nodes.size + second, second * nodes.size + first)), nodes.size)


def finished(expression: Any) -> Any:
    result = expression.new() if hasattr(expression, "new") else expression
    result.wait()
    return result


def as_scipy(result: Any) -> Any:
    if isinstance(result, graphblas.Matrix):
        return graphblas.io.to_scipy_sparse(result)
    if isinstance(result, torch.Tensor):
        parts = result.values(), result.col_indices(), result.crow_indices()
        return scipy.sparse.csr_array(tuple(part.numpy() for part in parts), shape=result.shape)
    if isinstance(result, tenon.sparse.SparseMatrix):
        return scipy.sparse.coo_array(
            (as_array(result.val), (as_array(result.row), as_array(result.col))), shape=result.shape
        )
    return result


def fingerprint(result: Any) -> Any:
    """A matrix's product with a fixed vector."""
    result = as_scipy(result)
    return result @ np.cos(np.arange(result.shape[1]))


def each(
    matrices: Sequence[Any],
    ours: Any,
    with_scipy: Any = None,
    pytorch: Any = None,
    with_graphblas: Any = None,
) -> dict[str, Run]:
    functions = {
        "Tenon": ours,
        "SciPy": with_scipy,
        "PyTorch": pytorch,
        "GraphBLAS": with_graphblas and (lambda *m: finished(with_graphblas(*m))),
    }
    return {
        name: partial(function, *(m[place] for m in matrices))
        for place, (name, function) in enumerate(functions.items())
        if function
    }


def arithmetic(kind: str) -> Iterator[Case]:
    flat = positions(kind, ROWS, ENTRIES)
    shared = random.random(len(flat)) < 0.5
    moved = flat // ROWS * ROWS + random.integers(0, ROWS, len(flat))
    a, b, same = (
        matrix(flat, ROWS),
        matrix(np.unique(np.where(shared, flat, moved)), ROWS),
        matrix(flat, ROWS),
    )
    case = partial(Case, read=fingerprint)
    add = each(
        (a, b), lambda a, b: compressed(a + b), operator.add, operator.add, lambda a, b: a.ewise_add(b)
    )
    yield case(f"A + B, {kind}", add, 6, 28 * ENTRIES)
    multiply = each((a, b), lambda a, b: compressed(a * b), operator.mul, None, lambda a, b: a.ewise_mult(b))
    yield case(f"A * B, {kind}", multiply, 7, 16 * ENTRIES)
    # SciPy's own operator would give a dense result, so its kernel is called directly.
    divide = each(
        (a, same),
        lambda a, b: a / b,
        lambda a, b: a._binopt(b, "_eldiv_"),
        None,
        lambda a, b: a.ewise_mult(b, "truediv"),
    )
    yield case(f"A / B, {kind}", divide, 8, 20 * ENTRIES)
    scale = each(
        [a],
        lambda a: a * 2,
        lambda a: a * 2,
        lambda a: a * 2,
        lambda a: a.apply("times", right=np.float32(2)),
    )
    yield case(f"A * 2, {kind}", scale, 2.5, 8 * ENTRIES)


def compressed(a: Any) -> Any:
    """Coalesced, and through tn_sparse_to_csr. `a.csr()` would also widen the indices and number them."""
    a = a.coalesce()
    _sparse.to_csr(a._matrix)
    return a


def conversions(kind: str) -> Iterator[Case]:
    flat = positions(kind, ROWS, ENTRIES * 9 // 10)
    row, column = (
        part.astype(np.int32)
        for part in np.divmod(random.permutation(np.append(flat, random.choice(flat, ENTRIES // 10))), ROWS)
    )
    values, shape = random.uniform(1, 2, len(row)).astype(np.float32), (ROWS, ROWS)
    wide_row, wide_column = row.astype(np.uint64), column.astype(np.uint64)
    build = {
        "Tenon": lambda: compressed(tenon.sparse.from_coo(row, column, values, shape)),
        "SciPy": lambda: scipy.sparse.coo_array((values, (row, column)), shape).tocsr(),
        "GraphBLAS": lambda: finished(
            graphblas.Matrix.from_coo(wide_row, wide_column, values, nrows=ROWS, ncols=ROWS, dup_op="plus")
        ),
    }
    yield Case(f"COO to CSR, {kind}", build, 5, 20 * ENTRIES, read=fingerprint)

    # Tenon would remember the answer, so its time includes making the matrix afresh.
    a = graph(kind)
    parts = a.scipy.indptr, a.scipy.indices, a.scipy.data
    turn = each(
        [a],
        lambda _: compressed(tenon.sparse.from_csr(*parts, shape).T),
        lambda a: a.T.tocsr(),
        None,
        lambda a: a.T,
    )
    yield Case(f"transpose to CSR, {kind}", turn, 2.8, 16 * ENTRIES, read=fingerprint)


def dense_result(result: Any) -> Any:
    return result.to_dense(0) if isinstance(result, graphblas.Matrix | graphblas.Vector) else as_array(result)


def times_dense(a: Matrix, x: Any, product: Any = operator.matmul) -> dict[str, Run]:
    kind = graphblas.Vector if x.numpy.ndim == 1 else graphblas.Matrix
    return each((a, (*x, kind.from_dense(x.numpy))), *[product] * 4)


def products(kind: str) -> Iterator[Case]:
    a = graph(kind)
    for width, target in ((16, 3), (64, 2.2)):
        moved = 8 * ENTRIES + 8 * ROWS * width
        yield Case(
            f"SpMM, {width} columns, {kind}",
            times_dense(a, normal(ROWS, width)),
            target,
            moved,
            read=dense_result,
        )

    left, right = normal(ROWS, 64), normal(ROWS, 64)
    ones = tenon.sparse.val_like(a.tenon, tenon.ones(a.tenon.nnz))
    sampled = {
        "Tenon": lambda: tenon.sparse.sddmm(ones, left.tenon, right.tenon.T),
        "PyTorch": lambda: torch.sparse.sampled_addmm(a.torch, left.torch, right.torch.T, beta=0),
    }
    yield Case(f"SDDMM, 64 columns, {kind}", sampled, 2.2, 12 * ENTRIES + 8 * ROWS * 64, read=fingerprint)


def indexing(kind: str) -> Iterator[Case]:
    a = matrix(positions(kind, ROWS, ENTRIES), ROWS)
    half = random.permutation(ROWS)[: ROWS // 2]
    keys = {"256 rows": half[:256], "half the rows": half, "half the columns": (slice(None), half)}
    for name, key in keys.items():
        picked = each([a], *[lambda a, key=key: a[key]] * 2)
        yield Case(f"A[{name}], {kind}", picked, 1, 16 * a.scipy[key].nnz, read=fingerprint)
    yield Case(f"abs(A), {kind}", each([a], abs, abs), 1, 8 * ENTRIES, read=fingerprint)


def assembling() -> Iterator[Case]:
    a, band = graph("uniform"), [normal(1_000_000 - abs(offset)) for offset in (-1, 0, 1)]
    yield Case("diagonal of A", each([a], *[lambda a: a.diagonal()] * 2))
    for name in ("vstack", "hstack"):
        stacked = each(
            [a],
            lambda a, name=name: compressed(getattr(tenon.sparse, name)([a, a])),
            lambda a, name=name: getattr(scipy.sparse, name)([a, a], "csr"),
        )
        yield Case(f"{name} to CSR", stacked, read=fingerprint)
    theirs = partial(scipy.sparse.diags_array, [x.numpy for x in band], offsets=(-1, 0, 1))
    yield Case(
        "three diagonals of 1M to CSR",
        {
            "Tenon": lambda: compressed(tenon.sparse.diags([x.tenon for x in band], (-1, 0, 1))),
            "SciPy": partial(theirs, format="csr"),
        },
        aside={"SciPy, as DIA": theirs},
        read=fingerprint,
    )


def graph_products(kind: str) -> Iterator[Case]:
    a = graph(kind)
    nodes = a.scipy.shape[0]
    x, case = normal(nodes), partial(Case, target=1.2, moved=8 * ENTRIES + 12 * nodes, read=dense_result)
    yield case(f"A @ x, {kind}", times_dense(a, x))
    turned = times_dense(a, x, lambda a, x: a.T @ x)
    turned["PyTorch"] = lambda: a.torch.t() @ x.torch
    yield case(f"A.T @ x, {kind}", turned)

    for width in (16, 64):
        features = normal(nodes, width)
        greatest = each(
            (a, (*features, graphblas.Matrix.from_dense(features.numpy))),
            lambda a, x: tenon.sparse.aggregate(a, x, "max"),
            None,
            lambda a, x: torch.sparse.mm(a, x, "amax"),
            lambda a, x: a.mxm(x, "max_times"),
        )
        moved = 8 * ENTRIES + 8 * nodes * width
        yield case(f"max aggregation, {width} columns, {kind}", greatest, target=2, moved=moved)

    b = graph(kind, 50_000, 400_000)
    moved = 8 * (b.scipy.nnz + (b.scipy @ b.scipy).nnz)
    target = 1.5 if kind == "grid" else 2.5
    yield Case(f"A @ A, {kind}", each([b], *[lambda b: b @ b] * 4), target, moved, read=fingerprint)


def on(kind: str, group: Any) -> Any:
    return update_wrapper(partial(group, kind), group)


GROUPS = [on(kind, group) for group in (arithmetic, conversions, products, indexing) for kind in GRAPHS[:2]]
GROUPS += [on(kind, graph_products) for kind in GRAPHS] + [assembling]
