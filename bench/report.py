"""Results as Markdown tables and a chart."""

import platform
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import geometric_mean

import tenon
from harness import Result

PEERS = {
    "NumPy": "numpy",
    "SciPy": "scipy",
    "PyTorch": "torch",
    "JAX": "jax",
    "numexpr": "numexpr",
    "tokenizers": "tokenizers",
    "SuiteSparse:GraphBLAS": "suitesparse-graphblas",
}
HEADER = ["Case", "Tenon", "Fastest peer", "Ratio", "Share of limit", "Beside it"]
COMPILERS = "torch.compile", "jax.jit"


def versions() -> Iterator[str]:
    for name, package in PEERS.items():
        try:
            yield f"{name} {version(package)}"
        except PackageNotFoundError:
            continue


def processor() -> str:
    facts = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    instructions = " ".join([tenon.isa(), *tenon.isa_extensions()])
    return f"{found[1] if found else platform.processor()}, {instructions}, {tenon.threads()} threads"


def duration(seconds: float) -> str:
    unit, scale = next(
        (unit, scale)
        for unit, scale in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
        if seconds >= scale
    )
    return f"{seconds / scale:.3g} {unit}"


def line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def heading(cells: Sequence[str]) -> str:
    return line(cells) + "\n" + line(["---"] * len(cells))


def beside(result: Result) -> str:
    if result.aside:
        return f"{result.aside.peer}: {result.aside.ratio:.2f}"
    if compilers := [name for name in COMPILERS if name in result.first_calls]:
        firsts = (f"{name} {duration(result.first_calls[name])}" for name in ("Tenon", *compilers))
        return f"First call: {', '.join(firsts)}"
    return ""


def row(result: Result, bandwidth: float, peak: float) -> str:
    pair = result.fastest
    share = (result.operations / peak if result.operations else result.moved / bandwidth) / pair.ours
    return line(
        [
            result.name,
            duration(pair.ours),
            f"{pair.peer}, {duration(pair.theirs)}",
            f"**{pair.ratio:.2f}**" if result.lost else f"{pair.ratio:.2f}",
            f"{share:.0%}" if share else "",
            beside(result),
        ]
    )


def counted(results: list[Result]) -> list[Result]:
    """The results against peers, from the lowest ratio up. Of a sparse case's matrices, the worst counts."""
    lowest: dict[str, Result] = {}
    for result in sorted(results, key=lambda result: result.fastest.ratio):
        if not result.against_limit:
            lowest.setdefault(re.sub(r", (uniform|power-law|grid)$", "", result.name), result)
    return list(lowest.values())


def summary(results: list[Result]) -> Iterator[str]:
    if cases := counted(results):
        mean = geometric_mean(case.fastest.ratio for case in cases)
        losses = sum(case.lost for case in cases)
        yield f"Tenon loses {losses} of {len(cases)} cases. The geometric mean of the ratios is {mean:.2f}."
    if missed := [result for result in results if result.fastest.ratio < result.target]:
        yield "Below their targets: " + "; ".join(f"{case.name} ({case.target:g})" for case in missed) + "."


def chart(results: list[Result], path: Path) -> None:
    import matplotlib.pyplot as plt

    cases = counted(results)
    ratios = [case.fastest.ratio for case in cases]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon", "font.size": 8})
    figure, axes = plt.subplots(figsize=(7.5, 0.19 * len(cases) + 0.9), layout="constrained")
    colours = ["#d98e32" if case.lost else "#2a6f97" for case in cases]
    bars = axes.barh([case.name for case in cases], [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.08, y=0.01)
    axes.set_xlabel("The fastest peer's time over Tenon's. Orange bars, below 1, are losses.")
    axes.set_title(processor())
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
