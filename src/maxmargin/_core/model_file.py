"""The model file: the part that every kind of model has. docs/formats.md specifies it."""

from dataclasses import replace
from typing import IO, Any

from maxmargin._core import archive
from maxmargin._core.archive import Arrays, Checked, Damaged, Header, require
from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.fit import Fit
from maxmargin._core.parameters import Settings
from maxmargin._core.registry import kinds, load
from maxmargin._core.stopping import Status

VERSION = 3


def write_model(fit: Fit, path: PathLike) -> None:
    fit.require_storable()
    archive.write(path, *encode(fit))


def read_model(file: IO[bytes], name: str) -> Fit:
    try:
        return decode(*archive.read(file))
    except InputError as error:
        raise InputError(f"Cannot load {name}: {error}.") from error


def encode(fit: Fit) -> tuple[Header, Arrays]:
    """Plain values and arrays. `Fit.user_objects` are left to the caller."""
    header: Header = {
        "format": "maxmargin",
        "version": _least_version(fit),
        "kind": fit.section,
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
        fit.preparation.store(header, arrays)
    fit.store(header, arrays)
    return header, arrays


def _least_version(fit: Fit) -> int:
    """A reader of version 1 would skip a preparation, and predict wrongly."""
    return max(fit.least_version, fit.preparation.version if fit.preparation else 1)


def _encode_settings(settings: Settings) -> Header:
    values = {"machine": settings.kind.name}
    for name, value in vars(settings).items():
        declared = settings.parameters[name]
        is_wanted = declared.stored == "if_changed" and value != declared.default
        if declared.stored == "always" or is_wanted:
            values[name] = declared.encode(value)
    return values


def decode(header: Header, arrays: Arrays, *user_objects: Any) -> Fit:
    """The inverse of `encode`. Compiled code trusts its indices, so every one is checked."""
    require(header.get("format") == "maxmargin", "its header does not say 'maxmargin'")
    version = header.get("version")
    require(type(version) is int and version >= 1, "its format version is not a number")
    if header["version"] > VERSION:
        raise InputError(
            f"it has format version {version}, from a newer maxmargin; this release reads up to "
            f"version {VERSION}. Upgrade maxmargin"
        )
    stated = header.get("settings")
    name = stated.get("machine") if isinstance(stated, dict) else None
    found = next((settings for settings in kinds() if settings.kind.name == name), None)
    if found is None or load(found.kind.fit).section != header.get("kind"):
        if all(load(settings.kind.fit).section != header.get("kind") for settings in kinds()):
            raise InputError(
                f"this release has no models of kind {header.get('kind')!r}. Upgrade maxmargin"
            )
        raise Damaged("it names two kinds" if found else f"its machine {name!r} is unknown")
    try:
        return _decode(found, header, Checked(arrays), *user_objects)
    except Damaged:
        raise
    except KeyError as error:
        raise Damaged(f"{error} is missing") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise Damaged(str(error).rstrip(".")) from error


def _decode(declared: type[Settings], header: Header, arrays: Checked, *user_objects: Any) -> Fit:
    fit_class: type[Fit] = load(declared.kind.fit)
    values = {
        name: declared.parameters[name].decode(value) if name in declared.parameters else value
        for name, value in header["settings"].items()
        if name != "machine"
    }
    if has_code := user_objects and user_objects[0] is not None:
        values[fit_class.code_parameter] = user_objects[0]
    settings, shape = declared(**values), tuple(header["shape"])
    require(all(type(size) is int and 0 < size < 2**63 for size in shape), "its shape is invalid")
    require(has_code or len(shape) == 2, "its shape is invalid")
    model, problems, others = fit_class.restore(header, arrays, settings, *user_objects)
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
    if header["version"] == 2 or (header["version"] > 2 and "table" in header):
        others["preparation"] = load("io.data.preparation.Preparation").restore(header, arrays)
    return fit_class(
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
        **others,
    )
