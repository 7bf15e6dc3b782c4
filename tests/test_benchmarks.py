import numpy as np
import pytest
from sklearn import svm

import maxmargin
from benchmarks.cases import Case, Data
from benchmarks.contender import DispatchLog
from benchmarks.objective import dual_objective
from tests.oracles import blobs


@pytest.mark.parametrize("machine", ["SVC", "SVR"])
def test_the_benchmarks_objective_of_a_peer_is_our_dual_value(machine):
    X, y = blobs(200, classes=4)
    settings = {"C": 2, "gamma": 0.3, "tol": 1e-7} | ({"epsilon": 0.2} if machine == "SVR" else {})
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
