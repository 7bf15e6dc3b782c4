"""The page: its frame, and the sections that every model has."""

import math
import os
import re
from importlib.resources import files

import jinja2
import numpy as np

from maxmargin import __version__
from maxmargin._core.fit import Fit
from maxmargin.cli.messages import certificate, coverage, has_support_vectors
from maxmargin.cli.reporting import results
from maxmargin.cli.reporting.blocks import Block, Facts, Section, counted, listed
from maxmargin.cli.reporting.classes import names_of
from maxmargin.cli.tasks import Evaluation
from maxmargin.io.data.alignment import Shape
from maxmargin.kernels.functions import Kernel
from maxmargin.svm.model import KernelFit, approximation_of

# Control characters, marks that would reverse the text after them, and undecodable bytes.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SETTINGS = ("C", "nu", "epsilon", "reg", "delta", "loss", "penalty", "l1_ratio", "multi_class")
_KERNEL_FORMATS = {"gamma": ".6g", "coef0": ".6g", "degree": ""}


def page_of(evaluation: Evaluation, model_path: str, warnings: list[str]) -> str:
    fit, handler, data_path = evaluation.fit, evaluation.handler, evaluation.source.name
    sections, is_training = getattr(results, handler.report)(evaluation)
    rows, labelled, notes = len(evaluation.predictions), len(evaluation.labelled), list(warnings)
    if handler.uses_labels and 0 < labelled < rows:
        notes.append(f"Rows without a label count in no score: {rows - labelled:,} of them.")
    if not fit.converged:
        notes.append("Training stopped short of the optimum: see the certificate.")
    if is_training:
        notes.append("These seem to be the training rows. New rows usually fare worse.")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    template = files("maxmargin.cli.reporting").joinpath("page.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        # A page gets passed around, and the folders of its maker are no part of it.
        model=os.path.basename(model_path),
        data=os.path.basename(data_path),
        title=fit.settings.kind.title,
        rows=counted(rows, "row"),
        summary=evaluation.summary,
        notes=[note.replace(data_path, os.path.basename(data_path)) for note in notes],
        sections=[*sections, _certificate(fit, handler.guesses_labels), _description(fit)],
        version=__version__,
    )
    return _UNSHOWABLE.sub("\ufffd", page)


def _is_converted(fit: Fit) -> bool:
    return all(map(math.isnan, fit.objectives))


def _certificate(fit: Fit, guesses_labels: bool) -> Section:
    if fit.is_foreign or _is_converted(fit):
        origin = "an old tool's file" if fit.is_foreign else "scikit-learn"
        text = f"There is none: the model is from {origin}, which keeps no evidence."
        return Section("Certificate", [text])
    line = certificate(fit)
    found: list[Block] = [f"The result of training: {line}."]
    if not fit.converged:
        found.append(fit.shortfall())
    if approximation_of(fit):
        found.append(coverage(fit))
    elif not np.isnan(fit.gaps).any():
        guessed = " and guessed labels" * guesses_labels
        found.append(
            "The duality gap is a proof of how well training solved its problem: with these "
            f"settings{guessed}, no model has an objective more than about "
            f"{_percent(fit.gaps.max())} lower. It does not say that the settings are good ones."
        )
    return Section("Certificate", found)


def _percent(gap: float) -> str:
    return np.format_float_positional(100 * max(gap, 1e-12), 2, fractional=False, trim="-") + "%"


def _description(fit: Fit) -> Section:
    model, facts = fit.model, {}
    if isinstance(fit, KernelFit):
        facts["Kernel"] = _kernel(model.expansion.kernel)
    if method := approximation_of(fit):
        facts["Approximation"] = method
    if has_support_vectors(fit):
        facts["Support vectors"] = f"{len(model.expansion.support):,}"
    if not fit.is_foreign:  # Such a file lacks both, and the fit holds only stand-ins.
        facts["Settings"] = _settings(fit)
        if not _is_converted(fit):
            facts["Trained on"] = counted(fit.shape[0], "row")
    facts["Features"] = f"{fit.shape[-1]:,}"
    if columns := Shape.of(fit).known.names:
        facts["Columns"] = listed(columns, 12)
    if fit.preparation and fit.preparation.scale is not None:
        facts["Features"] += ", scaled as in training"
    if fit.preparation and fit.preparation.label and fit.preparation.has_header:
        facts["Label column"] = listed([fit.preparation.label.name])
    if getattr(model, "classes", None) is not None:
        facts["Classes"] = listed(names_of(model.classes), 12)
    return Section("Model", [Facts(facts)])


def _kernel(kernel: Kernel) -> str:
    used = [name for name in _KERNEL_FORMATS if name in kernel.parameters]
    values = [f"{name} = {getattr(kernel, name):{_KERNEL_FORMATS[name]}}" for name in used]
    return ", ".join([kernel.name, *values])


def _settings(fit: Fit) -> str:
    declared = fit.settings.parameters
    names = [n for n in (*_SETTINGS, "tol") if n in declared and declared[n].is_argument]
    values = {name: getattr(fit.settings, name) for name in names}
    if np.size(getattr(fit.model, "classes", ())) < 3:
        values.pop("multi_class", None)
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, '.6g')}"
        for name, value in values.items()
        if value is not None
    )
