"""What SciPy's users type gives what SciPy gives, on unsorted matrices with duplicates and stored zeros."""

import operator
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from tenon import sparse

ROUNDS = 60


def draw(rng, rows=None, columns=None, least=0):
    """Ours, in one of its layouts, and SciPy's. Small whole numbers keep every sum exact."""
    rows, columns = (rng.integers(least, 9) if size is None else size for size in (rows, columns))
    count = rng.integers(rows * columns + 1)
    places = rng.integers(rows or 1, size=count), rng.integers(columns or 1, size=count)
    dtype = rng.choice(["float64", "float32", "int64", "int16"])
    theirs = scipy.sparse.coo_array((rng.integers(-3, 4, count).astype(dtype), places), shape=(rows, columns))
    return sparse.from_scipy(theirs.asformat(rng.choice(["coo", "csr", "csc"]))), theirs.tocsr()


def assert_same(ours, theirs, note=""):
    """Alike in being sparse, in shape and in elements."""
    assert sparse.issparse(ours) == scipy.sparse.issparse(theirs), note
    if sparse.issparse(ours):
        assert ours.shape == theirs.shape, note
        ours, theirs = ours.toarray(), theirs.toarray()
    assert ours.shape == np.shape(theirs), note
    assert_allclose(np.asarray(ours), theirs, rtol=1e-6, err_msg=str(note))


def draw_item(rng, size):
    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-size - 2, size + 3))

    return [
        int(rng.integers(-size, size)),
        rng.integers(-size, size),
        slice(None),
        slice(bound(), bound()),
        slice(bound(), bound(), int(rng.choice([-3, -2, -1, 2, 3]))),
        rng.integers(-size, size, 3),
        rng.integers(-size, size, 3).tolist(),
        rng.random(size) < 0.5,
    ][rng.integers(8)]


def test_indexing():
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        A, a = draw(rng, least=1)
        m, n = a.shape
        i, j = rng.integers(-m, m, 4), rng.integers(-n, n, 3)
        keys = [(draw_item(rng, m), draw_item(rng, n)) for _ in range(8)]
        keys += [draw_item(rng, m), (..., draw_item(rng, n)), (draw_item(rng, m), ...), ..., []]
        keys += [np.ix_(i, j), (i[:, None], j), (i.reshape(2, 2), j[:2]), rng.random((m, n)) < 0.5]
        keys += [(None, i[0]), (i[0], None), (i[0], slice(None), None), (slice(None), j[0], None)]
        for key in keys:
            try:
                dense = a.toarray()[key]
            except IndexError:
                with pytest.raises(IndexError):
                    A[key]
                continue
            ours = A[key]
            assert ours.dtype.name == a.dtype.name
            assert_array_equal(
                ours.toarray() if sparse.issparse(ours) else ours, dense, str(key), strict=True
            )
            # SciPy gives some empty results in other forms, and 1.17 fails on an array beside a step.
            if dense.size and not (isinstance(key, tuple) and any(getattr(k, "step", None) for k in key)):
                assert_same(ours, a[key], key)
        assert_array_equal(A[A > 0], a.toarray()[a.toarray() > 0])


def test_long_lines_and_long_choices():
    rng = np.random.default_rng(1)
    for shape in (3, 3000), (3000, 3), (200, 200):
        a = scipy.sparse.random_array(shape, density=0.3, rng=rng, format="csr")
        for A in sparse.from_scipy(a), sparse.from_scipy(a.tocsc()):
            for sizes in (1, 1), (2, 5), (3, 500), (500, 3), (300, 300):
                key = np.ix_(
                    *(rng.integers(size, size=count) for size, count in zip(shape, sizes, strict=True))
                )
                assert_same(A[key], a[key])


