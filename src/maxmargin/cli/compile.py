"""maxmargin compile"""

import time
from argparse import Namespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.registry import settings_of, train
from maxmargin._core.rows import row_hashes
from maxmargin.analysis import held_out
from maxmargin.cli.messages import say
from maxmargin.io.data.sparse_text import parse
from maxmargin.kernels.functions import KERNELS, Formula
from maxmargin.linear.parameters import JOINT_HINGES
from maxmargin.svm.parameters import SVCSettings


def run(options: Namespace) -> None:
    """Fit and predict on each layout of data, which compiles what each one needs."""
    start, random = time.perf_counter(), np.random.default_rng(0)
    rows = 700
    y = np.arange(rows) % 2
    parse("", [b"1 1:1\n"])
    dtype: Any
    for dtype in (np.float64, np.float32):
        narrow, wide, widest = (random.random((rows, d), dtype) for d in (2, 200, 1100))
        thin, thinnest = (sp.csr_array(X * (X < 0.005)) for X in (wide, widest))
        layouts = narrow, wide, widest, sp.csr_array(wide), thin, thinnest
        jobs = [(SVCSettings(), X) for X in layouts]
        jobs += [(SVCSettings(C=1e6, max_iter=100_000), narrow)]
        jobs += [(SVCSettings(cache_size=0.2), wide)]
        jobs += [(SVCSettings(kernel="precomputed"), wide @ wide.T)]
        for name, kernel in KERNELS.items():
            if type(kernel().formula()) is not Formula:  # It has its own term, and so its own code.
                jobs += [(SVCSettings(kernel=name), X) for X in (narrow, thinnest)]
        for settings, X in jobs:
            for labels in (y, np.arange(rows) % 3):  # One output, and pairs of small classes.
                model = train(settings, X, labels).model
                model.predict(X, None)
                model.expansion.values(X, None)
        _compile_many_rows(random.random((11_000, 2), dtype))
        for X in (narrow, narrow[:50]):  # One is held in float32.
            held_out.predictions(SVCSettings(), X, y[: len(X)])
        for X in (narrow, thin):
            _compile_linear(X)
            _compile_structured(X)
            row_hashes(X)
    say(f"Compiled code is ready, after {time.perf_counter() - start:.0f} s.")


def _compile_many_rows(X: Any) -> None:
    """A narrow kernel, whose tiles are skipped, and the approximations."""
    y = np.arange(len(X)) % 2
    for method, gamma in ((None, 1e5), ("cells", 1e3), ("nystroem", 1.0)):
        train(SVCSettings(gamma=gamma, approximation=method), X, y).model.predict(X, None)


def _compile_linear(X: Any) -> None:
    jobs: list[tuple[str, dict[str, Any]]] = [("linearsvc", {"loss": "hinge"}), ("logistic", {})]
    jobs += [("logistic", {"l1_ratio": 1}), ("linearsvc", {"penalty": "l1"})]
    jobs += [("linearsvc", {"multi_class": loss}) for loss in JOINT_HINGES]
    large = sp.vstack([X] * 10, "csr") if sp.issparse(X) else np.vstack([X] * 10)
    for classes in (2, 3):
        y = np.arange(large.shape[0]) % classes
        for name, values in jobs:
            for C in (1e-3, 1e3):  # Each calls for another solver.
                train(settings_of(name, C=C, max_iter=5, **values), large, y)
    for loss in (*JOINT_HINGES, "softmax"):
        train(settings_of("linearclassifier", loss=loss, solver="sgd", max_epochs=1), large, y)
    for loss in JOINT_HINGES:
        train(SVCSettings(multi_class=loss, max_iter=100), X, y[: X.shape[0]])


def _compile_structured(X: Any) -> None:
    y = np.arange(X.shape[0]) % 3
    train(settings_of("structured", max_iter=3, solver="cutting_plane"), X, y).model.predict(X, 1)
    train(settings_of("sequence", max_iter=3), X, y).model.tag(X, np.array([0, len(y)]), None)
    train(settings_of("rank", max_iter=3), X, y).model.predict(X, 1)
    Y = np.eye(3, dtype=np.int64)[y]
    train(settings_of("multilabel", max_iter=3), X, Y).model.predict(X, 1)
