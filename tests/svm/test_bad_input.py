import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save
from tests.oracles import blobs, wave

X, Y = blobs(60, classes=3)
MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def spoilt(array, value):
    array = np.array(array, float)
    array.flat[7] = value
    return array


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (spoilt(X, np.nan), "NaN"),
        (spoilt(X, np.inf), "infinity"),
        (sp.csr_array(spoilt(X, np.nan)), "NaN"),
        (X[:0], "0 sample"),
        (X[:, :0], "0 feature"),
        (X[:, 0], "2D array"),
        (X.reshape(60, 2, 2), "dim 3"),
        (np.full(X.shape, "text"), "string"),
    ],
)
def test_bad_rows_are_refused_by_fit_and_by_predict(machine, data, message):
    model = machine().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(data, Y[: data.shape[0]])
    with pytest.raises(ValueError, match=message):
        model.predict(data)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: SVC().fit(X, 0 * Y), "greater than one; got 1 class"),
        (lambda: SVC().fit(X, Y[1:]), "inconsistent numbers of samples"),
        (lambda: SVC().fit(X, Y + 0.5), "continuous"),
        (lambda: SVC().fit(X, None), "requires y"),
        (lambda: SVR().fit(X, spoilt(Y, np.nan)), "NaN"),
        (lambda: SVR().fit(X, spoilt(Y, 1e200)), "y is too large"),
        (lambda: SVC().fit(X, Y, spoilt(Y, np.nan)), "sample_weight contains NaN"),
        (lambda: SVC().fit(X, Y, Y[1:]), "incompatible shapes"),
        (lambda: SVC().fit(X, Y, Y == 1), "same class"),
        (lambda: SVC(C=1e300).fit(X, Y, np.full(60, 1e300)), "too large"),
        (lambda: SVC(class_weight={7: 2}).fit(X, Y), r"names \[7\]"),
        (lambda: SVC().fit(X, Y).predict(X[:, 1:]), "has 3 features, but SVC is expecting 4"),
        (lambda: NuSVC(nu=0.7).fit(X, Y > 0), "nu is infeasible.*at most 0.666667"),
        (lambda: NuSVC().fit(X, Y, 1 + 9 * (Y == 2)), "Classes 0 and 2"),
        (lambda: SVC(kernel="precomputed").fit(X, Y), "square"),
        (lambda: SVC(kernel=lambda A, B: A).fit(X, Y), r"returned shape \(60, 4\)"),
        (lambda: SVC(kernel=lambda A, B: A @ B.T * np.nan).fit(X, Y), "returned NaN"),
        (lambda: SVC(kernel="chi2").fit(X, Y), "Negative values"),
        (lambda: SVC(kernel="chi2").fit(abs(X), Y).predict(X), "Negative values"),
        (lambda: SVC(kernel="poly", degree=400, gamma=9).fit(X, Y), "overflows.*Scale"),
        (lambda: SVC().fit(X * 1e200, Y), "overflows.*Scale"),
    ],
)
def test_the_error_names_the_cause(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("C", value) for value in (0, -1, np.nan, "1")],
        *[("gamma", value) for value in (-1, np.inf, "sclae")],
        ("kernel", "gaussian"),
        ("degree", 2.5),
        ("tol", 0),
        ("cache_size", 0),
        ("max_iter", -2),
        ("max_time", 0),
        ("n_jobs", 0),
        ("multi_class", "all"),
        ("class_weight", {0: -1}),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter must be"):
        SVC(**{name: value}).fit(X, Y)


def test_a_corrupt_sparse_matrix_is_refused():
    for part, value in ("indices", 99), ("indices", -1), ("indptr", 10**6):
        corrupt = sp.csr_array(X)
        getattr(corrupt, part)[3] = value
        with pytest.raises(ValueError, match="sparse matrix"):
            SVC().fit(corrupt, Y)


def test_doubtful_weights_get_a_warning():
    with pytest.warns(UserWarning, match="1 sample weights are negative"):
        model = SVC().fit(X, Y, spoilt(np.ones(60), -1))
    assert 7 not in model.support_
    with pytest.warns(UserWarning, match="Use sample_weight"):
        NuSVC(class_weight={0: 2}).fit(X, Y)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(multi_class="ovr"), NuSVC(), SVC(break_ties=True)], ids=str
)
@pytest.mark.parametrize("absent", [[0], [2], [1, 3]], ids=str)
def test_a_class_of_weight_zero_stays_in_place_and_is_never_predicted(model, absent):
    X, y = blobs(200, classes=4)
    kept = np.flatnonzero(~np.isin(y, absent))
    model.set_params(gamma=0.3, probability=True, random_state=0)
    expected = model.fit(X[kept], y[kept]).predict(5 * X)
    support = kept[model.support_]
    model.fit(X, y, np.isin(np.arange(200), kept))
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert not model.n_support_[absent].any()
    assert not model.predict_proba(X)[:, absent].any()
    assert not np.isin(model.decision_function(5 * X).argmax(axis=1), absent).any()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(model.support_, support)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    np.testing.assert_array_equal(model.predict(5 * X), expected)


def test_bagging_over_a_rare_class():
    X, y = blobs(90, classes=3, spread=0.3)
    y[0] = 3
    bag = BaggingClassifier(SVC(probability=True), n_estimators=8, random_state=0).fit(X, y)
    assert any(not member.n_support_[3] for member in bag.estimators_)
    assert bag.score(X, y) > 0.9


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.filterwarnings("ignore:epsilon=100 is too wide")
def test_a_tube_that_holds_every_row(kernel, container, tmp_path):
    X, y = wave(40)
    X = X @ X.T if kernel == "precomputed" else container(X)
    model = SVR(kernel=kernel, epsilon=100).fit(X, y)
    save(model, tmp_path / "model")
    assert model.dual_coef_.shape == (1, 0)
    assert (model.objective_, model.duality_gap_) == (0, 0)
    for twin in model, load(tmp_path / "model"):
        np.testing.assert_allclose(twin.predict(X), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("gamma", ["scale", 5])
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.3])
@pytest.mark.parametrize("rows", [100, 1500])
def test_one_class_rejects_at_most_nu_of_its_training_rows(rows, nu, gamma):
    X = blobs(rows)[0]
    model = OneClassSVM(nu=nu, gamma=gamma).fit(X)
    assert np.mean(model.predict(X) == -1) <= nu
    assert model.predict(X[:1] + 50) == -1


def test_nu_of_one_gives_finite_models():
    for model in OneClassSVM(nu=1).fit(X), NuSVC(nu=1).fit(X, Y):
        assert len(model.support_) == 60
        assert np.isfinite(model.decision_function(X)).all()


def test_a_nu_too_small_for_any_margin_warns():
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        model = NuSVC(nu=0.01, kernel="linear").fit(*blobs(200, spread=3))
    assert np.isfinite(model.dual_coef_).all()


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_slow_fit_names_the_badly_scaled_features(container, smo_alone):
    X, y = blobs(300, 6)
    X[:, [1, 4]] *= [3e3, 1e5]
    with pytest.warns(
        UserWarning, match=r"slow.*: feature 4 \([^)]*\), feature 1 \([^)]*\)\. Scale"
    ):
        SVC(kernel="linear").fit(container(X), y)
    with pytest.warns(ConvergenceWarning, match="badly scaled: feature 4"):
        SVC(kernel="linear", max_iter=50).fit(container(X), y)
