"""The sections on the model itself: its certificate and its settings."""

import numpy as np

from maxmargin._core.fit import Fit
from maxmargin.cli.messages import certificate
from maxmargin.cli.reporting.blocks import Block, Facts, Section, counted, listed
from maxmargin.cli.reporting.classes import names_of
from maxmargin.io.data.alignment import Shape
from maxmargin.svm.model import KernelFit

MACHINES = {
    "svc": "Support vector classifier",
    "nusvc": "ν support vector classifier",
    "svr": "Support vector regression",
    "nusvr": "ν support vector regression",
    "oneclass": "One-class support vector machine",
    "linearsvc": "Linear support vector classifier",
    "linearsvr": "Linear support vector regression",
    "logistic": "Logistic regression",
    "linearclassifier": "Linear classifier",
    "structured": "Structured multiclass machine",
    "sequence": "Sequence tagger",
    "multilabel": "Multilabel classifier",
    "rank": "Ranking machine",
    "tsvc": "Transductive classifier",
}
_SETTINGS = ("C", "nu", "epsilon", "reg", "delta", "loss", "penalty", "l1_ratio", "multi_class")


def evidence(fit: Fit) -> Section:
    if fit.is_foreign:
        text = "There is none: the model is from an old tool's file, which keeps no evidence."
        return Section("Certificate", [text])
    line = certificate(fit)
    found: list[Block] = [f"The result of training: {line}."]
    if not fit.converged:
        found.append(fit.shortfall())
    if not np.isnan(fit.gaps).any():
        guessed = " and guessed labels" * (fit.settings.kind.name == "tsvc")
        found.append(
            "The duality gap is a proof of how well training solved its problem: with these "
            f"settings{guessed}, no model has an objective more than about "
            f"{_percent(fit.gaps.max())} lower. It does not say that the settings are good ones."
        )
    return Section("Certificate", found)


def _percent(gap: float) -> str:
    return np.format_float_positional(100 * max(gap, 1e-12), 2, fractional=False, trim="-") + "%"


def description(fit: Fit) -> Section:
    model, facts = fit.model, {}
    if isinstance(fit, KernelFit):
        facts["Kernel"] = _kernel(fit)
        if not (fit.settings.kind.name == "rank" and model.expansion.kernel.name == "linear"):
            facts["Support vectors"] = f"{len(model.expansion.support):,}"
    if not fit.is_foreign:  # Such a file lacks both, and the record holds only stand-ins.
        facts["Settings"] = _settings(fit)
        facts["Trained on"] = counted(fit.shape[0], "row")
    facts["Features"] = f"{fit.shape[-1]:,}"
    if columns := Shape.of(fit).known:
        facts["Columns"] = listed(columns, 12)
    if fit.preparation and fit.preparation.scale is not None:
        facts["Features"] += ", scaled as in training"
    if fit.preparation and fit.preparation.label and fit.preparation.has_header:
        facts["Label column"] = listed([fit.preparation.label.name])
    if getattr(model, "classes", None) is not None:
        facts["Classes"] = listed(names_of(model.classes), 12)
    return Section("Model", [Facts(facts)])


def _kernel(fit: KernelFit) -> str:
    kernel = fit.model.expansion.kernel
    parts = [kernel.name]
    if kernel.name != "linear" and not kernel.is_given:
        parts.append(f"gamma = {kernel.gamma:.6g}")
    if kernel.name in ("poly", "sigmoid"):
        parts.append(f"coef0 = {kernel.coef0:.6g}")
    return ", ".join(parts + [f"degree = {kernel.degree}"] * (kernel.name == "poly"))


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
