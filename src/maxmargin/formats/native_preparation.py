"""The part of a model file that holds the steps from a table's columns to the features."""

import math
from typing import Any

from maxmargin.formats.archive import Arrays, Header
from maxmargin.formats.checked import Checked, require
from maxmargin.formats.preparation import Column, Preparation


def encode(steps: Preparation, header: Header, arrays: Arrays) -> None:
    header["table"] = {
        "columns": [column._asdict() for column in steps.columns],
        "label": steps.label and steps.label._asdict(),
        "width": steps.width,
        "has_header": steps.has_header,
    }
    scaling = {"shift": steps.shift, "scale": steps.scale}
    arrays |= {name: array for name, array in scaling.items() if array is not None}


def decode(header: Header, arrays: Checked) -> Preparation:
    table, features = header["table"], header["shape"][1]
    require(type(table["width"]) is int, "its table has no width")

    def column(plain: Any) -> Column:
        name, place, fill, categories = (plain[key] for key in Column._fields)
        is_text = categories is None or (
            len(categories) and all(type(c) is str for c in categories)
        )
        is_placed = type(name) is str and type(place) is int and 0 <= place < table["width"]
        require(
            is_placed and is_text and math.isfinite(fill or 0), "a column of its table is invalid"
        )
        return Column(name, place, fill, categories and tuple(categories))

    shift, scale = (
        arrays.floats(name, features) if name in arrays.arrays else None
        for name in ("shift", "scale")
    )
    require(scale is None or (scale > 0).all(), "its scale is not positive")
    columns = tuple(map(column, table["columns"]))
    label = column(table["label"]) if table["label"] else None
    steps = Preparation(columns, label, table["width"], bool(table["has_header"]), shift, scale)
    require(
        not columns or len(steps.feature_names) == features, "its columns do not fit its features"
    )
    return steps