def test_a_row_is_a_sparse_vector():
    rng = np.random.default_rng(2)
    for _ in range(ROUNDS // 3):
        A, a = draw(rng, least=1)
        (B, b), x = draw(rng, a.shape[1], least=1), rng.integers(-3, 4, (a.shape[1], 2)).astype(float)
        v, w, d, e = A[0], A[-1], a.toarray()[0], a.toarray()[-1]
        item = draw_item(rng, len(d))
        pairs = [(v[item], d[item]), (v[None], d[None]), (v[:, None], d[:, None]), (v + w, d + e)]
        pairs += [(v @ w, d @ e), (v @ x, d @ x), (v @ x[:, 0], d @ x[:, 0]), (x.T @ v, x.T @ d)]
        pairs += [(v @ B, d @ b), (A @ v, a @ d), (v * x[:, 0], d * x[:, 0]), (abs(v) / 2, abs(d) / 2)]
        pairs += [
            (getattr(v, name)(), getattr(d, name)()) for name in ("sum", "mean", "max", "min", "argmin")
        ]
        pairs += [(v.nonzero()[0], d.nonzero()[0]), (pickle.loads(pickle.dumps(v)), d), (v > 0, d > 0)]
        pairs += [(sparse.vstack(list(A)), a.toarray()), (v.count_nonzero(), np.count_nonzero(d))]
        for number, (ours, expected) in enumerate(pairs):
            assert_same(ours.toarray() if sparse.issparse(ours) else ours, expected, number)


def test_dense_on_the_left():
    rng = np.random.default_rng(3)
    for _ in range(ROUNDS // 3):
        A, a = draw(rng)
        for lead in (), (0,), (3,), (2, 3):
            x = rng.integers(-3, 4, (*lead, a.shape[0])).astype(float)
            for left in x, tenon.asarray(x), np.asfortranarray(x):
                assert_array_equal(left @ A, x @ a.toarray(), strict=True)
    A = sparse.from_dense([[1.0, 0.0], [2.0, 3.0]])
    assert ([1, 10] @ A).tolist() == sparse.matmul([1, 10], A).tolist() == [21, 30]


def test_pytorch_on_the_left():
    torch = pytest.importorskip("torch")
    A = sparse.from_dense([[1.0, 0.0], [2.0, 3.0]])
    assert (torch.tensor([1.0, 10.0]) @ A).tolist() == [21, 30]
    assert (torch.eye(2) @ A).tolist() == (torch.ones(2) * A).toarray().tolist() == [[1, 0], [2, 3]]
    assert A[torch.tensor([1]), torch.tensor(0)].toarray().tolist() == [2]


def test_reductions():
    rng = np.random.default_rng(4)
    for _ in range(ROUNDS):
        A, a = draw(rng, least=1)
        for axis in None, 0, 1, -1, (0, 1):
            for name in "sum", "mean", "max", "min":
                assert_same(getattr(A, name)(axis=axis), getattr(a.toarray(), name)(axis=axis), (name, axis))
            assert_same(A.count_nonzero(axis=axis), np.count_nonzero(a.toarray(), axis=axis))
        for axis in None, 0, -1:
            assert_array_equal(A.argmax(axis=axis), a.toarray().argmax(axis=axis), strict=True)
            assert_array_equal(A.argmin(axis=axis), a.toarray().argmin(axis=axis), strict=True)
        assert_array_equal(sparse.find(A)[2], a.toarray()[a.toarray() != 0])
        assert_same(np.max(A, axis=1), a.max(axis=1).toarray())
        assert_array_equal(A.nonzero(), a.toarray().nonzero())
        assert_array_equal(A.smax(axis=0), sparse.smax(A, 0))
        assert_array_equal(sparse.softmax(A, axis=0).val, A.softmax(0).val)
    A = sparse.from_coo([0, 0], [1, 2], [5, np.nan], (1, 4))
    assert np.isnan(A.max(axis=1)).all() and A.argmax() == A.argmin() == 2


UNARY = "sign ceil floor rint trunc sqrt expm1 log1p sin tan arcsin arctan sinh tanh arcsinh arctanh"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_functions_that_keep_zero():
    rng = np.random.default_rng(5)
    for _ in range(ROUNDS // 5):
        A, a = draw(rng)
        A, a = A.double() / 8, a.astype(float) / 8
        for name in [*UNARY.split(), "deg2rad", "rad2deg"]:
            assert_same(getattr(A, name)(), getattr(a, name)(), name)
            assert_same(getattr(np, name)(A), getattr(a, name)(), name)
        for apply in abs, np.abs, np.negative, lambda m: round(m, 1), lambda m: m.power(3):
            assert_same(apply(A), apply(a))
        assert_allclose(sparse.eval("clip(a, -t, t)", A, t=0.2).toarray(), a.toarray().clip(-0.2, 0.2))


def test_comparisons_and_extremes():
    rng = np.random.default_rng(6)
    for _ in range(ROUNDS):
        A, a = draw(rng)
        B, b = draw(rng, *a.shape)
        for compare, number in (operator.ne, 0), (operator.gt, 1), (operator.lt, -0.5):
            for ours, theirs in (B, b), (number, number):
                assert_same(compare(A, ours), compare(a, theirs))
                assert compare(A, ours).nnz == compare(a, theirs).count_nonzero()
        for ours, theirs in (A == 2, a == 2), (A >= 1, a >= 1), (np.float64(-1) >= A, a <= -1):
            assert_same(ours, theirs)
        assert_same(A.maximum(B), a.maximum(b))
        assert_same(np.minimum(A, B), a.minimum(b))
        assert_same(A.maximum(-1), a.maximum(-1))
        assert_same((A > 0) | (B > 0), (a > 0) + (b > 0))
        assert_same((A > 0) + (B > 0), (a > 0) + (b > 0))
        assert_same((A > 0) * (B > 0), (a > 0) * (b > 0))
        assert_same(A.astype(bool), a.astype(bool))


def test_scaling_by_dense_operands():
    rng = np.random.default_rng(7)
    for _ in range(ROUNDS // 3):
        A, a = draw(rng, least=1)
        full = rng.integers(1, 5, a.shape).astype(float)
        for dense in full[0], full[:1], full[:, :1]:
            assert_same(A * dense, a * dense)
            assert_same(dense * A, a * dense)
            assert_same(A / tenon.asarray(dense), a * (1 / dense))
        assert_same(A.multiply(full), a.multiply(full))
        assert_same(sum([A, A]), 2 * a)
    assert (np.float64(2) * sparse.eye(2)).dtype == tenon.float32


def test_diagonals_and_triangles():
    rng = np.random.default_rng(8)
    for _ in range(ROUNDS):
        A, a = draw(rng, least=1)
        k = int(rng.integers(-10, 11))
        assert_array_equal(A.diagonal(k), a.diagonal(k), strict=True)
        assert_same(A.trace(k), a.trace(k))
        assert_same(sparse.tril(A, k), scipy.sparse.tril(a, k))
        assert_same(sparse.triu(A, k=k), scipy.sparse.triu(a, k))
        assert_array_equal(sparse.eye_array(*a.shape, k=k).toarray(), np.eye(*a.shape, k=k))
        offsets = rng.permutation(np.arange(1 - a.shape[0], a.shape[1]))[:3]
        diagonals = [[2.0, [3.0], rng.random(9)][rng.integers(3)] for _ in offsets]
        assert_same(
            sparse.diags_array(diagonals, offsets=offsets, shape=a.shape),
            scipy.sparse.diags_array(diagonals, offsets=offsets, shape=a.shape),
        )
        vector = rng.random(a.shape[0])
        assert_same(sparse.diags(vector, k), scipy.sparse.diags(vector, k))


def test_stacking_and_kronecker_products():
    rng = np.random.default_rng(9)
    for _ in range(ROUNDS // 3):
        A, a = draw(rng, least=1)
        (B, b), (C, c), (D, d) = draw(rng, columns=a.shape[1]), draw(rng, a.shape[0]), draw(rng, least=1)
        assert_same(sparse.vstack([A, B, A]), scipy.sparse.vstack([a, b, a]))
        assert_same(sparse.hstack([A, C, a.toarray()], format="csr"), scipy.sparse.hstack([a, c, a]))
        assert_same(sparse.kron(A, D), scipy.sparse.kron(a, d))
        assert_same(sparse.kron(A > 0, D > 0), scipy.sparse.kron(a > 0, d > 0))
        assert_same(sparse.kronsum(A @ A.T, D @ D.T), scipy.sparse.kronsum(a @ a.T, d @ d.T))
        assert_same(
            sparse.block_array([[A, None, C], [None, D, None]]),
            scipy.sparse.block_array([[a, None, c], [None, d, None]]),
        )


@pytest.mark.parametrize("name", ["coo_array", "csr_array", "csc_array"])
def test_constructors(name):
    sources = [([1.0, 2.0, 3.0], ([2, 0, 2], [1, 2, 1])), (2, 3), [[0, 1.5], [2, 0]], np.eye(2, 3)]
    sources += [scipy.sparse.eye_array(2).tocsr()] + [([1, 2], [1, 0], [0, 1, 2])] * (name != "coo_array")
    for source in sources:
        ours, theirs = (getattr(module, name)(source, dtype=np.float64) for module in (sparse, scipy.sparse))
        assert_same(ours, theirs)
        assert_array_equal(ours.data, theirs.data, strict=True)


def test_gradients_are_those_of_the_dense_form():
    rng = np.random.default_rng(10)
    values, x = tenon.variable(rng.normal(size=12)), tenon.variable(rng.normal(size=(2, 4)))
    A = sparse.from_coo(rng.integers(4, size=12), rng.integers(4, size=12), values, (4, 4))
    D = A.to_dense()
    pairs = [(A[::-1, [0, 3, 0]], D[::-1, [0, 3, 0]]), (A[1], D[1]), (A[[0, 1], [2, 2]], D[[0, 1], [2, 2]])]
    pairs += [(x @ A, x @ D), (abs(A), abs(D)), (A.maximum(A.T), tenon.maximum(D, D.T))]
    pairs += [(A.diagonal(-1), D.diagonal(-1)), (sparse.triu(A), tenon.triu(D)), (A.mean(axis=0), D.mean(0))]
    pairs += [(sparse.hstack([A, A]), tenon.concat([D, D], 1)), (A.max(axis=1), D.max(1))]
    pairs += [(sparse.kron(A, A), (D[:, None, :, None] * D[:, None]).reshape(16, 16))]
    for ours, dense in pairs:
        ours, weights = ours.toarray() if sparse.issparse(ours) else ours, rng.normal(size=dense.shape)
        losses = (tenon.sum(each * weights) for each in (ours, dense))
        assert_allclose(*(tenon.grad(loss, values, keep_records=True) for loss in losses))


def test_a_huge_matrix_is_indexed_by_its_entries():
    n = 2**40
    A = sparse.from_coo([5, n - 1, 5], [n - 2, 3, 7], [1.0, 2.0, 3.0], (n, n))
    assert A[5].nonzero()[0].tolist() == [7, n - 2] and A[-1, 3] == 2 and A[:, 7].shape == (n,)
    assert A[::-1, 1::2].coalesce().indices().tolist() == [[0, n - 6], [1, 3]]
    assert sparse.tril(A).val.tolist() == [2] and A.max() == 3 and abs(A[1:]).nnz == 3
    assert sparse.from_coo([0], [2**63 - 2])[0].col.tolist() == [2**63 - 2]


def test_a_matrix_is_still_a_key_and_true():
    A, B = sparse.eye(2), sparse.eye(2)
    assert A and {B: 0, A: 1}[A] == 1 and weakref.WeakKeyDictionary({B: 0, A: 1})[A] == 1
    assert A not in (None, "auto")
    transposed, A.data = A.T, [3.0, 4.0]
    assert (A.val.tolist(), transposed.val.tolist()) == ([3, 4], [1, 1])


@pytest.mark.parametrize("convert", ["tocsr", "tocsc"])
def test_a_conversion_has_its_own_values_even_if_no_entry_moves(convert):
    A = sparse.from_coo([0, 1], [0, 1], [1.0, 2.0])
    B = getattr(A, convert)()
    B.data *= 10
    assert (A.data.tolist(), B.data.tolist()) == ([1, 2], [10, 20])


def test_a_product_of_vectors_is_summed_and_typed_as_any_other():
    v, w = sparse.from_dense(np.array([[300, 300, 2, 0], [300, -300, 3, 7]], np.float16))
    assert ((v @ w).item(), (v @ w).dtype) == (6, tenon.float16)
    assert ((v > 0) @ (w > 0)).item() is True


@pytest.mark.parametrize(
    ("code", "exception", "words"),
    [
        ("A[3]", IndexError, "row 3 is out of range"),
        ("A[0, [-5]]", IndexError, "column -5 is out of range"),
        ("A[np.array([2**64 - 1], np.uint64)]", IndexError, "18446744073709551615"),
        ("A[2**70]", IndexError, "index"),
        ("A[0, 0, 0]", IndexError, "too many"),
        ("A[0.5]", IndexError, "an index is"),
        ("A[True]", IndexError, "an index is"),
        ("A[[0.5]]", IndexError, "integers or bools"),
        ("A[[True, False]]", IndexError, "mask"),
        ("A[A]", IndexError, "mask"),
        ("A[[0, 1], [0, 1, 2]]", IndexError, "broadcast"),
        ("A[[[0, 1]], :]", IndexError, "more than two axes"),
        ("A[None]", IndexError, "None"),
        ("A[::0]", ValueError, "step"),
        ("A[0, 0] = 1", TypeError, "never changes"),
        ("A.eliminate_zeros()", AttributeError, "drop_zeros"),
        ("np.exp(A)", ValueError, "would be dense"),
        ("A < 1", ValueError, "would be dense"),
        ("A >= A", ValueError, "would be dense"),
        ("A == 0", ValueError, "would be dense"),
        ("A == A.copy()", ValueError, r"write \(A != B\).nnz == 0"),
        ("A == A.toarray()", TypeError, "a number or"),
        ("A.toarray() != A", TypeError, "a number or"),
        ("A != A.toarray().tolist()", TypeError, "a number or"),
        ("A == sparse.to_scipy(A)", TypeError, "a number or"),
        ("sparse.to_scipy(A) != A", TypeError, "a number or"),
        ("A == A[0]", TypeError, "a number or"),
        ("bool(A[1])", ValueError, "ambiguous"),
        ("A.power(0)", ValueError, "would be dense"),
        ("A.maximum(np.nan)", ValueError, "would be dense"),
        ("A.maximum(A.T)", ValueError, "shapes differ"),
        ("A > np.ones(4)", TypeError, "a number or"),
        ("bool(A != A)", ValueError, "ambiguous"),
        ("sparse.eval('sum(a)', A)", ValueError, "must not reduce"),
        ("sparse.eval('a * t', A, t=[1, 2, 3])", ValueError, "each number"),
        ("np.ones((3, 4)) + A", TypeError, "toarray"),
        ("A * np.ones((3, 4))", TypeError, "multiply"),
        ("np.linalg.norm(A)", TypeError, "toarray"),
        ("tenon.exp(A)", TypeError, "not made dense silently"),
        ("tenon.asarray([A[0]])", TypeError, "not made dense silently"),
        ("A @ sparse.to_scipy(A.T)", TypeError, "from_scipy"),
        ("np.ones(4) @ A", ValueError, "inner sizes"),
        ("A[0] @ A", ValueError, "inner sizes"),
        ("A.sum(0, axis=1)", TypeError, "only one"),
        ("A[0].sum(axis=1)", tenon.AxisError, "axis 1"),
        ("A[:0].max(axis=0)", ValueError, "no elements"),
        ("sparse.vstack([A, A.T])", ValueError, "block 1 .* columns"),
        ("sparse.block_array([[A], [A.T]])", ValueError, "block 0, 0"),
        ("sparse.diags([1, 2], [0, 1])", ValueError, "needs a shape"),
        ("sparse.diags([1, 2], [1, 1], (3, 3))", ValueError, "repeated"),
        ("sparse.diags([[1, 2]], [0], (3, 3))", ValueError, "3 positions"),
        ("sparse.diags([1, 2], [0, 1, 2], (3, 3))", ValueError, "an offset for each"),
        ("sparse.diags(np.ones((3, 1)))", ValueError, "a vector"),
        ("sparse.eye(2, format='lil')", ValueError, "format"),
        ("sparse.kronsum(A, A)", ValueError, "square"),
    ],
)
def test_what_cannot_be_done_is_named(code, exception, words):
    A = sparse.from_coo([2, 0, 2], [3, 1, 0], [1.0, 2.0, 3.0])
    with pytest.raises(exception, match=words):
        exec(code, {"A": A, "np": np, "sparse": sparse, "tenon": tenon})


def test_work_that_threads_share_gives_scipys_entries():
    random, n = np.random.default_rng(0), 40_000
    offsets = [3, -n // 2, 0, -1]
    diagonals, picks = [1 + random.random(n) for _ in offsets], random.integers(0, n, n // 2)
    results = []
    for module in (sparse, scipy.sparse):
        a = module.diags_array(diagonals, offsets=offsets, shape=(n, n), format="csr")
        made = a, a[:, picks], a[picks], a[5::2, 7::3], module.hstack([a, a]), module.vstack([a, a])
        results.append([a.diagonal(3), *(part for each in made for part in module.find(each))])
    for ours, theirs in zip(*results, strict=True):
        assert_array_equal(ours, theirs)
