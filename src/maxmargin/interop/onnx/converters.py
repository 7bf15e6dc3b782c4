"""Our estimators as steps that skl2onnx converts. Importing this file registers them."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common import data_types
from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

import maxmargin
from maxmargin._core.errors import InputError
from maxmargin._core.registry import kinds
from maxmargin.interop.onnx.document import filled
from maxmargin.interop.onnx.graph import OPSET, Graph
from maxmargin.interop.onnx.outputs import Output, outputs_of
from maxmargin.io.models.estimators import current_fit

_TYPES = {
    TensorProto.FLOAT: data_types.FloatTensorType,
    TensorProto.DOUBLE: data_types.DoubleTensorType,
    TensorProto.INT64: data_types.Int64TensorType,
    TensorProto.BOOL: data_types.BooleanTensorType,
    TensorProto.STRING: data_types.StringTensorType,
}
_LEAST_OPSET = 13


def converted(pipeline: Any, samples: dict[str, Any], dtype: np.dtype[Any]) -> Any:
    """`samples` has some values of each input."""
    number, inputs = _TYPES[helper.np_dtype_to_tensor_dtype(dtype)], []
    for name, own in samples.items():
        kind = number if own.dtype.kind in "biuf" else data_types.StringTensorType
        inputs.append((name, kind([None, *own.shape[1:]])))
    try:
        model = convert_sklearn(pipeline, "Pipeline", inputs)
    except InputError:
        raise
    except (MissingConverter, MissingShapeCalculator) as error:
        step = re.search(r"<class '([\w.]+)'>", str(error))
        raise InputError(f"skl2onnx cannot convert {step[1] if step else 'a step'}.") from error
    except (RuntimeError, NotImplementedError, TypeError) as error:
        advice = "" if len(samples) > 1 else " If it picks columns by name, give to_onnx a frame X."
        raise InputError(f"skl2onnx cannot convert this pipeline: {error}{advice}") from error
    for node in model.graph.node:  # Few containers have the default locale, en_US.UTF-8.
        if node.op_type == "StringNormalizer" and "locale" not in (a.name for a in node.attribute):
            node.attribute.append(helper.make_attribute("locale", "C.UTF-8"))
    return model


def hook(model: Any, name: str) -> Callable[..., Any]:
    """What skl2onnx asks of a class that it does not know, as its first conversion starts."""
    if name == "onnx_parser":
        return partial(_variables, model)
    return _convert if name == "onnx_converter" else _set_shapes


def _built(
    model: Any, inputs: list[Any], unique: Callable[[str], str] | None = None
) -> tuple[Graph, list[Output]]:
    """The graph works in the precision of its input."""
    is_single = all(isinstance(each.type, data_types.FloatTensorType) for each in inputs)
    g, fit = Graph(np.float32 if is_single else np.float64, unique), current_fit(model, "to_onnx")
    columns = fit.preparation.columns if fit.preparation else ()
    if any(column.categories for column in columns):
        raise InputError("A model that reads text columns cannot be a step. Give to_onnx it alone.")
    X = g("Concat", *(g.floats(each.full_name) for each in inputs), axis=1)
    return g, outputs_of(g, filled(g, X, columns), fit)


def _type_of(output: Output) -> Any:
    return _TYPES[output.element]([None, *([output.width] if output.width else [])])


def _variables(model: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    return [scope.declare_local_variable(o.name, _type_of(o)) for o in _built(model, inputs)[1]]


def _set_shapes(operator: Any) -> None:
    """The types of the inputs may have become known only now."""
    outputs = _built(operator.raw_operator, operator.inputs)[1]
    for variable, output in zip(operator.outputs, outputs, strict=True):
        variable.type = _type_of(output)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if (version := min(container.target_opset, OPSET)) < _LEAST_OPSET:
        raise InputError(f"maxmargin's models need a target_opset of {_LEAST_OPSET} or more.")
    g, outputs = _built(operator.raw_operator, operator.inputs, scope.get_unique_variable_name)
    for variable, output in zip(operator.outputs, outputs, strict=True):
        g.nodes.append(helper.make_node("Identity", [output.tensor], [variable.full_name]))
    container.initializers.extend(g.constants)
    for node in g.nodes:
        options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        name = scope.get_unique_operator_name(node.op_type)
        container.add_node(
            node.op_type, [*node.input], [*node.output], op_version=version, name=name, **options
        )


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.extend(_variables(model, scope, inputs))
    return list(operator.outputs)


def _alias(estimator: type) -> str:
    return f"Maxmargin{estimator.__name__}"


for _name in (*(each.kind.estimator for each in kinds()), "SVCCV", "SVRCV"):
    _class = getattr(maxmargin, _name)
    _options = {"zipmap": [False], "nocl": [False]}
    update_registered_converter(
        _class, _alias(_class), _set_shapes, _convert, parser=_parse, options=_options
    )
