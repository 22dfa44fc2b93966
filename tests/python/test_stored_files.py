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
NEWER_DTYPES = ["complex64", "complex128", "float8_e4m3fn", "float8_e5m2"]
NEWER_ARCHIVES = {"complex.npz": NEWER_DTYPES[:2], "float8.safetensors": ["complex64", *NEWER_DTYPES[2:]]}
NEWER_VALUES = [[0, 1.5, -2], [3, 40, 96]]  # which the 8-bit floats hold
ENCODINGS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
TYPED_METADATA = METADATA | {"layers": 30, "scale": 0.5, "tied": True, "ids": [3, 1], "words": ["to", "be"]}
TABLES = ["table.csv", "table.tsv", "table.npz", "table.safetensors", "table.gguf"]
COLUMNS = {"note": [1, 0, 2], "mass": [1.0, 2.5, -3.0], "year": [2007, 2008, 2**53 + 1]}
CATEGORIES = {"note": ["007", "=1+1", 'größe, "x"']}


def releases_since(*first):
    folders = [folder for folder in STORED.iterdir() if tuple(map(int, folder.name.split("."))) >= first]
    return pytest.mark.parametrize("folder", sorted(folders), ids=lambda folder: folder.name)


each_release = releases_since(0, 1)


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


def newer_tensors(names):
    return {name: tenon.astype(tenon.asarray(NEWER_VALUES), getattr(tenon, name)) for name in names}


def assert_newer_tensors(tensors, names):
    assert list(tensors) == names
    for name, t in tensors.items():
        assert (t.dtype.name, tenon.astype(t, tenon.complex128).tolist()) == (name, NEWER_VALUES)


def weight():
    return tenon.sin(tenon.arange(128.0)).reshape(2, 64)


def encoded_weights():
    return {name: tenon.quantize(weight(), name) for name in ENCODINGS}


def assert_encoded_weights(weights, expected):
    for name in ENCODINGS:
        assert weights[name].encoding == name
        assert tenon.dequantize(weights[name]).tolist() == expected[name].tolist()
        assert float(abs(expected[name] - weight()).max()) < 0.13


def train_in_16_bits(w, state, steps):
    """Each step alone is too small to move the weight."""
    for _ in range(steps):
        tenon.sgd_step({"w": w}, {"w": tenon.ones_like(w)}, state, 2**-12)
    return w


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


@releases_since(0, 2)
def test_complex_numbers_and_8_bit_floats(folder):
    for name, dtypes in NEWER_ARCHIVES.items():
        assert_newer_tensors(tenon.load(folder / name), dtypes)


@releases_since(0, 2)
def test_gguf(folder):
    weights = tenon.load(folder / "weights.gguf")
    assert_encoded_weights(weights, tenon.load(folder / "dequantized.safetensors"))
    assert weights["plain"].tolist() == start().tolist()
    assert tenon.load_metadata(folder / "weights.gguf") == TYPED_METADATA


@releases_since(0, 2)
@pytest.mark.parametrize("name", TABLES)
def test_tables(folder, name):
    table = tenon.load_table(folder / name)
    assert {key: column.tolist() for key, column in table.items()} == COLUMNS
    assert table.categories == CATEGORIES


@releases_since(0, 2)
def test_small_steps_of_a_16_bit_weight_go_on_adding_up(folder):
    state = tenon.load(folder / "remainder.safetensors")
    assert state["w"].tolist() == [1]
    assert train_in_16_bits(state.pop("w"), state, 5).tolist() == [1 - 2**-8]


@releases_since(0, 2)
def test_newer_pickles(folder):
    tensors, weights, packed, table, vector, generator = pickle.loads((folder / "newer.pickle").read_bytes())
    expected = tenon.load(folder / "dequantized.safetensors")
    assert_newer_tensors(tensors, NEWER_DTYPES)
    assert_encoded_weights(weights, expected)
    assert (packed.encoding, tenon.dequantize(packed).tolist()) == ("packed", NEWER_VALUES)
    assert ({key: column.tolist() for key, column in table.items()}, table.categories) == (
        COLUMNS,
        CATEGORIES,
    )
    assert vector.to_dense().tolist() == [0, 0, 0, 1.5]
    assert tenon.random_uniform(generator, 4).tolist() == tenon.load(folder / "next-draws.npy").tolist()


def save_newer(folder):
    for name, dtypes in NEWER_ARCHIVES.items():
        tenon.save(folder / name, newer_tensors(dtypes))
    weights = encoded_weights()
    tenon.save(folder / "weights.gguf", weights | {"plain": start()}, metadata=TYPED_METADATA)
    tenon.save(folder / "dequantized.safetensors", {name: tenon.dequantize(w) for name, w in weights.items()})
    table = tenon.Table({name: tenon.asarray(cells) for name, cells in COLUMNS.items()}, CATEGORIES)
    for name in TABLES:
        tenon.save(folder / name, table)
    state = {}
    w = train_in_16_bits(tenon.ones(1, dtype=tenon.bfloat16), state, 5)
    tenon.save(folder / "remainder.safetensors", {"w": w} | state)
    generator = tenon.Generator(7, 1)
    tenon.random_uniform(generator, 5)
    packed = tenon.pack(tenon.asarray(NEWER_VALUES))
    objects = newer_tensors(NEWER_DTYPES), weights, packed, table, matrix_of((3, 4))[0], generator
    (folder / "newer.pickle").write_bytes(pickle.dumps(objects))
    tenon.save(folder / "next-draws.npy", tenon.random_uniform(generator, 4))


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
    save_newer(folder)


if __name__ == "__main__":
    save_all(STORED / tenon.__version__)
