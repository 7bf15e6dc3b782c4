"""From the files of `train` to what a machine learns from."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Matrix, stacked
from maxmargin.cli.messages import layout_of, warn
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Aligned, Shape, align
from maxmargin.io.data.dataset import Dataset, for_training
from maxmargin.io.data.labels import by_qid, label_sets, qid_column, qids_of, weights_of
from maxmargin.io.data.preparation import Preparation, Say
from maxmargin.io.data.sparse_text import Rows, joined, unfit_for_classes
from maxmargin.structured.inputs import indicator_matrix

_NUMERIC = ("svr", "nusvr", "linearsvr", "rank")


class Lesson(NamedTuple):
    machine: str
    X: Matrix
    y: Any
    weights: Floats | None
    shape: Shape
    extra: dict[str, Any]
    """Further arguments for training."""
    name: Any


def read_lesson(
    options: Namespace, tell: Say, client: Any, *, finds_amounts: bool = False
) -> Lesson:
    """With `finds_amounts`, sparse text too may call for a regression."""
    if client:
        from maxmargin.backends.dask import files

        columns = options.label, options.ignore, options.categorical
        data = files.read(
            client, options.data, tell, *columns, labelled=options.model != "oneclass"
        )
    else:
        data = _dataset(options, read_any(options.data, layout_of(options)), tell)
    machine = options.model or _machine_for(data, tell, finds_amounts)
    X, y, weights, steps = data.X, data.y, data.weights, data.preparation
    shape, extra = Shape(X.shape[1], data.index_base, steps), {}
    if machine == "tsvc":
        known = _has_label(data, tell)
        if options.unlabeled and not isinstance(data.source, Rows):
            more = _aligned(options, options.unlabeled, shape, True).X
            X = stacked([X, more])
            known, y = np.pad(known, (0, more.shape[0])), np.pad(y, (0, more.shape[0]))
        data = data._replace(y=y if y.dtype.kind == "U" else np.where(known, y, 0))
    y = _labels(data, machine)
    if options.scale:
        shape = shape._replace(preparation=(steps or Preparation()).with_scaling(X))
        X = shape.scaled(X)

    if machine == "tsvc":
        extra = {
            "unlabeled": X[~known],
            "unlabeled_weight": None if weights is None else weights[~known],
        }
        X, y, weights = X[known], y[known], None if weights is None else weights[known]
    elif machine == "rank":
        extra = {"qid": qids_of(data.source, options.qid)}
        if extra["qid"] is None:
            tell("There is no qid, so all rows are one query.")
    elif machine == "sequence":
        order, starts = by_qid(data.source, qids_of(data.source, options.qid), warn)
        X, y, extra = X[order], y[order], {"starts": starts}
        weights = weights_of(data.source, order, starts)
    if options.eval_set:
        held_out = _aligned(options, options.eval_set, shape, y.dtype.kind == "U")
        if not held_out.has_label.all():
            raise InputError(f"{options.eval_set} has rows without a label.")
        extra = {"eval_set": (shape.scaled(held_out.X), held_out.y)}
    names = steps.feature_names if steps and steps.columns else None
    name = names.__getitem__ if names else lambda k: f"feature {k + shape.index_base}"
    return Lesson(machine, X, y, weights, shape, extra, name)


def _dataset(options: Namespace, source: Any, tell: Say) -> Dataset:
    machine, ignore = options.model, list(options.ignore)
    if machine in ("rank", "sequence") and (place := qid_column(source, options.qid)) is not None:
        ignore.append(source.names[place])
    if options.unlabeled and isinstance(source, Rows):  # Its features are not limited to these.
        more = read_any(options.unlabeled, layout_of(options))
        if not isinstance(more, Rows):
            raise InputError(f"{more.name} must be sparse text, as {source.name} is.")
        source = joined(source, more)
    if machine == "multilabel":
        data = for_training(
            source, tell, options.label, ignore, options.categorical, labelled=False
        )
        return data._replace(y=indicator_matrix(label_sets(source), data.X.shape[0]))
    return for_training(
        source, tell, options.label, ignore, options.categorical,
        labelled=machine != "oneclass", partly=machine == "tsvc",
    )  # fmt: skip


def _has_label(data: Dataset, tell: Say) -> Any:
    known = np.ones(len(data.y), bool) if data.has_label is None else data.has_label
    if not known.any():
        raise InputError(f"{data.source.name} has no row with a label.")
    if data.y.ndim == 1 and set(data.y[known].tolist()) == {-1, 0, 1}:
        tell("The classes are -1 and +1, so label 0 marks an unlabelled row.")
        return known & (data.y != 0)
    return known


def _aligned(options: Namespace, path: str, shape: Shape, is_text: bool) -> Aligned:
    return align(
        shape, read_any(path, layout_of(options), shape.known, "test"), warn, None, is_text
    )


def _is_measured(y: Any) -> bool:
    """Whether these labels are amounts, which nobody would mean as classes."""
    if y.dtype.kind not in "iuf":
        return False
    return bool((y != np.round(y)).any() or len(np.unique(y)) > max(len(y) / 20, 30))


def _machine_for(data: Dataset, tell: Say, finds_amounts: bool) -> str:
    if (isinstance(data.source, Rows) and not finds_amounts) or not _is_measured(data.y):
        return "svc"
    tell("The labels look like amounts, so this is a regression; --model chooses otherwise.")
    return "svr"


def _labels(data: Dataset, machine: str) -> Any:
    y, name = data.y, data.source.name
    if machine in ("oneclass", "multilabel"):
        return y if machine == "multilabel" else None
    if y.ndim > 1:
        raise InputError(f"{name} has several labels a row. Use --model multilabel.")
    if y.dtype.kind == "U":
        if machine in _NUMERIC:
            raise InputError(
                f"{name}: the label {str(y[0])!r} is text, and a "
                f"{'ranking' if machine == 'rank' else 'regression'} needs numbers. Give --label."
            )
        return y
    if machine in _NUMERIC:
        return y
    wrong, fault = unfit_for_classes(y, "For regression, use --model svr or linearsvr.")
    if isinstance(data.source, Rows):
        data.source.refuse(wrong, fault)
    elif wrong.any():
        raise InputError(f"{name}: {fault}")
    return y.astype(np.int64)
