"""SVMlight's model file: f(x) = Σ coefficient · K(vector, x) − threshold."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task, settings_of
from maxmargin.io.data.sparse_text import pair_texts, shortest
from maxmargin.io.models.shared import ModelText, gamma_flag, imported, require_plain
from maxmargin.kernels.functions import Kernel, Linear, kernel_of_code
from maxmargin.svm.ball import BallExpansion
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import Classifier, KernelFit, Model, Regressor, approximation_of

KERNEL_KEYS = ("kernel type", "-d", "-g", "-s", "-r", "-u")
LAST_LINES = (
    "{} # number of support vectors plus 1 \n"
    "{} # threshold b, each following line is a SV (starting with alpha*y)"
)
_RANKING = "SVM-light Version V6.20"  # as SVMrank writes it


def read(text: ModelText) -> Fit:
    is_ranking = text.next_line() == _RANKING
    text.read_in_order((*KERNEL_KEYS, "features", "rows", "vectors", "b"))
    chosen = kernel_of_code(int(text.choice("kernel type", ("0", "1", "2", "3"))))
    gamma = text.number(f"-{gamma_flag(chosen)}") if "gamma" in chosen.parameters else 0.0
    kernel = chosen(gamma, text.integer("-d"), text.number("-r"))
    rows = text.body(text.integer("vectors", 1) - 1, 1)
    order = np.argsort(rows.labels > 0, kind="stable")
    vectors, values = rows.vectors(text.integer("features") or 1)[order], rows.labels[order]
    coefficients = sp.csr_array(values[:, np.newaxis])
    expansion = Expansion(kernel, order, vectors, coefficients, -text.numbers("b"))
    model: Model = Regressor(expansion)
    kind = "rank" if is_ranking else "svr"
    if not is_ranking and _is_classifier(expansion, values):
        counts, classes = np.bincount(values > 0, minlength=2), np.array([-1, 1])
        present, precedence = np.ones(2, bool), np.array([1, 0])
        model = Classifier(
            _negated(expansion), classes, counts, present, True, precedence=precedence
        )
        kind = "svc"
    settings = settings_of(
        kind, kernel=kernel.name, gamma=gamma, degree=kernel.degree, coef0=kernel.coef0
    )
    shape = (max(len(order), text.integer("rows"), 1), vectors.shape[1])
    return imported(model, settings, shape, base=rows.index_base)


def _is_classifier(expansion: Expansion, values: np.ndarray) -> bool:
    """The file does not say. But in a classifier no support vector lies beyond its margin of ±1,
    and one whose coefficient is below its bound lies on it. Bounds show as repeated values."""
    sizes, places, counts = np.unique(np.abs(values), return_inverse=True, return_counts=True)
    is_free = (counts[places] == 1) & (np.abs(values) < sizes.max(initial=0))
    sample = np.argsort(~is_free, kind="stable")[:300]
    if not len(sample):
        return False
    margins = np.sign(values[sample]) * expansion.values(expansion.vectors[sample], 1).ravel()
    return bool(margins.max() < 1.2 and (not is_free.any() or abs(margins.max() - 1) < 0.2))


def _negated(expansion: Expansion) -> Expansion:
    return expansion.scaled(-1.0)


def function_of(fit: Fit) -> Expansion:
    """The model as one function, which in a classifier is positive for the second class."""
    model, classes = fit.model, getattr(fit.model, "classes", None)
    if fit.settings.kind.task in (Task.SEQUENCE, Task.MULTILABEL):
        raise InputError(f"This is a {fit.settings.kind.name} model. Use maxmargin predict.")
    if classes is not None and len(classes) > 2:
        raise InputError("An SVMlight model holds two classes at most.")
    fit.require_one_target("An SVMlight model")
    if isinstance(ball := getattr(model, "expansion", None), BallExpansion):
        return ball.as_plain("An SVMlight model")
    if isinstance(fit, KernelFit):
        return _negated(model.expansion) if isinstance(model, Classifier) else fit.model.expansion
    signs = np.array([[1.0]] if len(model.coef) == 1 else [[-1.0], [1.0]])
    coefficients, intercept = sp.csr_array(signs), model.intercept @ signs
    return Expansion(Linear(), np.arange(len(signs)), model.coef, coefficients, intercept)


def kernel_lines(kernel: Kernel) -> Iterator[str]:
    if kernel.code is None or kernel.is_precomputed:
        raise InputError(f"SVMlight has no {kernel.name} kernel.")
    # A parameter that the kernel does not use is written as 1.
    used = {name: getattr(kernel, name) for name in kernel.parameters}
    values = {gamma_flag(kernel): used.get("gamma", 1), "r": used.get("coef0", 1)}
    yield f"{kernel.code} # kernel type"
    yield f"{kernel.degree} # kernel parameter -d "
    yield from (f"{shortest(values.get(flag, 1))} # kernel parameter -{flag} " for flag in "gsr")
    yield "empty# kernel parameter -u "


def svmrank_lines(fit: Fit) -> Iterator[str]:
    return lines(fit, _RANKING)


def lines(fit: Fit, version: str = "SVM-light Version V6.02") -> Iterator[str]:
    require_plain(fit, "SVMlight")
    if approximation_of(fit) and isinstance(fit.model, Classifier):
        raise InputError(
            "An SVMlight model tells a classifier by its support vectors, and the landmarks of "
            "approximation='nystroem' are none. Use --to libsvm."
        )
    expansion = function_of(fit)
    yield version
    yield from kernel_lines(expansion.kernel)
    yield f"{fit.shape[1]} # highest feature index "
    yield f"{fit.shape[0]} # number of training documents "
    threshold = shortest(0.0 - expansion.intercept[0])
    yield from LAST_LINES.format(len(expansion.support) + 1, threshold).splitlines()
    values = expansion.coefficients.toarray().ravel().tolist()
    for value, vector in zip(values, pair_texts(expansion.vectors, 1), strict=True):
        yield f"{shortest(value)} {vector}#"
