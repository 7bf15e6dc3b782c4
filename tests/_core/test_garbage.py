"""Python's collector counts objects, not bytes, so a cycle could keep a fit's cache for long."""

import gc

import numpy as np
import pytest

import maxmargin as mm
from tests.oracles import blobs

MACHINES = [
    (mm.SVC(), 2, 3000),
    (mm.SVC(probability=True), 3, 1500),
    (mm.SVC(), 20, 1500),
    (mm.SVC(multi_class="ovr"), 3, 1500),
    (mm.SVR(), 2, 1500),
    (mm.OneClassSVM(), 2, 3000),
    (mm.LinearSVC(), 3, 20_000),
    (mm.LogisticRegression(), 3, 20_000),
    (mm.SVCCV(cv=2), 2, 200),
    (mm.RankSVM(), 3, 1500),
]


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize(("model", "classes", "rows"), MACHINES, ids=str)
def test_a_fit_and_a_prediction_leave_no_arrays_to_the_collector(model, classes, rows):
    X, y = blobs(rows, 20, classes=classes)
    model.set_params(n_jobs=2).fit(X, y).predict(X)  # Compiling leaves garbage of its own.
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        model.fit(X, y).predict(X)
        gc.collect()
        held = gc.get_referents(*gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert [part.shape for part in held if isinstance(part, np.ndarray)] == []
