"""Putting our estimators under scikit-learn's names, and taking them out again.

A module that is not imported yet is patched as it is imported. So patching loads nothing, and a
script can still set the variables that NumPy reads at its start.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from maxmargin._core.public import public
from maxmargin.interop.originals import MODULES

STARTUP = os.path.join(os.path.dirname(__file__), "startup")
"""With this folder on PYTHONPATH, Python starts patched."""

_NAMES = {home: [name for name in MODULES if MODULES[name] == home] for home in MODULES.values()}
_NAMES["sklearn.calibration"] = ["LinearSVC"]  # the default estimator of CalibratedClassifierCV
_TARGETS = (*_NAMES, "joblib")
_UNDO: list[Callable[[], None]] = []


@public()
def patch_sklearn() -> None:
    """Put maxmargin's estimators under scikit-learn's names.

    Afterwards, ``sklearn.svm`` gives our `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`,
    `LinearSVC` and `LinearSVR`, and ``sklearn.linear_model`` gives our `LogisticRegression`. The
    same holds in joblib's worker processes. A second call does nothing.

    Call it before the imports that it should affect: a name that was imported earlier stays
    scikit-learn's class.

    See Also
    --------
    unpatch_sklearn : Undo it.
    from_sklearn : Convert a model that scikit-learn has already fitted.

    Notes
    -----
    Each class is a subclass of both libraries' estimators, and takes the arguments of both. If
    only scikit-learn accepts an argument or its value, scikit-learn's code fits that model, and a
    warning says so.

    Examples
    --------
    >>> from maxmargin import patch_sklearn, unpatch_sklearn
    >>> patch_sklearn()
    >>> from sklearn.svm import SVC
    >>> SVC().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]).converged_
    True
    >>> unpatch_sklearn()
    """
    if _FINDER in sys.meta_path:
        return
    sys.meta_path.insert(0, _FINDER)
    for name in [name for name in _TARGETS if name in sys.modules]:
        _patch(sys.modules[name])


@public()
def unpatch_sklearn() -> None:
    """Put scikit-learn's own estimators back under their names.

    Models that were made under the patch keep working, and so do classes that were imported under
    it. Without a patch, this does nothing.

    See Also
    --------
    patch_sklearn : What this undoes.

    Examples
    --------
    >>> from sklearn import svm
    >>> from maxmargin import patch_sklearn, unpatch_sklearn
    >>> original = svm.SVC
    >>> patch_sklearn()
    >>> unpatch_sklearn()
    >>> svm.SVC is original
    True
    """
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    while _UNDO:
        _UNDO.pop()()
    if STARTUP in (folders := os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        os.environ["PYTHONPATH"] = os.pathsep.join(each for each in folders if each != STARTUP)


def _patch(module: ModuleType) -> None:
    if module.__name__ == "joblib":
        from maxmargin.interop.workers import patch_workers

        _UNDO.append(patch_workers())
        return
    from maxmargin.interop.patched import patched_class

    for name in _NAMES[module.__name__]:
        patched, former = patched_class(name), getattr(module, name)
        # A module that was imported under the patch has never held the original.
        former = patched.__bases__[-1] if former is patched else former
        _UNDO.append(partial(setattr, module, name, former))
        setattr(module, name, patched)


class _Finder:
    """An import hook. It finds a module as Python would, and patches it once it has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _TARGETS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                loader: Any = _Loader(spec.loader)
                spec.loader = spec.loader and loader
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if _FINDER in sys.meta_path:
            _patch(module)


_FINDER = _Finder()
