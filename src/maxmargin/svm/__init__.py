"""Kernel machines, and the names of ``sklearn.svm``.

``from maxmargin import svm`` replaces ``from sklearn import svm``. Its names are the same objects
as those in `maxmargin`. Its submodules are private.
"""

from typing import TYPE_CHECKING, Any

import maxmargin

if TYPE_CHECKING:
    from maxmargin.linear.estimators import LinearSVC, LinearSVR, l1_min_c
    from maxmargin.svm.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'maxmargin.svm' has no attribute {name!r}")
    return getattr(maxmargin, name)


def __dir__() -> list[str]:
    return __all__
