"""Pictures of fitted models. Each function draws on `ax`, or on a new figure, and returns the axes.

A model is a maxmargin estimator, a fitted search, or a pipeline that ends in one of those.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        "maxmargin.plot needs Matplotlib, of the extra plot: pip install matplotlib",
        name="matplotlib",
    )

from maxmargin.plot.distribution import margins
from maxmargin.plot.epochs import history
from maxmargin.plot.grid import heat_map
from maxmargin.plot.images import weights
from maxmargin.plot.lines import zero_lines
from maxmargin.plot.regions import boundary
from maxmargin.plot.regression import tube

__all__ = ["boundary", "heat_map", "history", "margins", "tube", "weights", "zero_lines"]
