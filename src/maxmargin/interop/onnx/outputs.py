"""What a model predicts, as the outputs of a graph: labels, probabilities and decision values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats
from maxmargin.interop.onnx import kernels
from maxmargin.interop.onnx.graph import Graph
from maxmargin.linear.model import LinearModel
from maxmargin.svm.density import LEVELS
from maxmargin.svm.model import Classifier, NoveltyDetector, Regressor, cells_of
from maxmargin.svm.multiclass import LEAST_PROBABILITY, pair_number

_MANY_CLASSES = 64  # from which a matrix of pairs × classes would be too large


class Output(NamedTuple):
    name: str
    tensor: str
    element: int
    """ONNX's number for its type."""
    width: int | None = None
    """Its columns, or None if it has one axis."""


def outputs_of(g: Graph, X: str, fit: Fit) -> list[Output]:
    """The first is that of `predict`. X has the features, before any scaling."""
    model, steps = fit.model, fit.preparation
    if steps and steps.shift is not None:
        X = g("Sub", X, steps.shift)
    if steps and steps.scale is not None:
        X = g("Div", X, steps.scale)
    if type(model) is LinearModel:
        return _linear(g, X, model)
    if not isinstance(model, Classifier | NoveltyDetector | Regressor):
        raise InputError(
            f"An ONNX model cannot hold a {fit.settings.kind.estimator} whose prediction is a "
            "search over outputs."
        )
    if cells_of(model):
        raise InputError(
            "An ONNX model cannot hold approximation='cells', which has a machine for each cell."
        )
    if isinstance(model, Classifier):
        return _classifier(g, X, model, fit)
    values = kernels.values(g, X, model.expansion)
    if isinstance(model, Regressor):
        return [_numbers(g, "prediction", values, fit.targets)]
    found = [_label(g, np.array([-1, 1]), _index(g, g("Greater", values, 0.0)))]
    if model.density_marks is not None:
        passed = g.total(_integers(g, g("GreaterOrEqual", values, model.density_marks)), 1)
        table = g("Gather", np.column_stack([1 - LEVELS, LEVELS]), passed)
        found.append(_numbers(g, "probabilities", table, 2))
    return [*found, _numbers(g, "scores", values, 1)]


def _linear(g: Graph, X: str, model: LinearModel) -> list[Output]:
    g.require_room(model.coef.size)
    values, width = g("Gemm", X, model.coef.T, model.intercept), len(model.intercept)
    if model.classes is None:
        return [_numbers(g, "prediction", values, 1)]
    order = np.arange(width) if model.precedence is None else model.precedence
    if width == 1:
        takes_tie = model.precedence is not None and model.precedence[1] == 1
        is_second = g("GreaterOrEqual" if takes_tie else "Greater", values, 0.0)
        found = [_label(g, model.classes, _index(g, is_second))]
    else:
        found = [_label(g, model.classes[order], _best(g, g.columns(values, order)))]
    if model.link or model.sigmoids is not None:
        odds = values
        if model.sigmoids is not None:
            odds = g("Neg", _affine(g, values, model.sigmoids))
        if width == 1:
            odds = g("Mul", odds, [-0.5, 0.5])
        elif model.link != "softmax":  # The logarithm of each sigmoid, which does not underflow.
            rest = g("Log", g("Add", g("Exp", g("Neg", g("Abs", odds))), 1.0))
            odds = g("Sub", g("Min", odds, 0.0), rest)
        found.append(_numbers(g, "probabilities", g("Softmax", odds, axis=1), len(model.classes)))
    if width == 2:
        values, width = g("Gemm", values, [[-1.0], [1.0]]), 1
    return [*found, _numbers(g, "scores", values, width)]


def _classifier(g: Graph, X: str, model: Classifier, fit: Any) -> list[Output]:
    count, width = len(model.classes), len(model.expansion.intercept)
    counts = model.support_counts if model.pairwise and not fit.approximation else None
    values = scores = kernels.values(g, X, model.expansion, counts)
    if not model.pairwise:
        label = _label(g, model.classes, _best(g, values))
    elif count == 2:
        takes_tie = model.precedence is not None and model.precedence[0] == 1
        is_second = g("Less" if takes_tie else "LessOrEqual", values, 0.0)
        label, scores = _label(g, model.classes, _index(g, is_second)), g("Neg", values)
    else:
        sums = _by_class(g, values, count)
        squashed = g("Div", sums, g("Mul", g("Add", g("Abs", sums), 1.0), 3.0))
        by_class = g("Add", _votes(g, g("GreaterOrEqual", values, 0.0), count), squashed)
        if fit.settings.decision_function_shape == "ovr":
            scores, width = by_class, count
        if fit.settings.break_ties:
            label = _label(g, model.classes, _best(g, by_class))
        else:
            order = np.arange(count) if model.precedence is None else model.precedence
            votes = g.columns(_votes(g, g("Greater", values, 0.0), count), order)
            label = _label(g, model.classes[order], _best(g, votes))
    found = [label]
    if model.sigmoids is not None:
        found.append(_numbers(g, "probabilities", _probabilities(g, values, model), count))
    return [*found, _numbers(g, "scores", scores, width)]


