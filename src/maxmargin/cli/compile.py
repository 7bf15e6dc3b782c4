"""maxmargin compile"""

import time
from argparse import Namespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin.cli.messages import say
from maxmargin.training.kernel import train
from maxmargin.training.settings import Settings


def run(options: Namespace) -> None:
    """Fit and predict on each layout of data, which compiles what each one needs."""
    start, random = time.perf_counter(), np.random.default_rng(0)
    rows = 700
    y = np.arange(rows) % 2
    dtype: Any
    for dtype in (np.float64, np.float32):
        narrow, wide, widest = (random.random((rows, d), dtype) for d in (2, 200, 1100))
        thin, thinnest = (sp.csr_array(X * (X < 0.005)) for X in (wide, widest))
        jobs = [(Settings(), X) for X in (narrow, wide, widest, sp.csr_array(wide), thin, thinnest)]
        jobs += [(Settings(C=1e6, max_iter=100_000), narrow), (Settings(cache_size=0.2), wide)]
        jobs += [(Settings(kernel="precomputed"), wide @ wide.T)]
        jobs += [(Settings(kernel=k), X) for k in ("laplacian", "chi2") for X in (narrow, thinnest)]
        for settings, X in jobs:
            model = train(settings, X, y).model
            model.predict(X, None)
            model.expansion.values(X, None)
    say(f"Compiled code is ready, after {time.perf_counter() - start:.0f} s.")
