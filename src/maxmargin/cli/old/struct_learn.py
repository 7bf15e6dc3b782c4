"""svm_multiclass_learn, svm_hmm_learn and svm_rank_learn.

They minimise ½‖w‖² + (C / n) Σ ξ, where n counts the rows, the sequences or the queries.
"""

from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Indices, require_room
from maxmargin.cli.messages import certificate, require_writable, warn
from maxmargin.cli.old import training
from maxmargin.cli.old.flags import Arguments
from maxmargin.io.data.labels import by_qid, qids_of, weights_of
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.models import usual_format, write_model
from maxmargin.ranking.parameters import RankSettings
from maxmargin.structured.parameters import SequenceSettings, StructuredSettings
from maxmargin.structured.structures.interface import Multiclass

_ERROR = 100.0  # the loss of a wrong class


def run(arguments: Arguments) -> None:
    flags, (data, path, *_) = arguments.values, [*arguments.files, "svm_struct_model"]
    if flags["c"] is None or flags["c"] <= 0 or flags["e"] <= 0:
        raise InputError(
            f"{arguments.command} needs -c, the cost of errors. It and -e must be above 0."
        )
    require_writable(path, data)
    rows = training.read_from_one(data, "SVMstruct")
    train = partial(training.fit_rows, shown=flags["v"] > 0)
    fit = _TRAINERS[arguments.command](rows, flags, train)
    write_model(fit, path, usual_format(fit))
    if flags["v"] > 0:
        print(f"Dual objective value: dval={fit.objectives[0] * (1 - fit.gaps[0]):.5f}")
        print(f"Norm of weight vector: |w|={_norm(fit.model):.5f}")
        print(certificate(fit).capitalize())


def _norm(model: Any) -> float:
    if hasattr(model, "expansion"):
        return float(model.expansion.norm)
    links = getattr(model, "transitions", None)
    of_links = 0 if links is None else np.linalg.norm(links)
    return float(np.hypot(np.linalg.norm(model.coef), of_links))


def _tol(flags: dict[str, Any], worst_loss: float) -> float:
    """-e bounds the gap by C·e, and the objective is at most C times the mean of the worst loss.
    The originals usually end well within that bound, so this aims at a tenth of it."""
    return float(np.clip(flags["e"] / worst_loss / 10, 1e-9, 1e-3))


def _labels(rows: Rows) -> tuple[Indices, Indices]:
    """Every number up to the greatest label is a class, with rows or without."""
    y = rows.classes("Classes are numbered from 1.")
    rows.refuse(y < 1, "the label is below 1. Number the classes from 1.")
    if y.max() < 2:
        raise InputError(f"{rows.name} has only the label 1. Training needs two classes.")
    require_room(int(y.max()), rows.X.shape[1] + 8, f"A model of the classes 1 to {y.max()}")
    return y, np.arange(1, y.max() + 1)


def _multiclass(rows: Rows, flags: dict[str, Any], train: partial[Any]) -> Any:
    y, classes = _labels(rows)
    settings = StructuredSettings(
        C=flags["c"] / len(y),
        tol=_tol(flags, _ERROR),
        structure=Multiclass(_ERROR),
        rescaling="slack" if flags["o"] == 1 else "margin",
    )
    return train(settings, rows.features(), y, rows.weights(), classes=classes)


def _hmm(rows: Rows, flags: dict[str, Any], train: partial[Any]) -> Any:
    (y, classes), (order, starts) = _labels(rows), by_qid(rows, qids_of(rows), warn)
    count = len(starts) - 1
    settings = SequenceSettings(
        C=flags["c"] / count,
        tol=_tol(flags, len(y) / count),
        transitions=bool(flags["-t"]),
        fit_intercept=False,
    )
    X, weights = rows.features()[order], weights_of(rows, order, starts)
    return train(settings, X, y[order], weights, classes=classes, starts=starts)


def _rank(rows: Rows, flags: dict[str, Any], train: partial[Any]) -> Any:
    qid, (kernel, letters) = qids_of(rows), training.svmlight_kernel(flags)
    C = flags["c"] / (1 if qid is None else len(np.unique(qid)))
    with training.flags_named(letters):
        settings = RankSettings(C=C, normalize=flags["l"] == 2, tol=_tol(flags, 1.0), **kernel)
    return train(settings, rows.features(), rows.targets(), rows.weights(), qid=qid)


_TRAINERS = {"svm_multiclass_learn": _multiclass, "svm_hmm_learn": _hmm, "svm_rank_learn": _rank}
