"""tenon.fft beside NumPy's transforms and PyTorch's short-time ones."""

import numpy as np
import pytest

import tenon
from tenon import fft

torch = pytest.importorskip("torch")

rng = np.random.default_rng(0)


def signal(shape, is_complex):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape) if is_complex else rng.normal(size=shape)


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy() if isinstance(theirs, torch.Tensor) else theirs
    np.testing.assert_allclose(np.asarray(tenon.detach(ours)), theirs, rtol=0, atol=1e-11, strict=True)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_one_axis_is_as_numpys(name):
    x = signal((5, 6, 7), name not in ("rfft", "ihfft"))
    for arguments in [(), (4,), (9, 0), (None, 1, "ortho"), (1, -2, "forward"), (134, 0, None)]:
        assert_close(getattr(fft, name)(x, *arguments), getattr(np.fft, name)(x, *arguments))


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_many_axes_are_as_numpys(name):
    x = signal((5, 6, 7), name != "rfftn")
    ours, theirs = getattr(fft, name), getattr(np.fft, name)
    for arguments in [(), (None, (2, 0)), ((-1, 3), (1, 0), "ortho"), ((2, 9, 8), (0, 1, 2), "forward")]:
        assert_close(ours(x, *arguments), theirs(x, *arguments))
    assert_close(ours(x, s=(4, 9)), theirs(x, s=(4, 9), axes=(1, 2)))


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts_are_as_numpys(n):
    assert_close(fft.fftfreq(n, d=0.1, dtype=tenon.float64), np.fft.fftfreq(n, 0.1))
    assert_close(fft.rfftfreq(n, d=0.1, dtype=tenon.float64), np.fft.rfftfreq(n, 0.1))
    x = signal((n, 3), True)
    assert_close(fft.fftshift(x), np.fft.fftshift(x))
    assert_close(fft.ifftshift(x, axes=0), np.fft.ifftshift(x, axes=0))


def assert_as_pytorch(ours, theirs, *operands):
    """In its value, and in the gradient at each operand."""
    variables = tenon.variables([tenon.asarray(x) for x in operands])
    leaves = [torch.tensor(x, requires_grad=True) for x in operands]
    y, expected = ours(*variables), theirs(*leaves)
    assert_close(y, expected.resolve_conj())
    dy = signal(tuple(expected.shape), expected.is_complex())
    gradients = tenon.grad(y, variables, gradient=dy)
    for a, b in zip(gradients, torch.autograd.grad(expected, leaves, torch.tensor(dy)), strict=True):
        assert_close(a, b.resolve_conj())


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("n", [2, 7, 10])
def test_gradients_are_as_pytorchs(name, n):
    ours, theirs = getattr(fft, name), getattr(torch.fft, name)
    x = signal((8, 3), name not in ("rfft", "ihfft"))
    assert_as_pytorch(lambda x: ours(x, n, 0), lambda x: theirs(x, n, 0), x)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hop_length": 5, "win_length": 11},
        {"center": False, "normalized": True},
        {"onesided": False, "pad_mode": "constant"},
        {"n_fft": 15, "pad_mode": "replicate"},
        {"hop_length": 16, "pad_mode": "circular"},
    ],
)
@pytest.mark.parametrize("is_complex", [False, True])
def test_short_time_transforms_are_as_pytorchs(options, is_complex):
    options = {"n_fft": 16, **options}
    x, window = signal((2, 50), is_complex), rng.uniform(0.5, 1, options.get("win_length", options["n_fft"]))
    assert_as_pytorch(
        lambda x, w: fft.stft(x, window=w, **options),
        lambda x, w: torch.stft(x, window=w, return_complex=True, **options),
        x,
        window,
    )
    spectra = signal(fft.stft(x, window=window, **options).shape, True)
    options.pop("pad_mode", None)
    options |= {"length": 41 if is_complex else None, "return_complex": is_complex}
    assert_as_pytorch(
        lambda z, w: fft.istft(z, window=w, **options),
        lambda z, w: torch.istft(z, window=w, **options),
        spectra,
        window,
    )


def test_istft_undoes_stft_and_pads_to_a_length():
    x = signal(40, False)
    back = fft.istft(
        fft.stft(x, 8, win_length=6, center=True, pad_mode="constant"), 8, win_length=6, length=43
    )
    assert_close(back, np.pad(x, (0, 3)))
    assert_close(fft.istft(fft.stft(x, 8, center=False), 8, center=False, length=50), np.pad(x, (0, 10)))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: fft.fft(x, n=0), ValueError, "n must be 1 or more"),
        (lambda x: fft.fft(x, norm="unit"), ValueError, "norm"),
        (lambda x: fft.fft(x, axis=1), tenon.AxisError, "axis"),
        (lambda x: fft.fftn(x, s=(2, 2)), ValueError, "2 lengths for 1 axes"),
        (lambda x: fft.rfft(x * 1j), TypeError, "must be real"),
        (lambda x: fft.stft(x, 4, hop_length=0), ValueError, "hop_length"),
        (lambda x: fft.stft(x, 4, win_length=5), ValueError, "win_length"),
        (lambda x: fft.stft(x, 8, win_length=5, window=x), ValueError, "win_length"),
        (lambda x: fft.istft(fft.stft(x, 4), 4, return_complex=True), ValueError, "both sides"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(tenon.ones(8))
