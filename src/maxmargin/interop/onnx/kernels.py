"""The decision values of an expansion: matrix products and a curve, wherever a kernel allows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.interop.onnx.graph import Graph
from maxmargin.kernels import functions
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.plan import mean_row
from maxmargin.svm.ball import BallExpansion
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.multiclass import by_other_class

_BLOCK = 1024  # support vectors in one product. A batch needs this many values for each row.
_TERMS = 4096  # the same, for a kernel that is no product
_FEW_CLASSES = 6
_LARGEST_ERROR = {4: 1e-4, 8: 1e-10}  # of an RBF kernel that is expanded, by the size of a float

Sums = Callable[[Indices, Floats], str]
"""From some of the support vectors, and their table of coefficients, to ``K(X, those) @ table``."""


def values(g: Graph, X: str, expansion: Expansion, counts: Indices | None = None) -> str:
    """Rows × outputs. With `counts`, the outputs are of pairs, and the support vectors are grouped
    by class and serve only its pairs."""
    kernel, matrix = expansion.kernel, expansion.coefficients
    if kernel.function is not None:
        raise InputError("An ONNX model cannot hold a callable kernel, which is Python code.")
    if not len(expansion.support):
        found = _zeros(g, X, matrix.shape[1])
    elif kernel.is_linear:
        g.require_room(expansion.vectors.shape[1] * matrix.shape[1])
        found = g("Gemm", X, _dense(expansion.weights))
    elif counts is None or len(counts) <= _FEW_CLASSES:
        g.require_room(matrix.shape[0] * matrix.shape[1])
        found = _sums(g, X, expansion)(np.arange(matrix.shape[0]), matrix.toarray())
    else:
        found = _by_class(g, X, expansion, counts)
    found = g("Add", found, expansion.intercept)
    if isinstance(expansion, BallExpansion):
        found = g("Sub", found, _diagonal(g, X, kernel))
    return found


def _by_class(g: Graph, X: str, expansion: Expansion, counts: Indices) -> str:
    """In LIBSVM's layout, a support vector has a coefficient for each other class."""
    classes, sums = len(counts), _sums(g, X, expansion)
    g.require_room(len(expansion.support) * (classes - 1))
    table = by_other_class(expansion.coefficients, np.arange(classes).repeat(counts), classes)
    groups = np.split(np.arange(len(table)), counts.cumsum()[:-1])
    parts = [sums(own, table[own]) if len(own) else _zeros(g, X, classes - 1) for own in groups]
    joined, (low, high) = g("Concat", *parts, axis=1), np.triu_indices(classes, 1)
    sides = low * (classes - 1) + high - 1, high * (classes - 1) + low
    return g("Add", *(g.columns(joined, side) for side in sides))


