"""Loading files that their own libraries wrote, from the system's cache."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
import scipy.io
import scipy.sparse

import tenon
from harness import Case

SIDE = 4096
TABLE_ROWS = 100_000
MATRIX_ROWS, MATRIX_ENTRIES = 200_000, 2_000_000
MAPPED_BYTES = 2 << 30


def binary_files() -> Iterator[Case]:
    x = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    with TemporaryDirectory() as folder:
        npy, archive = Path(folder, "x.npy"), Path(folder, "x.safetensors")
        np.save(npy, x)
        yield Case(
            f"load .npy, {SIDE} x {SIDE}",
            {"Tenon": lambda: tenon.load(npy), "NumPy": lambda: np.load(npy)},
            moved=2 * x.nbytes,
            tolerance=0,
        )
        safetensors.numpy.save_file({f"layer{i}": part for i, part in enumerate(np.split(x, 16))}, archive)
        yield Case(
            f"load .safetensors, 16 tensors of {SIDE // 16} x {SIDE}",
            {
                "Tenon": lambda: tenon.load(archive),
                "safetensors": lambda: safetensors.numpy.load_file(archive),
            },
            moved=2 * x.nbytes,
            read=lambda tensors: np.stack([np.asarray(tensors[name]) for name in sorted(tensors)]),
            tolerance=0,
        )


def table_case(path: Path, digits: int) -> Case:
    np.savetxt(path, np.random.default_rng(0).standard_normal((TABLE_ROWS, 20)), f"%.{digits}g", ",")
    return Case(
        f"load CSV, {TABLE_ROWS:,} x 20, {digits} digits",
        {"Tenon": lambda: tenon.load(path), "NumPy": lambda: np.loadtxt(path, delimiter=",")},
        tolerance=0,
    )


def entries(matrix: Any) -> Any:
    values = matrix.val if isinstance(matrix, tenon.sparse.SparseMatrix) else matrix.data
    return np.stack([np.asarray(part, np.float64) for part in (matrix.row, matrix.col, values)])


def text_files() -> Iterator[Case]:
    with TemporaryDirectory() as folder:
        for digits in 6, 17:
            yield table_case(Path(folder, "x.csv"), digits)
        path = Path(folder, "a.mtx")
        density = MATRIX_ENTRIES / MATRIX_ROWS**2
        scipy.io.mmwrite(path, scipy.sparse.random_array((MATRIX_ROWS, MATRIX_ROWS), density=density, rng=0))
        yield Case(
            f"load Matrix Market, {MATRIX_ENTRIES:,} entries",
            {"Tenon": lambda: tenon.sparse.load(path), "SciPy": lambda: scipy.io.mmread(path)},
            read=entries,
            tolerance=0,
        )


def edge_list() -> Iterator[Case]:
    def with_numpy() -> Any:
        rows, columns = np.loadtxt(path, np.int32, unpack=True)
        return scipy.sparse.coo_array((np.ones(len(rows)), (rows, columns)))

    with TemporaryDirectory() as folder:
        path = Path(folder, "edges.txt")
        ends = np.random.default_rng(0).integers(0, MATRIX_ROWS, (MATRIX_ENTRIES, 2))
        np.savetxt(path, ends, "%d", "\t", header="FromNodeId\tToNodeId")
        yield Case(
            f"load an edge list, {MATRIX_ENTRIES:,} edges",
            {"Tenon": lambda: tenon.sparse.load(path), "NumPy": with_numpy},
            read=entries,
            tolerance=0,
        )


def resident_bytes() -> int:
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def note() -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder, "large.npy")
        np.lib.format.open_memmap(path, "w+", np.float32, (MAPPED_BYTES // 4,))
        before = resident_bytes()
        mapped = tenon.load(path, mmap=True)
        float(mapped[-1])
        taken = resident_bytes() - before
    return (
        f"Mapping a file of {MAPPED_BYTES / 2**30:g} GB and reading an element takes "
        f"{taken / 1e6:.2f} MB of memory."
    )


GROUPS = [binary_files, text_files, edge_list]
