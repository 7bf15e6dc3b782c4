"""LIBSVM's model file. Its outputs follow the order of its labels; ours that of sorted classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task, settings_of
from maxmargin.io.data.sparse_text import pair_texts, shortest
from maxmargin.io.models.shared import ModelText, imported, order_of, require_plain, whole_labels
from maxmargin.kernels.functions import KERNELS
from maxmargin.svm.ball import BallExpansion
from maxmargin.svm.density import DENSITY_MARKS
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import Classifier, KernelFit, Model, NoveltyDetector, Regressor
from maxmargin.svm.multiclass import by_other_class, pairs_in_order

SVM_TYPES = {
    "c_svc": "svc",
    "nu_svc": "nusvc",
    "one_class": "oneclass",
    "epsilon_svr": "svr",
    "nu_svr": "nusvr",
}
"""Our kind of model for each svm_type, in the order of svm-train's -s."""
_KEYS = ("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho")
_MARKS = "prob_density_marks"
_KEYS_OF_SOME = ("label", "probA", "probB", _MARKS, "nr_sv")


def read(text: ModelText) -> Fit:
    # ThunderSVM adds a linear kernel's weights, which the support vectors give too.
    text.read_keyed(_KEYS + _KEYS_OF_SOME, "SV", skipped="coef")
    settings = settings_of(SVM_TYPES[text.choice("svm_type", SVM_TYPES)])
    task = settings.kind.task
    kernels = {each.libsvm_name: each for each in KERNELS.values() if each.libsvm_name}
    kernel = kernels[text.choice("kernel_type", kernels)]
    numbers: Any = {
        key: text.integer(key) if key == "degree" else text.number(key) for key in kernel.parameters
    }
    count = text.class_count() if task is Task.CLASSIFICATION else 2
    total = text.integer("total_sv")
    rho = text.numbers("rho", count * (count - 1) // 2)
    rows = text.body(total, count - 1)
    table, support, vectors = rows.labels.reshape(total, count - 1), np.arange(total), None
    if kernel.is_precomputed:
        fault = "a precomputed support vector should read 0:its row's number."
        support, base = rows.serials(2**31 - 1, fault), 1
        shape = (int(support.max(initial=0)) + 1,) * 2
    else:
        vectors, base = rows.vectors(), rows.index_base
        shape = (max(total, 1), vectors.shape[1])
    expansion = Expansion(kernel(**numbers), support, vectors, sp.csr_array(table), 0.0 - rho)
    model: Model
    if task is Task.CLASSIFICATION:
        model = _classifier(text, expansion, table)
        settings = settings.replace(probability=text.has("probA"))
    elif task is Task.NOVELTY:
        marks = text.numbers(_MARKS, DENSITY_MARKS) if text.has(_MARKS) else None
        model = NoveltyDetector(expansion, marks)
        settings = settings.replace(probability=marks is not None)
    else:
        model = Regressor(expansion, text.number("probA") if text.has("probA") else None)
    settings = settings.replace(kernel=kernel.name, **numbers)
    return imported(model, settings, shape, len(rho), base)


def _classifier(text: ModelText, expansion: Expansion, table: Any) -> Classifier:
    count, outputs = table.shape[1] + 1, len(expansion.intercept)
    (classes, precedence), sizes = text.labels(count), text.integers("nr_sv", count)
    if sizes.sum() != len(table):
        text.refuse("nr_sv does not add up to total_sv.")
    sigmoids = None
    if text.has("probA"):
        sigmoids = text.numbers("probA", outputs), text.numbers("probB", outputs)
    return classifier_of(expansion, table, classes, precedence, sizes, sigmoids)


def classifier_of(
    expansion: Expansion, table: Any, classes: Any, precedence: Any, sizes: Any, sigmoids: Any
) -> Classifier:
    """From LIBSVM's arrays, which follow its order of labels. `table` has the coefficients."""
    count, outputs = len(classes), len(expansion.intercept)
    places, signs = pairs_in_order(precedence)
    numbers = np.zeros((count, count), np.int64)
    numbers[np.triu_indices(count, 1)] = np.arange(outputs)
    # A support vector's row has a coefficient for each class but its own.
    own, (vector, column) = np.arange(count).repeat(sizes), table.nonzero()
    pair = (numbers + numbers.T)[own[vector], column + (column >= own[vector])]
    values = table[vector, column] * signs[pair]
    matrix = sp.csr_array((values, (vector, places[pair])), (len(table), outputs))
    order, back = np.argsort(precedence[own], kind="stable"), np.argsort(places)
    if sigmoids is not None:
        sigmoids = np.array([sigmoids[0], sigmoids[1] * signs])[:, back]
    vectors = None if expansion.vectors is None else expansion.vectors[order]
    support, intercept = expansion.support[order], (expansion.intercept * signs)[back]
    expansion = Expansion(expansion.kernel, support, vectors, matrix[order], intercept)
    counts, present = sizes[np.argsort(precedence)], np.ones(count, bool)
    return Classifier(expansion, classes, counts, present, True, False, sigmoids, precedence)


def lines(fit: Fit) -> Iterator[str]:
    if not isinstance(fit, KernelFit):
        raise InputError("A LIBSVM model holds a kernel machine. Use --to liblinear.")
    require_plain(fit, "LIBSVM", 0)
    model, expansion, kernel = fit.model, fit.model.expansion, fit.model.expansion.kernel
    if fit.approximation and isinstance(model, Classifier) and len(model.classes) > 2:
        raise InputError(
            "In a LIBSVM model, a support vector serves only the pairs of its own class. So it "
            "cannot hold more than two classes with approximation='nystroem'."
        )
    if isinstance(expansion, BallExpansion):
        expansion = expansion.as_plain("A LIBSVM model")
    kind, types = fit.settings.kind, {name: key for key, name in SVM_TYPES.items()}
    types |= {"tsvc": "c_svc", "svdd": "one_class"}
    yield f"svm_type {types[kind.name]}"
    if kernel.libsvm_name is None:
        raise InputError(f"LIBSVM has no {kernel.name} kernel.")
    yield f"kernel_type {kernel.libsvm_name}"
    yield from (_line(key, [getattr(kernel, key)]) for key in kernel.parameters)
    yield f"nr_class {len(model.classes) if isinstance(model, Classifier) else 2}"
    yield f"total_sv {len(expansion.support)}"
    if not isinstance(model, Classifier):
        yield _line("rho", 0.0 - expansion.intercept)
        if isinstance(model, Regressor) and model.spread is not None:
            yield _line("probA", [model.spread])
        if isinstance(model, NoveltyDetector) and model.density_marks is not None:
            yield _line(_MARKS, model.density_marks)
    elif not model.pairwise:
        raise InputError("A LIBSVM model holds only classes that were trained one against one.")
    else:
        precedence = order_of(model)
        places, signs = pairs_in_order(precedence)
        yield _line("rho", 0.0 - expansion.intercept[places] * signs)
        yield "label " + " ".join(whole_labels(model, "LIBSVM"))
        if model.sigmoids is not None:
            yield _line("probA", model.sigmoids[0, places])
            yield _line("probB", model.sigmoids[1, places] * signs)
        yield _line("nr_sv", model.support_counts[precedence])
    yield "SV"
    order, table = coefficient_table(model)
    if expansion.vectors is None:
        vectors: Iterator[str] = (f"0:{row + 1} " for row in expansion.support[order].tolist())
    else:
        vectors = pair_texts(expansion.vectors[order], fit.index_base)
    for coefficients, vector in zip(table.tolist(), vectors, strict=True):
        yield f"{' '.join(map(shortest, coefficients))} {vector}"


def coefficient_table(model: Model) -> tuple[Any, Any]:
    """LIBSVM's order of the support vectors, and in that order a row of coefficients for each."""
    coefficients = model.expansion.coefficients
    if not isinstance(model, Classifier):
        return np.arange(coefficients.shape[0]), coefficients.toarray()
    precedence = order_of(model)
    places, signs = pairs_in_order(precedence)
    own = np.argsort(precedence).repeat(model.support_counts)
    order = np.argsort(own, kind="stable")
    matrix = (coefficients[:, places] @ sp.diags_array(signs)).tocsr()
    return order, by_other_class(matrix, own, len(precedence))[order]


def _line(key: str, values: Any) -> str:
    return " ".join([key, *map(shortest, values)])
