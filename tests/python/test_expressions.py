"""Formulas mean what Python says that they mean."""

import random

import numpy as np
import pytest

import tenon


def formula(rng, depth):
    """Integer arithmetic with few brackets, so that precedence decides."""
    if depth == 0:
        return rng.choice(["a", "b", "c", "3", "0x2"])
    left, right = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    forms = [f"{left} {op} {right}" for op in "+-*&|^"]
    forms += [
        f"-{left}",
        f"~{left}",
        f"({left})",
        f"{left} // 7",
        f"{left} % 5",
        f"({left} >> 1)",
        f"{left} - b ** 2",
    ]
    forms += [f"({left} if a < b <= c or not {right} > 0 and a != c else {right})"]
    return rng.choice(forms)


def test_random_formulas_equal_pythons_own():
    rng = random.Random(5)
    for _ in range(500):
        text, values = formula(rng, rng.randrange(5)), {name: rng.randrange(-6, 7) for name in "abc"}
        got = tenon.eval(text, **{name: tenon.asarray(value) for name, value in values.items()})
        assert int(got) == eval(text, values), text


def test_numbers_are_weak_and_arrays_are_taken_as_they_are():
    result = tenon.eval("text * k", text=np.array([100], np.uint8), k=3)
    assert (result.dtype, result.tolist()) == (tenon.uint8, [44])


def test_a_compiled_formula_writes_into_a_numpy_array():
    x = np.array([1.0, -2.0])
    leaky = tenon.Expression("where(x > 0, x, out * x)")
    assert leaky.run(x=x, out=0.5).tolist() == [1, -1]
    leaky.run_into(x, x=x, out=0.25)
    assert x.tolist() == [1, -0.5]


def test_gradients_flow():
    x = tenon.variable([1.0, 2.0])
    assert tenon.grad(tenon.eval("sum(x**3)", x=x), x).tolist() == [3, 12]


def test_errors_give_the_column():
    with pytest.raises(ValueError, match="column 4: expected a value"):
        tenon.eval("x +", x=1)
    with pytest.raises(LookupError, match="column 5: there is no 'y'"):
        tenon.eval("x + y", x=1)


def test_a_wide_formula_keeps_integers_whole():
    t = tenon.asarray([1700000001])
    assert tenon.eval("t / 1, wide=True", t=t).tolist() == [1700000001]
    assert tenon.eval("mean(t, axis=0), wide=True", t=t).item() == 1700000001
    assert tenon.eval("t / 1", t=t).dtype == tenon.float32
    long = " + ".join(["h * x"] * 40) + ", wide=True"
    h, x = tenon.asarray([2049], dtype=tenon.int16), tenon.asarray([1.0], dtype=tenon.float16)
    assert tenon.eval(long, h=h, x=x).tolist() == [40 * 2049]
