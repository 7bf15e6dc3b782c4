"""The published results on the data sets of the benchmark."""

from functools import partial

import pytest

from benchmarks import cases
from maxmargin import SVC, load_data
from tests.oracles import DATA, needs_data

pytestmark = needs_data


@pytest.mark.parametrize(
    ("load", "C", "gamma", "accuracy"),
    [
        (partial(cases.scaled, "letter"), 16, 4, 0.9772),
        (partial(cases.scaled, "satimage"), 16, 1, 0.913),
        (partial(cases.scaled, "shuttle"), 2048, 8, 0.9992),
        (partial(cases.arrays, "dna"), 8, 2**-6, 0.9545),
        (cases.svmguide1, 2, 2, 0.96875),
    ],
    ids=["letter", "satimage", "shuttle", "dna", "svmguide1"],
)
def test_accuracy(load, C, gamma, accuracy):
    data = load(DATA)
    model = SVC(C=C, gamma=gamma).fit(data.X, data.y)
    assert model.converged_
    assert model.score(data.X_test, data.y_test) == pytest.approx(accuracy, abs=5e-5)


def test_heart_scale_has_libsvms_objective_and_support():
    model = SVC(gamma=0.07).fit(*load_data(DATA / "heart_scale"))
    assert model.objective_ * (1 - model.duality_gap_) == pytest.approx(101.85506, abs=2e-5)
    assert len(model.support_) == 130
