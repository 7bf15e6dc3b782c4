"""The native model format: what every kind of model has. docs/formats.md specifies it."""

import math
from dataclasses import fields, replace
from typing import IO, Any

import numpy as np

import maxmargin.schedules as schedules
from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin.formats import (
    archive,
    native_kernel,
    native_linear,
    native_preparation,
    native_structured,
)
from maxmargin.formats.archive import Arrays, Header
from maxmargin.formats.checked import Checked, Damaged, require
from maxmargin.solvers.dual import Status
from maxmargin.structures.multiclass import Multiclass
from maxmargin.training.linear_settings import LINEAR_MACHINES
from maxmargin.training.machines import settings_of
from maxmargin.training.result import (
    Fit,
    LinearFit,
    Outcome,
    RankFit,
    StructuredFit,
    TransductiveFit,
)
from maxmargin.training.settings import MACHINES, Settings
from maxmargin.training.structured_settings import STRUCTURED_MACHINES

VERSION = 2
_KINDS: dict[str, Any] = {
    "kernel": Fit,
    "linear": LinearFit,
    "ranking": RankFit,
    "transductive": TransductiveFit,
    "structured": StructuredFit,
}
_KIND_OF = {
    **dict.fromkeys(MACHINES, "kernel"),
    **dict.fromkeys(LINEAR_MACHINES, "linear"),
    **dict.fromkeys(STRUCTURED_MACHINES, "structured"),
    "rank": "ranking",
    "tsvc": "transductive",
}


def write_model(fit: Outcome, path: PathLike) -> None:
    if isinstance(fit, Fit) and fit.model.expansion.kernel.function is not None:
        raise InputError(
            "A model with a callable kernel cannot be saved, as a model file holds no code. "
            "Use kernel='precomputed', or pickle the estimator."
        )
    if getattr(fit.settings, "is_custom", False):
        raise InputError(
            "A model with a structure of your own cannot be saved, as a model file holds no code. "
            "Pickle the estimator, or keep its coef_."
        )
    archive.write(path, *encode(fit))


def read_model(file: IO[bytes], name: str) -> Outcome:
    try:
        return decode(*archive.read(file))
    except InputError as error:
        raise InputError(f"Cannot load {name}: {error}.") from error


def encode(fit: Outcome) -> tuple[Header, Arrays]:
    """Plain values and arrays. The user's code, and a kernel's samples, are left to the caller."""
    header: Header = {
        "format": "maxmargin",
        # A reader of version 1 would skip the preparation, and predict wrongly.
        "version": 2 if fit.preparation else 1,
        "kind": _KIND_OF[fit.settings.machine],
        "settings": _encode_settings(fit.settings),
        "shape": list(fit.shape),
        "statuses": [status.value for status in fit.statuses],
        "feature_names": fit.feature_names,
        "index_base": fit.index_base,
        "is_foreign": fit.is_foreign,
    }
    arrays: Arrays = {"objectives": fit.objectives, "gaps": fit.gaps, "steps": fit.steps}
    if fit.class_weights is not None:
        arrays["class_weights"] = fit.class_weights
    if getattr(fit.model, "precedence", None) is not None:
        arrays["precedence"] = fit.model.precedence
    if fit.preparation:
        native_preparation.encode(fit.preparation, header, arrays)
    if isinstance(fit, TransductiveFit):
        arrays["guesses"] = fit.guesses
    if isinstance(fit, LinearFit):
        native_linear.encode(fit, header, arrays)
    elif isinstance(fit, StructuredFit):
        native_structured.encode(fit.model, header, arrays)
    else:
        native_kernel.encode(fit.model, header, arrays)
    return header, arrays


def _encode_settings(settings: Any) -> Header:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return [[plain(label), plain(weight)] for label, weight in value.items()]
        if isinstance(value, Multiclass):
            return {"costs": value.costs}
        for name in schedules.__all__:
            if isinstance(value, kind := getattr(schedules, name)):
                return {"schedule": name} | {
                    f.name: plain(getattr(value, f.name)) for f in fields(kind)
                }
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and math.isinf(value):
            return "inf"
        return value if isinstance(value, str | int | float) else None

    values = {field.name: plain(getattr(settings, field.name)) for field in fields(settings)}
    values.pop("checkpoint", None)  # It is of one run on one machine.
    if isinstance(settings, Settings) and settings.fit_intercept:
        del values["fit_intercept"]  # So that older releases read the file too.
    return {"machine": settings.machine} | values


