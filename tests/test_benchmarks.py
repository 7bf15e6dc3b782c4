import numpy as np
import pytest
from sklearn import svm

import maxmargin
from benchmarks.cases import Case, Data
from benchmarks.contender import DispatchLog
from benchmarks.objective import dual_objective
from tests.oracles import blobs


@pytest.mark.parametrize(
    ("machine", "own"),
    [
        ("SVC", {"C": 2}),
        ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1}),
        ("SVR", {"C": 2, "epsilon": 0.2}),
        ("NuSVC", {"nu": 0.7}),
        ("NuSVR", {"nu": 0.4}),
        ("OneClassSVM", {"nu": 0.4}),
    ],
)
def test_the_benchmarks_objective_of_a_peer_is_our_dual_value(machine, own):
    X, y = blobs(200, classes=4)
    settings = {"gamma": 0.3, "tol": 1e-7} | own
    ours, peer = (getattr(library, machine)(**settings).fit(X, y) for library in (maxmargin, svm))
    case, data = Case(None, settings, machine), Data(X, y, X, y)
    value = dual_objective(case, data, peer.support_, peer.dual_coef_)
    assert value == pytest.approx(np.sum(ours.objective_), rel=1e-6)


def test_a_fallback_of_sklearnex_fails_the_run():
    log = DispatchLog()
    log.lines = [
        "sklearn.svm.SVC.fit: running accelerated version on CPU",
        "sklearn.svm.SVC.predict: fallback to original Scikit-learn",
    ]
    with pytest.raises(SystemExit, match="fell back to scikit-learn in predict"):
        log.require_acceleration()
