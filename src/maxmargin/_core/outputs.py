"""Arrays with a value for each output of a model, so that one loop serves one output and many.

With one output such an array is a vector. With several it is a matrix, whose rows are padded with
zeros to whole short vectors. Compiled code sees each row as a small array in both cases; in the
first its length is the constant 1, and the loops over it compile away.
"""

from typing import Any

import numpy as np

from maxmargin._core.jit import generic, inline, intrinsic, ir, types
from maxmargin._core.memory import fields, intp, view
from maxmargin._core.rows import Floats, entry, length
from maxmargin._core.scalars import plus
from maxmargin._core.simd import SHORT, aligned, load_short, store

_TEMPORARIES = 4


def zeros(rows: int, outputs: int) -> Floats:
    """Such an array, filled with zeros."""
    if outputs == 1:
        return np.zeros(rows)
    array = aligned((rows, outputs + -outputs % SHORT), np.float64)
    array[:] = 0
    return array


def zeros_like(array: Floats, rows: int | None = None) -> Floats:
    return zeros(len(array) if rows is None else rows, array.shape[1] if array.ndim > 1 else 1)


def columns(array: Floats, outputs: int) -> Floats:
    """A view of rows × outputs, without the padding."""
    return array[:, np.newaxis] if array.ndim == 1 else array[:, :outputs]


def temporaries(like: Floats) -> Floats:
    """The memory behind `temporary`. Each thread needs its own."""
    return np.zeros((_TEMPORARIES, like.shape[1] if like.ndim > 1 else 1))


@intrinsic
def row(typing: Any, array: Any, i: Any) -> Any:
    """In compiled code: the values of row `i`."""
    kind = array.copy(ndim=1)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = fields(context, builder, array, arguments[0])
        size = builder.extract_value(whole.shape, 1) if array.ndim > 1 else intp(1)
        data = builder.gep(whole.data, [builder.mul(arguments[1], size)], inbounds=True)
        return view(context, builder, kind, data, [size])

    return kind(array, types.intp), build


@intrinsic
def temporary(typing: Any, like: Any, memory: Any, number: Any) -> Any:
    """In compiled code: a temporary row for arrays of this kind. A single value stays in a
    register. The memory is the calling function's, so it cannot be returned."""
    kind = types.Array(types.float64, 1, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if like.ndim == 1:
            with builder.goto_entry_block():
                data = builder.alloca(ir.DoubleType())
                builder.store(ir.DoubleType()(0), data)
            return view(context, builder, kind, data, [intp(1)])
        whole = fields(context, builder, memory, arguments[1])
        size = builder.extract_value(whole.shape, 1)
        data = builder.gep(whole.data, [builder.mul(arguments[2], size)])
        return view(context, builder, kind, data, [size])

    return kind(like, memory, types.intp), build


@inline
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total = plus(total, a[k] * b[k])
    return total


@inline
def is_zero(a: Floats) -> bool:
    found = False
    for k in range(len(a)):
        found |= a[k] != 0
    return not found


@generic
def score(X: Any, i: Any, bias: Any, W: Any, out: Any) -> Any:
    """``out = x @ W``, where x is row `i` of X followed by `bias`."""

    def dense(X, i, bias, W, out):  # type: ignore[no-untyped-def]
        out[0] = dot(X[i], W) + bias * W[len(W) - 1]

    def sparse(X, i, bias, W, out):  # type: ignore[no-untyped-def]
        # Left to itself the compiler would use gather instructions, which are slower.
        count, even, odd = length(X, i), bias * W[len(W) - 1], 0.0
        for k in range(count // 2):
            column, value = entry(X, i, 2 * k)
            even += value * W[column]
            column, value = entry(X, i, 2 * k + 1)
            odd += value * W[column]
        if count % 2:
            column, value = entry(X, i, count - 1)
            even += value * W[column]
        out[0] = even + odd

    def several(X, i, bias, W, out):  # type: ignore[no-untyped-def]
        count = length(X, i)
        for at in range(0, len(out), SHORT):
            even = load_short(W, (len(W) - 1, at)) * bias
            odd = even * 0.0
            for k in range(count // 2):
                column, value = entry(X, i, 2 * k)
                even = even + load_short(W, (column, at)) * value
                column, value = entry(X, i, 2 * k + 1)
                odd = odd + load_short(W, (column, at)) * value
            if count % 2:
                column, value = entry(X, i, count - 1)
                even = even + load_short(W, (column, at)) * value
            store(out, at, even + odd)

    return several if W.ndim > 1 else dense if isinstance(X, types.Array) else sparse


@generic
def add_outer(X: Any, i: Any, bias: Any, factors: Any, W: Any) -> Any:
    """``W += outer(x, factors)``, with x as in `score`."""

    def one(X, i, bias, factors, W):  # type: ignore[no-untyped-def]
        factor = factors[0]
        for k in range(length(X, i)):
            column, value = entry(X, i, k)
            W[np.uint64(column)] += factor * value
        W[len(W) - 1] += factor * bias

    def several(X, i, bias, factors, W):  # type: ignore[no-untyped-def]
        for at in range(0, len(factors), SHORT):
            if is_zero(factors[at : at + SHORT]):
                continue
            part = load_short(factors, at)
            for k in range(length(X, i)):
                column, value = entry(X, i, k)
                store(W, (column, at), load_short(W, (column, at)) + part * value)
            store(W, (len(W) - 1, at), load_short(W, (len(W) - 1, at)) + part * bias)

    return one if W.ndim == 1 else several
