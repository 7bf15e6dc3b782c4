"""The part of a model file that holds a kernel machine."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin.formats.archive import Arrays, Header
from maxmargin.formats.checked import Checked, encode_classes, encode_matrix, require
from maxmargin.kernels.functions import Kernel
from maxmargin.models.expansion import Expansion
from maxmargin.models.machines import Classifier, Model, NoveltyDetector, Regressor
from maxmargin.training.settings import CLASSIFIERS, JOINT_HINGES, Settings, check


def encode(model: Model, header: Header, arrays: Arrays) -> None:
    expansion, kernel = model.expansion, model.expansion.kernel
    header["kernel"] = {
        name: getattr(kernel, name) for name in ("name", "gamma", "degree", "coef0")
    }
    arrays |= {"support": expansion.support, "intercept": expansion.intercept}
    arrays |= encode_matrix("coefficients", expansion.coefficients)
    if not kernel.is_given:
        arrays |= encode_matrix("vectors", expansion.vectors)
    if isinstance(model, Regressor) and model.spread is not None:
        arrays["spread"] = np.array([model.spread])
    if isinstance(model, Classifier):
        header["pairwise"] = model.pairwise
        encode_classes(model.classes, header, arrays)
        arrays |= {"support_counts": model.support_counts, "present": model.present}
        if model.sigmoids is not None:
            arrays["sigmoids"] = model.sigmoids


def decode(
    header: Header, arrays: Checked, settings: Settings, function: Any, samples: Any
) -> tuple[Model, int]:
    """The model, and the number of problems that were solved for it."""
    shape, kernel = header["shape"], _decode_kernel(header["kernel"], function)
    require(function or kernel.name == settings.kernel, "it names two kernels")
    require(kernel.name != "precomputed" or shape[0] == shape[1], "its kernel is not square")

    support = arrays.integers("support", None, shape[0])
    intercept = arrays.floats("intercept", None).astype(np.float64)
    outputs = len(intercept)
    expansion = Expansion(
        kernel,
        support,
        samples if kernel.is_given else arrays.matrix("vectors", len(support), shape[1]),
        sp.csr_array(arrays.matrix("coefficients", len(support), outputs), dtype=np.float64),
        intercept,
    )
    if settings.machine in (*CLASSIFIERS, "tsvc"):
        problems = 1 if settings.multi_class in JOINT_HINGES else outputs
        return _decode_classifier(header, arrays, expansion, settings), problems
    require(outputs == 1, "it has several outputs but no classes")
    if settings.machine == "oneclass":
        return NoveltyDetector(expansion), 1
    spread = float(arrays.floats("spread", 1)[0]) if "spread" in arrays.arrays else None
    return Regressor(expansion, spread), 1


def _decode_kernel(plain: Header, function: Any) -> Kernel:
    for name in ("gamma", "degree", "coef0"):
        check(name, plain[name])
    numbers = float(plain["gamma"]), int(plain["degree"]), float(plain["coef0"])
    return Kernel(plain["name"], *numbers, function)


def _decode_classifier(
    header: Header, arrays: Checked, expansion: Expansion, settings: Settings
) -> Classifier:
    classes, pairwise = arrays.classes(header), header["pairwise"]
    require(type(pairwise) is bool, "pairwise is neither true nor false")
    k, outputs = len(classes), len(expansion.intercept)
    require(
        outputs == (k * (k - 1) // 2 if pairwise else k),
        "its classes do not fit its outputs",
    )
    counts = arrays.integers("support_counts", k, len(expansion.support) + 1)
    require(counts.sum() == len(expansion.support), "its support vectors are miscounted")
    present = arrays.labels("present", k, "b")
    require(present.sum() > 1, "it has fewer than two classes with rows")
    return Classifier(
        expansion,
        classes,
        counts,
        present,
        pairwise,
        bool(settings.break_ties),
        arrays.floats("sigmoids", 2, outputs) if settings.probability else None,
    )