def _sums(g: Graph, X: str, expansion: Expansion) -> Sums:
    kernel, vectors = expansion.kernel, expansion.vectors
    if kernel.is_precomputed:
        return lambda own, table: g("Gemm", g.columns(X, expansion.support[own]), table)
    g.require_room(vectors.shape[0] * (vectors.shape[1] + 2))
    centre = mean_row(vectors).astype(g.dtype).astype(np.float64) if kernel.is_euclidean else None
    is_product = _suit_a_product(g, kernel, vectors, centre)
    block = _products(g, X, kernel, centre) if is_product.any() else None

    def in_blocks(own: Indices, table: Floats) -> str:
        assert block is not None
        total: list[str] = []
        for at in range(0, len(own), _BLOCK):
            K = block(_dense(vectors[own[at : at + _BLOCK]]))
            total = [g("Gemm", K, table[at : at + _BLOCK], *total)]
        return total[0]

    def term_by_term(own: Indices, table: Floats) -> str:
        size = min(max(_TERMS // vectors.shape[1], 1), len(own))
        padding = ((0, -len(own) % size), (0, 0))
        parts = (np.pad(part, padding) for part in (_dense(vectors[own]), table))

        def step(body: Graph, x: str, total: str, z: str, coefficients: str) -> list[str]:
            K = body.total(_TERM[type(kernel)](body, x, z), 2)
            K = body("Exp", body("Mul", K, -kernel.gamma)) if kernel.is_radial else K
            return [x, body("Gemm", K, coefficients, total)]

        states = {g("Unsqueeze", X, [1]): 3, _zeros(g, X, table.shape[1]): 2}
        return g.scan(step, states, *(part.reshape(-1, size, part.shape[1]) for part in parts))[1]

    def either_way(own: Indices, table: Floats) -> str:
        ways = (in_blocks, is_product[own]), (term_by_term, ~is_product[own])
        parts = [way(own[chosen], table[chosen]) for way, chosen in ways if chosen.any()]
        return g("Add", *parts) if len(parts) > 1 else parts[0]

    return either_way


def _suit_a_product(g: Graph, kernel: Kernel, vectors: Any, centre: Floats | None) -> Any:
    """For each vector. The expansion of a distance cancels badly for one far from the centre."""
    if centre is None:
        return np.full(vectors.shape[0], type(kernel) not in _TERM)
    blocks = (_dense(vectors[at : at + _BLOCK]) for at in range(0, vectors.shape[0], _BLOCK))
    reach = kernel.gamma * np.concatenate([_squares(each - centre) for each in blocks])
    return 4 * reach * np.finfo(g.dtype).eps <= _LARGEST_ERROR[g.dtype.itemsize]


def _products(g: Graph, X: str, kernel: Kernel, centre: Floats | None) -> Callable[[Floats], str]:
    """From dense vectors to K(X, those)."""
    if centre is not None:
        x = g("Sub", X, centre)
        x = g("Concat", x, _row_squares(g, x), axis=1)

        def rbf(Z: Floats) -> str:
            Z = Z - centre
            weights = kernel.gamma * np.vstack([2 * Z.T, -np.ones(len(Z))])
            return g("Exp", g("Gemm", x, weights, -kernel.gamma * _squares(Z)))

        return rbf
    if isinstance(kernel, functions.Cosine):
        x = g("Div", X, g("Sqrt", _nonzero_squares(g, X)))
        return lambda Z: g("Gemm", x, Z.T * kernel.shift(_squares(Z)))
    if isinstance(kernel, functions.Tanimoto):
        own = _nonzero_squares(g, X)

        def tanimoto(Z: Floats) -> str:
            shared = g("Gemm", X, Z.T)
            return g("Div", shared, g("Sub", g("Add", own, _squares(Z)), shared))

        return tanimoto
    return lambda Z: _curve(g, kernel, g("Gemm", X, kernel.gamma * Z.T, [kernel.coef0]))


def _curve(g: Graph, kernel: Kernel, argument: str) -> str:
    if isinstance(kernel, functions.Sigmoid):
        return g("Tanh", argument)
    if not isinstance(kernel, functions.Polynomial):
        raise InputError(f"An ONNX model cannot hold the {kernel.name} kernel.")
    power = argument if kernel.degree else g("Pow", argument, 0.0)
    for digit in f"{kernel.degree:b}"[1:]:  # Squaring is far quicker than the operator Pow.
        power = g("Mul", power, power)
        power = g("Mul", power, argument) if digit == "1" else power
    return power


def _diagonal(g: Graph, X: str, kernel: Kernel) -> Any:
    """K(x, x), as a column."""
    if kernel.is_radial:
        return 1.0
    if kernel.is_additive:
        return g.total(X, 1, keep=True)
    squares = _row_squares(g, X)
    if kernel.is_linear:
        return squares
    if kernel.is_normalised:
        return g("Sign", squares)
    return _curve(g, kernel, g("Add", g("Mul", squares, kernel.gamma), kernel.coef0))


def _squared_difference(g: Graph, x: str, z: str) -> str:
    difference = g("Sub", x, z)
    return g("Mul", difference, difference)


def _ratio(g: Graph, x: str, z: str) -> str:
    least = float(np.finfo(g.dtype).tiny)  # 0 / 0 counts as 0.
    return g("Div", _squared_difference(g, x, z), g("Max", g("Add", x, z), least))


_TERM: dict[type[Kernel], Callable[[Graph, str, str], str]] = {
    functions.RBF: _squared_difference,
    functions.Laplacian: lambda g, x, z: g("Abs", g("Sub", x, z)),
    functions.ChiSquared: _ratio,
    functions.Intersection: lambda g, x, z: g("Min", x, z),
}


def _row_squares(g: Graph, X: str) -> str:
    return g.total(g("Mul", X, X), 1, keep=True)


def _nonzero_squares(g: Graph, X: str) -> str:
    """With 1 in place of 0."""
    squares = _row_squares(g, X)
    return g("Add", squares, g("Sub", 1.0, g("Sign", squares)))


def _zeros(g: Graph, X: str, width: int) -> str:
    return g("Mul", g.columns(X, [0]), np.zeros(width))


def _squares(Z: Floats) -> Floats:
    return np.asarray(np.square(Z).sum(axis=1))


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)
