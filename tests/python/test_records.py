"""Nothing drops a record unless it is asked to, and no record reads what another library has overwritten."""

import copy
import json
import math
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special

import tenon


@pytest.fixture
def w():
    return tenon.variable(np.array([2.0]))


def slope(loss, w):
    return tenon.grad(tenon.sum(loss), w).tolist()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda w: np.exp(w) * w, 3 * math.exp(2)),
        (lambda w: np.arctan(w) + w, 1.2),
        (lambda w: np.absolute(-w) * w, 4),
        (lambda w: np.power(w, 3), 12),
        (lambda w: np.maximum(np.ones(1), w) * w, 4),
        (lambda w: np.multiply(w, w), 4),
        (lambda w: np.array([3.0]) * w, 3),
        (lambda w: np.array([[3.0]]) @ w, 3),
        (lambda w: np.ma.array([3.0]) * w, 3),
        (lambda w: np.float32(3) ** w, 9 * math.log(3)),
        (lambda w: copy.copy(w) * w, 4),
        (lambda w: tenon.from_dlpack(w) * w, 4),
        (lambda w: tenon.from_dlpack(w, copy=True) * w, 4),
        (lambda w: tenon.asarray([w[0], 1.0]) * w, 5),
    ],
)
def test_what_can_keep_the_record_does(w, function, expected):
    assert slope(function(w), w) == pytest.approx([expected])


DROPPING = {
    "sum": np.sum,
    "mean": np.mean,
    "norm": np.linalg.norm,
    "copy": np.copy,
    "dot": lambda w: np.dot(np.ones(1), w),
    "concatenate": lambda w: np.concatenate([np.ones(1), w]),
    "where": lambda w: np.where(True, w, 0),
    "keyword": lambda w: np.clip(np.ones(1), a_min=w, a_max=None),
    "full_like": lambda w: np.full_like(tenon.ones(1), w),
    "spacing": np.spacing,
    "reduce": np.add.reduce,
    "dtype": lambda w: np.exp(w, dtype=np.float32),
    "dlpack": np.from_dlpack,
    "pickle": pickle.dumps,
    "tolist": lambda w: tenon.asarray(w.tolist()),
    "tolist of rank 0": lambda w: w * w[0].tolist(),
    "plain number": lambda w: tenon.linspace(w[0], 3, 2),
}


@pytest.mark.parametrize("function", DROPPING.values(), ids=DROPPING)
def test_what_cannot_raises_unless_the_record_is_given_up(w, function):
    with pytest.raises((TypeError, BufferError), match=r"no gradient can follow.*detach"):
        function(w)
    function(tenon.detach(w))
    with tenon.recording(False):
        function(w)


def test_a_recorded_tensor_is_not_written_into_an_array(w):
    array = np.zeros(1)
    for write in array.__iadd__, lambda w: np.copyto(array, w), lambda w: np.add.at(array, [0], w):
        with pytest.raises(TypeError, match="no gradient can follow"):
            write(w)
    assert array.tolist() == [0]


def test_values_can_still_be_looked_at(w):
    assert np.asarray(w).tolist() == np.array(w).tolist() == w.tolist() == [2]
    assert (float(w), w.item(), complex(w), f"{w:.1f}", json.dumps(w.tolist())) == (2, 2, 2, "2.0", "[2.0]")
    assert np.allclose(w, 2) and np.array_equal(w, [2]) and np.isfinite(w).all()
    assert (np.shape(w), np.argmax(w), np.zeros_like(w).tolist()) == ((1,), 0, [0])
    np.testing.assert_allclose(w, [2])
    assert type(pickle.loads(pickle.dumps(w.tolist()))[0]) is float
    assert tenon.variable(w.tolist()).tolist() == [2]
    assert slope(np.asarray(w) * w, w) == [2]


def test_pytorch_drops_no_record(w):
    torch = pytest.importorskip("torch")
    x = torch.tensor([3.0], dtype=torch.float64)
    assert slope(x * w, w) == [3]
    with pytest.raises(BufferError, match="no gradient can follow"):
        torch.from_dlpack(w)
    with pytest.raises(RuntimeError, match="no gradient can follow"):
        x += w
    with pytest.raises(RuntimeError, match="no gradient can follow"):
        torch.exp(w)


