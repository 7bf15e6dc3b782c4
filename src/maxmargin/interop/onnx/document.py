"""A fit as a whole ONNX model: its inputs, its graph, and its file."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

import maxmargin
from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike, replacing
from maxmargin._core.fit import Fit
from maxmargin.interop.onnx.graph import OPSET, Graph
from maxmargin.interop.onnx.outputs import outputs_of

_IR_VERSION, _ML = 8, "ai.onnx.ml"


def write_onnx(fit: Fit, path: PathLike) -> None:
    content = model_of(fit, np.float64).SerializeToString()
    with replacing(path) as file:
        file.write(content)


def model_of(fit: Fit, dtype: Any) -> Any:
    g, columns = Graph(dtype), columns_of(fit)
    if any(column.categories for column in columns):
        elements = [TensorProto.STRING if own.categories else g.element for own in columns]
        inputs = [*map(_declared, (own.name for own in columns), elements)]
        X = g("Concat", *(_features(g, column) for column in columns), axis=1)
    else:
        inputs, X = [_declared("X", g.element, fit.shape[1])], filled(g, "X", columns)
    outputs, taken = [], {each.name for each in inputs}
    for name, tensor, element, width in outputs_of(g, X, fit):
        while name in taken:  # A column has that name.
            name += "_"
        g.nodes.append(helper.make_node("Identity", [tensor], [name]))
        outputs.append(_declared(name, element, width))
    graph = helper.make_graph(g.nodes, fit.settings.kind.estimator, inputs, outputs, g.constants)
    versions = {"": OPSET} | {node.domain: 2 for node in g.nodes if node.domain == _ML}
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid(*pair) for pair in versions.items()],
        ir_version=_IR_VERSION,
        producer_name="maxmargin",
        producer_version=maxmargin.__version__,
    )


def columns_of(fit: Fit) -> Any:
    """Of the table on which it was trained. Each is of numbers or of categories."""
    columns = fit.preparation.columns if fit.preparation else ()
    for column in columns:
        if not (column.is_number or column.categories):
            raise InputError(
                f"ONNX cannot hold the column {column.name!r}, which is of "
                f"{'dates' if column.dates else 'sentences'}. Serve the model file instead."
            )
    return columns


def filled(g: Graph, X: str, columns: Any) -> str:
    """With what training put into empty cells, in place of NaN."""
    has_fill = np.array([column.fill is not None for column in columns])
    if not has_fill.any():
        return X
    is_empty = g("And", g("IsNaN", g("Cast", X, to=TensorProto.FLOAT)), has_fill)
    return g("Where", is_empty, np.array([column.fill or 0.0 for column in columns]), X)


def _features(g: Graph, column: Any) -> str:
    """Text that training did not see has none of the categories."""
    cells = g("Unsqueeze", column.name, [1])
    if not column.categories:
        return filled(g, cells, [column])
    codes = list(range(len(column.categories)))
    options = {"keys_strings": column.categories, "values_int64s": codes, "default_int64": -1}
    return g.floats(g("Equal", g("LabelEncoder", cells, domain=_ML, **options), codes))


def _declared(name: str, element: int, width: int | None = None) -> Any:
    return helper.make_tensor_value_info(name, element, ["rows", *([width] if width else [])])
