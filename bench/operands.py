"""Seeded operands, each as every library's own tensor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

import tenon
from harness import Run

random = np.random.default_rng(0)


class Operand(NamedTuple):
    """Each library has its own copy, in memory that it allocated."""

    tenon: Any
    numpy: Any
    torch: Any


def operand(array: Any) -> Operand:
    return Operand(tenon.asarray(array, copy=True), array, torch.from_numpy(array).clone())


def normal(*shape: int) -> Operand:
    return operand(random.standard_normal(shape, dtype=np.float32))


def mask(*shape: int) -> Operand:
    return operand(random.random(shape) < 0.5)


def each(operands: Sequence[Any], ours: Any, numpy: Any = None, pytorch: Any = None) -> dict[str, Run]:
    """Contenders that apply each library's function to its own operands. False leaves a library out."""
    functions = {
        "Tenon": ours,
        "NumPy": ours if numpy is None else numpy,
        "PyTorch": ours if pytorch is None else pytorch,
    }

    def bound(function: Any, arguments: Sequence[Any]) -> Run:
        return lambda: function(*arguments)

    return {
        name: bound(function, [x[place] for x in operands])
        for place, (name, function) in enumerate(functions.items())
        if function
    }
