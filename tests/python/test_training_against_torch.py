"""Layers, losses and optimisers against PyTorch, gradients included."""

from functools import partial
from itertools import product

import numpy as np
import pytest

import tenon

torch = pytest.importorskip("torch")
functional = torch.nn.functional


@pytest.fixture
def random():
    return np.random.default_rng(0)


def assert_matches(ours, theirs):
    found, expected = np.asarray(tenon.detach(ours)), theirs.detach().numpy()
    tolerance = 1e-10 if expected.dtype == np.float64 else 1e-4
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)


def check(our_function, their_function, *arrays):
    """The results agree, and so do the gradients by each array."""
    ours = [tenon.variable(each) for each in arrays]
    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    found, expected = our_function(*ours), their_function(*theirs)
    assert_matches(found, expected)
    dy = np.random.default_rng(1).normal(size=expected.shape).astype(arrays[0].dtype)
    pairs = zip(
        tenon.grad(found, ours, gradient=dy),
        torch.autograd.grad(expected, theirs, torch.tensor(dy)),
        strict=True,
    )
    for our_gradient, their_gradient in pairs:
        assert_matches(our_gradient, their_gradient)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize("window", [(1, 1), (3, 3), (2, 4)])
def test_conv2d(random, window, groups, dtype):
    shapes = (3, 6, 11, 13), (12, 6 // groups, *window), (12,)
    arrays = [random.normal(size=shape).astype(dtype) for shape in shapes]
    for stride, padding, dilation in product([1, 2, (3, 1)], [0, 1, (2, 5)], [1, 2, (1, 3)]):
        settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        check(partial(tenon.conv2d, **settings), partial(functional.conv2d, **settings), *arrays)


def test_conv2d_of_many_patches_without_a_bias(random):
    x, weight = random.normal(size=(3, 40, 70, 60)), random.normal(size=(70, 40, 3, 3))
    check(partial(tenon.conv2d, padding=1), partial(functional.conv2d, padding=1), x, weight)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("window", [2, 3, (2, 5), (9, 2)])
def test_pooling(random, window, dtype):
    x = random.integers(0, 4, size=(2, 3, 19, 17)).astype(dtype)  # few values, so that maxima tie
    for stride, padding in product([None, 1, 2, (3, 1)], [0, 1, (0, 1)]):
        settings = {"stride": stride, "padding": padding}
        check(
            partial(tenon.avg_pool2d, window=window, **settings),
            partial(functional.avg_pool2d, kernel_size=window, **settings),
            x,
        )
        for dilation in 1, 2, (1, 3):
            settings["dilation"] = dilation
            check(
                partial(tenon.max_pool2d, window=window, **settings),
                partial(functional.max_pool2d, kernel_size=window, **settings),
                x,
            )


@pytest.mark.parametrize("shape", [(7,), (5, 7), (2, 3, 7), (0, 7)])
def test_linear(random, shape):
    x, weight, bias = (random.normal(size=each) for each in (shape, (4, 7), (4,)))
    check(tenon.linear, functional.linear, x, weight, bias)
    check(tenon.linear, functional.linear, x, weight)


def test_embedding(random):
    ids = random.integers(0, 6, size=(4, 5))
    check(
        lambda table: tenon.embedding(table, ids),
        lambda table: functional.embedding(torch.tensor(ids), table),
        random.normal(size=(7, 3)),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(33,), (5, 33)])
def test_layer_norm(random, shape, dtype):
    arrays = [random.normal(2, 3, size=each).astype(dtype) for each in ((4, 5, 33), shape, shape)]
    check(
        partial(tenon.layer_norm, epsilon=1e-3),
        lambda x, weight, bias: functional.layer_norm(x, shape, weight, bias, 1e-3),
        *arrays,
    )
    check(
        partial(tenon.rms_norm, epsilon=1e-3),
        lambda x, weight: functional.rms_norm(x, shape, weight, 1e-3),
        *arrays[:2],
    )


