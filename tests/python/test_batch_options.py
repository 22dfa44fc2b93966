"""The Batcher's padding, buckets, shards, transform, prefetch and map."""

import gc
import itertools
import subprocess
import sys
import threading
import weakref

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


@pytest.mark.parametrize("options", [{"start": (0, 2)}, {"start": (0, 2), "bucket_window": 2}])
def test_a_resumed_batcher_raises_no_error_from_before_its_start(options):
    with pytest.raises(KeyError) as raised:
        next(tenon.Batcher(Faulty(), 2, **options))
    assert raised.value.args == (5,)


def outcomes(batcher):
    """Each batch as a list, or the number that its KeyError names."""
    seen = []
    while True:
        try:
            seen.append(next(batcher).tolist())
        except KeyError as error:
            seen.append(error.args[0])
        except StopIteration:
            return seen


@pytest.mark.parametrize("prefetch", [0, 3])
@pytest.mark.parametrize("seed", range(8))
def test_a_shuffled_sample_raises_its_own_exception_in_its_own_slot(seed, prefetch):
    options = {"batch_size": 3, "shuffle": True, "seed": seed}
    sound = listed(tenon.Batcher(range(12), **options))
    expected = [next((number for number in batch if number in (1, 5)), batch) for batch in sound]
    assert outcomes(tenon.Batcher(Faulty(), prefetch=prefetch, **options)) == expected


def test_an_interrupt_does_not_wait_for_its_slot():
    def samples():
        yield from range(500)
        raise KeyboardInterrupt

    batcher = tenon.Batcher(samples(), 1, shuffle=True)
    with pytest.raises(KeyboardInterrupt):
        next(batcher)
    assert sorted(outcomes(batcher)) == [[number] for number in range(500)]


def test_exceptions_that_no_batch_raises_do_not_pile_up():
    class TrackedError(Exception):
        pass

    alive = weakref.WeakSet()

    def fail(_):
        alive.add(error := TrackedError())
        raise error

    batcher = tenon.Batcher(map(fail, itertools.count()), 4)
    for _ in range(100):
        with pytest.raises(TrackedError):
            next(batcher)
    gc.collect()
    assert len(alive) <= 12


def test_prefetch_runs_the_source_and_the_transform_ahead_on_another_thread():
    threads, ahead = set(), threading.Event()

    class Source:
        def __iter__(self):
            for number in range(8):
                threads.add(threading.get_ident())
                if number == 5:
                    ahead.set()
                yield number

    def doubled(batch, _):
        threads.add(threading.get_ident())
        return 2 * batch

    batcher = tenon.Batcher(Source(), 2, keep_last=True, prefetch=2, transform=doubled)
    assert next(batcher).tolist() == [0, 2]
    assert ahead.wait(60)
    assert batcher.map(lambda batch: batch + 1).tolist() == list(range(1, 16, 2))
    assert len(listed(batcher)) == 4
    assert threading.get_ident() not in threads


def test_a_source_may_drop_the_batcher_that_is_prefetching_from_it():
    holder, go, freed = [], threading.Event(), threading.Event()

    def samples():
        try:
            yield 0
            go.wait(60)
            holder.clear()
            yield from itertools.count()
        finally:
            freed.set()

    holder.append(tenon.Batcher(samples(), 1, prefetch=2))
    next(holder[0])
    go.set()
    assert any(freed.wait(0.01) for _ in range(6000))


def test_python_can_exit_in_the_middle_of_prefetching():
    program = """
import itertools, tenon
busy = tenon.Batcher(itertools.count(), 1000, prefetch=1000)
idle = tenon.Batcher(itertools.count(), 1, prefetch=1)
cycle = [tenon.Batcher((len(cycle) for _ in itertools.count()), 100, prefetch=100)]
next(idle), next(cycle[0]), next(busy)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("classes", [[2, 3], [0, 1], [3, 3]])
@pytest.mark.parametrize("length", [2, 3])
def test_a_label_that_is_as_wide_as_the_mask_is_not_cut(classes, length):
    mask = np.arange(4) < np.array([[length], [length]])
    columns = {"mask": mask, "ids": np.where(mask, 7, -100), "label": np.eye(4)[classes]}
    columns |= {
        "features": np.arange(8.0).reshape(2, 4),
        "vectors": np.where(mask[..., None], [1, 2], np.nan),
    }
    batch = next(tenon.Batcher(columns, 2, mask="mask"))
    for name, column in columns.items():
        np.testing.assert_array_equal(
            batch[name], column if name in ("label", "features") else column[:, :length]
        )


def test_positions_are_cut_and_one_hot_labels_with_gaps_are_not():
    columns = {
        "mask": [[1, 1, 0, 0], [1, 1, 1, 0]],
        "counting": [[0, 1, 2, 3], [0, 1, 2, 3]],
        "stalling": [[0, 1, 1, 1], [0, 1, 2, 2]],
        "types": [[0, 0, 0, 0], [0, 0, 0, 0]],
        "label": [[0, 0, 0, 0], [0, 1, 0, 0]],
        "features": [[0, 1, 2, 3], [0, 1, 5, 6]],
    }
    batch = next(tenon.Batcher(columns, 1, mask="mask"))
    assert listed(batch.values()) == [[[1, 1]], [[0, 1]], [[0, 1]], [[0, 0]], [[0, 0, 0, 0]], [[0, 1, 2, 3]]]


def test_pad_values_names_the_columns_to_cut():
    columns = {"mask": [[1, 1, 0, 0]], "positions": [[0, 1, 2, 3]], "counts": [[5, 2, 0, 0]]}
    batch = next(tenon.Batcher(columns, 1, mask="mask", pad_values={"positions": 0}))
    assert listed(batch.values()) == [[[1, 1]], [[0, 1]], [[5, 2, 0, 0]]]
    with pytest.raises(IndexError, match="pad_values has 'absent'"):
        tenon.Batcher(columns, 1, mask="mask", pad_values={"absent": 0})


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"bucket_window": 10}])
def test_the_mask_is_of_the_first_entry_whose_length_varies(size, options):
    lengths = [3, 3, 3, 1, 4]
    samples = [([0, 1, 0], [7] * length, [8] * (1 + i)) for i, length in enumerate(lengths)]
    seen = []
    for _, ids, _, mask in tenon.Batcher(samples, size, keep_last=True, mask="mask", **options):
        assert mask.tolist() == (ids == 7).tolist()
        seen += tenon.sum(mask, axis=1).tolist()
    assert sorted(seen) == (seen if "bucket_window" in options else sorted(lengths))


def test_an_entry_that_begins_to_vary_late_is_reported():
    samples = [([1] * (3 if i == 300 else 2), [1] * (1 + i % 5)) for i in range(302)]
    with pytest.raises(ValueError, match="sample 300: entry 0 varies in length only now"):
        list(tenon.Batcher(samples, 2, mask="mask"))
    by_length = [([0, 1, 0], [7] * (1 + i // 300)) for i in range(302)]
    with pytest.raises(ValueError, match="sample 300: entry 1 varies in length only now"):
        list(tenon.Batcher(by_length, 2, mask="mask"))


def test_results_in_which_the_samples_meet_are_not_padded():
    batcher = tenon.Batcher(tenon.ones((40, 3)), 32, keep_last=True)
    with pytest.raises(ValueError, match="not independent"):
        batcher.map(lambda x: x @ x.T)
