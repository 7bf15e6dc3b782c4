"""The native model format. docs/formats.md specifies it."""

import math
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import normal_matrix
from maxmargin.formats import archive
from maxmargin.formats.archive import Arrays, Header
from maxmargin.kernels.functions import Kernel
from maxmargin.models.expansion import Expansion
from maxmargin.models.machines import Classifier, Model, NoveltyDetector, Regressor
from maxmargin.solvers.dual import Status
from maxmargin.training.result import Fit
from maxmargin.training.settings import CLASSIFIERS, REGRESSORS, Settings, check

VERSION = 1


def write_model(fit: Fit, path: PathLike) -> None:
    if fit.model.expansion.kernel.function is not None:
        raise InputError(
            "A model with a callable kernel cannot be saved, as a model file holds no code. "
            "Use kernel='precomputed', or pickle the estimator."
        )
    archive.write(path, *encode(fit))


def read_model(path: PathLike) -> Fit:
    try:
        return decode(*archive.read(path))
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}.") from error


def encode(fit: Fit) -> tuple[Header, Arrays]:
    """Plain values and arrays. A callable kernel and its samples are left for the caller."""
    model, expansion = fit.model, fit.model.expansion
    kernel = expansion.kernel
    header: Header = {
        "format": "maxmargin",
        "version": VERSION,
        "kind": "kernel",
        "settings": _encode_settings(fit.settings),
        "kernel": {
            "name": kernel.name,
            "gamma": kernel.gamma,
            "degree": kernel.degree,
            "coef0": kernel.coef0,
        },
        "shape": list(fit.shape),
        "statuses": [status.value for status in fit.statuses],
        "feature_names": fit.feature_names,
        "index_base": fit.index_base,
    }
    arrays: Arrays = {
        "support": expansion.support,
        "intercept": expansion.intercept,
        "objectives": fit.objectives,
        "gaps": fit.gaps,
        "steps": fit.steps,
        **_encode_matrix("coefficients", expansion.coefficients),
        **({} if kernel.is_given else _encode_matrix("vectors", expansion.vectors)),
    }
    if isinstance(model, Classifier):
        boxed = model.classes.dtype.kind in "OT"
        header |= {"pairwise": model.pairwise, "classes_are_objects": boxed}
        arrays["classes"] = np.array(model.classes.tolist()) if boxed else model.classes
        arrays |= {"support_counts": model.support_counts, "present": model.present}
        optional = {"class_weights": fit.class_weights, "sigmoids": model.sigmoids}
        arrays |= {name: array for name, array in optional.items() if array is not None}
    return header, arrays


