"""Dense and CSR matrices in one normal form, and one way for compiled code to read their rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core import simd
from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.jit import generic, jit, types
from maxmargin._core.memory import prefetch

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any
"""A C-ordered array or a canonical CSR matrix, of float32 or float64."""

MAX_FEATURES = 2**31 - 1
MAX_WEIGHTS = 2**29
_PREFETCHED = 64  # values of a row; the processor follows a longer one by itself


class Csr(NamedTuple):
    data: Floats
    indices: NDArray[np.int32]
    indptr: Indices


def widened(X: Any) -> Any:
    """Half precision as float32, which holds it exactly. Anything else passes unchanged."""
    dtype = getattr(X, "dtype", None)
    if getattr(dtype, "itemsize", 0) != 2 or not str(dtype).endswith("float16"):
        return X
    return X.astype(np.float32) if hasattr(X, "astype") else X.float()  # PyTorch has the second.


def normal_matrix(X: Any) -> Matrix:
    """X as a `Matrix`, copied only if it is not one already. `RemoteRows` pass unchanged."""
    if isinstance(X, RemoteRows):
        return X
    X = widened(X)
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    if not sp.issparse(X):
        return np.require(X, dtype, ("C", "A", "E"))
    if X.shape[1] > MAX_FEATURES:
        raise InputError(f"X has {X.shape[1]} features; the limit is {MAX_FEATURES}.")
    X = X.tocsr().astype(dtype, copy=False)
    # Compiled code trusts these indices, and SciPy does not check them.
    if X.indptr[0] or X.indptr[-1] > len(X.indices) or (X.indptr[1:] < X.indptr[:-1]).any():
        raise InputError("The sparse matrix is corrupt: its indptr does not divide it into rows.")
    if X.nnz and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
        raise InputError(f"The sparse matrix has an index outside its {X.shape[1]} columns.")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def stacked(parts: Sequence[Any]) -> Matrix:
    """One below another; sparse if any is."""
    if len(parts) == 1:
        return normal_matrix(parts[0])
    if any(map(sp.issparse, parts)):
        return normal_matrix(sp.vstack([*map(sp.csr_array, parts)], "csr"))
    return normal_matrix(np.concatenate(parts))


def require_room(outputs: int, features: int, user: str) -> None:
    """Before taking memory for every feature: one stray index can make billions of them."""
    if outputs * features > MAX_WEIGHTS:
        raise InputError(
            f"{user} would need {outputs} × {features} numbers, and the limit is {MAX_WEIGHTS}. "
            "Number the features without large gaps."
        )


def frozen(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """A read-only view, so that writable and read-only inputs share one compiled signature."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def compiled_form(X: Matrix) -> Floats | Csr:
    """What compiled code takes in place of a `Matrix`."""
    if isinstance(X, np.ndarray):
        return frozen(X)
    return Csr(frozen(X.data), frozen(X.indices, np.int32), frozen(X.indptr, np.int64))


def largest(X: Matrix) -> float:
    """The largest absolute value, without a copy of X."""
    values = X.data if sp.issparse(X) else X
    return float(max(values.max(initial=0), -values.min(initial=0)))


def stored_bytes(X: Matrix) -> int:
    return int(X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes)


@generic
def length(X: Any, i: Any) -> Any:
    """How many values row `i` stores."""
    if isinstance(X, types.Array):
        return lambda X, i: X.shape[1]
    return lambda X, i: X.indptr[i + 1] - X.indptr[i]


@generic
def entry(X: Any, i: Any, k: Any) -> Any:
    """The column and the value of the `k`-th that row `i` stores."""

    def sparse(X, i, k):  # type: ignore[no-untyped-def]
        at = np.uint64(X.indptr[i] + k)
        return np.int64(np.uint32(X.indices[at])), X.data[at]

    return (lambda X, i, k: (k, simd.value(X, (i, k)))) if isinstance(X, types.Array) else sparse


@generic
def prefetch_start(X: Any, i: Any) -> Any:
    """Load the address of row `i`, some time before `prefetch_row`."""
    return (lambda X, i: None) if isinstance(X, types.Array) else lambda X, i: prefetch(X.indptr, i)


