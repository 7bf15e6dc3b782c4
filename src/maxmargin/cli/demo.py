"""maxmargin demo"""

import sys
import time
from argparse import Namespace

import numpy as np
from sklearn.datasets import load_digits

from maxmargin._core.progress import progress
from maxmargin.cli.messages import Narrator, certificate
from maxmargin.svm.parameters import SVCSettings
from maxmargin.svm.train import train


def run(options: Namespace) -> None:
    X, y = load_digits(return_X_y=True)
    test = np.arange(len(y)) % 4 == 0
    settings = SVCSettings(C=10, gamma=0.001)
    pictures = f"{np.sum(~test)} pictures of 8 x 8 pixels"
    print(f"SVC(C=10, gamma=0.001) on scikit-learn's digits: {pictures}")

    start = time.perf_counter()
    train(settings, X[~test], y[~test]).model.predict(X[test], None)
    first = time.perf_counter() - start

    with progress("Training", shown=sys.stderr.isatty()) as report:
        start = time.perf_counter()
        fit = train(settings, X[~test], y[~test], listener=Narrator(report))
        fitting = time.perf_counter() - start
    start = time.perf_counter()
    predictions = fit.model.predict(X[test], None)
    predicting = time.perf_counter() - start

    print(f"Accuracy     {np.mean(predictions == y[test]):.2%} on {test.sum()} held-out pictures")
    print(f"Time         fit {fitting:.3f} s, predict {predicting:.3f} s", end=" ")
    print(f"({first:.1f} s the first time, with compiling or loading the code)")
    print(f"Certificate  {certificate(fit)}")
