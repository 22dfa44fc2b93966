"""Complex numbers against NumPy, and their gradients against PyTorch. The 8-bit floats against PyTorch."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.io

import tenon

torch = pytest.importorskip("torch")
safetensors_torch = pytest.importorskip("safetensors.torch")

DTYPES = [np.complex64, np.complex128]
CIRCULAR = ["sin", "cos", "tan", "asin", "acos", "atan"]
FUNCTIONS = ["sqrt", "exp", "log", "log2", "log10", *CIRCULAR, *(name + "h" for name in CIRCULAR)]
PARTS = ["abs", "angle", "real", "imag", "conj"]
ARITHMETIC = ["negative", "positive", "square", "reciprocal", "sign", "round", "expm1", "log1p", *PARTS]
FLOAT8 = [(tenon.float8_e4m3fn, torch.float8_e4m3fn), (tenon.float8_e5m2, torch.float8_e5m2)]


def draw(*shape, dtype=np.complex128, seed=0):
    random = np.random.default_rng([seed, *shape])
    return np.asarray(random.normal(size=shape) + 1j * random.normal(size=shape)).astype(dtype)


def grid(parts, dtype):
    return np.array([complex(a, b) for a, b in itertools.product(parts, parts)], dtype)


def assert_close(got, expected, epsilons=8):
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    tolerance = epsilons * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_one_operand(dtype):
    z = draw(3, 301, dtype=dtype)[:, ::2].T
    for name in FUNCTIONS + ARITHMETIC:
        assert_close(getattr(tenon, name)(z), getattr(np, name)(z))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_part_is_accurate_at_every_size_and_on_both_sides_of_each_cut(name):
    """The reference is the C library's long double function, whose special cases are the standard's."""
    sizes = [
        0,
        1e-320,
        1e-200,
        1e-9,
        0.3,
        0.6,
        0.8,
        1,
        1 + 1e-15,
        2.5,
        30,
        709.9,
        1e10,
        1e200,
        1.7e308,
        np.inf,
    ]
    z = grid([np.nan, *sizes, *(-np.array(sizes))], np.complex128)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z.astype(np.clongdouble)).astype(np.complex128)
    got = np.asarray(getattr(tenon, name)(z))
    finite = np.isfinite(z)
    for ours, theirs in ((got.real, expected.real), (got.imag, expected.imag)):
        np.testing.assert_allclose(ours[finite], theirs[finite], rtol=2e-15, atol=1e-307)
        np.testing.assert_array_equal(np.signbit(ours[finite]), np.signbit(theirs[finite]))
        # Beside a NaN, the standard leaves some signs open.
        np.testing.assert_allclose(abs(ours[~finite]), abs(theirs[~finite]), rtol=2e-15)


@pytest.mark.parametrize("dtype", DTYPES)
def test_magnitudes_neither_overflow_nor_vanish(dtype):
    info = np.finfo(dtype)
    z = grid(
        [0, 3 * info.smallest_subnormal, -info.tiny, 1e-20, 0.3, 1e20, info.max / 2, -np.inf, np.nan], dtype
    )
    np.testing.assert_allclose(tenon.abs(z), np.hypot(z.real, z.imag), rtol=2 * info.eps)
    zero = tenon.variable(np.zeros((), dtype))
    for function in (tenon.abs, tenon.angle, tenon.sign):
        assert tenon.grad(tenon.real(function(zero)), [zero])[0].item() == 0


def test_small_arguments_keep_their_digits():
    z = 1e-10 + 2e-10j
    for name, series in (("expm1", z + z * z / 2), ("log1p", z - z * z / 2)):
        assert getattr(tenon, name)(np.array(z)).item() == pytest.approx(series, rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_two_operands(dtype):
    a, b = draw(5, 1, 37, dtype=dtype), draw(4, 37, dtype=dtype)
    for name in ("add", "subtract", "multiply", "divide", "pow"):
        for x, y in ((a, b), (a.real, b), (a, b.imag), (a, 0.5 - 2j), (3, b), (a, -3)):
            assert_close(getattr(tenon, name)(x, y), getattr(np, name)(x, y), 32)
    assert_close(tenon.complex(a.real, b.imag), a.real + 1j * b.imag)
    assert_close(tenon.where(a.real > 0, b, 2j), np.where(a.real > 0, b, 2j))


def test_division_and_powers_at_the_edges():
    a = np.array([1e308 + 1e308j, 1e-310 + 1e-310j, 1 - 1j, 1 + 1j])
    b = np.array([1e308 + 1e308j, 1e-310j, 0, np.inf])
    assert tenon.divide(a, b).tolist() == [1, 1 - 1j, complex(np.inf, -np.inf), 0]
    assert tenon.pow([1j, 0j, 0j, 2j], [2 + 0j, 0, 0.5, -2]).tolist() == [-1, 1, 0, -0.25]


def test_comparisons_and_truth():
    z = grid([0, -0.0, 1, np.inf, np.nan], np.complex64)
    for name in ("isnan", "isinf", "isfinite", "any", "all", "count_nonzero"):
        assert getattr(tenon, name)(z).tolist() == getattr(np, name)(z).tolist()
    for name in ("equal", "not_equal", "isclose"):
        assert getattr(tenon, name)(z[:, None], z).tolist() == getattr(np, name)(z[:, None], z).tolist()
    assert tenon.nonzero(z)[0].tolist() == np.nonzero(z)[0].tolist()


def test_promotion_and_python_numbers():
    for other, dtype in ((tenon.float64, tenon.complex128), (tenon.float16, tenon.complex64)):
        assert (tenon.ones(2, dtype=other) * 1j).dtype == dtype == tenon.result_type(other, 1j)
        assert tenon.result_type(other, tenon.complex64) == dtype
    assert (tenon.asarray([1.0], dtype=tenon.float64) + 0.1j).item() == 1 + 0.1j
    assert tenon.add(tenon.asarray([0j], dtype=tenon.complex128), [0.1]).item() == 0.1
    assert tenon.asarray([1, 2.5, 3j]).dtype == tenon.full(2, 1j).dtype == tenon.complex64
    assert tenon.asarray([1, np.complex128(0.1j)]).tolist() == [1, 0.1j]
    assert complex(tenon.asarray(2 - 1j)) == 2 - 1j
    assert tenon.linspace(0, 2 + 4j, 3).tolist() == [0, 1 + 2j, 2 + 4j]
    assert tenon.finfo(tenon.complex64) == tenon.finfo(tenon.float32)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(7, 6, 5), (1, 0, 3), (2, 1, 3)])
def test_reductions_and_running_results(dtype, shape):
    z = draw(*shape, dtype=dtype).T
    names = ["sum", "prod"] + (["mean", "var", "std"] if z.size else [])
    for name, axis in itertools.product(names, (0, 1, (0, 2), None)):
        assert_close(getattr(tenon, name)(z, axis=axis), getattr(np, name)(z, axis=axis), 64)
    for name, axis, first in itertools.product(
        ("cumulative_sum", "cumulative_prod"), (0, 1, -1), (False, True)
    ):
        options = {"axis": axis, "include_initial": first}
        assert_close(getattr(tenon, name)(z, **options), getattr(np, name)(z, **options), 32)


@pytest.mark.parametrize("dtype", DTYPES)
def test_products(dtype):
    shapes = [((9, 5), (5, 3)), ((3, 5), (2, 5, 9)), ((5,), (5,)), ((4, 1, 2, 5), (5,)), ((2, 0), (0, 3))]
    for left, right in shapes:
        a, b = draw(*left, dtype=dtype), draw(*right, dtype=dtype, seed=1)
        for x, y in ((a, b), (a.real, b), (a, b.real), (a.real.astype(np.float64), b)):
            assert_close(tenon.matmul(x, y), x @ y, 32)
    a, b = draw(3, 4, dtype=dtype), draw(4, 3, dtype=dtype)
    assert_close(tenon.vecdot(a, b.T), np.vecdot(a, b.T), 32)
    assert_close(tenon.tensordot(a, b, axes=1), a @ b, 32)


@pytest.mark.parametrize("dtype", DTYPES)
def test_indexing_and_sets(dtype):
    z = draw(6, 5, dtype=dtype).round()
    t = tenon.asarray(z, copy=True)
    assert_close(t[[4, 0, 4], ::-1], z[[4, 0, 4], ::-1])
    assert_close(tenon.tril(tenon.roll(t, 2)), np.tril(np.roll(z, 2)))
    t[z.real > 0] = z[z.real > 0] = 2j
    t[[1, 2]] = z[[1, 2]] = z[0].copy()
    t[5, 1] = z[5, 1] = 3 - 1j
    t[5, 2] = z[5, 2] = 4
    assert_close(t, z)
    for ours, theirs in zip(tenon.unique_all(t), np.unique(z, True, True, True), strict=True):
        assert ours.tolist() == theirs.tolist()
    assert tenon.isin(t, z[3]).tolist() == np.isin(z, z[3]).tolist()


def test_expressions():
    z, x = draw(50), draw(50).real
    assert_close(
        tenon.eval("conj(z) * exp(2j * pi * x) + (1 + 1j)**2", z=z, x=x),
        z.conj() * np.exp(2j * np.pi * x) + 2j,
        64,
    )
    assert_close(tenon.eval("mean(complex(imag(z), x) / z)", z=z, x=x), np.mean((z.imag + 1j * x) / z))
    assert_close(tenon.eval("prod(c128(x) + 1j)", x=x), np.prod(x + 1j), 64)


def gradients(library, function, *inputs):
    """Of a loss that weighs the real and the imaginary part of each element of the result differently."""
    leaves = [torch.tensor(x, requires_grad=True) if library is torch else tenon.variable(x) for x in inputs]
    y = function(library, *leaves)
    loss = library.sum(library.real(y * library.asarray(draw(*y.shape, seed=9))))
    return torch.autograd.grad(loss, leaves) if library is torch else tenon.grad(loss, leaves)


def assert_same_gradients(function, *inputs):
    ours, theirs = gradients(tenon, function, *inputs), gradients(torch, function, *inputs)
    for got, expected in zip(ours, theirs, strict=True):
        assert_close(got, expected.resolve_conj().numpy(), 256)


def test_the_gradient_is_the_conjugate_one():
    z = tenon.variable(tenon.asarray(1j))
    assert tenon.grad(tenon.real(z * (3 + 4j)), [z])[0].item() == 3 - 4j


@pytest.mark.parametrize("name", [name for name in FUNCTIONS + ARITHMETIC if name != "round"])
def test_gradients_of_functions(name):
    def function(xp, z):
        return getattr(xp, "sgn" if xp is torch and name == "sign" else name)(z)

    assert_same_gradients(function, draw(40))


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, a, b: a * b - a / b + b**a,
        lambda xp, a, b: a @ b.mT + xp.sum(a[:1] @ b.mT),
        lambda xp, a, b: xp.concat([a, b])[[0, 7, 0]],
        lambda xp, a, b: xp.prod(a + b[0], axis=1) + xp.mean(a, axis=1) * xp.var(a, correction=1),
        lambda xp, a, b: (
            torch.cumprod(a, 1).cumsum(0) * b
            if xp is torch
            else xp.cumulative_sum(xp.cumulative_prod(a, axis=1), axis=0) * b
        ),
    ],
)
def test_gradients_at_complex_and_real_operands(function):
    assert_same_gradients(function, draw(4, 5), draw(4, 5, seed=1))
    if "matmul" not in function.__code__.co_names and "mT" not in function.__code__.co_names:
        assert_same_gradients(function, draw(4, 5), abs(draw(4, 5, seed=1)))


@pytest.mark.parametrize("name", ["sqrt", "tan", "asin", "abs", "angle"])
def test_second_derivatives(name):
    def slope(xp, z):
        loss = xp.sum(xp.imag(getattr(xp, name)(z) ** z + z))
        if xp is torch:
            return torch.autograd.grad(loss, z, create_graph=True)[0]
        return tenon.grad(loss, [z], record=True)[0]

    assert_same_gradients(slope, draw(7))


def test_a_long_formula_has_the_gradient_of_its_steps():
    def function(xp, z):
        text = "asin(z / 3) ** z + " * 6 + "tan(z)"
        return tenon.eval(text, z=z) if xp is tenon else 6 * torch.asin(z / 3) ** z + torch.tan(z)

    assert_same_gradients(function, draw(9))


@pytest.mark.parametrize(
    "call",
    [
        lambda z: z < z,
        lambda z: z // 2,
        lambda z: tenon.astype(z, tenon.float32),
        lambda z: tenon.asarray([1j], dtype=tenon.int32),
        lambda z: tenon.clip(z, 0, 1),
        lambda z: tenon.complex(z, 1),
        lambda z: tenon.eval("max(z)", z=z),
        lambda z: tenon.ones((2, 2)).__iadd__(z),
        lambda z: tenon.sparse.from_dense(z),
        lambda z: tenon.sparse.identity((2, 2)) @ z,
        lambda z: tenon.sparse.identity((2, 2)) * 1j,
        float,
        tenon.argmax,
        tenon.floor,
        tenon.max,
        tenon.relu,
        tenon.softmax,
        tenon.sort,
    ],
)
def test_what_needs_real_numbers_refuses(call):
    with pytest.raises(TypeError):
        call(tenon.asarray([[1j]]) if call is float else tenon.asarray([[1j, 2], [3, 4]]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_memory_is_shared_and_pickled(dtype):
    z = draw(4, 6, dtype=dtype)[:, ::2]
    t = tenon.asarray(z, copy=False)
    for shared in (np.asarray(t), np.from_dlpack(t), np.asarray(tenon.from_dlpack(torch.from_dlpack(t)))):
        assert np.shares_memory(shared, z)
        assert_close(shared, z, 0)
    assert_close(pickle.loads(pickle.dumps(t)), z, 0)
    assert str(tenon.asarray([1.5 - 2j, 0.1j], dtype=t.dtype)) == "[1.5-2.0j, 0.0+0.1j]"


def test_files(tmp_path):
    z = draw(3, 4)
    for dtype in ("<c8", ">c8", "<c16", ">c16"):
        np.savez(tmp_path / "a.npz", z=np.asfortranarray(z.astype(dtype)))
        assert_close(tenon.load(tmp_path / "a.npz")["z"], z.astype(dtype[1:]), 0)
    tenon.save(tmp_path / "a.npy", z, dtype=tenon.complex64)
    assert_close(np.load(tmp_path / "a.npy"), z.astype(np.complex64), 0)
    tenon.save(tmp_path / "a.safetensors", {"z": z, "x": z.real}, dtype=tenon.complex64)
    saved = safetensors_torch.load_file(tmp_path / "a.safetensors")
    assert_close(saved["z"], z.astype(np.complex64), 0)
    assert_close(saved["x"], z.real, 0)
    for name, dtype in (("b.safetensors", None), ("b.csv", None), ("b.gguf", None), ("b.npy", tenon.float64)):
        with pytest.raises(TypeError, match=r"c128|complex"):
            tenon.save(tmp_path / name, z, dtype=dtype)
    with pytest.raises(ValueError, match="cannot hold"):
        tenon.save(tmp_path / "b.npy", z * 1e200j, dtype=tenon.complex64)


def test_matrix_market(tmp_path):
    z, path = draw(3, 3), tmp_path / "a.mtx"
    for symmetry, matrix in (("hermitian", z + z.T.conj()), ("symmetric", z + z.T), ("general", z[:2])):
        scipy.io.mmwrite(path, matrix, symmetry=symmetry)
        assert_close(tenon.load(path), matrix, 0)
    path.write_text("%%MatrixMarket matrix array complex skew-symmetric\n2 2\n1 2\n")
    assert tenon.load(path).tolist() == [[0, -1 - 2j], [1 + 2j, 0]]
    tenon.save(path, z[:2])
    assert_close(scipy.io.mmread(path), z[:2], 0)


@pytest.mark.parametrize(("ours", "theirs"), FLOAT8)
def test_every_8_bit_float_is_read_and_written(ours, theirs, tmp_path):
    codes = torch.arange(256, dtype=torch.uint8).view(theirs)
    safetensors_torch.save_file({"w": codes}, tmp_path / "a.safetensors")
    w = tenon.load(tmp_path / "a.safetensors")["w"]
    assert w.dtype == tenon.from_dlpack(codes).dtype == ours
    np.testing.assert_array_equal(tenon.eval("f32(w) * 2", w=w[::-1]), codes.float().flip(0) * 2)
    assert tenon.finfo(ours).max == torch.finfo(theirs).max
    tenon.save(tmp_path / "b.safetensors", {"w": w})
    assert safetensors_torch.load_file(tmp_path / "b.safetensors")["w"].view(torch.uint8).tolist() == [
        *range(256)
    ]
    for call in (tenon.exp, tenon.sum, tenon.variable, lambda w: w @ w):
        with pytest.raises(TypeError, match="astype"):
            call(w)


@pytest.mark.parametrize(("ours", "theirs"), FLOAT8)
def test_rounding_to_8_bits(ours, theirs, tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = halves[abs(halves) <= torch.finfo(theirs).max]
    got = torch.from_dlpack(tenon.astype(x, ours))
    assert torch.equal(got.view(torch.uint8), torch.from_numpy(x).to(theirs).view(torch.uint8))
    step = torch.finfo(theirs).eps
    assert tenon.astype(np.array(1 + step / 2 + 1e-12), ours).item() == 1 + step
    assert str(tenon.astype([1e6], ours)) == ("[nan]" if ours == tenon.float8_e4m3fn else "[inf]")
    with pytest.raises(ValueError, match="cannot hold"):
        tenon.save(tmp_path / "a.safetensors", {"w": np.array([1e6])}, dtype=ours)
