"""tenon.sparse against SciPy, and the parts of dgl.sparse's interface that the golden vectors leave out."""

import ctypes
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from tenon import sparse

sizes = st.integers(0, 9)
seeds = st.integers(0, 2**32 - 1)


def random_coo(rng, rows, columns):
    """Unsorted, with duplicates and stored zeros. Small whole numbers keep every sum exact."""
    count = rng.integers(rows * columns + 1)
    places = rng.integers(rows or 1, size=count), rng.integers(columns or 1, size=count)
    return scipy.sparse.coo_array((rng.integers(-3, 4, count).astype(float), places), shape=(rows, columns))


def assert_same(ours, theirs):
    assert_array_equal(np.asarray(ours.to_dense()), theirs.toarray(), strict=True)


def small():
    return sparse.spmatrix([[2, 0, 2], [3, 1, 0]], [1.0, 2.0, 3.0])


@given(seeds, sizes, sizes, sizes)
def test_arithmetic_and_products_agree_with_scipy(seed, m, k, n):
    rng = np.random.default_rng(seed)
    a, b, c = random_coo(rng, m, k), random_coo(rng, m, k), random_coo(rng, k, n)
    A, B, C = map(sparse.from_scipy, (a, b, c))
    x = rng.integers(-3, 4, (n, k)).astype(float).T
    assert_same(A + B, a + b)
    assert_same(A - B, a - b)
    assert_same(A * B, a.tocsr() * b.tocsr())
    assert_same(np.float64(3) * -A.T / 2, -1.5 * a.T)
    assert_same(A @ C, a @ c)
    assert_array_equal(A @ x, a.toarray() @ x)
    assert_same(sparse.block_diag([A, C]), scipy.sparse.block_diag([a, c]))
    for dim in (0, 1, -1):
        assert_array_equal(A.sum(dim), a.toarray().sum(dim))


@given(seeds, sizes, sizes, st.slices(9), st.sampled_from([0, 1]))
def test_selections_agree_with_numpy(seed, m, n, window, dim):
    rng = np.random.default_rng(seed)
    a = random_coo(rng, m, n)
    A, dense = sparse.from_scipy(a), a.toarray()
    index = rng.integers(a.shape[dim] or 1, size=2 * a.shape[dim])
    assert_array_equal(A.index_select(dim, index).to_dense(), dense.take(index, dim))
    assert_array_equal(A.range_select(dim, window).to_dense(), dense[:, window] if dim else dense[window])


@pytest.mark.parametrize("format", ["coo", "csr", "csc", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_every_scipy_format_comes_in(format, kind):
    a = random_coo(np.random.default_rng(1), 6, 4)
    assert_same(sparse.from_scipy(kind(a).asformat(format)), a)


@pytest.mark.parametrize("format", ["coo", "csr", "csc"])
def test_scipy_gets_a_copy_with_every_entry(format):
    a = random_coo(np.random.default_rng(2), 5, 7)
    A = sparse.from_scipy(a)
    back = sparse.to_scipy(A, format)
    assert (back.format, back.nnz) == (format, a.nnz)
    assert_same(A, back)
    back.sum_duplicates()
    back.data[:] = 9
    assert_same(A, random_coo(np.random.default_rng(2), 5, 7))


@pytest.mark.parametrize("format", ["coo", "csr", "csc", "bsr"])
@pytest.mark.parametrize("change", ["sum", "sum_duplicates", "eliminate_zeros"])
def test_scipy_may_reorder_its_own_matrix_afterwards(format, change):
    data, indices, pointers = np.array([7.0, 0.0, 8.0, 9.0]), np.array([2, 1, 0, 0]), np.array([0, 3, 3, 4])
    parts = {"coo": (data, ([2, 0, 0, 0], indices)), "bsr": (data.reshape(4, 1, 1), indices, pointers)}
    m = getattr(scipy.sparse, f"{format}_array")(parts.get(format, (data, indices, pointers)), shape=(3, 3))
    expected, A = m.toarray(), sparse.from_scipy(m)
    getattr(m, change)()
    assert_array_equal(A.to_dense(), expected)


def test_a_matrix_made_from_scipys_parts_shares_only_a_tensor():
    m = scipy.sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 2))
    A, shared = (sparse.from_csr(m.indptr, m.indices, val) for val in (m.data, tenon.asarray(m.data)))
    m.sort_indices()
    assert A.to_dense().tolist() == [[2, 1]]
    assert shared.val.tolist() == m.data.tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_pytorch_and_tenon_each_keep_their_own_entries(layout):
    pytest.importorskip("torch")
    to_torch, expected = getattr(sparse, f"to_torch_sparse_{layout}"), small().to_dense().tolist()
    A = small()
    theirs = to_torch(A)
    B = sparse.from_torch_sparse(theirs)
    theirs.copy_(to_torch(sparse.from_coo([0, 1, 2], [0, 1, 3], [7.0, 8.0, 9.0])))
    assert A.to_dense().tolist() == B.to_dense().tolist() == expected


