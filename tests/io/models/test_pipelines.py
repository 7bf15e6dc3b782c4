import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from maxmargin import SVC, SVCCV, SVDD, SVR, LinearSVC, RankSVM, load, save
from maxmargin.cli.main import main
from tests.oracles import blobs

X, y = blobs(90, classes=3)
X = np.column_stack([X * [1, 100, 0.01, 5] + [0, 1e3, 0, -7], np.full(90, 2.0)])


@pytest.fixture
def copied(tmp_path):
    return lambda model: save(model, tmp_path / "model") or load(tmp_path / "model")


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), SVC(probability=True)],
        [StandardScaler(with_mean=False), SVR()],
        [StandardScaler(with_std=False), SVDD()],
        [MinMaxScaler((-1, 2)), LinearSVC()],
        [RobustScaler(), "passthrough", MaxAbsScaler(), MinMaxScaler(), RankSVM()],
        [RobustScaler(with_centering=False), make_pipeline(StandardScaler(), SVCCV([1], [0.1]))],
        [SVC()],
    ],
    ids=str,
)
def test_a_pipeline_of_scalers_loads_as_one_model(steps, copied):
    pipeline = make_pipeline(*steps).fit(X, y)
    model = copied(pipeline)
    for name in filter(model.__dir__().__contains__, ["predict", "decision_function"]):
        np.testing.assert_allclose(getattr(model, name)(X), getattr(pipeline, name)(X), atol=1e-9)


def test_sparse_rows_stay_sparse(copied):
    random = np.random.default_rng(0)
    wide = sp.random_array((60, 10**6), density=1e-5, format="csr", random_state=random)
    pipeline = make_pipeline(MaxAbsScaler(), LinearSVC()).fit(wide, y[:60])
    model = copied(pipeline)
    assert sp.issparse(model._ready(wide)[1])
    np.testing.assert_allclose(model.decision_function(wide), pipeline.decision_function(wide))


def test_columns_are_found_by_name_in_frames_and_files(copied, tmp_path):
    frame = pd.DataFrame(X, columns=[*"abcde"])
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1]}).fit(frame, y)
    shuffled, expected = frame[[*"edcab"]], search.predict(frame)
    np.testing.assert_array_equal(copied(search).predict(shuffled), expected)
    shuffled.to_csv(tmp_path / "data.csv", index=False)
    paths = [str(tmp_path / name) for name in ("model", "data.csv", "out")]
    assert main(["predict", *paths[:2], "-o", paths[2]]) == 0
    np.testing.assert_array_equal(np.loadtxt(paths[2]), expected)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([PCA(2), SVC()], "got PCA"),
        ([MinMaxScaler(clip=True), SVC()], r"MinMaxScaler\(clip=True\)"),
        ([StandardScaler(), PCA(2)], "maxmargin estimator; got PCA"),
        ([StandardScaler(), SVC(kernel=lambda A, B: A @ B.T)], "plain rows"),
    ],
)
def test_other_steps_are_refused_by_name(steps, cause, copied):
    with pytest.raises((TypeError, ValueError), match=cause):
        copied(make_pipeline(*steps).fit(X, y))


def test_a_pipeline_must_be_fitted(copied):
    with pytest.raises(NotFittedError):
        copied(make_pipeline(StandardScaler(), SVC()))
