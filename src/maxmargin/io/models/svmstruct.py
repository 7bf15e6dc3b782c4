"""The model files of SVMmulticlass and SVMhmm: a header, and all weights as one sparse vector.

With classes c from 1 to K and features j from 1 to D, SVMmulticlass numbers a weight (c − 1)·D + j.
SVMhmm numbers the transition a → b as a·K + b, and an emission B + c·D + j, where B is K² + K + 1;
or K + 1 without transitions.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats, require_room
from maxmargin.io.data.sparse_text import pair_texts
from maxmargin.io.data.spelling import unpadded
from maxmargin.io.models.shared import ModelText, imported, require_plain
from maxmargin.io.models.svmlight import KERNEL_KEYS, LAST_LINES, kernel_lines
from maxmargin.kernels.functions import Linear
from maxmargin.linear.model import LinearModel
from maxmargin.structured.model import ChainModel
from maxmargin.structured.parameters import SequenceSettings, StructuredSettings

_HMM_KEYS = (*KERNEL_KEYS, "size", "features", "classes", "--t", "--e", "loss", "vectors", "b")
_MULTICLASS_KEYS = ("classes", "features", "loss", *KERNEL_KEYS, "size", "rows", "vectors", "b")


def read(text: ModelText) -> Fit:
    is_chain = text.next_line().startswith("SVM-HMM")
    text.read_in_order(_HMM_KEYS if is_chain else _MULTICLASS_KEYS)
    text.choice("kernel type", ("0",))
    count, features = text.integer("classes", 2), text.integer("features", 1)
    is_linked = is_chain and text.choice("--t", ("0", "1")) == "1"
    if is_chain:
        text.choice("--e", ("0",))
    require_room(count, features + count * is_linked, f"{text.name}: the model")
    links, emissions = _places(count, features, is_chain, is_linked)
    rows, w = text.body(text.integer("vectors", 1) - 1, 1), np.zeros(emissions.stop)
    if rows.X.shape[1] > len(w):
        text.refuse("the model has more weights than its classes and features allow.")
    w[: rows.X.shape[1]] = rows.X.T @ rows.labels
    if w[: links.start].any() or w[links.stop : emissions.start].any() or text.number("b"):
        text.refuse("the model has weights that belong to no class or feature.")
    parts = w[emissions].reshape(count, features), np.zeros(count), np.arange(1, count + 1)
    if not is_chain:
        return imported(LinearModel(*parts), StructuredSettings(), (1, features))
    model = ChainModel(*parts, transitions=w[links].reshape(count, count) if is_linked else None)
    settings = SequenceSettings(fit_intercept=False, transitions=is_linked)
    return imported(model, settings, (1, features))


def _places(count: int, features: int, is_chain: bool, is_linked: bool) -> tuple[slice, slice]:
    """The indices of the transitions, and of the weights of features."""
    links = slice(count + 1, count + 1 + count**2 * is_linked) if is_chain else slice(1, 1)
    first = links.stop + features + 1 if is_chain else 1
    return links, slice(first, first + count * features)


def lines(fit: Fit) -> Iterator[str]:
    model, is_chain = fit.model, isinstance(fit.model, ChainModel)
    tool = "SVMhmm" if is_chain else "SVMmulticlass"
    require_plain(fit, tool)
    coef = _weights(model, tool)
    (count, features), is_linked = coef.shape, is_chain and model.transitions is not None
    links, emissions = _places(count, features, is_chain, is_linked)
    w = np.zeros(emissions.stop)
    w[links], w[emissions] = model.transitions.ravel() if is_linked else 0, coef.ravel()
    kernel, size = kernel_lines(Linear()), f"{len(w)} # highest feature index "
    if is_chain:
        yield from ("SVM-HMM Version V3.10", *kernel, size)
        yield f"{features} # number of emission features "
        yield f"{count} # number of classes "
        yield f"{is_linked:d} # HMM order of transitions "
        yield from ("0 # HMM order of emissions ", "1 # loss function ")
    else:
        yield "SVM-multiclass Version V2.20"
        yield f"{count} # number of classes"
        yield f"{features} # number of base features"
        yield from ("0 # loss function", *kernel, size)
        yield f"{fit.shape[0]} # number of training documents "
    yield from LAST_LINES.format(2, 0).splitlines()
    yield f"1 {'qid:0 ' * (not is_chain)}{next(pair_texts(sp.csr_array(w[np.newaxis]), 0))}#"


def _weights(model: Any, tool: str) -> Floats:
    if type(model) not in (LinearModel, ChainModel) or model.classes is None:
        raise InputError("The svmstruct format holds a linear classifier or a sequence model.")
    if model.intercept.any() or getattr(model, "vocabulary", None):
        raise InputError(f"An {tool} model has no intercept, and no names for its features.")
    if unpadded(model.classes).tolist() != list(range(1, len(model.classes) + 1)):
        raise InputError(f"An {tool} model needs the classes 1, 2, 3 and so on, with no gap.")
    return np.asarray(model.coef if len(model.coef) > 1 else model.coef * [[-0.5], [0.5]])
