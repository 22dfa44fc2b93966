"""The Batcher's padding, buckets, shards, transform, prefetch and map."""

import numpy as np
import pytest

import tenon

TEXTS = [[7, 7, 7], [1], [5, 5, 5, 5], [2, 2], [9]]


def listed(batches):
    return [batch.tolist() for batch in batches]


def test_padding_adds_a_mask_in_the_form_of_the_samples():
    ids, mask = next(tenon.Batcher(TEXTS, 2, mask="mask"))
    assert (ids.tolist(), mask.tolist()) == ([[7, 7, 7], [1, 0, 0]], [[True] * 3, [True, False, False]])
    samples = ({"ids": text} for text in TEXTS)
    batch = next(tenon.Batcher(samples, 2, mask="real", mask_dtype=tenon.int64, pad_values={"ids": -1}))
    assert (batch["ids"][1].tolist(), batch["real"].dtype) == ([1, -1, -1], tenon.int64)


def test_map_undoes_bucketing_in_every_epoch():
    batcher = tenon.Batcher(TEXTS, 2, keep_last=True, bucket_window=100)
    assert [batch.shape for batch in batcher] == [(2, 1), (2, 3), (1, 4)]
    for _ in range(2):
        assert batcher.map(lambda batch: {"sum": tenon.sum(batch, axis=1)})["sum"].tolist() == [
            21,
            1,
            20,
            4,
            9,
        ]
    with pytest.raises(ZeroDivisionError):
        batcher.map(lambda _: 1 / 0)


@pytest.mark.parametrize(
    ("source", "options"), [(np.arange(40), {"prefetch": 2}), (range(40), {"shuffle_buffer": 8})]
)
def test_a_shard_resumes_where_it_was(source, options):
    options = {"batch_size": 3, "shuffle": True, "shard": 1, "shard_count": 2, **options}
    first = tenon.Batcher(source, **options)
    list(first)
    epoch = iter(first)
    next(epoch)
    assert first.tell() == (1, 1)
    resumed = listed(tenon.Batcher(source, start=first.tell(), **options))
    assert len(resumed) == 5
    assert resumed == listed(epoch)


def test_a_shard_raises_only_for_its_own_samples():
    batcher = tenon.Batcher(map(int, "ab2345"), 1, shard=1, shard_count=2)
    with pytest.raises(ValueError, match="'b'"):
        next(batcher)
    assert next(batcher).tolist() == [3]


def test_a_transform_may_change_the_form_and_raise():
    def inverse(batch, generator):
        assert isinstance(generator, tenon.Generator)
        return {"inverse": 1 / int(batch[0])}

    batcher = tenon.Batcher(np.array([2, 0, 4]), 1, transform=inverse)
    assert next(batcher)["inverse"].tolist() == 0.5
    with pytest.raises(ZeroDivisionError) as caught:
        next(batcher)
    assert "batch 1" in caught.value.__notes__[0]
    assert next(batcher)["inverse"].tolist() == 0.25


def test_prefetch_refuses_python_code():
    with pytest.raises(ValueError, match="cannot run Python"):
        tenon.Batcher(TEXTS, prefetch=1)


class Faulty:
    """The numbers up to 12, of which 1 and 5 raise."""

    def __init__(self):
        self.numbers = iter(range(12))

    def __iter__(self):
        return self

    def __next__(self):
        number = next(self.numbers)
        if number in (1, 5):
            raise KeyError(number)
        return number


@pytest.mark.parametrize("options", [{"start": (0, 2)}, {"start": (0, 3), "bucket_window": 2}])
def test_a_resumed_batcher_raises_no_error_from_before_its_start(options):
    with pytest.raises(KeyError) as raised:
        next(tenon.Batcher(Faulty(), 2, **options))
    assert raised.value.args == (5,)
