"""Sparse matrices to and from SciPy and PyTorch, which are imported only when one of theirs is asked for."""

from importlib import import_module
from typing import Any

from . import _sparse
from ._conversion import asarray
from ._core import Tensor, int64
from ._gradients import detach
from ._sparse_matrix import SparseMatrix, unwrap


def _copy(values: Any) -> Tensor:
    """SciPy and PyTorch reorder values in place, even to sum them, and would leave Tenon's indices behind."""
    return asarray(values, copy=True)


def from_scipy(matrix: Any) -> SparseMatrix:
    """A copy of any of SciPy's sparse arrays or matrices."""
    if not hasattr(matrix, "tocoo") or len(matrix.shape) != 2:
        raise TypeError(f"expected one of SciPy's sparse arrays, with two axes; got {type(matrix).__name__}")
    if matrix.format in ("csr", "csc"):
        make = _sparse.from_csr if matrix.format == "csr" else _sparse.from_csc
        used = slice(matrix.nnz)
        return SparseMatrix(make(matrix.indptr, matrix.indices[used], _copy(matrix.data[used]), matrix.shape))
    entries = matrix.tocoo()
    return SparseMatrix(_sparse.from_coo(entries.row, entries.col, _copy(entries.data), entries.shape))


def _host_copy(t: Tensor) -> Tensor:
    return asarray(detach(t), device="cpu", copy=True)


def to_scipy(matrix: SparseMatrix, format: str = "csr") -> Any:
    """A copy, as SciPy's csr_array, csc_array or coo_array. Duplicates and stored zeros stay."""
    numpy, scipy_sparse = import_module("numpy"), import_module("scipy.sparse")
    handle = unwrap(matrix)
    if matrix.val.ndim != 1:
        raise ValueError(f"SciPy needs scalar values, got shape {matrix.val.shape}")
    if format == "coo":
        entries = _sparse.row_indices(handle), _sparse.column_indices(handle), matrix.val
        row, col, val = (numpy.asarray(_host_copy(t)) for t in entries)
        return scipy_sparse.coo_array((val, (row, col)), shape=matrix.shape)
    if format not in ("csr", "csc"):
        raise ValueError(f"format must be csr, csc or coo, got {format!r}")
    parts = (_sparse.to_csr if format == "csr" else _sparse.to_csc)(handle)
    pointers, indices, val = (numpy.asarray(_host_copy(t)) for t in parts)
    return getattr(scipy_sparse, f"{format}_array")((val, indices, pointers), shape=matrix.shape)


def from_torch_sparse(torch_sparse_tensor: Any) -> SparseMatrix:
    """A copy of a tensor in PyTorch's COO, CSR or CSC layout. No gradient flows back."""
    t = torch_sparse_tensor.detach()
    layout, shape = str(t.layout), t.shape[:2]
    if layout == "torch.sparse_coo" and t.sparse_dim() == 2:
        return SparseMatrix(_sparse.from_coo(t._indices()[0], t._indices()[1], _copy(t._values()), shape))
    if layout == "torch.sparse_csr":
        return SparseMatrix(_sparse.from_csr(t.crow_indices(), t.col_indices(), _copy(t.values()), shape))
    if layout == "torch.sparse_csc":
        return SparseMatrix(_sparse.from_csc(t.ccol_indices(), t.row_indices(), _copy(t.values()), shape))
    raise TypeError(f"expected a COO, CSR or CSC tensor with two sparse axes, got {layout}")


def _to_torch(layout: str, matrix: SparseMatrix, parts: tuple[Tensor, ...]) -> Any:
    torch = import_module("torch")
    *indices, values = parts
    own = [*(asarray(part, dtype=int64, copy=True) for part in indices), _copy(values)]
    copies = map(torch.from_dlpack, own)
    make = getattr(torch, f"sparse_{layout}_tensor")
    return make(*copies, matrix.shape + matrix.val.shape[1:], check_invariants=False)


def to_torch_sparse_coo(spmat: SparseMatrix) -> Any:
    """A copy in PyTorch's COO layout."""
    return _to_torch("coo", spmat, (spmat.indices(), spmat.val))


def to_torch_sparse_csr(spmat: SparseMatrix) -> Any:
    """A copy in PyTorch's CSR layout, with duplicates summed."""
    return _to_torch("csr", spmat, _sparse.to_csr(_sparse.coalesce(unwrap(spmat))))


def to_torch_sparse_csc(spmat: SparseMatrix) -> Any:
    """A copy in PyTorch's CSC layout, with duplicates summed."""
    return _to_torch("csc", spmat, _sparse.to_csc(_sparse.coalesce(unwrap(spmat))))
