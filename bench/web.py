"""WebAssembly in Node beside the native baseline instruction set: one C program, on one thread."""

import os
import subprocess
from collections.abc import Iterator

import exports

NATIVE = ["build/release/bench/timed"]
WEB = ["build/emscripten/bin/node", "build/web/bench/timed.js"]
ROUNDS = 3


def seconds(command: list[str]) -> float:
    return float(subprocess.check_output(command, env=os.environ | {"TENON_ISA": "baseline"}))


def rows() -> Iterator[list[str]]:
    for name, arguments in ("matmul, 512", []), ("ResNet-18, batch 1", [str(exports.path("resnet18"))]):
        rounds = [(seconds(WEB + arguments), seconds(NATIVE + arguments)) for _ in range(ROUNDS)]
        web, native = map(min, zip(*rounds, strict=True))
        yield [name, f"{native / web:.0%} of native: {web * 1e3:.1f} ms against {native * 1e3:.1f} ms"]
