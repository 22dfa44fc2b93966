"""Models through Tenon, beside ONNX Runtime's own Python package."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tenon
import texts
from harness import Case, as_array
from tenon._wheels import onnxruntime_library

EXAMPLE = Path(os.environ.get("TENON_BUILD", "build/release")) / "examples/semantic_search"


def one_run() -> Iterator[Case]:
    if not os.environ.get("TENON_TEST_DATA"):
        print("The MNIST model is left out: TENON_TEST_DATA is not set", file=sys.stderr)
        return
    path = Path(os.environ["TENON_TEST_DATA"]) / "onnx/mnist.onnx"
    inputs = {"Input3": np.random.default_rng(0).uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)}
    model, session = tenon.Model(path, threads=1), texts.open_session(path, 1)
    yield Case(
        "one run of the MNIST model, on one thread",
        {"Tenon": lambda: model.run(inputs).values(), "onnxruntime": lambda: session.run(None, inputs)},
        target=1 / 1.03,
        read=lambda outputs: as_array(next(iter(outputs))),
    )


def semantic_search() -> Iterator[Case]:
    """Both sides open the model and read the tokens each time, as the example must."""
    encoder = texts.download("onnx/model.onnx")
    environment = {"TENON_ONNXRUNTIME": str(onnxruntime_library()), **os.environ}
    with tempfile.TemporaryDirectory() as folder:
        tokens, embeddings = Path(folder, "tokens.npz"), Path(folder, "embeddings.npy")
        np.savez(tokens, **texts.fortune_tokens())

        def with_example() -> Any:
            subprocess.run(
                [EXAMPLE, encoder, tokens, embeddings], env=environment, check=True, capture_output=True
            )
            return np.load(embeddings)

        def with_python() -> Any:
            return texts.embed_in_order(texts.open_session(encoder, tenon.threads()), dict(np.load(tokens)))

        yield Case(
            f"embed {texts.COUNT:,} texts with MiniLM",
            {"Tenon": with_example, "onnxruntime": with_python},
            target=1.5,
            rounds=3,
        )


GROUPS = [one_run, semantic_search]
