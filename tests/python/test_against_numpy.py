"""Each dense operation gives what NumPy does, over random dtypes, shapes, strides and special values."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tenon
from strategies import DTYPES, FLOATS, INTEGERS, NUMBERS, any_array, arrays, assert_same, broadcastable_pair

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT_UNARY = {
    **dict.fromkeys(["abs", "negative", "positive", "square", "ceil", "floor", "trunc", "round"], NUMBERS),
    **dict.fromkeys(["isnan", "isinf", "isfinite"], DTYPES),
    **dict.fromkeys(["signbit", "sqrt", "reciprocal"], FLOATS),
    "logical_not": ["bool"],
    "bitwise_invert": ["bool", *INTEGERS],
}
EXACT_BINARY = {
    **dict.fromkeys(["add", "subtract", "multiply"], NUMBERS),
    **dict.fromkeys(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"], DTYPES),
    **dict.fromkeys(["divide", "copysign"], FLOATS),
    **dict.fromkeys(["floor_divide", "remainder", "maximum", "minimum"], INTEGERS),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], INTEGERS),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], ("bool", *INTEGERS)),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], ("bool",)),
}
REAL_UNARY = "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sign"


def axes_of(x):
    return st.none() | hnp.valid_tuple_axes(x.ndim)


def axis_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


@pytest.mark.parametrize("name", EXACT_UNARY)
@given(data=st.data())
def test_exact_functions_of_one(name, data):
    x = data.draw(any_array(EXACT_UNARY[name]))
    assert_same(getattr(tenon, name)(x), getattr(np, name)(x))


@pytest.mark.parametrize("name", EXACT_BINARY)
@given(data=st.data())
def test_exact_functions_of_two(name, data):
    a, b = data.draw(broadcastable_pair(EXACT_BINARY[name]))
    assert_same(getattr(tenon, name)(a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("name", REAL_UNARY.split())
@given(x=any_array(FLOATS))
def test_real_functions_of_one(name, x):
    assert_same(getattr(tenon, name)(x), getattr(np, name)(x.astype(float)).astype(x.dtype), ulps=4)


@pytest.mark.parametrize("name", ["atan2", "hypot", "pow", "remainder", "maximum", "minimum"])
@given(pair=broadcastable_pair(FLOATS))
def test_real_functions_of_two(name, pair):
    a, b = np.broadcast_arrays(*pair)
    # On copies, since NumPy takes a broadcast power of 0.5 as a root, which differs at -inf.
    expected = getattr(np, name)(a.astype(float).ravel(), b.astype(float).ravel()).reshape(a.shape)
    if name == "pow":
        expected[(a == -np.inf) & (b == 0.5)] = np.inf
    assert_same(getattr(tenon, name)(*pair), expected.astype(a.dtype), ulps=4)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor", "lt", "ge", "eq"]
)
@given(pair=broadcastable_pair(INTEGERS), number=st.integers(0, 127))
def test_operators(name, pair, number):
    apply, (a, b) = getattr(operator, name), pair
    assert_same(apply(tenon.asarray(a), tenon.asarray(b)), apply(a, b))
    assert_same(apply(tenon.asarray(a), number), apply(a, number))
    assert_same(apply(number, tenon.asarray(a)), apply(number, a))


@given(pair=broadcastable_pair(DTYPES), data=st.data())
def test_where(pair, data):
    condition = data.draw(arrays("bool", pair[0].shape))
    assert_same(tenon.where(condition, *pair), np.where(condition, *pair))


@given(x=any_array(), data=st.data())
def test_astype(x, data):
    # From floats to integers NumPy leaves overflow to the processor.
    dtype = data.draw(st.sampled_from(["bool", *FLOATS] if x.dtype.kind == "f" else DTYPES))
    assert_same(tenon.astype(x, getattr(tenon, dtype)), x.astype(dtype))


@pytest.mark.parametrize("name", ["min", "max", "all", "any", "count_nonzero"])
@given(x=any_array(min_side=1), keepdims=st.booleans(), data=st.data())
def test_reductions_that_pick_or_count(name, x, keepdims, data):
    options = {"axis": data.draw(axes_of(x)), "keepdims": keepdims}
    assert_same(getattr(tenon, name)(x, **options), getattr(np, name)(x, **options), ulps=0.1)


@pytest.mark.parametrize("name", ["sum", "prod"])
@given(x=any_array(["bool", *INTEGERS]), data=st.data())
def test_integer_totals(name, x, data):
    axis = data.draw(axes_of(x))
    assert_same(getattr(tenon, name)(x, axis=axis), getattr(np, name)(x, axis=axis))


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
@given(x=any_array(FLOATS, tame=True), data=st.data())
def test_float_statistics(name, x, data):
    axis = data.draw(axes_of(x))
    expected = getattr(np, name)(x.astype(np.longdouble), axis=axis).astype(x.dtype)
    assert_same(getattr(tenon, name)(x, axis=axis), expected, ulps=64 if x.dtype == float else 2)


@pytest.mark.parametrize("name", ["argmax", "argmin", "sort", "argsort"])
@given(x=any_array(min_dims=1, min_side=1), data=st.data())
def test_order(name, x, data):
    options = {"axis": data.draw(axis_of(x)), **({"stable": True} if "sort" in name else {})}
    assert_same(getattr(tenon, name)(x, **options), getattr(np, name)(x, **options))


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod", "diff"])
@given(x=any_array(INTEGERS, min_dims=1), data=st.data())
def test_along_an_axis(name, x, data):
    axis = data.draw(axis_of(x))
    assert_same(getattr(tenon, name)(x, axis=axis), getattr(np, name)(x, axis=axis))


@given(x=any_array(INTEGERS, min_dims=1), data=st.data())
def test_sets_and_searching(x, data):
    for got, expected in zip(tenon.unique_all(x), np.unique_all(x), strict=True):
        assert_same(got, expected)
    for got, expected in zip(tenon.nonzero(x), np.nonzero(x), strict=True):
        assert_same(got, expected)
    ordered = np.sort(data.draw(arrays(x.dtype, (5,))))
    assert_same(tenon.isin(x, ordered), np.isin(x, ordered))
    assert_same(tenon.searchsorted(ordered, x, side="right"), np.searchsorted(ordered, x, side="right"))


@given(x=any_array(min_dims=1), count=st.integers(0, 3), data=st.data())
def test_arranging(x, count, data):
    axis = data.draw(axis_of(x))
    other = data.draw(arrays(x.dtype, x.shape))
    for name, args in [
        ("concat", ([x, other],)),
        ("stack", ([x, other],)),
        ("repeat", (x, count)),
        ("roll", (x, count)),
        ("flip", (x,)),
    ]:
        assert_same(getattr(tenon, name)(*args, axis=axis), getattr(np, name)(*args, axis=axis))
    assert_same(tenon.tile(x, (count, 2)), np.tile(x, (count, 2)))
    assert_same(tenon.reshape(x, (x.size,)), x.ravel())
    assert_same(tenon.pad(x, [count] * x.ndim, [1] * x.ndim), np.pad(x, (count, 1)))


@given(dtype=st.sampled_from(NUMBERS), data=st.data())
def test_matmul(dtype, data):
    shapes = data.draw(
        hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_dims=2, max_side=9)
    )
    a, b = (data.draw(arrays(dtype, shape, tame=True)) for shape in shapes.input_shapes)
    assert_same(tenon.asarray(a) @ tenon.asarray(b), a @ b, ulps=0.1)


@st.composite
def mixed_index(draw, shape):
    """Integers, slices, integer arrays and at most one mask, for the leading axes."""
    picks = draw(st.sampled_from([(2,), (3, 1)]))
    items = []
    for size in shape[: draw(st.integers(0, len(shape)))]:
        place = st.integers(-size, size - 1)
        items.append(draw(place | st.slices(size) | hnp.arrays("int64", picks, elements=place)))
    if draw(st.booleans()):
        items.insert(draw(st.integers(0, len(items))), None)
    return tuple(items)


@given(x=any_array(min_side=1), data=st.data())
def test_reading_and_writing_by_index(x, data):
    masks = st.integers(0, x.ndim).flatmap(lambda rank: arrays("bool", x.shape[:rank]))
    for keys in [hnp.basic_indices(x.shape, allow_newaxis=True), mixed_index(x.shape), masks]:
        key = data.draw(keys)
        assert_same(tenon.asarray(x)[key], x[key])
        values = data.draw(arrays(x.dtype, x[key].shape))
        expected = x.copy()
        expected[key] = values.copy()
        tenon.asarray(x)[key] = values
        assert_same(tenon.asarray(x), expected)


@given(x=any_array(min_side=1))
def test_lists_go_out_and_back(x):
    listed = tenon.asarray(x).tolist()
    np.testing.assert_equal(listed, x.tolist())
    assert_same(tenon.asarray(listed, dtype=getattr(tenon, x.dtype.name)), x)
