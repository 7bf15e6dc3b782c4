"""Reading and writing a model in any format."""

import io
from typing import Any

from maxmargin._core import model_file as native
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.files import PathLike
from maxmargin._core.fit import Fit
from maxmargin.io import liblinear_model, libsvm_model, svmlight_model, svmstruct_model
from maxmargin.io.foreign import ModelText
from maxmargin.io.streams import Source, open_source, write_lines
from maxmargin.svm.model import KernelFit

FORMATS: dict[str, Any] = {
    "libsvm": libsvm_model,
    "liblinear": liblinear_model,
    "svmlight": svmlight_model,
    "svmrank": svmlight_model,
    "svmstruct": svmstruct_model,
}
_STARTS = {
    "svm_type": "libsvm",
    "solver_type": "liblinear",
    "SVM-light Version": "svmlight",
    "SVM-multiclass Version": "svmstruct",
    "SVM-HMM Version": "svmstruct",
}
_HOMES = {
    "rank": ("svmrank", "svmlight"),
    "structured": ("svmstruct",),
    "sequence": ("svmstruct",),
    "multilabel": (),
}
"""The only old formats that hold these machines."""


def format_of(source: Source) -> str | None:
    """None if it is no model."""
    if source.head.startswith(b"PK\x03\x04") and b"header.json" in source.head:
        return "native"
    first = "".join(source.first_lines()[:1])
    return next((name for start, name in _STARTS.items() if first.startswith(start + " ")), None)


def read_model(path: PathLike) -> Fit:
    with open_source(path) as source:
        return read_source(source)


def read_source(source: Source) -> Fit:
    name = format_of(source)
    try:
        if name not in FORMATS:
            content = b"".join(source.blocks()) if source.head.startswith(b"PK") else source.head
            return native.read_model(io.BytesIO(content), source.name)
        fit: Fit = FORMATS[name].read(ModelText(source))
    except SettingError as error:
        raise InputError(f"Cannot load {source.name}: {error}") from error
    return fit


def usual_format(fit: Fit) -> str:
    """Among the old tools'."""
    homes = _HOMES.get(fit.settings.kind.name) or (
        "libsvm" if isinstance(fit, KernelFit) else "liblinear",
    )
    return homes[0]


def write_model(fit: Fit, path: PathLike, name: str = "native") -> None:
    homes = ("native", *_HOMES.get(fit.settings.kind.name, FORMATS))
    if name not in homes:
        raise InputError(
            f"The {name} format cannot hold a {fit.settings.kind.name} model. "
            f"Use {' or '.join(homes)}."
        )
    if name == "native":
        native.write_model(fit, path)
    elif name == "svmrank":
        write_lines(path, svmlight_model.lines(fit, for_svmrank=True))
    else:
        write_lines(path, FORMATS[name].lines(fit))
