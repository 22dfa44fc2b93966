"""Neighbour sampling for tenon.sparse."""

from collections.abc import Mapping
from typing import NoReturn

from . import _neighbors, _sparse_matrix
from ._core import Tensor
from ._random import Generator
from ._sparse_matrix import SparseMatrix
from ._typing import Ints, TensorLike

NodeData = Mapping[str, TensorLike] | TensorLike | None


def _named(data: NodeData, name: str) -> dict[str, TensorLike]:
    if data is None:
        return {}
    return dict(data) if isinstance(data, Mapping) else {name: data}


class NeighborSampler:
    """Draws the part of a graph that a network needs for some seeds. Give it to a Batcher as `sampler`.

    Row i of `graph` has the neighbours that node i reads from. There is a fan-out for each layer, from the
    first; -1 takes every neighbour. `features` and `labels` have a row for each node, and are each a tensor,
    which gets that name in a batch, or a dict of tensors. `weights` has a number for each of the entries.
    """

    __module__ = "tenon.sparse"

    def __init__(
        self,
        graph: SparseMatrix,
        fanouts: Ints,
        *,
        features: NodeData = None,
        labels: NodeData = None,
        weights: TensorLike | None = None,
        replace: bool = False,
        edge_ids: bool = False,
    ) -> None:
        data = _named(features, "features"), _named(labels, "labels")
        self._sampler = _neighbors.Sampler(
            _sparse_matrix.unwrap(graph), fanouts, *data, weights, replace, edge_ids
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a NeighborSampler does not keep its matrix; pickle that, and make the sampler again")

    def sample(self, generator: Generator, seeds: TensorLike) -> dict[str, Tensor]:
        """One batch: "output_nodes", "input_nodes", the parts of each block, the features and the labels."""
        return self._sampler.sample(generator, seeds)


def unwrap(sampler: NeighborSampler) -> _neighbors.Sampler:
    if not isinstance(sampler, NeighborSampler):
        raise TypeError(f"expected a NeighborSampler, got {type(sampler).__name__}")
    return sampler._sampler


def sampled_blocks(batch: Mapping[str, Tensor]) -> list[SparseMatrix]:
    """Each layer's edges, from the first, as a matrix of (nodes that it gives, nodes that it takes)."""
    parts = {name: batch[name] for name in batch if name == "input_nodes" or name.startswith("block")}
    layers = 1
    while f"block{layers}.pointers" in parts:
        layers += 1
    return [SparseMatrix(_neighbors.sampled_block(parts, layer)) for layer in range(layers)]
