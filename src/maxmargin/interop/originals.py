"""scikit-learn's own classes, whether or not it is patched."""

from importlib import import_module
from typing import Any

MODULES = {
    **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), "sklearn.svm"),
    **dict.fromkeys(("LinearSVC", "LinearSVR"), "sklearn.svm"),
    "LogisticRegression": "sklearn.linear_model",
}
"""The classes that both libraries have, and where scikit-learn keeps each."""


def original_class(name: str) -> Any:
    """A patch, ours or another library's, puts a subclass in its place."""
    current = getattr(import_module(MODULES[name]), name)
    return next(cls for cls in reversed(current.__mro__) if cls.__name__ == name and _is_own(cls))


def _is_own(cls: type) -> bool:
    return cls.__module__.startswith("sklearn.")
