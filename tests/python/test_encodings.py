"""Encoded weights, against the gguf package."""

import copy
import pickle

import numpy as np
import pytest

import tenon

ROUNDED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
ENCODINGS = [*ROUNDED, "q4_k", "q5_k", "q6_k"]
random = np.random.default_rng(0)


def peer(encoding):
    gguf = pytest.importorskip("gguf")
    return gguf, gguf.GGMLQuantizationType[encoding.upper()]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_values_are_those_of_gguf_bit_for_bit(encoding):
    gguf, kind = peer(encoding)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (37 * 40, size), np.uint8)
    with np.errstate(all="ignore"):
        blocks[~np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)] = 0
    blocks = blocks.reshape(37, -1)
    weight = tenon.from_blocks(blocks, encoding, (37, 40 * elements))
    assert (weight.encoding, weight.dtype) == (encoding, tenon.float32)
    assert np.asarray(tenon.dequantize(weight)).tobytes() == gguf.dequantize(blocks, kind).tobytes()
    assert tenon.read_blocks(weight) == blocks.tobytes()


@pytest.mark.parametrize("encoding", ROUNDED)
def test_quantising_gives_the_bytes_of_gguf(encoding):
    gguf, kind = peer(encoding)
    values = random.standard_normal((300, 64)) * 10.0 ** random.integers(-9, 4, (300, 1))
    values[:50] = random.integers(-254, 255, (50, 64)) / 2  # ties
    values[:50, :2] = [[127, -127], [-127, 127]] * 25
    values[50] = 0
    values = values.astype(np.float32)
    assert tenon.read_blocks(tenon.quantize(values, encoding)) == gguf.quantize(values, kind).tobytes()


@pytest.fixture(params=["packed", "q4_0"])
def weight(request):
    plain = tenon.astype(tenon.asarray(random.standard_normal((5, 64))), tenon.bfloat16)
    return tenon.pack(plain) if request.param == "packed" else tenon.quantize(plain, request.param)


def values_of(weight):
    return np.asarray(tenon.astype(weight, tenon.float32))


def test_products_and_embedding_take_one(weight):
    x = random.standard_normal((3, 64), np.float32)
    expected = x @ values_of(weight).T
    np.testing.assert_allclose(tenon.linear(x, weight), expected, atol=0.2)
    np.testing.assert_allclose(weight @ x.T, expected.T, atol=0.2)
    np.testing.assert_array_equal(values_of(tenon.embedding(weight, [4, 0])), values_of(weight)[[4, 0]])


def test_everything_else_names_dequantize(weight):
    for use in (
        np.asarray,
        np.from_dlpack,
        memoryview,
        tenon.sum,
        lambda w: w + 1,
        lambda w: w[0],
        lambda w: w.T,
    ):
        with pytest.raises((ValueError, BufferError), match="dequantize"):
            use(weight)


def test_one_is_pickled_and_copied_with_its_encoding(weight):
    for again in (pickle.loads(pickle.dumps(weight)), copy.deepcopy(weight)):
        assert (again.encoding, again.dtype) == (weight.encoding, weight.dtype)
        np.testing.assert_array_equal(values_of(again), values_of(weight))
    assert f"encoding='{weight.encoding}'" in repr(weight)
    assert tenon.dequantize(weight).encoding is None


def test_saving_one_writes_its_values(weight, tmp_path):
    tenon.save(tmp_path / "w.safetensors", {"w": weight})
    loaded = tenon.load(tmp_path / "w.safetensors")["w"]
    assert loaded.dtype == weight.dtype
    np.testing.assert_array_equal(values_of(loaded), values_of(weight))
    for name in ("w.npy", "w.npz", "w.csv", "w.mtx", "w.idx"):
        tenon.save(tmp_path / name, weight, dtype=tenon.float32)
        loaded = tenon.load(tmp_path / name, dtype=tenon.float32)
        np.testing.assert_array_equal(loaded["arr_0"] if name == "w.npz" else loaded, values_of(weight))


def test_an_epilogue_is_text_or_an_expression():
    x, w, r = (random.standard_normal(shape, np.float32) for shape in ((3, 4), (2, 4), (3, 2)))
    for formula in ("relu(y) + r * k", tenon.Expression("relu(y) + r * k")):
        found = tenon.linear(x, w, epilogue=formula, operands={"r": r, "k": 2})
        np.testing.assert_allclose(found, np.maximum(x @ w.T, 0) + 2 * r, atol=1e-5)
