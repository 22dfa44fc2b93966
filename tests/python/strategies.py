"""Hypothesis strategies for NumPy arrays of any dtype and layout, and the comparison of results."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tenon

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
NUMBERS = INTEGERS + FLOATS
DTYPES = ["bool", *NUMBERS]


def shapes(min_dims=0, min_side=0):
    """Small shapes, and some with an axis that is longer than any vector register."""
    small = hnp.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=4)
    return small | st.tuples(st.integers(1, 3), st.integers(15, 70))


def special_values(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return [
            0.0,
            -0.0,
            1.0,
            -1.0,
            0.5,
            np.inf,
            -np.inf,
            np.nan,
            info.max,
            info.min,
            info.smallest_subnormal,
        ]
    return [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]


@st.composite
def arrays(draw, dtype, shape, tame=False):
    """A view with permuted, reversed and stepped axes. Tame values are small whole numbers."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    memory = [shape[axis] * abs(steps[axis]) for axis in order]
    base = np.asarray(random.integers(-3 if dtype.kind in "if" else 0, 4, memory)).astype(dtype)
    if not tame:
        if dtype.kind == "f":
            base += random.normal(0, 2, memory).astype(dtype)
        special = random.choice(np.array(special_values(dtype), dtype), memory)
        np.copyto(base, special, where=random.random(memory) < draw(st.sampled_from([0, 0.1, 0.6])))
    return base.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]


@st.composite
def any_array(draw, dtypes=DTYPES, min_dims=0, min_side=0, tame=False):
    return draw(arrays(draw(st.sampled_from(dtypes)), draw(shapes(min_dims, min_side)), tame))


@st.composite
def broadcastable_pair(draw, dtypes):
    dtype, shape = draw(st.sampled_from(dtypes)), draw(shapes())
    other = draw(hnp.broadcastable_shapes(shape, max_dims=len(shape), min_side=0) if shape else st.just(()))
    return draw(st.permutations([draw(arrays(dtype, shape)), draw(arrays(dtype, other))]))


def assert_same(got, expected, ulps=0):
    """The same dtype and shape, and the same values: within `ulps`, or else also the signs of zeros."""
    assert isinstance(got, tenon.Tensor)
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if ulps and got.dtype.kind == "f":
        info = np.finfo(got.dtype)
        rtol, atol = ulps * float(info.eps), ulps * float(info.smallest_subnormal)
        np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=rtol, atol=atol)
        return
    np.testing.assert_array_equal(got, expected)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got)[got == 0], np.signbit(expected)[got == 0])