def test_norms_without_a_weight(random):
    x, bias = random.normal(size=(5, 33)).astype(np.float32), random.normal(size=33).astype(np.float32)
    check(tenon.layer_norm, lambda x: functional.layer_norm(x, (33,)), x)
    check(tenon.rms_norm, lambda x: functional.rms_norm(x, (33,), eps=1e-5), x)
    check(
        lambda x, b: tenon.layer_norm(x, bias=b),
        lambda x, b: functional.layer_norm(x, (33,), bias=b),
        x,
        bias,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rope_is_a_product_of_complex_numbers(random, dtype):
    x, positions = random.normal(size=(3, 2, 8)).astype(dtype), [[0], [5], [123457]]

    def rotate(x, frequencies):
        turns = torch.exp(1j * torch.tensor(positions)[..., None] * frequencies)
        return torch.view_as_real(torch.view_as_complex(x.reshape(3, 2, 4, 2)) * turns).flatten(2).to(x.dtype)

    frequencies = 500.0 ** -(np.arange(4) / 4)
    theirs = partial(rotate, frequencies=torch.tensor(frequencies))
    check(lambda x: tenon.rope(x, positions, base=500, interleaved=True), theirs, x)
    check(lambda x: tenon.rope(x, positions, frequencies=list(frequencies), interleaved=True), theirs, x)
    with pytest.raises(ValueError, match="base must be above 0"):
        tenon.rope(x, positions, base=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_losses(random, dtype):
    logits, classes = random.normal(0, 30, size=(9, 21)).astype(dtype), random.integers(0, 21, size=9)
    probabilities = random.dirichlet(np.ones(21), size=9).astype(dtype)
    check(
        lambda x: tenon.cross_entropy(x, classes),
        lambda x: functional.cross_entropy(x, torch.tensor(classes)),
        logits,
    )
    check(tenon.cross_entropy, functional.cross_entropy, logits, probabilities)
    check(tenon.mean_squared_error, functional.mse_loss, logits, probabilities)


def their_adam(kind):
    return lambda parameters, rate, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0.0: kind(
        parameters, rate, (beta1, beta2), epsilon, weight_decay
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("step", "make_optimiser", "settings"),
    [
        (tenon.sgd_step, torch.optim.SGD, {}),
        (tenon.sgd_step, torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
        (tenon.sgd_step, torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
        (tenon.adam_step, their_adam(torch.optim.Adam), {}),
        (tenon.adam_step, their_adam(torch.optim.Adam), {"beta1": 0.0, "beta2": 0.9, "epsilon": 1e-3}),
        (tenon.adam_step, their_adam(torch.optim.Adam), {"weight_decay": 0.1}),
        (tenon.adamw_step, their_adam(torch.optim.AdamW), {"weight_decay": 0.1}),
    ],
)
def test_optimisers(random, step, make_optimiser, settings, dtype):
    arrays = [random.normal(size=shape).astype(dtype) for shape in ((5, 37), (3,), ())]
    ours, state = [tenon.variable(each.copy()) for each in arrays], {}
    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    optimiser = make_optimiser(theirs, 0.05, **settings)
    for _ in range(20):
        gradients = [random.normal(size=each.shape).astype(dtype) for each in arrays]
        step(ours, gradients, state, 0.05, **settings)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = torch.tensor(gradient)
        optimiser.step()
    for our_parameter, their_parameter in zip(ours, theirs, strict=True):
        assert_matches(our_parameter, their_parameter)


def test_a_tied_weight(random):
    start, x = random.normal(size=(4, 4)), random.normal(size=(3, 4))
    weight, state = tenon.variable(start.copy()), {}
    ours, theirs = {"first": weight, "second": weight}, torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.AdamW([theirs], 0.05, weight_decay=0.1)
    for _ in range(5):
        loss = tenon.sum(tenon.tanh(x @ ours["first"]) @ ours["second"])
        tenon.adamw_step(ours, tenon.grad(loss, ours), state, 0.05, weight_decay=0.1)
        optimiser.zero_grad()
        (torch.tanh(torch.tensor(x) @ theirs) @ theirs).sum().backward()
        optimiser.step()
    assert_matches(weight, theirs)


@pytest.mark.parametrize("max_norm", [0.5, 100.0])
def test_clipping(random, max_norm):
    gradients = [random.normal(size=shape).astype(np.float32) for shape in ((5, 7), (3,))]
    theirs = [torch.zeros(each.shape) for each in gradients]
    for parameter, gradient in zip(theirs, gradients, strict=True):
        parameter.grad = torch.tensor(gradient)
    norm = torch.nn.utils.clip_grad_norm_(theirs, max_norm)
    assert float(tenon.gradient_norm(gradients)) == pytest.approx(float(norm))
    for clipped, parameter in zip(tenon.clip_gradients(gradients, max_norm), theirs, strict=True):
        assert_matches(clipped, parameter.grad)
