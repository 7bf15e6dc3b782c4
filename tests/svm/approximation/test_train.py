"""What holds of every approximation, and what other tools make of its models."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import maxmargin as mm
from maxmargin import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, analysis, plot
from maxmargin._core import archive
from maxmargin._core.clock import interruption
from maxmargin._core.progress import Listener
from maxmargin.svm.approximation import cells, train
from tests.oracles import blobs, gram, wave
from tests.svm.approximation.small import checkerboard, small_sizes  # noqa: F401

FROZEN = Path(__file__).parents[2] / "frozen"
each_method = pytest.mark.parametrize("method", ["cells", "nystroem"])


def answers(model, X):
    names = ("predict", "decision_function", "predict_proba")
    return [getattr(model, name)(X).tolist() for name in names if hasattr(model, name)]


def test_auto_is_exact_on_few_rows_and_with_the_linear_kernel():
    X, y = blobs(600)
    for options, weights in ({}, np.arange(600) < 300), ({"kernel": "linear"}, None):
        model = SVC(approximation="auto", **options).fit(X, y, weights)
        assert model.approximation_ is None
        assert answers(model, X) == answers(SVC(**options).fit(X, y, weights), X)


def noisy_plane(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 12))
    return X, (X.sum(axis=1) + 3 * random.normal(size=rows) > 0).astype(int)


@pytest.mark.parametrize(
    ("model", "data", "better"),
    [
        (SVC(C=100, gamma=1000), checkerboard(3000), "cells"),
        (SVR(C=1000, gamma=10), checkerboard(4000), "cells"),
        (SVC(gamma=0.01), blobs(1000, 2), "nystroem"),
        (SVC(C=10, gamma=0.02), noisy_plane(4000), "nystroem"),
        (OneClassSVM(gamma=1000), checkerboard(1000), "cells"),
        (OneClassSVM(), blobs(1000), "nystroem"),
    ],
    ids=lambda value: str(value)[:30] * (not isinstance(value, tuple)),
)
def test_auto_gives_the_model_of_the_better_method(model, data, better):
    X, y = data
    chosen = clone(model).set_params(approximation="auto").fit(X, y)
    assert chosen.approximation_ == better
    named = clone(model).set_params(approximation=better).fit(X, y)
    assert answers(chosen, X[:50]) == answers(named, X[:50])


@pytest.mark.parametrize("kernel", ["precomputed", gram])
@pytest.mark.parametrize("method", ["auto", "cells", "nystroem"])
def test_a_kernel_without_a_name_is_refused(kernel, method):
    with pytest.raises(ValueError, match=f"approximation='{method}' needs a kernel by name"):
        SVC(kernel=kernel, approximation=method).fit(np.eye(4), [0, 1, 0, 1])


@each_method
def test_rows_of_weight_zero_are_as_good_as_absent(method):
    X, y = blobs(700, classes=3)
    kept, model = np.arange(700) % 4 > 0, SVC(gamma=0.2, approximation=method)
    expected = model.fit(X[kept], y[kept]).decision_function(X)
    spoilt = np.where(kept[:, np.newaxis], X, 1e3)
    np.testing.assert_allclose(model.fit(spoilt, y, kept).decision_function(X), expected, atol=1e-6)
    assert kept[model.support_].all()


@each_method
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), ("u1", "C")])
def test_a_memory_map_is_never_copied_or_converted_whole(
    method, dtype, order, tmp_path, monkeypatch
):
    monkeypatch.setattr(cells, "CELL_ROWS", 2000)
    X = np.memmap(tmp_path / "X", dtype, "w+", shape=(60_000, 200), order=order)
    X[:] = np.random.default_rng(0).integers(200, size=(60_000, 1))
    y, model = (X[:, 0] > 100).astype(int), SVC(approximation=method, cache_size=1, n_jobs=1)
    model.fit(X[:3000], y[:3000])  # The compiler needs memory too.
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 0.8 * 4 * X.size
    finally:
        tracemalloc.stop()
    assert model.score(X[:500], y[:500]) > 0.99
    assert model._gamma == pytest.approx(1 / 200 / X[:, 0].astype(float).var())


@each_method
def test_with_too_little_time_for_a_pass_over_the_rows_it_takes_a_sample(method, monkeypatch):
    monkeypatch.setattr(train, "_rows_in_time", lambda job: 500)
    X, y = blobs(2000, spread=0.3)
    with pytest.warns(ConvergenceWarning, match="max_time=900"):
        model = SVC(approximation=method, max_time=900).fit(X, y)
    assert (model.duality_gap_, model.shape_fit_) == (1, X.shape)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    assert model.score(X, y) > SVC().fit(X, y).score(X, y) - 0.01


@each_method
def test_progress_rises_to_one(method):
    shares, settings = [], SVC(approximation=method)._settings()
    settings.trainer(
        settings, *blobs(600, classes=3), None, Listener(lambda s, _: shares.append(s))
    )
    assert len(set(shares)) > 2
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@each_method
@pytest.mark.parametrize("container", [np.float32, sp.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(multi_class="weston_watkins", C=0.1),
        NuSVC(nu=0.7, multi_class="ovo"),
        SVR(epsilon="scale"),
        NuSVR(),
        OneClassSVM(),
    ],
    ids=str,
)
def test_files_and_pickles_keep_the_model(model, container, method, tmp_path):
    X, y = blobs(400, classes=3)
    model = clone(model).set_params(approximation=method).fit(X := container(X), y)
    mm.save(model, tmp_path / "model")
    for twin in mm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (twin.get_params(), twin.approximation_) == (model.get_params(), method)
        assert vars(twin).keys() == vars(model).keys()
        assert answers(twin, X) == answers(model, X)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("cells.children", lambda a: np.where(np.arange(len(a)) == 0, 0, a)),
        ("cells.children", lambda a: a + (a > 1)),
        ("cells.children", lambda a: np.where(np.arange(len(a)) == 1, 1, a)),
        ("cells.columns", lambda a: a + 1),
        ("cells.columns", lambda a: a[::-1]),
        ("cells.centres", lambda a: a[1:]),
        ("cells.classes", np.zeros_like),
        ("cells.classes", np.ones_like),
        ("cells.doubts", lambda a: a + 1),
        ("cells.coefficients.indices", lambda a: a + 1),
        ("cells.intercepts", lambda a: a[1:]),
        ("sigmoids", lambda a: a[:, 1:]),
        ("approximation", lambda method: "nystroem"),
    ],
)
def test_a_damaged_file_of_cells_is_refused(name, spoil, tmp_path):
    with open(FROZEN / "v3-cells.mm", "rb") as file:
        header, arrays = archive.read(file)
    assert header["version"] == 3
    holder = header if name in header else arrays
    holder[name] = spoil(holder[name])
    archive.write(tmp_path / "model", header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        mm.load(tmp_path / "model")


def test_the_frozen_file_of_cells_predicts_as_its_specification_says():
    with open(FROZEN / "v3-cells.mm", "rb") as file:
        header, arrays = archive.read(file)
    table = sp.csr_array(
        tuple(arrays[f"cells.coefficients.{k}"] for k in ("data", "indices", "indptr"))
    )
    holds, model = arrays["cells.classes"], mm.load(FROZEN / "v3-cells.mm")
    first = np.append(0, np.cumsum(holds.sum(axis=1) * (holds.sum(axis=1) - 1) // 2))
    for x in arrays["vectors"][:, np.newaxis] + 0.01:
        cell = np.square(arrays["cells.centres"][1:] - x).sum(axis=1).argmin()
        K = gram(arrays["vectors"], x, gamma=header["kernel"]["gamma"]).ravel()
        own = iter((table @ K + arrays["cells.intercepts"])[first[cell] :])
        pairs = holds[cell][[[0, 1], [0, 2], [1, 2]]].astype(int)
        expected = [next(own) if a and b else a - b for a, b in pairs]
        np.testing.assert_allclose(model.decision_function(x)[0], expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize("method", ["cells", "nystroem", "auto"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_a_search_scores_the_approximated_models(method, is_regression):
    X, y = wave(700) if is_regression else blobs(700, 3, 3)
    options = {"approximation": method, "tol": 1e-6}
    options |= {} if is_regression else {"class_weight": "balanced"}
    search = (SVRCV if is_regression else SVCCV)([3, 0.3], [0.1, 0.4], cv=2, **options).fit(X, y)
    grid = {"C": [3, 0.3], "gamma": [0.1, 0.4]}
    peer = GridSearchCV((SVR if is_regression else SVC)(**options), grid, cv=2).fit(X, y)
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (search, peer)), 1e-4)
    assert search.approximation_ == peer.best_estimator_.approximation_ is not None


@each_method
def test_margins_and_plots_work_and_what_needs_an_exact_fit_says_so(method):
    X, y = blobs(400, 2)
    model = SVC(approximation=method).fit(X, y)
    margins = analysis.functional_margin(model, X, y)
    np.testing.assert_allclose(margins, (2 * y - 1) * model.decision_function(X))
    refusals = [analysis.generalization, analysis.leave_one_out]
    for function in refusals + [analysis.geometric_margin] * (method == "cells"):
        with pytest.raises(ValueError, match=f"approximation='{method}'"):
            function(model, X, y)
    assert plot.boundary(model, X, y, ax=Figure().subplots()).findobj(
        lambda artist: artist.get_gid() == "boundary"
    )
    tube = plot.tube(NuSVR(approximation=method).fit(X, y), X, y, ax=Figure().subplots())
    assert not tube.findobj(lambda artist: artist.get_gid() == "tube")  # No one ε is known.


@each_method
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(multi_class="crammer_singer"),
        NuSVC(nu=0.3),
        SVR(),
        OneClassSVM(nu=0.1),
    ],
    ids=str,
)
def test_ctrl_c_before_any_solve_still_gives_a_model_of_some_use(model, method):
    X, y = blobs(1500, 4, 3, spread=0.15)
    with interruption.expected():
        interruption.request()
        with pytest.warns(ConvergenceWarning, match="interrupted"):
            model = clone(model).set_params(approximation=method, gamma=0.3).fit(X, y)
    if isinstance(model, OneClassSVM):
        assert 0.03 < np.mean(model.predict(X) < 0) < 0.15
    else:
        assert model.score(X, y) > 0.6
