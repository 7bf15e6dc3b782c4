"""Fitted kernel machines: how they predict, and how they are stored."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core import parameters
from maxmargin._core.archive import Arrays, Checked, Header, encode_classes, encode_matrix, require
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.platt import sigmoid
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Status
from maxmargin._core.threads import single_threaded_blas
from maxmargin.linear.parameters import JOINT_HINGES
from maxmargin.svm.approximation.cell_expansion import CellExpansion, output_count
from maxmargin.svm.ball import BallExpansion
from maxmargin.svm.density import DENSITY_MARKS, inlier_probabilities
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.multiclass import (
    by_score,
    by_votes,
    coupled,
    normalised,
    pairs_in_order,
    vote_scores,
)
from maxmargin.svm.parameters import KernelSettings


@dataclass(frozen=True, eq=False)
class Regressor:
    expansion: Expansion
    spread: float | None = None
    """The scale of a Laplace distribution of its errors, as LIBSVM estimates it."""

    def predict(self, X: Any, n_jobs: int | None) -> Floats:
        """With several targets, a column for each."""
        values = self.expansion.values(X, n_jobs)
        return values if values.shape[1] > 1 else values.ravel()


_MANY_CLASSES = 64  # from which BLAS may add threads of its own to the coupling


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    expansion: Expansion
    density_marks: Floats | None = None
    """The quantiles of the decision values from which LIBSVM estimates probabilities."""

    def predict(self, X: Any, n_jobs: int | None) -> Indices:
        """+1 for an inlier, -1 for an outlier."""
        return 1 - 2 * self.expansion.decisions(X, by_votes, n_jobs)

    def probabilities(self, X: Any, n_jobs: int | None) -> Floats:
        """Of an outlier, and of an inlier."""
        assert self.density_marks is not None
        inlier = inlier_probabilities(self.expansion.values(X, n_jobs), self.density_marks)
        return np.hstack([1 - inlier, inlier])


@dataclass(frozen=True, eq=False)
class Classifier:
    expansion: Expansion
    """Its support vectors are grouped by class."""
    classes: NDArray[Any]
    support_counts: Indices
    """Support vectors of each class."""
    present: NDArray[np.bool_]
    """Whether a class had any row of positive weight."""
    pairwise: bool
    """One output for each pair of classes, or else one for each class."""
    break_ties: bool = False
    sigmoids: Floats | None = None
    """Platt's slope and offset for each output, as two rows."""
    precedence: Indices | None = None
    """The classes in the order of an old tool's labels, which settles tied votes."""

    def predict(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        if self.break_ties and self.pairwise and len(self.classes) > 2:
            best = self.expansion.mapped(X, _best_by_scores, 1, n_jobs).ravel().astype(np.int64)
            return np.asarray(self.classes[best])
        if self.pairwise and self.precedence is not None:
            places, signs = pairs_in_order(self.precedence)

            def rule(values: Floats, errors: Floats, factors: Floats) -> Indices:
                return by_votes(values[places] * signs[:, np.newaxis], errors, factors[places])

            winners = self.precedence[self.expansion.decisions(X, rule, n_jobs)]
        else:
            winners = self.expansion.decisions(X, by_votes if self.pairwise else by_score, n_jobs)
        return np.asarray(self.classes[winners])

    def winners(self, values: Floats) -> NDArray[Any]:
        """What `predict` makes of these values of the outputs."""
        if self.break_ties and self.pairwise and len(self.classes) > 2:
            return np.asarray(self.classes[vote_scores(values).argmax(axis=1)])
        return np.asarray(self.classes[self._decide(values, np.zeros(len(values)))])

    def is_close(self, values: Floats, errors: Floats) -> NDArray[np.bool_]:
        """Whether an error of this size in each of a row's values could change its class."""
        return np.asarray(self._decide(values, errors) < 0)

    def _decide(self, values: Floats, errors: Floats) -> Indices:
        rule = by_votes if self.pairwise else by_score
        return rule(np.ascontiguousarray(values.T), errors, np.ones(values.shape[1]))

    def probabilities(self, X: Any, n_jobs: int | None) -> Floats:
        sigmoids = self.sigmoids
        assert sigmoids is not None
        if cells := cells_of(self):
            return cells.probabilities(X, sigmoids, self.present, n_jobs)
        combined = coupled if self.pairwise else normalised

        def of_values(values: Floats) -> Floats:
            return combined(sigmoid(values, *sigmoids), self.present)

        with single_threaded_blas() if len(self.classes) >= _MANY_CLASSES else nullcontext():
            return self.expansion.mapped(X, of_values, len(self.classes), n_jobs)


def _best_by_scores(values: Floats) -> Floats:
    return np.asarray(vote_scores(values).argmax(axis=1, keepdims=True), np.float64)


Model: TypeAlias = Regressor | NoveltyDetector | Classifier


def cells_of(model: Model) -> CellExpansion | None:
    """A model of cells has this in the place of its expansion. It predicts alike, and refuses to
    give the coefficients of one function for all rows."""
    expansion: object = model.expansion
    return expansion if isinstance(expansion, CellExpansion) else None


@dataclass(frozen=True, eq=False)
class KernelFit(Fit):
    model: Model
    settings: KernelSettings
    approximation: str | None = field(default=None, kw_only=True)
    """The method that was used: "cells" or "nystroem"."""

    section, code_parameter = "kernel", "kernel"

    @property
    def targets(self) -> int:
        is_plain = isinstance(self.model, Regressor) and not self.approximation
        return len(self.model.expansion.intercept) if is_plain else 1

    @property
    def least_version(self) -> int:
        settings, expansion = self.settings, self.model.expansion
        is_asked = any(getattr(settings, name, None) for name in ("approximation", "quantile"))
        is_new = expansion.kernel.is_normalised or expansion.kernel.is_additive
        is_new = is_new or isinstance(expansion, BallExpansion) or self.targets > 1
        return 3 if is_asked or is_new else 1

    def cut_short(self) -> Self:
        """As a fit that had time for only some of its rows. Nothing is proved of it."""
        gaps = np.where(np.isnan(self.gaps), np.nan, np.maximum(self.gaps, 1.0))
        return replace(self, gaps=gaps, statuses=(Status.MAX_TIME,) * len(gaps))

    @property
    def user_objects(self) -> tuple[Any, ...]:
        expansion = self.model.expansion
        function = expansion.kernel.function
        return function, expansion.vectors if function else None

    def require_storable(self) -> None:
        if self.model.expansion.kernel.function is not None:
            raise InputError(
                "A model with a callable kernel cannot be saved, as a model file holds no code. "
                "Use kernel='precomputed', or pickle the estimator."
            )

    def store(self, header: Header, arrays: Arrays) -> None:
        model = self.model
        expansion, kernel = model.expansion, model.expansion.kernel
        header["kernel"] = {
            name: getattr(kernel, name) for name in ("name", "gamma", "degree", "coef0")
        }
        if self.approximation:
            header["approximation"] = self.approximation
        arrays["support"] = expansion.support
        if cells := cells_of(model):
            cells.store(arrays)
        else:
            arrays["intercept"] = expansion.intercept
            arrays |= encode_matrix("coefficients", expansion.coefficients)
        if isinstance(expansion, BallExpansion):
            arrays["squared_radius"] = np.array([expansion.squared_radius])
        if not kernel.is_given:
            arrays |= encode_matrix("vectors", expansion.vectors)
        if isinstance(model, Regressor) and model.spread is not None:
            arrays["spread"] = np.array([model.spread])
        if isinstance(model, NoveltyDetector) and model.density_marks is not None:
            arrays["density_marks"] = model.density_marks
        if isinstance(model, Classifier):
            header["pairwise"] = model.pairwise
            encode_classes(model.classes, header, arrays)
            arrays |= {"support_counts": model.support_counts, "present": model.present}
            if model.sigmoids is not None:
                arrays["sigmoids"] = model.sigmoids

    @classmethod
    def restore(
        cls, header: Header, arrays: Checked, settings: Any, *user_objects: Any
    ) -> tuple[Model, int, dict[str, Any]]:
        method, asked = header.get("approximation"), getattr(settings, "approximation", None)
        is_asked = method in ("cells", "nystroem") and asked in (method, "auto")
        require(is_asked or (method is None and asked in (None, "auto")), "it names two methods")
        expansion, task = _expansion(header, arrays, settings, *user_objects), settings.kind.task
        fields = {"approximation": method}
        if task in (Task.CLASSIFICATION, Task.TRANSDUCTION):
            model = _classifier(header, arrays, expansion, settings)
            outputs = output_count(len(model.classes), model.pairwise)
            return model, 1 if settings.multi_class in JOINT_HINGES else outputs, fields
        outputs = 1 if method == "cells" else len(expansion.intercept)
        has_targets = task is Task.REGRESSION and not method and header["version"] > 2
        require(outputs == 1 or (outputs and has_targets), "it has several outputs but no classes")
        if task is Task.NOVELTY:
            has_marks = "density_marks" in arrays.arrays or settings.probability
            marks = arrays.floats("density_marks", DENSITY_MARKS) if has_marks else None
            return NoveltyDetector(expansion, marks), 1, fields
        spread = float(arrays.floats("spread", 1)[0]) if "spread" in arrays.arrays else None
        return Regressor(expansion, spread), outputs, fields


def approximation_of(fit: Fit | None) -> str | None:
    return fit.approximation if isinstance(fit, KernelFit) else None


@dataclass(frozen=True, eq=False, kw_only=True)
class TransductiveFit(KernelFit):
    """The unlabelled rows follow the labelled ones."""

    guesses: Indices
    """For each unlabelled row, the place of its class."""

    section = "transductive"

    def store(self, header: Header, arrays: Arrays) -> None:
        arrays["guesses"] = self.guesses
        super().store(header, arrays)

    @classmethod
    def restore(
        cls, header: Header, arrays: Checked, settings: Any, *user_objects: Any
    ) -> tuple[Model, int, dict[str, Any]]:
        model: Any
        model, problems, _ = super().restore(header, arrays, settings, *user_objects)
        require(len(model.classes) == 2, "it has more than two classes")
        return model, problems, {"guesses": arrays.integers("guesses", None, 2)}


def _expansion(
    header: Header,
    arrays: Checked,
    settings: KernelSettings,
    function: Any = None,
    samples: Any = None,
) -> Expansion:
    shape, plain = header["shape"], header["kernel"]
    for name in ("gamma", "degree", "coef0"):
        parameters.require(name, plain[name], settings.parameters[name].rule)
    numbers = float(plain["gamma"]), int(plain["degree"]), float(plain["coef0"])
    kernel = settings.kernel_class(*numbers, function)
    require(kernel.name == plain["name"], "it names two kernels")
    require(not kernel.is_precomputed or shape[0] == shape[1], "its kernel is not square")
    support = arrays.integers("support", None, shape[0])
    vectors = samples if kernel.is_given else arrays.matrix("vectors", len(support), shape[1])
    if header.get("approximation") == "cells":
        has_classes = settings.kind.task is Task.CLASSIFICATION
        outputs = (len(arrays.classes(header)), header["pairwise"]) if has_classes else (0, False)
        return cast(Expansion, CellExpansion.restore(arrays, kernel, support, vectors, *outputs))
    intercept = arrays.floats("intercept", None).astype(np.float64)
    coefficients = arrays.matrix("coefficients", len(support), len(intercept))
    coefficients = sp.csr_array(coefficients, dtype=np.float64)
    if getattr(settings, "is_ball", False):
        square = float(arrays.floats("squared_radius", 1)[0])
        require(square >= 0, "its radius is negative")
        parts = kernel, support, vectors, coefficients, intercept
        return BallExpansion(*parts, squared_radius=square)
    return Expansion(kernel, support, vectors, coefficients, intercept)


def _classifier(
    header: Header, arrays: Checked, expansion: Expansion, settings: KernelSettings
) -> Classifier:
    classes, pairwise = arrays.classes(header), header["pairwise"]
    require(type(pairwise) is bool, "pairwise is neither true nor false")
    k, is_cells = len(classes), isinstance(expansion, CellExpansion)
    outputs = len(cast(CellExpansion, expansion).intercepts if is_cells else expansion.intercept)
    require(is_cells or outputs == output_count(k, pairwise), "its classes do not fit its outputs")
    counts = arrays.integers("support_counts", k, len(expansion.support) + 1)
    require(counts.sum() == len(expansion.support), "its support vectors are miscounted")
    present = arrays.labels("present", k, "b")
    require(present.sum() > 1, "it has fewer than two classes with rows")
    sigmoids = arrays.floats("sigmoids", 2, outputs) if settings.probability else None
    break_ties = bool(settings.break_ties)
    return Classifier(expansion, classes, counts, present, pairwise, break_ties, sigmoids)