@generic
def prefetch_row(X: Any, i: Any) -> Any:
    """Start loading the first values of row `i`."""

    def dense(X, i):  # type: ignore[no-untyped-def]
        for at in range(0, min(X.shape[1] + 7, _PREFETCHED), 8):
            prefetch(X, i * X.shape[1] + at)

    def sparse(X, i):  # type: ignore[no-untyped-def]
        first = X.indptr[i]
        for at in range(first, min(X.indptr[i + 1] + 7, first + _PREFETCHED), 8):
            prefetch(X.data, at)
            prefetch(X.indices, at)

    return dense if isinstance(X, types.Array) else sparse


@jit
def copy_rows(X: Any, index: Indices, centre: Floats, out: Floats) -> None:
    """``out[r] = X[index[r]] - centre``, subtracted in float64 and then rounded."""
    for r in range(len(index)):
        i, line = index[r], out[r]
        if length(X, i) < len(centre):
            for k in range(len(centre)):
                line[k] = -centre[k]
        for k in range(length(X, i)):
            column, value = entry(X, i, k)
            line[np.uint64(column)] = value - centre[np.uint64(column)]


@generic
def _kept(X: Any, x: Any) -> Any:
    """Whether a sparse copy has this value: a dense matrix's zeros are left out."""
    return (lambda X, x: x != 0) if isinstance(X, types.Array) else lambda X, x: True


@jit
def _count_sparse_rows(X: Any, index: Indices, indptr: Indices) -> None:
    indptr[0] = total = 0
    for r in range(len(index)):
        i = index[r]
        for k in range(length(X, i)):
            total += _kept(X, entry(X, i, k)[1])
        indptr[r + 1] = total


@jit
def _copy_sparse_rows(X: Any, index: Indices, out: Csr) -> None:
    """`out` has room for one more value, so that no branch depends on the data."""
    at = np.uint64(0)
    for i in index:
        for k in range(length(X, i)):
            column, x = entry(X, i, k)
            out.indices[at], out.data[at] = column, x
            at += np.uint64(_kept(X, x))


def sparse_rows(X: Floats | Csr, index: Indices, dtype: Any) -> Csr:
    """``X[index]`` as new arrays."""
    indptr = np.empty(len(index) + 1, np.int64)
    _count_sparse_rows(X, index, indptr)
    data, indices = np.empty(indptr[-1] + 1, dtype), np.empty(indptr[-1] + 1, np.int32)
    _copy_sparse_rows(X, index, Csr(data, indices, indptr))
    return Csr(data[:-1], indices[:-1], indptr)


def as_sparse(X: Matrix) -> Matrix:
    if sp.issparse(X):
        return X
    data, indices, indptr = sparse_rows(frozen(X), np.arange(len(X)), X.dtype)
    if len(data) <= MAX_FEATURES:  # SciPy would widen the indices to match.
        indptr = indptr.astype(np.int32)
    return sp.csr_array((data, indices, indptr), X.shape)


def row_hashes(X: Matrix) -> NDArray[np.uint64]:
    """Of each row's values, whether dense or sparse, in float32 or in float64."""
    out = np.empty(X.shape[0], np.uint64)
    _hash_rows(compiled_form(X), out)
    return out


@jit
def _hash_rows(X: Any, out: NDArray[np.uint64]) -> None:
    for i in range(len(out)):
        total = np.uint64(0)
        for k in range(length(X, i)):
            column, value = entry(X, i, k)
            salt = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
            bits = np.float64(value).view(np.uint64) + salt
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
            total += bits ^ (bits >> np.uint64(32)) if value != 0 else np.uint64(0)
        out[i] = total


def count(samples: Any) -> int:
    """Rows of a matrix, or the samples of a callable kernel."""
    return int(shape_of(samples)[0])


def shape_of(samples: Any) -> tuple[int, ...]:
    return tuple(samples.shape) if hasattr(samples, "shape") else (len(samples),)


def take(samples: Any, index: Indices) -> Any:
    """Some of the samples of a callable kernel, in the kind of container that the user gave."""
    if len(index) == count(samples) and (np.diff(index) == 1).all():
        return samples
    if sp.issparse(samples):
        return samples.tocsr()[index]
    if hasattr(samples, "iloc"):
        return samples.iloc[index]
    return samples[index] if hasattr(samples, "shape") else [samples[i] for i in index]