def test_a_recorded_matrix_is_not_given_to_pytorch(w):
    pytest.importorskip("torch")
    with pytest.raises(BufferError, match="no gradient can follow"):
        tenon.sparse.to_torch_sparse_coo(tenon.sparse.diag(w))


@pytest.mark.parametrize(
    "function",
    [
        lambda w: scipy.sparse.csr_array([[3.0]]) @ w,
        lambda w: w @ scipy.sparse.csr_matrix([[3.0]]),
        lambda w: scipy.sparse.csr_array([[3.0]]) * w,
        scipy.special.logsumexp,
        lambda w: scipy.linalg.solve([[3.0]], w),
    ],
)
def test_scipy_drops_no_record(w, function):
    with pytest.raises(TypeError, match=r"no gradient can follow.*detach"):
        function(w)
    function(tenon.detach(w))
    function(np.asarray(w))


def test_pandas_drops_no_record_in_a_product(w):
    frame = pytest.importorskip("pandas").DataFrame([[3.0]])
    with pytest.raises(TypeError, match="no gradient can follow"):
        frame @ w
    assert (frame @ tenon.detach(w)).tolist() == [6]


def test_scipy_minimises_a_recorded_loss():
    def loss_and_gradient(point):
        w = tenon.variable(point)
        loss = tenon.sum((w - np.asarray(w).size) ** 2)
        return loss, tenon.grad(loss, w)

    assert scipy.optimize.minimize(loss_and_gradient, np.zeros(2), jac=True).x == pytest.approx([2, 2])


def test_a_deep_copy_trains_apart_from_its_original(w):
    twin = copy.deepcopy({"w": w})["w"]
    for _ in range(2):
        tenon.sgd_step(twin, tenon.grad(twin * w, twin), {}, rate=0.25)
    assert (twin.tolist(), w.tolist()) == ([1], [2])


def test_no_gradient_is_guessed_through_a_deep_copy(w):
    target = copy.deepcopy(w)
    with pytest.raises(ValueError, match="deep copy"):
        slope(target * w, w)
    assert slope(tenon.detach(target) * w, w) == [2]


def test_mapping_over_batches_keeps_the_record(w):
    batcher = tenon.Batcher([[1.0, 2.0, 3.0], [4.0], [5.0, 6.0]], 2, keep_last=True, bucket_window=100)
    weights = np.array([[1, 1, 1], [10, 10, 10], [100, 100, 100]])
    assert slope(batcher.map(lambda batch: batch * w) * weights, w) == [6 + 40 + 1100]


class Frame:
    def __init__(self, array):
        self.array = array

    def __array__(self):
        return self.array


class Producer(Frame):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("offer", [np.asarray, memoryview, Frame, Producer])
@pytest.mark.parametrize(
    "use",
    [
        lambda w, data: w * data,
        lambda w, data: data * w,
        lambda w, data: w @ data,
        lambda w, data: tenon.eval("w * x", w=w, x=data),
        lambda w, data: tenon.linear(tenon.reshape(data, (1, 1)), w[None]),
        lambda w, data: tenon.with_gradient(w, [w, data], lambda inputs, _, dy: [dy * inputs[1], None]),
    ],
)
def test_a_record_copies_an_array_that_was_passed_straight(w, offer, use):
    data = np.array([2.0])
    loss = use(w, offer(data))
    data[:] = 7
    assert slope(loss, w) == [2]


def test_so_it_does_with_indices_and_conditions():
    w, indices, chosen = tenon.variable([1.0, 2.0]), np.array([0]), np.array([True, False])
    loss = w[indices] + tenon.sum(tenon.where(chosen, 10 * w, 0))
    indices[:], chosen[:] = 1, [False, True]
    assert slope(loss, w) == [11, 0]


@pytest.mark.parametrize("share", [tenon.asarray, tenon.from_dlpack, tenon.variable])
def test_memory_that_is_shared_on_purpose_is_not_copied(w, share):
    data, seen = np.array([2.0]), []

    def backward(inputs, _, dy):
        seen.append(np.shares_memory(np.asarray(inputs[1]), data))
        return dy, None

    slope(tenon.with_gradient(w, [w, share(data)], backward), w)
    assert seen == [True]
