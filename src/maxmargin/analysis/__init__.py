"""Margins, and estimates of how well a model does on rows that it has not seen."""

from maxmargin.analysis.public import (
    functional_margin,
    generalization,
    geometric_margin,
    leave_one_out,
)
from maxmargin.analysis.summary import Generalization

__all__ = [
    "Generalization",
    "functional_margin",
    "generalization",
    "geometric_margin",
    "leave_one_out",
]
