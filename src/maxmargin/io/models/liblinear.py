"""LIBLINEAR's model file: a row of weights for each feature, and a last one for the bias."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.parameters import Settings
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin.io.data.sparse_text import shortest
from maxmargin.io.models.shared import ModelText, imported, order_of, require_plain, whole_labels
from maxmargin.kernels.functions import Linear
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.linear.parameters import LinearSVCSettings, LinearSVRSettings, LogisticSettings
from maxmargin.svm.parameters import OneClassSettings


class Solver(NamedTuple):
    """One of LIBLINEAR's solvers, and the model of ours that has its objective."""

    name: str
    """In a model file."""
    settings: type[Settings]
    values: dict[str, Any]

    @property
    def task(self) -> Task:
        return self.settings.kind.task

    def settings_with(self, bias: float, **values: Any) -> Any:
        """`bias` is the value of the constant feature, or negative if there is none."""
        if self.task is not Task.NOVELTY:
            values |= {"fit_intercept": bias > 0, "intercept_scaling": bias if bias > 0 else 1.0}
        return self.settings(verbose=False, **self.values, **values)


_LOGISTIC = {"solver": "liblinear"}
_SQUARED = {"loss": "squared_epsilon_insensitive"}
_CRAMMER_SINGER, _ONE_CLASS = 4, 21
SOLVERS = {
    0: Solver("L2R_LR", LogisticSettings, _LOGISTIC),
    1: Solver("L2R_L2LOSS_SVC_DUAL", LinearSVCSettings, {}),
    2: Solver("L2R_L2LOSS_SVC", LinearSVCSettings, {}),
    3: Solver("L2R_L1LOSS_SVC_DUAL", LinearSVCSettings, {"loss": "hinge"}),
    4: Solver("MCSVM_CS", LinearSVCSettings, {"multi_class": "crammer_singer"}),
    5: Solver("L1R_L2LOSS_SVC", LinearSVCSettings, {"penalty": "l1"}),
    6: Solver("L1R_LR", LogisticSettings, _LOGISTIC | {"l1_ratio": 1.0}),
    7: Solver("L2R_LR_DUAL", LogisticSettings, _LOGISTIC),
    11: Solver("L2R_L2LOSS_SVR", LinearSVRSettings, _SQUARED),
    12: Solver("L2R_L2LOSS_SVR_DUAL", LinearSVRSettings, _SQUARED),
    13: Solver("L2R_L1LOSS_SVR_DUAL", LinearSVRSettings, {}),
    21: Solver("ONECLASS_SVM", OneClassSettings, {"kernel": "linear"}),
}
"""By the number of -s."""
_NUMBERS = {solver.name: number for number, solver in SOLVERS.items()}


def read(text: ModelText) -> Fit:
    text.read_keyed(("solver_type", "nr_class", "label", "nr_feature", "bias", "rho"), "w")
    number = _NUMBERS[text.choice("solver_type", _NUMBERS)]
    solver, is_joint = SOLVERS[number], number == _CRAMMER_SINGER
    count = text.class_count() if solver.task is Task.CLASSIFICATION else 2
    width, bias = text.integer("nr_feature", 1), text.number("bias")
    outputs = 1 if count == 2 and not is_joint else count
    rows = text.body(width + (bias >= 0), outputs, has_pairs=False)
    rows.refuse(np.diff(rows.X.indptr) > 0, "the row should hold only weights.")
    table, settings = rows.labels.reshape(-1, outputs).T, solver.settings_with(bias)
    if solver.task is Task.NOVELTY:
        detector = _one_class_model(table[:, :width], text.numbers("rho"))
        return imported(detector, settings, (1, width))
    classes = precedence = None
    if solver.task is Task.CLASSIFICATION:
        classes, precedence = text.labels(count)
        if count > 2:
            table = table[np.argsort(precedence)]
        else:  # A positive score means LIBLINEAR's first label, but our second class.
            table = (table[:1] - table[1:] if is_joint else table) * (2 * precedence[0] - 1)
    intercept = table[:, -1] * max(bias, 0) + 0.0
    link = "logistic" if solver.settings is LogisticSettings else None
    model = LinearModel(table[:, :width].copy(), intercept, classes, link, precedence)
    return imported(model, settings, (1, width), 1 if is_joint else len(table))


def _one_class_model(weights: Floats, rho: Floats) -> Any:
    """A kernel model whose only vector is w. No other solver needs these imports."""
    from maxmargin.svm.expansion import Expansion
    from maxmargin.svm.model import NoveltyDetector

    vector, coefficient = sp.csr_array(weights), sp.csr_array([[1.0]])
    return NoveltyDetector(Expansion(Linear(), np.arange(1), vector, coefficient, -rho))


def lines(fit: Fit, number: int | None = None, bias: float = -1) -> Iterator[str]:
    """`number` and `bias` are the trainer's -s and -B, if it had them."""
    require_plain(fit, "LIBLINEAR")
    model, number = fit.model, _number_of(fit) if number is None else number
    yield f"solver_type {SOLVERS[number].name}"
    classes = getattr(model, "classes", None)
    yield f"nr_class {2 if classes is None else len(classes)}"
    if classes is not None:
        yield "label " + " ".join(whole_labels(model, "LIBLINEAR"))
    yield f"nr_feature {fit.shape[1]}"
    if number == _ONE_CLASS:
        yield from ("bias -1", f"rho {shortest(-model.expansion.intercept[0])}")
    else:
        if fit.is_foreign and fit.settings.fit_intercept:
            bias = getattr(fit.settings, "intercept_scaling", bias)
        if bias <= 0 and model.intercept.any():  # as when it excludes a class without weight
            bias = 1
        yield f"bias {shortest(bias)}"
    yield "w"
    table = weight_table(model, number, bias)
    yield from (" ".join(map(shortest, row.tolist())) + " " for row in table)


def weight_table(model: Any, number: int, bias: float) -> Floats:
    """LIBLINEAR's w: features, and any bias, × outputs."""
    if number == _ONE_CLASS:
        weights = model.expansion.weights
        return np.asarray((weights.toarray() if sp.issparse(weights) else weights) + 0.0)
    table, classes = model.coef, model.classes
    if bias >= 0:
        table = np.column_stack([table, model.intercept / (bias or 1)])
    if classes is not None:
        precedence = order_of(model)
        if len(classes) > 2:
            table = table[precedence]
        else:
            table = (table if len(table) == 1 else table[1:] - table[:1]) * (2 * precedence[0] - 1)
            table = table * [[0.5], [-0.5]] if number == _CRAMMER_SINGER else table
    return np.asarray(table.T + 0.0)


def _number_of(fit: Fit) -> int:
    """Of a solver whose models predict as this one does."""
    settings: Any = fit.settings
    if getattr(settings, "is_ball", False):
        raise InputError("A LIBLINEAR model cannot hold SVDD.")
    if settings.kind.task is Task.NOVELTY and settings.kernel_class.is_linear:
        return _ONE_CLASS
    if not isinstance(fit, LinearFit):
        raise InputError("A LIBLINEAR model holds a linear model. Use --to libsvm.")
    objective, classes = settings.objective(1.0, 3), fit.model.classes
    if classes is None:
        return 11 if objective.loss.startswith("squared") else 13
    if fit.model.link == "logistic" or (fit.model.link and len(classes) == 2):
        return 6 if objective.lasso else 0
    # Softmax probabilities have no counterpart, so only its predictions carry over.
    if objective.is_joint:
        return _CRAMMER_SINGER
    return 3 if objective.loss == "hinge" else 5 if objective.lasso else 2
