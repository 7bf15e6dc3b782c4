"""The parameters of a grid search: its own, and those that it takes from the model it tunes."""

from collections.abc import Sequence
from typing import Any

from maxmargin._core.parameters import (
    COUNT,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    Parameter,
    Rule,
    among,
    plain,
)


def _axis(*words: str, number: Rule = POSITIVE, bound: str = " above 0") -> Rule:
    """Of one axis of the grid. Its values are numbers, or these words."""

    def accepts(given: Any) -> bool:
        is_sequence = isinstance(given, Sequence) and not isinstance(given, str | bytes)
        if not is_sequence and len(getattr(given, "shape", ())) != 1:
            return given is None or COUNT.accepts(given)
        values = [plain(value) for value in given]
        return bool(values) and all(among(v, *words) or number.accepts(v) for v in values)

    return Rule(accepts, f"None, a count, or a list of finite numbers{bound}")


_LEFT_TO_SCIKIT_LEARN = Rule(lambda value: True, "what GridSearchCV takes")

_REFIT = Rule(
    lambda v: FLAG.accepts(v) or isinstance(v, str) or callable(v),
    "True or False, the name of a scorer, or a function",
)

SEARCH_PARAMETERS = {
    "Cs": Parameter(None, _axis(), "the values of C to try, or their number"),
    "gammas": Parameter(None, _axis("scale", "auto"), "the values of gamma, or their number"),
    "cv": Parameter(5, _LEFT_TO_SCIKIT_LEARN, "the folds, or their number"),
    "scoring": Parameter(None, _LEFT_TO_SCIKIT_LEARN, "the score to maximise"),
    "refit": Parameter(True, _REFIT, "fit the best point to all rows"),
}
EPSILONS = Parameter(
    None, _axis(number=NOT_NEGATIVE, bound=", 0 or more"), "the values of epsilon, or their number"
)
"""Of a search whose model has an ε."""

NOT_OF_A_SEARCH = ("C", "gamma", "shrinking", "warm_start")
"""The model's parameters that a search does not take. It takes all the others."""