def _others(count: int) -> tuple[Any, Floats]:
    """For each class and each other: their pair, and its sign for the first."""
    own, other = np.arange(count)[:, np.newaxis], np.arange(count - 1)
    other = other + (other >= own)
    pairs = pair_number(np.minimum(own, other), np.maximum(own, other), count)
    return pairs, np.where(own < other, 1.0, -1.0)


def _by_class(g: Graph, of_pairs: str, count: int) -> str:
    """For each class, the sum over its pairs, with the sign that speaks for it."""
    pairs, signs = _others(count)
    if count > _MANY_CLASSES:
        return g.total(g("Mul", g.columns(of_pairs, pairs), signs), 2)
    table = np.zeros((count * (count - 1) // 2, count))
    table[pairs, np.arange(count)[:, np.newaxis]] = signs
    return g("Gemm", of_pairs, table)


def _votes(g: Graph, first_wins: str, count: int) -> str:
    return g("Add", _by_class(g, g.floats(first_wins), count), np.arange(count, dtype=float))


def _probabilities(g: Graph, values: str, model: Classifier) -> str:
    """As `Classifier.probabilities`."""
    assert model.sigmoids is not None
    least, present = LEAST_PROBABILITY, model.present
    each = g("Reciprocal", g("Add", g("Exp", _affine(g, values, model.sigmoids)), 1.0))
    if not model.pairwise:
        return _normalised(g, g("Mul", g("Max", each, least), 1.0 * present))
    first, second = np.triu_indices(len(present), 1)
    contested = g.columns(each, np.flatnonzero(present[first] & present[second]))
    wins = g("Min", g("Max", contested, least), 1 - least)
    if (count := int(present.sum())) == 2:
        shares = g("Concat", wins, g("Sub", 1.0, wins), axis=1)
    else:
        shares = _normalised(g, g("Max", _coupled(g, wins, count), 0.0))
    return g("Mul", g.columns(shares, np.maximum(present.cumsum() - 1, 0)), 1.0 * present)


def _coupled(g: Graph, wins: str, count: int) -> str:
    """The solution of the system of `multiclass.coupled`, by Gauss-Jordan elimination, as ONNX has
    no operator for that. The matrix is positive definite, so it needs no pivoting."""
    (own, other), identity = np.indices((count, count)), np.eye(count)
    pairs = pair_number(np.minimum(own, other), np.maximum(own, other), count) * (own != other)
    r = g("Add", g("Mul", g.columns(wins, pairs), 1.0 * np.sign(other - own)), 1.0 * (own > other))
    Q = g("Sub", 1.0, g("Mul", r, g("Transpose", r, perm=[0, 2, 1])))
    Q = g("Add", Q, g("Mul", g.total(g("Mul", r, r), 1, keep=True), identity))
    system = g("Pad", Q, [0, 0, 0, 0, 0, 1], 1.0)

    def eliminate(body: Graph, M: str, as_row: str, as_column: str) -> list[str]:
        row, column = body("MatMul", as_row, M), body("MatMul", M, as_column)
        row = body("Div", row, body("MatMul", row, as_column))
        return [body("Sub", M, body("Mul", body("Sub", column, body("Transpose", as_row)), row))]

    units = identity[:, np.newaxis], np.eye(count, count + 1)[..., np.newaxis]
    return g("Gather", g.scan(eliminate, {system: 3}, *units)[0], count, axis=2)


def _affine(g: Graph, values: str, sigmoids: Floats) -> str:
    return g("Add", g("Mul", values, sigmoids[0]), sigmoids[1])


def _normalised(g: Graph, shares: str) -> str:
    return g("Div", shares, g.total(shares, 1, keep=True))


def _integers(g: Graph, tensor: str) -> str:
    return g("Cast", tensor, to=TensorProto.INT64)


def _index(g: Graph, is_second: str) -> str:
    return g("Squeeze", _integers(g, is_second), [1])


def _best(g: Graph, scores: str) -> str:
    return g("ArgMax", scores, axis=1, keepdims=0)


def _label(g: Graph, classes: NDArray[Any], index: str) -> Output:
    classes = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if classes.dtype.kind in "US":
        return Output("label", g("Gather", classes.astype(object), index), TensorProto.STRING)
    if classes.dtype.kind not in "biuf" or classes.max() > 2**63 - 1:
        raise InputError(f"An ONNX model cannot hold classes of type {classes.dtype}.")
    if classes.dtype.kind == "f" and (classes != np.rint(classes)).any():
        return Output("label", g("Gather", classes, index), g.element)
    kind = {"b": np.bool_, "f": np.float64}.get(classes.dtype.kind, np.int64)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    chosen = g("Gather", classes.astype(np.int64), index)
    return Output("label", g("Cast", chosen, to=element), element)


def _numbers(g: Graph, name: str, tensor: str, width: int) -> Output:
    """A single column loses its axis, as in the estimators."""
    if width == 1:
        return Output(name, g("Squeeze", tensor, [1]), g.element)
    return Output(name, tensor, g.element, width)
