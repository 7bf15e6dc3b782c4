"""The record of what is known of a classifier's error, and the same in plain words."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from maxmargin._core.public import PublicClass, public


class Figure(NamedTuple):
    title: str
    value: str
    kind: str
    """ "measure", "estimate" or "bound"."""
    meaning: str


@public("maxmargin.analysis")
@dataclass(frozen=True)
class Generalization(metaclass=PublicClass):
    """Bounds and estimates of a classifier's error, as `generalization` returns them.

    Printing it explains each figure. Errors are fractions of the rows, so a bound of 1 or more
    rules out nothing. A figure that does not apply to the model is None.

    Below, n is the number of rows, R the radius, α a row's dual variable, and ξ its hinge loss. The
    figures about the leave-one-out error are for `SVC`, except with a multiclass hinge loss. They
    assume that γ and the class weights stay fixed when a row is left out.

    Attributes
    ----------
    rows : int
        The number of training rows whose weight is above 0.
    training_error : float
        The fraction of the rows whose margin is 0 or less.
    radius : float
        The radius of the smallest ball that holds the rows, in feature space.
    margin : float
        1 / ‖w‖; the least, if there are several boundaries.
    support_vector_bound : float or None
        The fraction of the rows that are support vectors: an upper bound on the leave-one-out
        error. A `LinearSVC` with two classes has it too.
    xi_alpha_error : float or None
        The ξα bound on the leave-one-out error: the fraction of the rows with ξ + ρ α d²/2 ≥ 1.
        d² is 4R², but at most 2 for the RBF, Laplacian and chi-squared kernels. A support vector
        also counts if the free ones have no room to take over its α.
    xi_alpha_precision, xi_alpha_recall : float or None
        Lower bounds on the leave-one-out precision and recall of ``classes_[1]``, were all those
        rows errors. Only for two classes.
    radius_margin_bound : float or None
        (4R² Σα + Σξ) / n: an upper bound on the leave-one-out error. For a hard margin it is
        4R²‖w‖² / n.
    span_estimate : float or None
        The leave-one-out error, if leaving out a row never changed which other rows are support
        vectors. It is no bound, but usually the closest figure. It is computed for up to 6,000
        free support vectors in a subproblem.
    vc_dimension : int or None
        An upper bound on the VC dimension: min(⌈R²‖w‖²⌉, D) + 1, where D is the dimension of the
        feature space. Only for two classes.
    risk_bound : float or None
        Vapnik's upper bound on the error on new rows. It treats the margin as if it had been
        chosen before seeing the data. Only for two classes.
    rho : float
        The ρ of the ξα figures. Below 2, they are only estimates.
    confidence : float
        The probability with which `risk_bound` holds.

    See Also
    --------
    generalization : Computes these figures.

    References
    ----------
    V. Vapnik (1998). Statistical learning theory.

    T. Joachims (2000). Estimating the generalization performance of an SVM efficiently.

    V. Vapnik and O. Chapelle (2000). Bounds on error expectation for support vector machines.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVC, analysis
    >>> X, y = load_iris(return_X_y=True)
    >>> X, y = X[50:], y[50:]  # the two species that overlap
    >>> bounds = analysis.generalization(SVC(gamma=0.5).fit(X, y), X, y)
    >>> bounds.training_error <= bounds.xi_alpha_error <= bounds.support_vector_bound
    True
    >>> print(bounds)
    Training error: 3.0% (measure)
        The rows on the wrong side of a boundary. New rows usually fare worse.
    ...
    """

    rows: int
    training_error: float
    radius: float
    margin: float
    support_vector_bound: float | None = None
    xi_alpha_error: float | None = None
    xi_alpha_precision: float | None = None
    xi_alpha_recall: float | None = None
    radius_margin_bound: float | None = None
    span_estimate: float | None = None
    vc_dimension: int | None = None
    risk_bound: float | None = None
    rho: float = 2.0
    confidence: float = 0.95

    def findings(self) -> list[Figure]:
        """Each figure that applies to the model, as the text that printing shows.

        Returns
        -------
        list of named tuples
            Each has a `title`, a formatted `value`, a `kind` ("measure", "estimate" or "bound")
            and a `meaning`, in a sentence or two.
        """
        found = []
        for name, (title, kind, meaning) in _EXPLANATIONS.items():
            if (value := getattr(self, name)) is None:
                continue
            if name.startswith("xi_alpha") and self.rho < 2:
                kind, meaning = "estimate", f"With rho={self.rho:g} this is only likely: {meaning}"
            is_share = name not in ("radius", "margin", "vc_dimension")
            is_lower = name.endswith(("precision", "recall"))
            meaning = meaning.format(confidence=f"{100 * self.confidence:g}%")
            if kind == "bound" and is_share and (value <= 0 if is_lower else value >= 1):
                meaning += " Here it is vacuous: it rules out nothing."
            text = f"{value:.1%}" if is_share else f"{value:.5g}"
            found.append(Figure(title, text, kind, meaning))
        return found

    def __str__(self) -> str:
        return "\n".join(
            f"{title}: {value} ({kind})\n{textwrap.indent(textwrap.fill(meaning, 76), '    ')}"
            for title, value, kind, meaning in self.findings()
        )


_LEFT_OUT = "Leave each row out in turn, train on the rest and test on it: "
_EXPLANATIONS = {
    "training_error": (
        "Training error",
        "measure",
        "The rows on the wrong side of a boundary. New rows usually fare worse.",
    ),
    "span_estimate": (
        "Span estimate",
        "estimate",
        _LEFT_OUT + "about this share would be wrong. It is the best guess here at the error on "
        "new rows.",
    ),
    "xi_alpha_error": ("ξα error", "bound", "The leave-one-out error is at most this."),
    "xi_alpha_precision": (
        "ξα precision",
        "bound",
        "Of the left-out rows that get the second class, at least this share belong to it.",
    ),
    "xi_alpha_recall": (
        "ξα recall",
        "bound",
        "Of the left-out rows of the second class, at least this share get it.",
    ),
    "support_vector_bound": (
        "Support vectors",
        "bound",
        "Only these rows can be wrong when left out, so the leave-one-out error is at most this.",
    ),
    "radius": (
        "Radius",
        "measure",
        "All rows fit in a ball of this radius, as the kernel sees them.",
    ),
    "margin": (
        "Margin",
        "measure",
        "Half the width of the band about the boundary. Wide against the radius is good.",
    ),
    "radius_margin_bound": (
        "Radius-margin bound",
        "bound",
        "The leave-one-out error is at most this, by the radius, the margin and the rows in it.",
    ),
    "vc_dimension": (
        "VC dimension",
        "bound",
        "Boundaries with this margin can fit every labelling of at most this many rows.",
    ),
    "risk_bound": (
        "Risk bound",
        "bound",
        "With {confidence} confidence, the error on new rows from the same source is at most this, "
        "had the margin been chosen beforehand.",
    ),
}
