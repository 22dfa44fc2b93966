"""The peers that compile a whole function: torch.compile and jax.jit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import torch

from harness import Run
from operands import Operand

Function = Callable[..., Any]


def torch_compiled(function: Function) -> Any:
    return torch.compile(function, dynamic=False)


def jax_run(function: Function, operands: Sequence[Operand]) -> Run:
    """Waits for the result, which JAX would compute behind the caller."""
    jitted, arrays = jax.jit(function), [jax.numpy.array(x.numpy) for x in operands]
    jax.block_until_ready(arrays)
    return lambda: jax.block_until_ready(jitted(*arrays))


def compiled(operands: Sequence[Operand], with_torch: Function, with_jax: Function) -> dict[str, Run]:
    return {
        "torch.compile": partial(torch_compiled(with_torch), *(x.torch for x in operands)),
        "jax.jit": jax_run(with_jax, operands),
    }