def decode(header: Header, arrays: Arrays, function: Any = None, samples: Any = None) -> Outcome:
    """The inverse of `encode`. Compiled code trusts its indices, so every one is checked."""
    require(header.get("format") == "maxmargin", "its header does not say 'maxmargin'")
    version = header.get("version")
    require(type(version) is int and version >= 1, "its format version is not a number")
    if header["version"] > VERSION:
        raise InputError(
            f"it has format version {version}, from a newer maxmargin; this release reads up to "
            f"version {VERSION}. Upgrade maxmargin"
        )
    if header.get("kind") not in tuple(_KINDS):
        raise InputError(
            f"this release has no models of kind {header.get('kind')!r}. Upgrade maxmargin"
        )
    try:
        return _decode(header, Checked(arrays), function, samples)
    except Damaged:
        raise
    except KeyError as error:
        raise Damaged(f"{error} is missing") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise Damaged(str(error).rstrip(".")) from error


def _decode(header: Header, arrays: Checked, function: Any, samples: Any) -> Outcome:
    settings, shape = _decode_settings(header["settings"], function), tuple(header["shape"])
    require(all(type(size) is int and 0 < size < 2**63 for size in shape), "its shape is invalid")
    require(function or len(shape) == 2, "its shape is invalid")
    require(_KIND_OF[settings.machine] == header["kind"], "it names two kinds")
    model: Any
    extra: dict[str, Any] = {}
    if isinstance(settings, Settings):
        model, problems = native_kernel.decode(header, arrays, settings, function, samples)
        if settings.machine == "tsvc":
            require(len(model.classes) == 2, "it has more than two classes")
            extra = {"guesses": arrays.integers("guesses", None, 2)}
    elif header["kind"] == "structured":
        model, problems = native_structured.decode(header, arrays, settings), 1
    else:
        model, problems = native_linear.decode(header, arrays, settings)
        extra = {"history": native_linear.decode_history(arrays)}

    names, statuses = header["feature_names"], tuple(map(Status, header["statuses"]))
    listed = isinstance(names, list | tuple) and all(type(name) is str for name in names)
    named = names is None or (listed and len(names) == shape[1])
    require(named, "its feature names do not fit its features")
    require(len(statuses) == problems, "its statuses do not fit its outputs")
    require(header["index_base"] in (0, 1), "its index base is neither 0 nor 1")
    classes = getattr(model, "classes", None)
    if "precedence" in arrays.arrays:
        precedence = arrays.integers("precedence", len(model.classes), len(model.classes))
        require(len(set(precedence)) == len(precedence), "its order of classes repeats one")
        model = replace(model, precedence=precedence)
    fit: Outcome = _KINDS[header["kind"]](
        model,
        settings,
        shape,
        arrays.floats("objectives", problems, finite=False),
        arrays.floats("gaps", problems, finite=False),
        arrays.integers("steps", problems),
        statuses,
        None if classes is None else arrays.floats("class_weights", len(classes)),
        None if names is None else tuple(names),
        int(header["index_base"]),
        header.get("is_foreign") is True,
        native_preparation.decode(header, arrays) if header["version"] > 1 else None,
        **extra,
    )
    return fit


def _decode_settings(plain: Header, function: Any) -> Any:
    values: Header = {name: math.inf if value == "inf" else value for name, value in plain.items()}
    if isinstance(values.get("class_weight"), list):
        values["class_weight"] = dict(values["class_weight"])
    if isinstance(values.get("learning_rate"), dict):
        numbers = dict(values["learning_rate"])
        name = numbers.pop("schedule")
        require(name in schedules.__all__, "its schedule is unknown")
        values["learning_rate"] = getattr(schedules, name)(**numbers)
    if isinstance(values.get("structure"), dict):
        values["structure"] = Multiclass(**values["structure"])
    if function is not None:
        values["structure" if "structure" in values else "kernel"] = function
    return settings_of(**values)
