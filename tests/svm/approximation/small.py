"""Cells and landmarks at a size that suits a test, and spies on them."""

import numpy as np
import pytest

from maxmargin._core.threads import ThreadPool
from maxmargin.svm import parameters
from maxmargin.svm.approximation import cells, landmarks


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(cells, "CELL_ROWS", 100)
    monkeypatch.setattr(landmarks, "MOST_LANDMARKS", 60)
    monkeypatch.setattr(parameters, "EXACT_ROWS", 300)


def nearest_cells(model, X):
    return model._fit.model.expansion.partition.nearest(X, ThreadPool(1))


def checkerboard(rows, seed=0):
    X = np.random.default_rng(seed).random((rows, 2))
    return X, (np.floor(6 * X).sum(axis=1) % 2).astype(int)
