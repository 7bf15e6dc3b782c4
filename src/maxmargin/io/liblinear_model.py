"""LIBLINEAR's model file: a row of weights for each feature, and a last one for the bias."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import settings_of
from maxmargin.io import foreign
from maxmargin.io.foreign import ModelText
from maxmargin.io.sparse_text import shortest
from maxmargin.kernels.functions import Linear
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import KernelFit, NoveltyDetector

_LOGISTIC = {"solver": "liblinear"}
_SQUARED = {"loss": "squared_epsilon_insensitive"}
SOLVERS: dict[int, tuple[str, str, dict[str, Any]]] = {
    0: ("L2R_LR", "logistic", _LOGISTIC),
    1: ("L2R_L2LOSS_SVC_DUAL", "linearsvc", {}),
    2: ("L2R_L2LOSS_SVC", "linearsvc", {}),
    3: ("L2R_L1LOSS_SVC_DUAL", "linearsvc", {"loss": "hinge"}),
    4: ("MCSVM_CS", "linearsvc", {"multi_class": "crammer_singer"}),
    5: ("L1R_L2LOSS_SVC", "linearsvc", {"penalty": "l1"}),
    6: ("L1R_LR", "logistic", _LOGISTIC | {"l1_ratio": 1.0}),
    7: ("L2R_LR_DUAL", "logistic", _LOGISTIC),
    11: ("L2R_L2LOSS_SVR", "linearsvr", _SQUARED),
    12: ("L2R_L2LOSS_SVR_DUAL", "linearsvr", _SQUARED),
    13: ("L2R_L1LOSS_SVR_DUAL", "linearsvr", {}),
    21: ("ONECLASS_SVM", "oneclass", {"kernel": "linear"}),
}
"""By the number of -s: the name in the file, our machine, and its settings."""
_NUMBERS = {name: number for number, (name, _, _) in SOLVERS.items()}


def solver_settings(number: int, bias: float, **values: Any) -> Any:
    _, machine, own = SOLVERS[number]
    if machine != "oneclass":
        values |= {"fit_intercept": bias > 0, "intercept_scaling": bias if bias > 0 else 1.0}
    return settings_of(machine, verbose=False, **own, **values)


def read(text: ModelText) -> Fit:
    text.read_keyed(("solver_type", "nr_class", "label", "nr_feature", "bias", "rho"), "w")
    number = _NUMBERS[text.choice("solver_type", _NUMBERS)]
    count = text.class_count() if number < 10 else 2
    width, bias = text.integer("nr_feature", 1), text.number("bias")
    outputs = 1 if count == 2 and number != 4 else count
    rows = text.body(width + (bias >= 0), outputs)
    rows.refuse(np.diff(rows.X.indptr) > 0, "the row should hold only weights.")
    table, settings = rows.labels.reshape(-1, outputs).T, solver_settings(number, bias)
    if number == 21:
        vector, rho = sp.csr_array(table[:, :width]), text.numbers("rho")
        expansion = Expansion(Linear(), np.arange(1), vector, sp.csr_array([[1.0]]), -rho)
        return foreign.imported(KernelFit, NoveltyDetector(expansion), settings, (1, width), 1)
    classes = precedence = None
    if number < 10:
        classes, precedence = text.labels(count)
        if count > 2:
            table = table[np.argsort(precedence)]
        else:  # Its score speaks for its first label, and ours for the second class.
            table = (table[:1] - table[1:] if number == 4 else table) * (2 * precedence[0] - 1)
    intercept = table[:, -1] * max(bias, 0) + 0.0
    link = "logistic" if settings.kind.name == "logistic" else None
    model = LinearModel(table[:, :width].copy(), intercept, classes, link, precedence)
    return foreign.imported(
        LinearFit, model, settings, (1, width), 1 if number == 4 else len(table)
    )


def lines(fit: Fit, number: int | None = None, bias: float = -1) -> Iterator[str]:
    """`number` and `bias` are the trainer's -s and -B, if it had them."""
    foreign.require_plain(fit, "LIBLINEAR")
    model, number = fit.model, _number_of(fit) if number is None else number
    yield f"solver_type {SOLVERS[number][0]}"
    classes = getattr(model, "classes", None)
    yield f"nr_class {2 if classes is None else len(classes)}"
    if classes is not None:
        yield "label " + " ".join(foreign.whole_labels(model, "LIBLINEAR"))
    yield f"nr_feature {fit.shape[1]}"
    if number == 21:
        weights = model.expansion.weights
        table = (weights.toarray() if sp.issparse(weights) else weights).T
        yield from ("bias -1", f"rho {shortest(-model.expansion.intercept[0])}")
    else:
        if bias <= 0 and model.intercept.any():  # It may only shut out a class without weight.
            bias = 1
        table = (
            model.coef if bias < 0 else np.column_stack([model.coef, model.intercept / (bias or 1)])
        )
        yield f"bias {shortest(bias)}"
    if classes is not None:
        precedence = foreign.order_of(model)
        if len(classes) > 2:
            table = table[precedence]
        else:
            table = (table if len(table) == 1 else table[1:] - table[:1]) * (2 * precedence[0] - 1)
            table = table * [[0.5], [-0.5]] if number == 4 else table
    yield "w"
    yield from (" ".join(map(shortest, row.tolist())) + " " for row in table.T + 0.0)


def _number_of(fit: Fit) -> int:
    """Of a solver whose models predict as this one does."""
    settings: Any = fit.settings
    if settings.kind.name == "oneclass" and settings.kernel == "linear":
        return 21
    if not isinstance(fit, LinearFit):
        raise InputError("A LIBLINEAR model holds a linear model. Use --to libsvm.")
    objective, classes = settings.objective(1.0, 3), fit.model.classes
    if classes is None:
        return 11 if objective.loss.startswith("squared") else 13
    if fit.model.link == "logistic" or (fit.model.link and len(classes) == 2):
        return 6 if objective.lasso else 0
    # Softmax probabilities have no counterpart, so only its predictions carry over.
    return (
        4 if objective.is_joint else 3 if objective.loss == "hinge" else 5 if objective.lasso else 2
    )
