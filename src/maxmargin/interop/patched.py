"""The classes that the patch puts under scikit-learn's names.

Each derives from our estimator and from scikit-learn's, so that `isinstance` holds for a library
that imported the original. It behaves as ours, unless its last fit fell back to the original.
"""

import contextlib
import functools
import inspect
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import get_tags

import maxmargin
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.estimator import arguments_of, constructor_of
from maxmargin._core.parameters import Parameter, Rule, as_argument
from maxmargin._core.public import PublicClass
from maxmargin.interop.originals import original_class

FALLBACK = "_fell_back"
"""An instance has this attribute while scikit-learn's code holds its model."""
_UNCHECKED = Rule(lambda value: True, "anything")
_PRIVATE = (
    "_dual_coef_", "_intercept_", "_n_support", "_probA", "_probB", "_sparse",
    "_effective_probability",
)  # fmt: skip
_CLASSES: dict[str, Any] = {}
_LOCK = threading.RLock()


class _PatchedClass(PublicClass):
    """To a library that was imported after the patch, a plain model of either library is an
    instance too. A user's subclass admits only its own instances, as usual."""

    # Not in `__subclasscheck__`: an abstract base asks its subclasses, so each library's class
    # would then admit the other's models.
    def __instancecheck__(cls, instance: Any) -> bool:
        admitted = cls.__bases__ if cls is _CLASSES.get(cls.__name__) else (cls,)
        return any(each in type(instance).__mro__ for each in admitted)


class _Either:
    """An attribute of our class or, after a fallback, of scikit-learn's."""

    def __init__(self, name: str, ours: type, original: type) -> None:
        self._name, self._ours, self._original = name, ours, original

    def __get__(self, instance: Any, owner: type) -> Any:
        fell_back = instance is not None and FALLBACK in vars(instance)
        for cls in (self._original if fell_back else self._ours).__mro__:
            if self._name in vars(cls):
                found = vars(cls)[self._name]
                return found.__get__(instance, owner) if hasattr(found, "__get__") else found
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


def patched_class(name: str) -> Any:
    ours, original = getattr(maxmargin, name), original_class(name)
    with _LOCK:  # The import of the original may have made the class.
        if name not in _CLASSES:
            _CLASSES[name] = _PatchedClass(name, (ours, original), _members(ours, original))
        return _CLASSES[name]


def _members(ours: Any, original: Any) -> dict[str, Any]:
    shared = set(ours.__mro__) & set(original.__mro__)
    names = {name for cls in {*ours.__mro__, *original.__mro__} - shared for name in vars(cls)}
    # scikit-learn makes the methods of metadata routing anew for each class.
    names = {name for name in names if name[0] != "_" and not name.endswith("_request")}
    names = (names - {"set_callbacks"}) | {"_gamma", "__sklearn_is_fitted__"}
    return {name: _Either(name, ours, original) for name in names} | {
        "__module__": "maxmargin.interop",
        "__doc__": ours.__doc__,
        "__init__": _constructor(ours, original),
        "fit": _fit(ours, original),
        "__getattr__": _private_attribute(ours),
    }


def _constructor(ours: Any, original: Any) -> Callable[..., None]:
    """It takes scikit-learn's arguments with their defaults, and then those that only we have."""
    theirs = inspect.signature(original).parameters
    parameters = {name: Parameter(each.default, _UNCHECKED, "") for name, each in theirs.items()}
    positional = [name for name, each in theirs.items() if each.kind is not each.KEYWORD_ONLY]
    only_ours = {k: v for k, v in arguments_of(ours._settings_class).items() if k not in theirs}
    return constructor_of(ours.__name__, parameters | only_ours, *positional)


def _private_attribute(ours: Any) -> Callable[..., Any]:
    """Libraries that export or explain an SVM read its private attributes too."""

    def __getattr__(self: Any, name: str) -> Any:
        if name in _PRIVATE and "support_" in vars(self) and "_fit" in vars(self):
            with contextlib.suppress(InputError):
                return getattr(maxmargin.to_sklearn(ours._of(self._fit)), name)
        return getattr(ours, "__getattr__", object.__getattribute__)(self, name)

    return __getattr__


def _fit(ours: Any, original: Any) -> Callable[..., Any]:
    defaults = {name: each.default for name, each in inspect.signature(original).parameters.items()}
    lacking = {name: defaults[name] for name in defaults if name not in ours._argument_names}

    @functools.wraps(ours.fit)
    def fit(self: Any, X: Any, *others: Any, **options: Any) -> Any:
        obstacle = _obstacle(self, lacking, X)
        plain = obstacle and _as_original(self, original, defaults)
        if obstacle and not plain:
            raise SettingError(obstacle)
        if bool(obstacle) != (FALLBACK in vars(self)):
            _forget_model(self)
        if not plain:
            return ours.fit(self, X, *others, **options)
        note = f"scikit-learn's own {ours.__name__} fits this model, as maxmargin's cannot."
        warnings.warn(f"{note} {obstacle}", stacklevel=2)
        vars(self).update(vars(plain) | vars(self) | {FALLBACK: True})
        return original.fit(self, X, *others, **options)

    return fit


def _obstacle(model: Any, lacking: dict[str, Any], X: Any) -> str:
    """Why we cannot fit this model, or ""."""
    for name, default in lacking.items():
        if (value := getattr(model, name, default)) is not default and value != default:
            return f"maxmargin does not take {as_argument(name, value)}."
    if getattr(model, "_skl_callbacks", None):
        return "maxmargin does not take callbacks."
    is_other_array = hasattr(X, "__dlpack__") and not isinstance(X, np.ndarray)
    if is_other_array and get_config()["array_api_dispatch"] and get_tags(model).array_api_support:
        return "maxmargin does not take array_api_dispatch=True."
    try:
        model._settings()
    except SettingError as error:
        return str(error)
    return ""


def _as_original(model: Any, original: Any, defaults: dict[str, Any]) -> Any:
    """scikit-learn's estimator with the same arguments, or None if it cannot take them either."""
    for name, declared in arguments_of(model._settings_class).items():
        is_set = getattr(model, name, declared.default) != declared.default
        if is_set and name not in defaults and declared.changes_optimum:
            return None
    plain = original(**{name: getattr(model, name, defaults[name]) for name in defaults})
    try:
        plain._validate_params()
    except ValueError:
        return None
    return plain


def _forget_model(model: Any) -> None:
    """Neither library's code should meet the attributes that the other's fit has left."""
    for name in [*vars(model)]:
        is_fitted = name.endswith("_") and not name.startswith("__")
        if is_fitted or name in ("_fit", "_gamma", FALLBACK):
            del vars(model)[name]
