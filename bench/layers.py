"""Products with weights as they are stored, attention, norms and AdamW."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import torch
from torch.nn import functional

import limits
import tenon
from compilers import compiled, jax_run, torch_compiled
from harness import Case, Run
from operands import Operand, normal, random

WIDTH, HIDDEN = 2048, 8192
BEYOND_CACHE = 400 << 20  # bytes of weights
BLOCKS = {"q8_0": (32, 34), "q4_0": (32, 18), "q4_k": (256, 144), "q6_k": (256, 210)}  # elements and bytes


def weight(form: str) -> tuple[Any, int]:
    """A random [HIDDEN, WIDTH], and its bytes."""
    if form in BLOCKS:
        elements, size = BLOCKS[form]
        # Without bit 6 in any byte, every scale is finite.
        blocks = random.integers(0, 256, HIDDEN * WIDTH // elements * size, np.uint8) & 0xBF
        return tenon.from_blocks(blocks, form, (HIDDEN, WIDTH)), blocks.size
    dtype, _, packed = form.partition(", ")
    plain = tenon.astype(normal(HIDDEN, WIDTH).tenon, getattr(tenon, dtype))
    return tenon.pack(plain) if packed else plain, plain.nbytes


def multiply_all(x: Any, weights: Sequence[Any]) -> None:
    for w in weights:
        tenon.linear(x, w)


def one_row() -> Iterator[Case]:
    x = normal(1, WIDTH).tenon
    for form in ("bfloat16", "float16", "bfloat16, packed", "float16, packed", *BLOCKS):
        first, size = weight(form)
        weights = [first] + [weight(form)[0] for _ in range(BEYOND_CACHE // size)]
        total = size * len(weights)
        contenders: dict[str, Run] = {
            "Tenon": partial(multiply_all, x, weights),
            "a plain read": limits.reader(total),
        }
        yield Case(f"1 row times {form}", contenders, 0.8, total, read=None)


def many_rows() -> Iterator[Case]:
    x, operations = normal(256, WIDTH).tenon, 2 * 256 * WIDTH * HIDDEN
    for form in BLOCKS:
        contenders: dict[str, Run] = {
            "Tenon": partial(tenon.linear, x, weight(form)[0]),
            "the int8 peak": limits.int8_work(operations),
        }
        held = form in ("q8_0", "q4_0") and "vnni" in tenon.isa_extensions()
        yield Case(f"256 rows times {form}", contenders, 0.5 if held else 0, read=None)
    for form in ("bfloat16", "bfloat16, packed"):
        contenders = {
            "Tenon": partial(tenon.linear, x, weight(form)[0]),
            "the f32 peak": limits.f32_work(operations),
        }
        yield Case(f"256 rows times {form}", contenders, 0, operations=operations, read=None)


def forward(ours: Callable[..., Any], theirs: dict[str, Any], operands: Sequence[Operand]) -> dict[str, Run]:
    peers = {name: partial(function, *(x.torch for x in operands)) for name, function in theirs.items()}
    return {"Tenon": partial(ours, *(x.tenon for x in operands)), **peers}


def with_gradients(
    ours: Callable[..., Any], theirs: dict[str, Any], operands: Sequence[Operand], dy: Operand
) -> dict[str, Run]:
    """The forward pass, and the gradient at every operand. The first operand's is compared."""
    variables = tenon.variables([x.tenon for x in operands])
    leaves = [x.torch.clone().requires_grad_() for x in operands]

    def peer(function: Any) -> Run:
        return lambda: torch.autograd.grad(function(*leaves), leaves, dy.torch)[0]

    peers = {name: peer(function) for name, function in theirs.items()}
    return {"Tenon": lambda: tenon.grad(ours(*variables), variables, gradient=dy.tenon)[0], **peers}


def attention() -> Iterator[Case]:
    for length in (128, 2048):
        operands = [normal(1, 12, length, 64) for _ in range(3)]
        for causal in (False, True):
            ours = partial(tenon.attention, causal=causal)
            theirs = {"PyTorch": partial(functional.scaled_dot_product_attention, is_causal=causal)}
            name = f"attention, length {length}" + (", causal" if causal else "")
            operations = 4 * 12 * 64 * length * ((length + 1) / 2 if causal else length)
            yield Case(name, forward(ours, theirs, operands), 2.5, operations=operations)
            yield Case(
                f"{name}, with gradients",
                with_gradients(ours, theirs, operands, normal(1, 12, length, 64)),
                1.5,
                operations=3.5 * operations,
            )


def jax_layer_norm(x: Any, w: Any, b: Any) -> Any:
    return jax.nn.standardize(x, epsilon=1e-5) * w + b


def jax_rms_norm(x: Any, w: Any) -> Any:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w


def jax_with_gradients(function: Any, operands: Sequence[Operand], dy: Operand) -> Run:
    def passes(dy: Any, *arrays: Any) -> Any:
        y, backward = jax.vjp(function, *arrays)
        return *backward(dy), y  # what is not returned is not computed

    run = jax_run(passes, [dy, *operands])
    return lambda: run()[0]


def norms() -> Iterator[Case]:
    kinds: list[tuple[str, Any, Any, int]] = [
        ("layer_norm", lambda x, w, b: functional.layer_norm(x, w.shape, w, b), jax_layer_norm, 2),
        ("rms_norm", lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), jax_rms_norm, 1),
    ]
    for name, eager, with_jax, vectors in kinds:
        for rows, columns in ((256, 1024), (4096, 4096)):
            operands = [normal(rows, columns)] + [normal(columns) for _ in range(vectors)]
            ours, dy = getattr(tenon, name), normal(rows, columns)
            title, moved = f"{name}, {rows} x {columns}", 4 * rows * columns
            contenders = forward(ours, {"PyTorch": eager}, operands) | compiled(operands, eager, with_jax)
            yield Case(title, contenders, 1.1, 2 * moved)
            theirs = {"PyTorch": eager, "torch.compile": torch_compiled(eager)}
            contenders = with_gradients(ours, theirs, operands, dy)
            contenders["jax.jit"] = jax_with_gradients(with_jax, operands, dy)
            yield Case(f"{title}, with gradients", contenders, 1.1, 5 * moved)


def adamw() -> Iterator[Case]:
    """Over tensors of the shapes of MiniLM's 22.7M parameters."""
    square, vector = [(384, 384), (384,)], [(384,)]
    layer = 4 * square + 4 * vector + [(1536, 384), (1536,), (384, 1536), (384,)]
    shapes = [(30522, 384), (512, 384), (2, 384), *2 * vector, *6 * layer, *square]
    parameters, gradients = ([normal(*shape) for shape in shapes] for _ in range(2))
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.torch.grad = gradient.torch
    optimiser = torch.optim.AdamW([p.torch for p in parameters], 1e-6, weight_decay=0.01, fused=True)
    ours, our_gradients = ([x.tenon for x in tensors] for tensors in (parameters, gradients))
    state: dict[str, Any] = {}

    def our_step() -> Any:
        tenon.adamw_step(ours, our_gradients, state, 1e-6, weight_decay=0.01)
        return ours[1]

    def their_step() -> Any:
        optimiser.step()
        return parameters[1].torch

    moved = 28 * sum(p.numpy.size for p in parameters)
    yield Case("AdamW, MiniLM", {"Tenon": our_step, "PyTorch, fused": their_step}, 1.1, moved)


GROUPS = [one_row, many_rows, attention, norms, adamw]
