"""Neighbour sampling from Python."""

import gc
import pickle
import resource

import numpy as np
import pytest
import scipy.sparse

import tenon
from tenon import sparse

NODES = 300
random = np.random.default_rng(0)
EDGES = scipy.sparse.random_array((NODES, NODES), density=0.02, format="csr", rng=random)
X = random.normal(size=(NODES, 5))
IDS = np.arange(NODES)


def sampler(fanouts=(3, 3), **options):
    return sparse.NeighborSampler(sparse.from_scipy(EDGES), fanouts, **options)


def through_blocks(batch):
    x = batch["features"]
    for block in sparse.sampled_blocks(batch):
        x = block @ x + x[: block.shape[0]]
    return x


def as_lists(batches):
    return [{name: entry.tolist() for name, entry in batch.items()} for batch in batches]


def test_all_neighbours_give_what_the_whole_graph_does():
    batcher = tenon.Batcher(IDS, 32, keep_last=True, shuffle=True, sampler=sampler([-1] * 3, features=X))
    step = EDGES + scipy.sparse.eye_array(NODES)
    np.testing.assert_allclose(batcher.map(through_blocks), step @ (step @ (step @ X)), atol=1e-12)


def test_a_batch_is_a_dict_with_the_rows_of_its_nodes():
    drawn = sampler(features={"x": X}, labels=2 * IDS, edge_ids=True)
    batch = next(tenon.Batcher({"nodes": IDS, "extra": -IDS}, 8, shuffle=True, sampler=drawn))
    seeds = np.asarray(batch["output_nodes"])
    np.testing.assert_array_equal(batch["x"], X[batch["input_nodes"]])
    np.testing.assert_array_equal(batch["labels"], 2 * seeds)
    np.testing.assert_array_equal(batch["extra"], -seeds)
    for layer, block in enumerate(sparse.sampled_blocks(batch)):
        np.testing.assert_array_equal(block.val, EDGES.data[batch[f"block{layer}.edge_ids"]])


def test_a_column_without_a_name_is_called_by_its_index():
    batch = next(tenon.Batcher([(4, 0.5), (9, 1.5)], 2, sampler=sampler()))
    assert batch["column_1"].tolist() == [0.5, 1.5]


def test_pickling_a_sampler_says_what_to_pickle_instead():
    with pytest.raises(TypeError, match="does not keep its matrix"):
        pickle.dumps(sampler())


def test_seeds_may_come_from_a_list_and_a_transform_gets_the_dict():
    batcher = tenon.Batcher([4, 9, 2], 3, sampler=sampler(), transform=lambda batch, _: batch["input_nodes"])
    assert next(batcher).tolist()[:3] == [4, 9, 2]


def test_epochs_differ_and_one_resumes_under_prefetch():
    options = {"shard": 1, "shard_count": 3, "sampler": sampler(weights=EDGES.data)}
    batcher = tenon.Batcher(IDS, 16, **options)
    first, second = as_lists(batcher), as_lists(batcher)
    assert first[0]["output_nodes"] == second[0]["output_nodes"]
    assert first[0]["input_nodes"] != second[0]["input_nodes"]
    resumed = tenon.Batcher(IDS, 16, start=(1, 2), prefetch=2, **options)
    del options, batcher
    gc.collect()
    assert as_lists(resumed) == second[2:]


def test_gradients_reach_the_features():
    table = tenon.variable(X)
    batch = sampler([-1], features=table).sample(tenon.Generator(0), [7, 8])
    expected = (EDGES + scipy.sparse.eye_array(NODES)).toarray()[[7, 8]].sum(0)
    np.testing.assert_allclose(tenon.grad(tenon.sum(through_blocks(batch)), table)[:, 0], expected)


def test_rows_of_a_mapped_file_are_not_waited_for_one_by_one(tmp_path):
    file = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float64, (NODES, 1 << 18))  # mostly holes
    file[:5, :5] = X[:5]
    drawn = sampler(features=tenon.load(tmp_path / "x.npy", mmap=True)[:, :5])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_majflt
    batch = drawn.sample(tenon.Generator(0), IDS)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_majflt - before < NODES // 4
    np.testing.assert_array_equal(batch["features"], X * (IDS < 5)[:, None])


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="expected a SparseMatrix"):
        sparse.NeighborSampler(EDGES, [1])
    with pytest.raises(TypeError, match="expected a NeighborSampler"):
        tenon.Batcher(IDS, sampler=[1, 2])
    with pytest.raises(ValueError, match="300 nodes, but 'features' is f64"):
        sampler(features=X[1:])
    with pytest.raises(IndexError, match="seeds holds 300"):
        next(tenon.Batcher(IDS + 300, 1, sampler=sampler()))
    with pytest.raises(IndexError, match="no block"):
        sparse.sampled_blocks({"x": X})
