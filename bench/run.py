"""Times Tenon beside its peers, and writes a Markdown table for each suite."""

import argparse
import ctypes
import importlib
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

# Tenon reuses freed buffers. So may the peers, or page faults would decide the large cases.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
if sys.platform == "linux":
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)  # a thread's own arena would map anything of 64 MiB afresh

# Some machines pin OpenBLAS to an older processor's kernels. Each copy reads this as it is loaded.
for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(setting, None)

# torch.compile's first call is timed without what earlier processes compiled.
COMPILED = tempfile.TemporaryDirectory()
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", COMPILED.name)

import tenon  # noqa: E402

# The peers get as many threads as Tenon, which heeds TENON_THREADS and CPU quotas.
for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR"):
    os.environ[f"{library}_NUM_THREADS"] = str(tenon.threads())
os.environ["NUMEXPR_MAX_THREADS"] = str(tenon.threads())

import harness  # noqa: E402
import limits  # noqa: E402
import report  # noqa: E402

SUITES = {
    "kernels": ["dense"],
    "sparse": ["matrices", "paths"],
    "layers": ["layers"],
    "convolution": ["convolution"],
    "fft": ["fourier"],
    "linalg": ["linalg"],
    "jobs": ["jobs"],
    "graphsage": ["graphsage"],
    "sweep": ["sweep", "arrays"],
    "scaling": ["scaling"],
    "files": ["files"],
    "tokens": ["tokens"],
    "models": ["models"],
    "language": ["language"],
    "web": ["web"],
    "gpu": ["gpu"],
}


def machine(suite: str) -> tuple[str, float, float]:
    """Its description, its bandwidth and its peak rate."""
    if suite == "gpu":
        gpu = importlib.import_module("gpu")
        bandwidth = gpu.copy_bandwidth()
        return f"{gpu.torch.cuda.get_device_name()}, which copies at {bandwidth / 1e9:.0f} GB/s", bandwidth, 0
    bandwidth, peak = limits.bandwidth(), limits.peak()
    return f"{report.processor()}: {bandwidth / 1e9:.0f} GB/s, {peak / 1e9:.0f} GFLOP/s", bandwidth, peak


def lines_of(suite: str, options: argparse.Namespace) -> Iterator[str]:
    modules = [importlib.import_module(name) for name in SUITES[suite]]
    description, bandwidth, peak = machine(suite)
    yield f"{description}. {', '.join(report.versions())}.\n"
    if suite in ("scaling", "web"):
        yield report.heading(["Measure", "Result"])
        yield from map(report.line, modules[0].rows())
        return
    yield report.heading(report.HEADER)
    results = []
    groups = [
        group for module in modules for group in module.GROUPS if re.search(options.group, group.__name__)
    ]
    for case in (
        case for group in groups for case in group() if re.search(options.filter, case.name, re.IGNORECASE)
    ):
        results.append(harness.measure(case))
        yield report.row(results[-1], bandwidth, peak)
    yield from ("\n" + sentence for sentence in report.summary(results))
    if suite == "files" or (suite == "models" and re.search(options.group, "peak_memory")):
        yield "\n" + modules[0].note()
    if suite == "kernels" and not options.filter and not options.group:
        report.chart(results, options.out / "speed.svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"of {', '.join(SUITES)}; by default all but web, gpu and graphsage",
    )
    parser.add_argument(
        "--filter", default="", help="time only the cases whose names match this regular expression"
    )
    parser.add_argument(
        "--group",
        default="",
        help="the same for the functions that make the cases, which saves making the rest",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), help="where the tables and the chart go"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    warnings.filterwarnings("ignore", "Sparse")
    options.out.mkdir(parents=True, exist_ok=True)
    for suite in options.suites or [name for name in SUITES if name not in ("web", "gpu", "graphsage")]:
        print(f"\n## {suite}\n")
        with (options.out / f"{suite}.md").open("w") as table:
            for line in lines_of(suite, options):
                print(line, flush=True)
                print(line, file=table)


if __name__ == "__main__":
    main()
