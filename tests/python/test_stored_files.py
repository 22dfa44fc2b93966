"""What each release saved still opens. Run as a program, this saves a folder for the present release."""

import pickle
from pathlib import Path

import pytest

import tenon

STORED = Path(__file__).parents[1] / "compatibility" / "stored"
DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["bool", "float16", "float32", "float64", "bfloat16"]
VALUES = [[0, 1, 2], [3, 40, 100]]
ARRAYS = ["array.npy", "array.npy.gz", "array.mtx", "array.idx", "array.csv", "array.tsv"]
ARCHIVES = {"dtypes.safetensors": DTYPES, "dtypes.npz": DTYPES[:-1]}
METADATA = {"note": "größe"}
# A matrix whose rows far outnumber its entries has another layout in a .npz.
MATRICES = {"matrix.mtx": (3, 4), "matrix.npz": (3, 4), "tall.npz": (2**35, 4)}
ENTRIES = ([0, 2, 2], [3, 0, 1], [1.5, -2.0, 0.0])
OPTIMISERS = {"sgd": {"momentum": 0.9}, "adam": {}, "adamw": {"weight_decay": 0.1}}

each_release = pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)


def of_each(names):
    return {name: tenon.astype(tenon.asarray(VALUES), getattr(tenon, name)) for name in names}


def assert_holds_each(tensors, names):
    assert list(tensors) == names
    for name, t in tensors.items():
        expected = [[bool(x) for x in row] for row in VALUES] if name == "bool" else VALUES
        assert (t.dtype.name, t.tolist()) == (name, expected)


def matrix_of(shape):
    return tenon.sparse.from_coo(*ENTRIES, shape)


def assert_matrix(matrix, shape):
    assert (matrix.row.tolist(), matrix.col.tolist(), matrix.val.tolist()) == ENTRIES
    assert matrix.shape == shape


def train(name, w, state, steps):
    for _ in range(steps):
        getattr(tenon, f"{name}_step")({"w": w}, {"w": w * w - 2}, state, 0.1, **OPTIMISERS[name])
    return w


def start():
    return tenon.asarray([1.0, -0.5, 3.0])


def batchers(**options):
    samples = tenon.arange(12)
    options |= {"batch_size": 3, "shuffle": True, "seed": 7}
    return {
        "columns": tenon.Batcher(samples, **options),
        "source": tenon.Batcher(list(samples), shuffle_buffer=4, **options),
    }


@each_release
def test_tensors(folder):
    for name in ARRAYS:
        assert tenon.load(folder / name).tolist() == VALUES, name
    for name, dtypes in ARCHIVES.items():
        assert_holds_each(tenon.load(folder / name), dtypes)
    assert tenon.load_metadata(folder / "metadata.safetensors") == METADATA


@each_release
def test_sparse_matrices(folder):
    for name, shape in MATRICES.items():
        assert_matrix(tenon.sparse.load(folder / name), shape)


@each_release
@pytest.mark.parametrize("name", OPTIMISERS)
def test_training_resumes_as_if_it_had_not_stopped(folder, name):
    state = tenon.load(folder / f"{name}.safetensors")
    resumed = train(name, state.pop("w"), state, 2)
    assert resumed.tolist() == pytest.approx(train(name, start(), {}, 5).tolist(), rel=1e-5)


@each_release
@pytest.mark.parametrize("name", ["columns", "source"])
def test_a_batcher_resumes_with_the_samples_that_were_left(folder, name):
    stored = tenon.load(folder / "batchers.safetensors")
    batcher = batchers(start=tuple(stored[f"{name}.position"].tolist()))[name]
    assert [batch.tolist() for batch in batcher] == stored[f"{name}.rest"].tolist()


@each_release
def test_pickles(folder):
    tensors, matrix, top = pickle.loads((folder / "objects.pickle").read_bytes())
    assert_holds_each(tensors, DTYPES)
    assert_matrix(matrix, (3, 4))
    assert (top.values.tolist(), top.indices.tolist()) == ([3.0], [2])


def save_all(folder):
    folder.mkdir()
    for name in ARRAYS:
        tenon.save(folder / name, tenon.asarray(VALUES, dtype=tenon.float32))
    for name, dtypes in ARCHIVES.items():
        tenon.save(folder / name, of_each(dtypes), compress=name.endswith(".npz"))
    tenon.save(folder / "metadata.safetensors", {"w": start()}, metadata=METADATA)
    for name, shape in MATRICES.items():
        tenon.sparse.save(folder / name, matrix_of(shape))
    for name in OPTIMISERS:
        state = {}
        tenon.save(folder / f"{name}.safetensors", {"w": train(name, start(), state, 3)} | state)
    stopped = {}
    for name, batcher in batchers().items():
        batcher.restart()
        next(batcher)
        stopped[f"{name}.position"] = tenon.asarray(batcher.tell())
        stopped[f"{name}.rest"] = tenon.stack([next(batcher) for _ in range(3)])
    tenon.save(folder / "batchers.safetensors", stopped)
    objects = of_each(DTYPES), matrix_of((3, 4)), tenon.topk(start(), 1)
    (folder / "objects.pickle").write_bytes(pickle.dumps(objects))


if __name__ == "__main__":
    save_all(STORED / tenon.__version__)
