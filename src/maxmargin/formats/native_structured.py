"""The part of a model file that holds a structured model."""

from typing import Any

import numpy as np

from maxmargin.formats.archive import Arrays, Header
from maxmargin.formats.checked import Checked, encode_classes, require
from maxmargin.models.linear import LinearModel
from maxmargin.models.structured import ChainModel, CustomModel, MultilabelModel
from maxmargin.structures.multilabel import MOST_ENUMERATED, all_pairs


def encode(model: Any, header: Header, arrays: Arrays) -> None:
    arrays["coef"] = model.coef
    if isinstance(model, CustomModel):
        return
    arrays["intercept"] = model.intercept
    if isinstance(model, MultilabelModel):
        arrays |= {"pairs": model.pairs.ravel(), "links": model.links}
        return
    encode_classes(model.classes, header, arrays)
    if isinstance(model, ChainModel):
        header["vocabulary"] = model.vocabulary
        arrays |= {} if model.transitions is None else {"transitions": model.transitions}


def decode(header: Header, arrays: Checked, settings: Any) -> Any:
    def floats(name: str, *shape: int | None) -> Any:
        return np.array(arrays.floats(name, *shape), np.float64)

    features = header["shape"][1]
    if getattr(settings, "is_custom", False):
        return CustomModel(floats("coef", features))
    intercept = floats("intercept", None)
    count = len(intercept)
    coef = floats("coef", count, features)
    if settings.machine == "multilabel":
        links = floats("links", None)
        pairs = arrays.integers("pairs", 2 * len(links), count).reshape(-1, 2)
        is_full = count <= MOST_ENUMERATED and np.array_equal(pairs, all_pairs(count))
        require(count and (is_full or _is_tree(pairs)), "its labels are linked wrongly")
        return MultilabelModel(coef, intercept, pairs=pairs, links=links)

    classes = arrays.classes(header)
    require(len(classes) == count, "its classes do not fit its outputs")
    if settings.machine == "structured":
        costs = settings.structure.costs
        require(np.shape(costs)[:1] in ((), (count,)), "its costs do not fit its classes")
        return LinearModel(coef, intercept, classes)
    names = header["vocabulary"]
    is_named = names is None or (
        len(names) == len(set(names)) == features and all(type(name) is str for name in names)
    )
    require(is_named, "its vocabulary does not fit its features")
    transitions = floats("transitions", count, count) if settings.transitions else None
    return ChainModel(
        coef, intercept, classes, transitions=transitions, vocabulary=names and tuple(names)
    )


def _is_tree(pairs: Any) -> bool:
    reached = {0}
    for parent, child in pairs.tolist():
        if parent not in reached or child in reached:
            return False
        reached.add(child)
    return True