def test_indices_are_int64_and_read_only():
    n = 70_000
    A = sparse.from_coo([n - 1, 0], [n - 2, 1], shape=(n, n))
    assert (A.row * n + A.col).tolist() == [(n - 1) * n + n - 2, 1]
    assert {t.dtype for t in (*A.coo(), A.indices(), *A.csr(), *A.csc())} == {tenon.int64}
    for indices in (*A.coo(), *A.csr()[:2], *A.csc()[:2]):
        with pytest.raises(ValueError, match="read-only"):
            indices[0] = 5
    assert A.row is A.row


@pytest.mark.parametrize("size", [4, 2**35])
def test_a_library_that_ignores_read_only_cannot_reach_the_pattern(size):
    A = sparse.from_coo([2, 0, 2], [3, 1, 0], shape=(3, size))
    for indices in (*A.coo(), *A.csr()[:2]):
        ctypes.memset(np.asarray(indices).ctypes.data, 0, indices.size)
    assert A.coalesce().indices().tolist() == [[0, 2, 2], [1, 0, 3]]
    assert A.sum(1).tolist() == [1, 0, 2]


def test_scipy_gets_the_int32_indices_that_its_solvers_need():
    assert sparse.to_scipy(small(), "coo").row.dtype == sparse.to_scipy(small()).indices.dtype == np.int32


def test_importing_needs_no_peer():
    code = "import sys, tenon.sparse; sys.exit(bool({'numpy', 'scipy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("val", [[1.0, 2.0, 3.0], [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]])
def test_pytorch_layouts_go_both_ways(layout, val):
    pytest.importorskip("torch")
    A = sparse.from_coo([1, 0, 1], [2, 1, 2], val)
    theirs = getattr(sparse, f"to_torch_sparse_{layout}")(A)
    assert theirs.to_dense().tolist() == A.to_dense().tolist()
    assert sparse.from_torch_sparse(theirs).to_dense().tolist() == A.to_dense().tolist()


def test_a_matrix_describes_itself():
    A = small()
    assert (A.shape, A.nnz, A.dtype, A.device) == ((3, 4), 3, tenon.float32, "cpu")
    assert [t.tolist() for t in A.coo()] == A.indices().tolist() == [[2, 0, 2], [3, 1, 0]]
    assert [t.tolist() for t in A.csr()] == [[0, 1, 1, 3], [1, 0, 3], [1, 2, 0]]
    assert [t.tolist() for t in A.csc()] == [[0, 1, 2, 2, 3], [2, 0, 2], [2, 1, 0]]
    assert "shape=(3, 4), nnz=3" in repr(A)
    converted = A.double(), A.int(), A.long(), A.long().float(), A.to(tenon.uint8), A.cpu()
    assert [B.dtype for B in converted] == [
        tenon.float64,
        tenon.int32,
        tenon.int64,
        tenon.float32,
        tenon.uint8,
        tenon.float32,
    ]
    assert pickle.loads(pickle.dumps(A)).to_dense().tolist() == A.to_dense().tolist()


def test_values_default_to_ones_and_shapes_to_the_smallest():
    assert sparse.from_csr([0, 1, 2], [2, 0]).to_dense().tolist() == [[0, 0, 1], [1, 0, 0]]
    assert sparse.from_csc([0, 1, 2], [2, 0]).t().to_dense().tolist() == [[0, 0, 1], [1, 0, 0]]
    assert sparse.spmatrix([[], []], shape=(2, 1)).to_dense().tolist() == [[0], [0]]
    assert sparse.from_dense([[0, 5], [0, 0]]).indices().tolist() == [[0], [1]]
    assert sparse.val_like(small(), [0, 7, 0]).drop_zeros().val.tolist() == [7]


