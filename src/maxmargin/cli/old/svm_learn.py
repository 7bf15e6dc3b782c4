"""SVMlight's svm_learn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin.cli.messages import certificate, require_writable
from maxmargin.cli.old import estimates, training
from maxmargin.cli.old.flags import Arguments
from maxmargin.io.data.labels import qids_of
from maxmargin.io.data.sparse_text import Rows, shortest
from maxmargin.io.models import write_model
from maxmargin.io.models.svmlight import function_of
from maxmargin.io.streams import write_lines
from maxmargin.kernels.functions import kernel_of_code
from maxmargin.ranking.parameters import RankSettings
from maxmargin.svm.parameters import SVCSettings, SVRSettings, TransductiveSettings

_LETTERS = {"epsilon": "w", "tol": "e", "cache_size": "m"}


class Trained(NamedTuple):
    """Every array is in the order of the file."""

    fit: Any
    y: Any
    """With the labels that transduction chose."""
    weights: Floats
    alphas: Floats
    """α·y."""

    @property
    def is_bound(self) -> Any:
        upper = self.fit.settings.C * self.weights
        return (np.abs(self.alphas) >= upper * (1 - 1e-9)) & (self.weights > 0)


def run(arguments: Arguments) -> None:
    flags, (data, path, *_) = arguments.values, [*arguments.files, "svm_model"]
    _check(flags)
    for output in filter(None, (path, flags["a"])):
        require_writable(output, data)
    rows = training.read_from_one(data, "SVMlight")
    X, y = rows.features(), _signs(rows) if flags["z"] == "c" else rows.targets()
    weights = np.ones(len(y)) if (given := rows.weights()) is None else given
    classifier = SVCSettings if y.all() else TransductiveSettings
    settings_class = {"c": classifier, "r": SVRSettings, "p": RankSettings}[flags["z"]]
    task = settings_class.kind.task
    qid = qids_of(rows) if task is Task.RANKING else None

    values, letters = training.svmlight_kernel(flags)
    kernel = kernel_of_code(flags["t"])(values["gamma"], values["degree"], values["coef0"])
    values |= {name: flags[key] for name, key in _LETTERS.items()}
    values["fit_intercept"] = bool(flags["b"])
    lines: list[str] = []
    with training.flags_named(_LETTERS | letters | {"C": "c", "positive_fraction": "p"}):
        settings = settings_class(**values)
        if task is Task.RANKING:
            sizes = estimates.lengths_of_pairs(kernel, X, y, qid)
            # -e bounds each pair's violation, and tol is the relative gap.
            settings = settings.replace(tol=max(flags["e"] / 100, 1e-9))
        else:
            sizes = estimates.lengths_of_rows(kernel, X)
        settings = settings.replace(C=flags["c"] or _default_cost(sizes.mean, lines))
        if task is Task.TRANSDUCTION:
            share = np.mean(y[y != 0] > 0) if flags["p"] is None or flags["p"] < 0 else flags["p"]
            class_weight = {-1: 1.0, 1: flags["j"]}
            settings = settings.replace(positive_fraction=share, class_weight=class_weight)

    if task is Task.RANKING:
        fit = training.fit_rows(settings, X, y, weights, flags["v"] > 0, qid=qid)
        trained = Trained(fit, y, weights, fit.pairs.coefficients)
    elif task is Task.TRANSDUCTION:
        trained = _transduce(settings, X, y, weights, flags, data)
    else:
        trained = _induce(settings, X, y, weights * np.where(y > 0, flags["j"], 1), flags, lines)
    write_model(trained.fit, path, "svmlight")
    if flags["a"]:
        write_lines(flags["a"], map(shortest, trained.alphas + 0.0))
    if task is Task.TRANSDUCTION:
        write_lines(flags["l"], _confidences(trained, X, y == 0))
    if flags["v"] > 0:
        print(*lines, *_report(trained, X, sizes.longest, flags["o"]), sep="\n", flush=True)
    if flags["x"]:
        kept = trained.weights > 0
        print(*estimates.leave_one_out(settings, X[kept], y[kept], trained.weights[kept]), sep="\n")


def _check(flags: dict[str, Any]) -> None:
    if flags["x"] and flags["z"] != "c":
        raise InputError(f"-x 1 is for classification, not for -z {flags['z']}.")
    if flags["o"] < 0:
        raise InputError("-o cannot be negative.")
    if flags["z"] != "c" and (flags["j"] != 1 or flags["i"]):
        raise InputError(f"-j and -i are for classification, not for -z {flags['z']}.")
    if not flags["j"] > 0:
        raise InputError("-j must be above 0.")


def _signs(rows: Rows) -> Any:
    y = rows.targets()
    if not (y.min() < 0 < y.max()):
        rows.refuse(
            y == 0,
            "to svm_learn, label 0 marks an unlabelled row, and the other labels are of one sign "
            "at most. Write the classes as -1 and +1, or for regression give -z r.",
        )
        raise InputError(
            f"{rows.name} has labels of only one sign. Write the classes as -1 and +1."
        )
    return np.sign(y).astype(np.int64)


def _default_cost(distance: float, lines: list[str]) -> float:
    if not 1e-100 < distance < 1e100:
        raise InputError("These rows and this kernel give no default C. Give -c.")
    lines.append(f"Setting default regularization parameter C={1 / distance**2:.4f}")
    return 1 / distance**2


def _alphas(fit: Any) -> Floats:
    function, alphas = function_of(fit), np.zeros(fit.shape[0])
    alphas[function.support] = function.coefficients.toarray().ravel()
    return alphas


def _induce(
    settings: Any, X: Any, y: Any, weights: Floats, flags: dict[str, Any], lines: list[str]
) -> Trained:
    """With -i 1, train again without the rows whose α is at its bound, until there are none."""
    while True:
        fit = training.fit_rows(settings, X, y, weights, flags["v"] > 0)
        trained = Trained(fit, y, weights, _alphas(fit))
        if not (flags["i"] and trained.is_bound.any()):
            return trained
        weights = weights * ~trained.is_bound
        lines.append(f"Removed {trained.is_bound.sum()} inconsistent rows; training again.")
        if len(set(y[weights > 0])) < 2:
            raise InputError("-i 1 has removed all rows of a class. Raise -c.")


def _transduce(
    settings: Any, X: Any, y: Any, weights: Floats, flags: dict[str, Any], data: str
) -> Trained:
    if flags["i"] or flags["x"]:
        raise InputError("-i 1 and -x 1 are not available with unlabelled rows.")
    require_writable(flags["l"], data)
    known, others = np.flatnonzero(y), np.flatnonzero(y == 0)
    extra: Any = {"unlabeled": X[others], "unlabeled_weight": weights[others]}
    fit = training.fit_rows(settings, X[known], y[known], weights[known], flags["v"] > 0, **extra)
    signs, alphas = y.copy(), np.empty(len(y))
    signs[others], alphas[np.append(known, others)] = 2 * fit.guesses - 1, _alphas(fit)
    return Trained(fit, signs, weights * np.where(signs > 0, flags["j"], 1), alphas)


def _confidences(trained: Trained, X: Any, chosen: Any) -> list[str]:
    """Each unlabelled row's class, with its decision value. Support vectors, which all lie near
    the margin, are told apart by their α."""
    values = function_of(trained.fit).values(X[chosen], None).ravel()
    alphas = trained.alphas[chosen]
    share = np.abs(alphas) / (2 * np.abs(alphas).max() or 1.0)
    values = np.where(alphas, np.sign(alphas) * (1 - trained.fit.settings.tol - share), values)
    return [
        f"{value:.8g}:+1 {-value:.8g}:-1" if value > 0 else f"{-value:.8g}:-1 {value:.8g}:+1"
        for value in values.tolist()
    ]


def _report(trained: Trained, X: Any, longest: float | None, rho: float) -> Iterator[str]:
    function, settings, kept = function_of(trained.fit), trained.fit.settings, trained.weights > 0
    y, alphas, is_bound = trained.y[kept], trained.alphas[kept], trained.is_bound[kept]
    values, task = function.values(X[kept], None).ravel(), settings.kind.task
    if task is Task.RANKING:
        count, bounded, loss, _ = trained.fit.pairs
        yield "Optimization finished."
    else:
        is_regression = task is Task.REGRESSION
        miss = np.abs(y - values) - settings.epsilon if is_regression else 1 - y * values
        violation = max(0.0, *np.where(is_bound, 0, miss), *np.where(alphas == 0, 0, -miss))
        wrong = f"{np.sum(y * values <= 0)} misclassified, " * (not is_regression)
        yield f"Optimization finished ({wrong}maxdiff={violation:.5f})."
        count, bounded, loss = len(function.support), is_bound.sum(), np.maximum(miss, 0).sum()
    yield f"Number of SV: {count} (including {bounded} at upper bound)"
    yield f"L1 loss: loss={loss:.5f}"
    yield f"Norm of weight vector: |w|={function.norm:.5f}"
    if longest is not None:
        yield f"Norm of longest example vector: |x|={longest:.5f}"
    if task in (Task.CLASSIFICATION, Task.TRANSDUCTION):
        squares = estimates.squared_lengths(function.kernel, X[kept])[1]
        # The support vectors' greatest distance from the origin stands in for the radius.
        bound = function.norm**2 * squares[alphas != 0].max(initial=0) + 1
        yield f"Estimated VCdim of classifier: VCdim<={bound:.5f}"
    if task is Task.CLASSIFICATION:  # Labels that transduction chose say nothing of its errors.
        yield from estimates.xi_alpha(y, values, alphas, squares, rho)
    yield certificate(trained.fit).capitalize()