def _encode_matrix(name: str, matrix: Any) -> Arrays:
    if not sp.issparse(matrix):
        return {name: matrix}
    return {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def _encode_settings(settings: Settings) -> Header:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return [[plain(label), plain(weight)] for label, weight in value.items()]
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and math.isinf(value):
            return "inf"
        return value if isinstance(value, str | int | float) else None

    return {field.name: plain(getattr(settings, field.name)) for field in fields(settings)}


def decode(header: Header, arrays: Arrays, function: Any = None, samples: Any = None) -> Fit:
    """The inverse of `encode`. Compiled code trusts its indices, so every one is checked."""
    _require(header.get("format") == "maxmargin", "its header does not say 'maxmargin'")
    version = header.get("version")
    _require(type(version) is int and version >= 1, "its format version is not a number")
    if header["version"] > VERSION:
        raise InputError(
            f"it has format version {version}, from a newer maxmargin; this release reads up to "
            f"version {VERSION}. Upgrade maxmargin"
        )
    if header.get("kind") != "kernel":
        raise InputError(
            f"this release has no models of kind {header.get('kind')!r}. Upgrade maxmargin"
        )
    try:
        return _decode(header, _Checked(arrays), function, samples)
    except _Damaged:
        raise
    except KeyError as error:
        raise _Damaged(f"{error} is missing") from error
    except (TypeError, ValueError, AttributeError, OverflowError, IndexError) as error:
        raise _Damaged(str(error).rstrip(".")) from error


class _Damaged(InputError):
    def __str__(self) -> str:
        return f"the file is damaged: {self.args[0]}"


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise _Damaged(fault)


class _Checked:
    """Hands out arrays of a stated type and shape, in which None is any length."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def _shaped(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        _require(array.dtype.kind in kinds, f"{name} has type {array.dtype}")
        _require(fits, f"{name} has shape {array.shape}, which does not fit the rest")
        return array

    def floats(self, name: str, *shape: int | None, finite: bool = True) -> NDArray[Any]:
        array = self._shaped(name, "f", shape)
        _require(not finite or np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array

    def integers(self, name: str, size: int | None, below: int = 2**63 - 1) -> NDArray[Any]:
        array = self._shaped(name, "iu", (size,))
        _require(((array >= 0) & (array < below)).all(), f"{name} holds a number out of range")
        return array.astype(np.int64)

    def labels(self, name: str, size: int | None, kinds: str = "biufUSMm") -> NDArray[Any]:
        return self._shaped(name, kinds, (size,))

    def matrix(self, name: str, rows: int, columns: int) -> Any:
        if name in self.arrays:
            return normal_matrix(self.floats(name, rows, columns))
        data = self.floats(f"{name}.data", None)
        indices = self.integers(f"{name}.indices", len(data), columns)
        indptr = self.integers(f"{name}.indptr", rows + 1)
        ordered = indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all()
        _require(ordered, f"{name}.indptr does not divide its data into rows")
        index = np.int32 if max(len(data), columns) < 2**31 else np.int64
        parts = (data, indices.astype(index), indptr.astype(index))
        return normal_matrix(sp.csr_array(parts, shape=(rows, columns)))


def _decode(header: Header, arrays: _Checked, function: Any, samples: Any) -> Fit:
    settings = _decode_settings(header["settings"], function)
    shape = tuple(header["shape"])
    _require(all(type(size) is int and 0 < size < 2**63 for size in shape), "its shape is invalid")
    _require(function or len(shape) == 2, "its shape is invalid")
    kernel = _decode_kernel(header["kernel"], function)
    _require(function or kernel.name == settings.kernel, "it names two kernels")
    _require(kernel.name != "precomputed" or shape[0] == shape[1], "its kernel is not square")

    support = arrays.integers("support", None, shape[0])
    intercept = arrays.floats("intercept", None).astype(np.float64)
    outputs = len(intercept)
    expansion = Expansion(
        kernel,
        support,
        samples if kernel.is_given else arrays.matrix("vectors", len(support), shape[1]),
        sp.csr_array(arrays.matrix("coefficients", len(support), outputs), dtype=np.float64),
        intercept,
    )
    model: Model
    class_weights = None
    if settings.machine in CLASSIFIERS:
        model = _decode_classifier(header, arrays, expansion, settings)
        class_weights = arrays.floats("class_weights", len(model.classes))
    else:
        _require(outputs == 1, "it has several outputs but no classes")
        model = (Regressor if settings.machine in REGRESSORS else NoveltyDetector)(expansion)

    names, statuses = header["feature_names"], tuple(map(Status, header["statuses"]))
    listed = isinstance(names, list | tuple) and all(type(name) is str for name in names)
    named = names is None or (listed and len(names) == shape[1])
    _require(named, "its feature names do not fit its features")
    _require(len(statuses) == outputs, "its statuses do not fit its outputs")
    _require(header["index_base"] in (0, 1), "its index base is neither 0 nor 1")
    return Fit(
        model,
        settings,
        shape,
        arrays.floats("objectives", outputs, finite=False),
        arrays.floats("gaps", outputs, finite=False),
        arrays.integers("steps", outputs),
        statuses,
        class_weights,
        None if names is None else tuple(names),
        int(header["index_base"]),
    )


def _decode_settings(plain: Header, function: Any) -> Settings:
    values: Header = {name: math.inf if value == "inf" else value for name, value in plain.items()}
    if isinstance(values["class_weight"], list):
        values["class_weight"] = dict(values["class_weight"])
    return Settings(**values | ({"kernel": function} if function else {}))


def _decode_kernel(plain: Header, function: Any) -> Kernel:
    for name in ("gamma", "degree", "coef0"):
        check(name, plain[name])
    numbers = float(plain["gamma"]), int(plain["degree"]), float(plain["coef0"])
    return Kernel(plain["name"], *numbers, function)


def _decode_classifier(
    header: Header, arrays: _Checked, expansion: Expansion, settings: Settings
) -> Classifier:
    classes, pairwise = arrays.labels("classes", None), header["pairwise"]
    _require(type(pairwise) is bool, "pairwise is neither true nor false")
    k, outputs = len(classes), len(expansion.intercept)
    _require(
        k > 1 and outputs == (k * (k - 1) // 2 if pairwise else k),
        "its classes do not fit its outputs",
    )
    counts = arrays.integers("support_counts", k, len(expansion.support) + 1)
    _require(counts.sum() == len(expansion.support), "its support vectors are miscounted")
    present = arrays.labels("present", k, "b")
    _require(present.sum() > 1, "it has fewer than two classes with rows")
    return Classifier(
        expansion,
        classes.astype(object) if header["classes_are_objects"] else classes,
        counts,
        present,
        pairwise,
        bool(settings.break_ties),
        arrays.floats("sigmoids", 2, outputs) if settings.probability else None,
    )