def test_diagonal_matrices_invert():
    D = sparse.diag([2.0, 4.0])
    assert D.is_diag() and not small().is_diag() and not sparse.from_coo([1, 1], [1, 1]).is_diag()
    assert (
        (D @ sparse.inv(D)).to_dense().tolist()
        == sparse.identity((2, 2)).to_dense().tolist()
        == [[1, 0], [0, 1]]
    )
    assert sparse.identity((2, 3), d=2, dtype=tenon.int8).val.tolist() == [[1, 1], [1, 1]]


def test_matmul_picks_the_product_by_its_operands():
    A, x = sparse.val_like(small(), np.arange(6.0).reshape(3, 2)), np.arange(40.0).reshape(4, 5, 2)
    assert_allclose(sparse.matmul(A, x), np.einsum("ikl,kjl->ijl", A.to_dense(), x))
    assert sparse.matmul([[1, 2]], [[3], [4]]).tolist() == [[11]]
    assert (small() @ [1, 10, 100, 1000]).tolist() == [20, 0, 1003]


def test_sampling_keeps_a_few_entries_of_each_row():
    dense = np.arange(1.0, 41.0).reshape(4, 10)
    A = sparse.from_dense(dense)
    first, again = (A.sample(0, 3, [2, 0], generator=tenon.Generator(5)) for _ in range(2))
    assert first.indices().tolist() == again.indices().tolist()
    assert sorted(first.row.tolist()) == [0, 0, 0, 1, 1, 1] and not first.has_duplicate()
    assert_array_equal(first.val, dense[[2, 0]][np.asarray(first.row), np.asarray(first.col)])
    assert A.sample(1, 7, replace=True).nnz == 70
    assert (
        sparse.from_coo([0, 0], [0, 1], [0.0, 1.0]).sample(0, 5, replace=True, bias=True).col.tolist()
        == [1] * 5
    )


def test_compact_says_where_each_row_came_from():
    B, origins = small().compact(0)
    assert (B.shape, B.row.tolist(), origins.tolist()) == ((2, 4), [1, 0, 1], [0, 2])
    B, origins = small().compact(1, [2, 3])
    assert (B.col.tolist(), origins.tolist()) == ([1, 3, 2], [2, 3, 0, 1])


@pytest.mark.parametrize(
    ("call", "exception", "words"),
    [
        (lambda: sparse.from_coo([3], [0], shape=(2, 2)), IndexError, "3"),
        (lambda: sparse.from_coo([0.5], [0]), TypeError, "integers"),
        (lambda: sparse.spmatrix([0, 1]), ValueError, r"\(2, nnz\)"),
        (lambda: sparse.SparseMatrix([[1]]), TypeError, "from_coo"),  # type: ignore[arg-type]
        (lambda: sparse.spmm(np.eye(2), np.eye(2)), TypeError, "a SparseMatrix"),  # type: ignore[arg-type]
        (lambda: sparse.mul(2, 3), TypeError, "at least one"),
        (lambda: np.ones((3, 4)) * small(), TypeError, "unsupported operand"),
        (lambda: small() / sparse.from_coo([0, 1, 2], [0, 1, 3]), ValueError, "different positions"),
        (lambda: small().sum(2), tenon.AxisError, "axis 2"),
        (lambda: small().reduce(0, "median"), ValueError, "rtype"),
        (lambda: small().compact(0, [1, 1]), IndexError, "more than once"),
        (lambda: small().sample(0, 1, generator=3), TypeError, "Generator"),
        (lambda: sparse.sp_broadcast_v(small(), [1], "pow"), ValueError, "op must be"),
        (lambda: sparse.block_diag([]), ValueError, "no blocks"),
        (lambda: sparse.block_diag([small(), None]), TypeError, "a SparseMatrix"),  # type: ignore[list-item]
        (lambda: sparse.from_scipy(np.eye(2)), TypeError, "SciPy"),
        (lambda: sparse.to_scipy(small(), "dia"), ValueError, "format"),
        (lambda: sparse.to_scipy(sparse.identity((2, 2), 3)), ValueError, "scalar values"),
    ],
)
def test_bad_input_is_named(call, exception, words):
    with pytest.raises(exception, match=words):
        call()
