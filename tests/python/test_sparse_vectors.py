"""tenon.sparse on the golden vectors: results, gradients and every kind of error."""

import json
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon import sparse

LINES = (Path(__file__).parents[1] / "vectors" / "sparse.jsonl").read_text().splitlines()
DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64, "bool": np.bool_}
ERRORS = {
    "shape_mismatch": (ValueError, "differ|does not give|neither a row|must have rank"),
    "value_shape_mismatch": (ValueError, "differ"),
    "vector_values_unsupported": (ValueError, "needs scalar values"),
    "duplicate_entries": (ValueError, "duplicate"),
    "empty_reduction": (ValueError, "empty|no element|nothing"),
    "negative_integer_power": (ValueError, "negative power"),
    "unsupported_operand": (TypeError, "unsupported operand"),
}
METHODS = {"coalesce", "has_duplicate", "transpose", "to_dense"}


def array_of(spec):
    data = [float(x) if isinstance(x, str) else x for x in spec["data"]]
    return np.array(data, DTYPES[spec["dtype"]]).reshape(spec["shape"])


def argument_of(spec, variables, name):
    if not isinstance(spec, dict):
        return spec
    tensor = tenon.asarray(array_of(spec.get("val", spec)))
    if name in variables:
        tensor = variables[name] = tenon.variable(tensor)
    return sparse.from_coo(spec["row"], spec["col"], tensor, spec["shape"]) if "val" in spec else tensor


def run(op, args):
    if op == "sp_broadcast_v":
        return getattr(sparse, f"sp_{args['fn']}_v")(args["a"], args["v"])
    owner = sparse.SparseMatrix if op in METHODS else sparse
    return getattr(owner, "power" if op == "pow" else op)(*args.values())


def assert_matches(tensor, expected):
    got = np.asarray(tenon.detach(tensor))
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    else:
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("case", [json.loads(line) for line in LINES], ids=lambda case: case["id"])
def test_the_case_gives_what_was_recorded(case):
    expect, variables = case["expect"], dict.fromkeys(case.get("grads", ()))
    args = {name: argument_of(spec, variables, name) for name, spec in case["args"].items()}
    if isinstance(expect, bool):
        assert run(case["op"], args) is expect
        return
    if "error" in expect:
        exception, words = ERRORS[expect["error"]]
        with pytest.raises(exception, match=words):
            run(case["op"], args)
        return

    result, order = run(case["op"], args), ...
    if "val" in expect:
        row, col = np.array(expect["row"]), np.array(expect["col"])
        if case.get("order") == "any":
            order = np.lexsort((col, row))
        assert result.shape == tuple(expect["shape"])
        assert result.indices().tolist() == [row[order].tolist(), col[order].tolist()]
        result, expect = result.val, expect["val"]
    assert_matches(result, array_of(expect)[order])
    if variables:
        for name, gradient in tenon.grad(result, variables, gradient=array_of(case["dy"])[order]).items():
            assert_matches(gradient, array_of(case["grads"][name]))
