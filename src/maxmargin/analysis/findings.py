"""The record of what is known of a classifier's error, and the same in plain words."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from maxmargin._core.public import PublicClass, public


class Finding(NamedTuple):
    title: str
    value: str
    kind: str
    """ "measure", "estimate" or "bound"."""
    meaning: str


@public("maxmargin.analysis")
@dataclass(frozen=True)
class Generalization(metaclass=PublicClass):
    """Errors are shares of the rows. A bound above 1 says nothing; None does not apply."""

    rows: int
    training_error: float
    """The share whose margin is not positive."""
    radius: float
    """Of the smallest ball that holds the rows, in feature space."""
    margin: float
    """1 / ‖w‖; the least, if there are several boundaries."""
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

    def findings(self) -> list[Finding]:
        """Each figure that applies, as text."""
        found = []
        for name, (title, kind, meaning) in _WORDS.items():
            if (value := getattr(self, name)) is None:
                continue
            if name.startswith("xi_alpha") and self.rho < 2:
                kind, meaning = "estimate", f"With rho={self.rho:g} this is only likely: {meaning}"
            is_share = name not in ("radius", "margin", "vc_dimension")
            is_lower = name.endswith(("precision", "recall"))
            meaning = meaning.format(confidence=f"{100 * self.confidence:g}%")
            if kind == "bound" and is_share and (value <= 0 if is_lower else value >= 1):
                meaning += " Here it is vacuous: it rules out nothing."
            found.append(
                Finding(title, f"{value:.1%}" if is_share else f"{value:.5g}", kind, meaning)
            )
        return found

    def __str__(self) -> str:
        return "\n".join(
            f"{title}: {value} ({kind})\n{textwrap.indent(textwrap.fill(meaning, 76), '    ')}"
            for title, value, kind, meaning in self.findings()
        )


_LEFT_OUT = "Leave each row out in turn, train on the rest and test on it: "
_WORDS = {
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
