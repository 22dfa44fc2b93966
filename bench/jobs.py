"""Whole jobs, written once with Tenon and once with its peers. They agree if they reach the same accuracy."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import torch

import tenon
import tenon.sparse
from harness import Case, Run, as_array

FASHION = Path("/usr/share/datasets/fashion-mnist")
NEIGHBOURS, STEPS, BATCH = 10, 30, 256


def fashion(part: str) -> Any:
    images, labels = (
        as_array(tenon.load(FASHION / f"{part}-{name}-ubyte.gz")) for name in ("images-idx3", "labels-idx1")
    )
    return images.reshape(len(images), -1).astype(np.float32) / 255, labels.astype(np.int64)


def propagate_with_tenon(images: Any, known: Any, start: Any) -> Any:
    x, count = tenon.normalize(images), len(images)
    nearest = tenon.concat(
        [tenon.topk(x[i : i + BATCH] @ x.T, NEIGHBOURS + 1)[1][:, 1:] for i in range(0, count, BATCH)]
    )
    a = tenon.sparse.from_coo(
        tenon.repeat(tenon.arange(count), NEIGHBOURS), tenon.reshape(nearest, (-1,)), shape=(count, count)
    )
    w = a + a.T
    scale = 1 / tenon.sqrt(w.sum(1))
    smoothing = tenon.sparse.sp_mul_v(tenon.sparse.sp_mul_v(w, scale[:, None]), scale[None, :])
    scores = start
    for _ in range(STEPS):
        scores = tenon.where_rows(known, start, smoothing @ scores)
    return tenon.argmax(scores, axis=1)


def nearest_with_numpy(x: Any) -> Any:
    scores = (
        x[i : i + BATCH] @ x.T - 2 * np.eye(min(BATCH, len(x) - i), len(x), i, np.float32)
        for i in range(0, len(x), BATCH)
    )
    return np.concatenate([np.argpartition(block, -NEIGHBOURS)[:, -NEIGHBOURS:] for block in scores])


def nearest_with_torch(x: Any) -> Any:
    x = torch.from_numpy(x)
    return torch.cat([(block @ x.T).topk(NEIGHBOURS + 1)[1][:, 1:] for block in x.split(BATCH)]).numpy()


def propagate_with_scipy(find_nearest: Any, images: Any, known: Any, start: Any) -> Any:
    nearest, count = find_nearest(images / np.linalg.norm(images, axis=1, keepdims=True)).ravel(), len(images)
    a = scipy.sparse.csr_array(
        (np.ones(len(nearest), np.float32), nearest, np.arange(count + 1) * NEIGHBOURS)
    )
    w = a + a.T
    scale = scipy.sparse.diags_array(1 / np.sqrt(w.sum(1)))
    smoothing, scores = scale @ w @ scale, start
    for _ in range(STEPS):
        scores = np.where(known[:, None], start, smoothing @ scores)
    return scores.argmax(1)


def accuracy(labels: Any) -> Any:
    return lambda predicted: np.mean(as_array(predicted) == labels)


def label_propagation() -> Iterator[Case]:
    images, labels = fashion("t10k")
    one_hot = np.eye(10, dtype=np.float32)[labels]
    known = (one_hot.cumsum(0) * one_hot).sum(1) <= 5
    task = images, known, one_hot * known[:, None]
    contenders = {
        "Tenon": partial(propagate_with_tenon, *task),
        "NumPy, SciPy": partial(propagate_with_scipy, nearest_with_numpy, *task),
        "PyTorch, SciPy": partial(propagate_with_scipy, nearest_with_torch, *task),
    }
    yield Case(
        "label propagation, Fashion-MNIST",
        contenders,
        1.2,
        read=accuracy(labels),
        tolerance=0.002,
        pause=0.15,
        rounds=3,
    )


def cora() -> Any:
    """The smoothing matrix, the row-normalised features, the labels, and the training and test nodes."""
    folder = Path(os.environ["TENON_TEST_DATA"]) / "graphs" / "cora"
    edges, features = (
        scipy.sparse.csr_array(scipy.io.mmread(folder / f"{name}.mtx")) for name in ("adjacency", "features")
    )
    edges = edges + scipy.sparse.eye_array(edges.shape[0])
    scale = scipy.sparse.diags_array(edges.sum(1) ** -0.5)
    matrices = scale @ edges @ scale, scipy.sparse.diags_array(1 / features.sum(1)) @ features
    arrays = (np.load(folder / f"{name}.npy") for name in ("labels", "train", "test"))
    return [scipy.sparse.csr_array(m, dtype=np.float32).sorted_indices() for m in matrices], *arrays


def glorot(*sizes: tuple[int, ...]) -> Any:
    random = np.random.default_rng(0)
    return [(random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32) for shape in sizes]


def gcn_with_tenon(device: str, matrices: Sequence[Any], labels: Any, train: Any) -> Run:
    def placed(array: Any) -> Any:
        return tenon.asarray(array, copy=True).to_device(device)

    a, x = (tenon.sparse.from_csr(m.indptr, m.indices, placed(m.data), m.shape) for m in matrices)
    train, targets, start = placed(train), placed(labels[train]), glorot((x.shape[1], 16), (16, 7))

    def forward(weights: list[Any], random: tenon.Generator, rate: float) -> Any:
        dropped = tenon.sparse.val_like(x, tenon.dropout(random, x.val, rate))
        return a @ (tenon.dropout(random, tenon.relu(a @ (dropped @ weights[0])), rate) @ weights[1])

    def run() -> Any:
        weights, random = [tenon.variable(placed(w)) for w in start], tenon.Generator(0)
        state: dict[str, tenon.Tensor] = {}
        for _ in range(200):
            loss = tenon.cross_entropy(tenon.take(forward(weights, random, 0.5), train, axis=0), targets)
            first, second = tenon.grad(loss, weights)
            first = tenon.eval("g + 5e-4*w", g=first, w=tenon.detach(weights[0]))
            tenon.adam_step(weights, [first, second], state, 0.01)
        return tenon.argmax(forward(weights, random, 0), axis=1)

    return run


def gcn_with_torch(device: str, matrices: Sequence[Any], labels: Any, train: Any) -> Run:
    a, x = (torch.sparse_csr_tensor(m.indptr, m.indices, m.data, m.shape, device=device) for m in matrices)
    train, targets = (torch.from_numpy(array).to(device) for array in (train, labels[train]))
    start, dropout = glorot((x.shape[1], 16), (16, 7)), torch.nn.functional.dropout

    def forward(weights: list[Any], rate: float) -> Any:
        dropped = torch.sparse_csr_tensor(
            x.crow_indices(), x.col_indices(), dropout(x.values(), rate), x.shape
        )
        return a @ (dropout((a @ (dropped @ weights[0])).relu(), rate) @ weights[1])

    def run() -> Any:
        weights = [torch.tensor(w, device=device, requires_grad=True) for w in start]
        groups = [{"params": weights[:1], "weight_decay": 5e-4}, {"params": weights[1:]}]
        optimiser = torch.optim.Adam(groups, 0.01, fused=True)
        for _ in range(200):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(forward(weights, 0.5)[train], targets).backward()
            optimiser.step()
        return forward(weights, 0).argmax(1)

    return run


def gcn(ours: str = "cpu", theirs: str = "cpu", target: float = 5) -> list[Case]:
    matrices, labels, train, test = cora()
    contenders = {
        "Tenon": gcn_with_tenon(ours, matrices, labels, train),
        "PyTorch": gcn_with_torch(theirs, matrices, labels, train),
    }
    score = accuracy(labels[test])
    return [
        Case(
            "GCN on Cora, 200 epochs",
            contenders,
            target,
            read=lambda p: score(as_array(p)[test]),
            tolerance=0.04,
            rounds=3,
        )
    ]


def classifier_with_tenon(images: Any, labels: Any, test_images: Any) -> Any:
    weights = [
        tenon.variable(tenon.asarray(w, copy=True)) for w in glorot((256, 784), (256,), (10, 256), (10,))
    ]
    batches = tenon.Batcher({"x": images, "y": labels}, 128, keep_last=True, shuffle=True)
    state: dict[str, tenon.Tensor] = {}

    def forward(x: Any) -> Any:
        return tenon.linear(tenon.relu(tenon.linear(x, *weights[:2])), *weights[2:])

    for _ in range(5):
        for batch in batches:
            tenon.adam_step(
                weights,
                tenon.grad(tenon.cross_entropy(forward(batch["x"]), batch["y"]), weights),
                state,
                0.001,
            )
        batches.restart()
    return tenon.argmax(forward(test_images), axis=1)


def classifier_with_torch(*arrays: Any) -> Any:
    images, labels, test_images = map(torch.from_numpy, arrays)
    network = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
    optimiser = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    for _ in range(5):
        for rows in torch.randperm(len(images)).split(128):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(images.index_select(0, rows)), labels[rows]).backward()
            optimiser.step()
    return network(test_images).argmax(1)


def classifier() -> Iterator[Case]:
    test_images, test_labels = fashion("t10k")
    task = *fashion("train"), test_images
    contenders = {
        "Tenon": partial(classifier_with_tenon, *task),
        "PyTorch": partial(classifier_with_torch, *task),
    }
    yield Case(
        "784-256-10 network, 5 epochs", contenders, 2, read=accuracy(test_labels), tolerance=0.03, rounds=3
    )


def gcn_if_there_is_data() -> list[Case]:
    if "TENON_TEST_DATA" in os.environ:
        return gcn()
    print("The GCN is left out: TENON_TEST_DATA does not name a folder that holds graphs/cora.")
    return []


GROUPS = [label_propagation, gcn_if_there_is_data, classifier]
