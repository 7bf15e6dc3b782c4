"""`to_onnx`. It imports the ONNX packages only when it is called."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from maxmargin._core.errors import InputError
from maxmargin._core.extras import import_extra
from maxmargin._core.public import public
from maxmargin.io.models.estimators import current_fit


@public()
def to_onnx(model: Any, X: Any = None, *, dtype: Any = "float64") -> Any:
    """Convert a fitted model to ONNX, to predict without Python or maxmargin.

    It needs the extra ``onnx``. The graph is made of matrix products and other plain operators.

    Parameters
    ----------
    model : estimator
        A fitted kernel or linear model, `RankSVM`, or a search; or a scikit-learn ``Pipeline`` that
        ends in one. skl2onnx converts a pipeline's other steps.
    X : array-like or data frame, default=None
        Some rows like the training rows, for a pipeline that takes text or picks columns by name.
        A data frame gives the graph an input of shape (n_samples, 1) for each column.
    dtype : {"float64", "float32"}, default="float64"
        Of the input and the arithmetic. In float32 the graph is about twice as fast, and a row
        within rounding of a boundary may change its class.

    Returns
    -------
    onnx.ModelProto
        Its input ``X`` has the shape (n_samples, n_features). Its first output is that of
        ``predict``: ``label``, or in regression and ranking ``prediction``. Then come
        ``probabilities``, if the model has them, and ``scores``, which are the decision values.

    Raises
    ------
    ValueError
        If ONNX cannot hold the model: a callable kernel, ``approximation="cells"``, sequences, sets
        of labels, or more than 2 GB.

    See Also
    --------
    save : Write a model file that maxmargin reads.

    Examples
    --------
    >>> import numpy as np
    >>> from onnxruntime import InferenceSession
    >>> from maxmargin import SVC, to_onnx
    >>> model = SVC(C=10).fit([[0.0], [1.0], [3.0], [4.0]], ["low", "low", "high", "high"])
    >>> session = InferenceSession(to_onnx(model).SerializeToString())
    >>> session.run(None, {"X": np.array([[0.5], [3.5]])})[0].tolist()
    ['low', 'high']
    """
    if dtype not in (np.float32, np.float64, "float32", "float64", float):
        raise InputError(f"dtype must be float32 or float64; got {dtype!r}.")
    while hasattr(model, "best_estimator_"):
        model = model.best_estimator_
    if isinstance(model, Pipeline):
        return _of_pipeline(model, X, np.dtype(dtype))
    fit = current_fit(model, "to_onnx")
    return import_extra("interop.onnx.document", "onnx", "to_onnx").model_of(fit, dtype)


def _of_pipeline(pipeline: Pipeline, X: Any, dtype: np.dtype[Any]) -> Any:
    converters = import_extra("interop.onnx.converters", "onnx", "to_onnx")
    last = pipeline
    while isinstance(last, Pipeline) or hasattr(last, "best_estimator_"):
        last = last[-1] if isinstance(last, Pipeline) else last.best_estimator_
    current_fit(last, "to_onnx")  # It refuses what is not ours, or not fitted.
    if X is None:
        if not hasattr(pipeline, "n_features_in_"):
            raise InputError("This pipeline does not say what it takes. Give to_onnx some rows, X.")
        X = np.empty((1, pipeline.n_features_in_))
    if hasattr(X, "columns"):
        arrays = {str(name): np.asarray(X[name]).reshape(-1, 1) for name in X.columns}
    else:
        arrays = {"X": np.empty((1, X.shape[1])) if sp.issparse(X) else np.asarray(X)}
    return converters.converted(pipeline, arrays, dtype)
