import numpy as np
import pytest
from sklearn.base import clone

from maxmargin import SVC, SVR, NuSVC, OneClassSVM
from maxmargin.svm.approximation import cells, nystroem
from tests.backends.dask.cluster import by_class, chunked
from tests.oracles import blobs
from tests.svm.approximation.small import small_sizes  # noqa: F401

X, Y = by_class(*blobs(900, 3, 3))
WEIGHTS = np.arange(900) % 5


def values_of(model):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(
    ("model", "sparse"),
    [(SVC(probability=True), False), (SVR(), True), (OneClassSVM(), False), (NuSVC(nu=0.7), False)],
    ids=str,
)
def test_the_workers_solve_the_cells_of_a_local_fit(client, model, sparse, monkeypatch):
    model = clone(model).set_params(approximation="cells", tol=1e-6)
    expected = values_of(model.fit(X, Y, WEIGHTS))
    monkeypatch.setattr(cells, "solve_cell", None)  # Only in the client.
    model.fit(chunked(X, sparse), Y, WEIGHTS)
    np.testing.assert_allclose(values_of(model), expected, atol=1e-4)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_workers_compute_the_features_of_their_rows(client, sparse, monkeypatch):
    model = SVC(approximation="nystroem", C=0.1)
    expected = model.fit(X, Y > 0, WEIGHTS).objective_
    monkeypatch.setattr(nystroem, "_room", lambda job: 0)
    assert model.fit(chunked(X, sparse), Y > 0, WEIGHTS).objective_ == pytest.approx(expected, 1e-3)


def test_auto_chooses_as_it_does_on_one_machine(client):
    model = SVC(approximation="auto", gamma=1)
    expected = model.fit(X, Y).approximation_, model.predict(X)
    assert model.fit(chunked(X), Y).approximation_ == expected[0]
    assert np.mean(model.predict(X) == expected[1]) > 0.99
