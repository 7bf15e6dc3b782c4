"""The parameters of a grid search: its own, and those that it takes from the model it tunes."""

from collections.abc import Sequence
from typing import Any

from maxmargin._core.parameters import COUNT, FLAG, POSITIVE, Parameter, Rule, among, plain


def _axis(*words: str) -> Rule:
    """Of one axis of the grid. Its values are numbers above 0, or these words."""

    def accepts(given: Any) -> bool:
        is_sequence = isinstance(given, Sequence) and not isinstance(given, str | bytes)
        if not is_sequence and len(getattr(given, "shape", ())) != 1:
            return given is None or COUNT.accepts(given)
        values = [plain(value) for value in given]
        return bool(values) and all(among(v, *words) or POSITIVE.accepts(v) for v in values)

    return Rule(accepts, "None, a count, or a list of finite numbers above 0")


_LEFT_TO_SCIKIT_LEARN = Rule(lambda value: True, "what GridSearchCV takes")

SEARCH_PARAMETERS = {
    "Cs": Parameter(None, _axis(), "the values of C to try, or their number"),
    "gammas": Parameter(None, _axis("scale", "auto"), "the values of gamma, or their number"),
    "cv": Parameter(5, _LEFT_TO_SCIKIT_LEARN, "the folds, or their number"),
    "scoring": Parameter(None, _LEFT_TO_SCIKIT_LEARN, "the score to maximise"),
    "refit": Parameter(True, FLAG, "fit the best point to all rows", annotation=bool),
}

NOT_OF_A_SEARCH = ("C", "gamma", "shrinking", "warm_start")
"""The model's parameters that a search does not take. It takes all the others."""
