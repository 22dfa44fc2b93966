"""Batchers and signatures, in their Python forms."""

import gc
import itertools
import weakref
from collections import OrderedDict, UserDict
from types import MappingProxyType

import numpy as np
import pytest

import tenon


def listed(batches):
    return [batch.tolist() for batch in batches]


def test_the_default_is_sixteen_and_drops_a_short_batch():
    assert listed(tenon.Batcher(range(35))) == [list(range(16)), list(range(16, 32))]
    assert listed(tenon.Batcher(range(3), 2, keep_last=True)) == [[0, 1], [2]]


def test_a_batch_has_the_form_of_its_samples():
    (pair,) = tenon.Batcher([(np.ones(3), 0), (np.zeros(3), 1)], 2)
    assert isinstance(pair, tuple)
    assert [(each.dtype, each.shape) for each in pair] == [(tenon.float64, (2, 3)), (tenon.int64, (2,))]
    (named,) = tenon.Batcher([{"x": [1, 2], "y": True}], 1)
    assert {name: each.tolist() for name, each in named.items()} == {"x": [[1, 2]], "y": [True]}
    assert listed(tenon.Batcher([[1, 2], [3, 4]], 2)) == [[[1, 2], [3, 4]]]


def test_columns_in_order_are_views():
    x = np.arange(12).reshape(6, 2)
    batches = list(tenon.Batcher({"x": x, "y": range(6)}, 3))
    assert [batch["y"].tolist() for batch in batches] == [[0, 1, 2], [3, 4, 5]]
    assert np.shares_memory(batches[1]["x"], x[3:])


@pytest.mark.parametrize("mapping", [UserDict, MappingProxyType, OrderedDict])
def test_any_mapping_stands_for_a_dict(mapping):
    assert next(tenon.Batcher(mapping({"x": [1, 2]}), 2))["x"].tolist() == [1, 2]
    assert next(tenon.Batcher([mapping({"x": 1}), mapping({"x": 2})], 2))["x"].tolist() == [1, 2]
    assert str(tenon.list_signature(mapping({"x": [1, 2]}))) == "x: i64[2]"


def test_each_loop_is_an_epoch_in_a_new_seeded_order():
    def two_epochs():
        batcher = tenon.Batcher(tenon.arange(50), 50, shuffle=True, seed=3)
        return listed(batcher) + listed(batcher)

    first, second = two_epochs()
    assert first != second
    assert sorted(first) == sorted(second) == list(range(50))
    assert two_epochs() == [first, second]


def test_an_iterator_goes_on_and_the_end_stays_until_a_restart():
    batcher = tenon.Batcher([1, 2, 3], 1)
    epoch = iter(batcher)
    next(epoch)
    assert listed(epoch) == [[2], [3]]
    assert next(batcher, None) is None
    batcher.restart()
    assert next(batcher).tolist() == [1]


def test_a_source_may_be_endless_and_reuse_its_buffer():
    def samples():
        buffer = np.zeros(1, int)
        for buffer[0] in itertools.count():
            yield buffer

    assert listed(itertools.islice(tenon.Batcher(samples(), 2), 2)) == [[[0], [1]], [[2], [3]]]


def test_a_failed_sample_takes_its_slot_and_raises_its_own_exception():
    batcher = tenon.Batcher(map(int, ["0", "1", "2", "x", "y", "5", "6", "7", "8"]), 3)
    assert next(batcher).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="'x'") as caught:
        next(batcher)
    assert "sample 3" in caught.value.__notes__[0]
    assert next(batcher).tolist() == [6, 7, 8]


def test_the_first_error_wins_unless_an_interrupt_follows():
    with pytest.raises(ValueError, match="sample 1"):
        next(tenon.Batcher([[1], [1, 2], None], 3))

    def interrupted():
        yield None
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        next(tenon.Batcher(interrupted(), 3))


def test_misuse_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        tenon.Batcher([], 0)
    with pytest.raises(TypeError, match="not iterable"):
        tenon.Batcher(5)
    batcher = tenon.Batcher(map(lambda _: batcher.close(), range(1)), 1)
    with pytest.raises(RuntimeError, match="in use"):
        next(batcher)
    batcher.close()
    with pytest.raises(ValueError, match="closed"):
        next(batcher)


def test_a_source_that_holds_its_batcher_is_collected():
    class Source(list):
        pass

    source = Source([1, 2])
    source.append(tenon.Batcher(source, 1))
    reference = weakref.ref(source)
    del source
    gc.collect()
    assert reference() is None


def test_signatures():
    signature = tenon.Signature("ids: i64[batch, 3], mask: bool[batch]")
    assert list(signature) == [("ids", tenon.int64, ("batch", 3)), ("mask", tenon.bool, ("batch",))]
    tensors = signature.zeros(batch=2)
    signature.check(tensors)
    assert str(tenon.list_signature(tensors)) == "ids: i64[2, 3], mask: bool[2]"
    with pytest.raises(ValueError, match="mask"):
        signature.check({**tensors, "mask": [True]})
    with pytest.raises(TypeError, match="ids"):
        signature.check({**tensors, "ids": tenon.zeros((2, 3))})
    with pytest.raises(ValueError, match="column"):
        tenon.Signature("f32[")
    assert tenon.Signature("u8[?]")[-1] == (None, tenon.uint8, (None,))
    assert tenon.Signature("u8[1]").zeros()[0].tolist() == [0]


@pytest.mark.parametrize("source", [np.arange(3), [0, 1, 2]])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"prefetch": 2}])
def test_loops_over_one_batcher_do_not_share_a_place(source, options):
    batcher = tenon.Batcher(source, 1, **options)
    assert sorted((a.item(), b.item()) for a in batcher for b in batcher) == list(
        itertools.product(range(3), repeat=2)
    )
    assert len(list(zip(batcher, batcher, strict=True))) == 3


def test_tell_follows_the_loop_that_moved_last():
    batcher = tenon.Batcher(range(2), 1, keep_last=True)
    told = []
    for _ in batcher:
        told.append(batcher.tell())
        assert batcher.map(lambda batch: batch).tolist() == [0, 1]
        told.append(batcher.tell())
    assert told == [(0, 1), (1, 2), (0, 2), (2, 2)]


class Stream:
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        yield from self.samples


@pytest.mark.parametrize("wrap", [iter, Stream])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"prefetch": 2}, {"shard": 1, "shard_count": 2}])
def test_a_second_epoch_of_a_generator_is_an_error(wrap, options):
    batcher = tenon.Batcher(wrap(number for number in range(4)), 2, keep_last=True, **options)
    assert listed(batcher)
    for again in list, list, lambda batcher: batcher.map(lambda batch: batch):
        with pytest.raises(RuntimeError, match="pass a list"):
            again(batcher)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"prefetch": 2}])
def test_a_generator_that_was_left_goes_on_and_loses_nothing(options):
    batcher = tenon.Batcher((number for number in range(8)), 1, **options)
    first = iter(batcher)
    assert sorted(listed([next(first), *batcher])) == [[number] for number in range(8)]
    with pytest.raises(RuntimeError, match="a later loop"):
        next(first)


def test_an_iterator_that_rewinds_and_an_empty_source_have_any_number_of_epochs():
    class Rewinding:
        def __iter__(self):
            self.left = [1, 2]
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()

    for source, epoch in (Rewinding(), [[2], [1]]), (iter([]), []):
        batcher = tenon.Batcher(source, 1)
        assert listed(batcher) == listed(batcher) == epoch
