"""Models through Tenon, beside ONNX Runtime's own Python package and PyTorch."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import exports
import tenon
import texts
from harness import Case, as_array

EXAMPLE = Path(os.environ.get("TENON_BUILD", "build/release")) / "examples/semantic_search"


def one_run() -> Iterator[Case]:
    if not os.environ.get("TENON_TEST_DATA"):
        print("The MNIST model is left out: TENON_TEST_DATA is not set", file=sys.stderr)
        return
    path = Path(os.environ["TENON_TEST_DATA"]) / "onnx/mnist.onnx"
    inputs = {"Input3": np.random.default_rng(0).uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)}
    model, session = tenon.Model(path, threads=1, runtime="tenon"), texts.open_session(path, 1)
    yield Case(
        "one run of the MNIST model, on one thread",
        {"Tenon": lambda: model.run(inputs), "onnxruntime": lambda: session.run(None, inputs)},
        read=first_output,
    )


NETWORKS = [  # the title, the export, the batch, the length and the target
    ("ResNet-18, batch 1", "resnet18", 1, 0, 1.1),
    ("ResNet-18, batch 8", "resnet18", 8, 0, 1.1),
    ("ResNet-50, batch 1", "resnet50", 1, 0, 1.1),
    ("ResNet-50, batch 8", "resnet50", 8, 0, 1.1),
    ("MiniLM, 1 x 32", "minilm", 1, 32, 1.2),
    ("MiniLM, 32 x 128", "minilm", 32, 128, 1.2),
    ("ViT-base, batch 1", "vit", 1, 0, 1.2),
]


def first_output(outputs: Any) -> Any:
    return as_array(next(iter(outputs.values() if isinstance(outputs, dict) else outputs)))


def networks() -> Iterator[Case]:
    for title, name, batch, length, target in NETWORKS:
        path, inputs = exports.path(name), exports.inputs(name, batch, length)
        model, session = tenon.Model(path, runtime="tenon"), texts.open_session(path, tenon.threads())
        contenders = {"Tenon": partial(model.run, inputs), "onnxruntime": partial(session.run, None, inputs)}
        yield Case(title, contenders, target, read=first_output, pause=0.1)


def fine_tuning() -> Iterator[Case]:
    """The forward pass without dropout, every gradient, and AdamW. The losses are compared."""
    import torch
    import transformers

    inputs = exports.inputs("minilm", 32, 128)
    targets = np.random.default_rng(0).standard_normal((32, 128, 384), np.float32)
    rate = 1e-9  # so small that the side which has taken more steps has the same loss

    frozen = tenon.Model(exports.path("minilm"), runtime="tenon")
    weights = {name: tenon.copy(w) for name, w in frozen.parameters().items() if w.dtype == tenon.float32}
    variables, our_targets = tenon.variables(weights), tenon.asarray(targets, copy=True)
    model = frozen.with_parameters(variables)
    state: dict[str, Any] = {}

    def our_step() -> Any:
        loss = tenon.mean(tenon.square(model.run(inputs)["last_hidden_state"] - our_targets))
        tenon.adamw_step(variables, tenon.grad(loss, variables), state, rate, weight_decay=0.01)
        return tenon.detach(loss)

    module = transformers.AutoModel.from_pretrained(exports.SOURCES["minilm"].repository).eval()
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.01, fused=True)
    their_inputs = {name: torch.from_numpy(value) for name, value in inputs.items()}

    def their_step() -> Any:
        optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(
            module(**their_inputs).last_hidden_state, torch.from_numpy(targets)
        )
        loss.backward()
        optimiser.step()
        return loss

    yield Case(
        "a fine-tuning step of MiniLM, 32 x 128", {"Tenon": our_step, "PyTorch": their_step}, 2, rounds=3
    )


# A process's own high-water mark. That of getrusage would start from its parent's.
PEAK = """
import re, exports, texts, {library}
inputs, path = exports.inputs({name!r}, {batch}, {length}), exports.path({name!r})
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
model = {opening}
for _ in range(3): model.run({arguments})
print(peak() - before)
"""


def note() -> str:
    """What opening a model and running it three times adds to the peak memory of a new process."""
    sides = [
        {"library": "tenon", "opening": "tenon.Model(path, runtime='tenon')", "arguments": "inputs"},
        {
            "library": "onnxruntime",
            "opening": f"texts.open_session(path, {tenon.threads()})",
            "arguments": "None, inputs",
        },
    ]
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    lines = ["| Peak memory | Tenon | onnxruntime |", "| --- | --- | --- |"]
    for title, name, batch, length, _ in NETWORKS:
        programs = [PEAK.format(name=name, batch=batch, length=length, **side) for side in sides]
        peaks = [
            int(
                subprocess.check_output(
                    [sys.executable, "-c", program], env={**os.environ, "PYTHONPATH": paths}
                )
            )
            for program in programs
        ]
        lines.append(f"| {title} | {peaks[0] / 1024:.0f} MiB | {peaks[1] / 1024:.0f} MiB |")
    return "\n".join(lines)


def semantic_search() -> Iterator[Case]:
    """Both sides batch by length. Each time they open the model and tokenise, as the example must."""
    encoder, tokenizer = texts.download("onnx/model.onnx"), texts.download("tokenizer.json")
    lines = texts.fortune_lines()
    with tempfile.TemporaryDirectory() as folder:
        path, embeddings = Path(folder, "texts"), Path(folder, "embeddings.npy")
        path.write_text("\n".join(lines))

        def with_example() -> Any:
            command: list[str | Path] = [EXAMPLE, encoder, tokenizer, path, "a cat", embeddings]
            subprocess.run(command, check=True, capture_output=True)
            return np.load(embeddings)

        def with_python(by_length: bool) -> Any:
            session, tokens = texts.open_session(encoder, tenon.threads()), texts.tokens_of(lines)
            order = tokens["attention_mask"].sum(1).argsort() if by_length else np.arange(len(lines))
            in_order = {name: column[order] for name, column in tokens.items()}
            return texts.embed_in_order(session, in_order)[order.argsort()]

        yield Case(
            f"embed {texts.COUNT:,} texts with MiniLM",
            {"Tenon": with_example, "onnxruntime": partial(with_python, True)},
            aside={"onnxruntime, batches in arrival order": partial(with_python, False)},
            rounds=3,
        )


GROUPS = [one_run, networks, fine_tuning, semantic_search]
