"""skops and MLflow store our models, and trust only their public classes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import skops.io
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm
from tests.oracles import blobs

X, y = blobs(60)
MODELS = [
    *(getattr(mm, name)() for name in mm.svm.__all__ if name[0].isupper()),
    *(mm.SVDD(probability=True), mm.LogisticRegression(), mm.LinearClassifier(), mm.RankSVM()),
    *(mm.TransductiveSVC(), mm.MultilabelSVM(), mm.LinearSVC(probability=True)),
    mm.SVC(probability=True, class_weight={1: 2.0}, approximation="cells"),
    mm.SVC(C=np.inf, gamma=10, class_weight={np.int64(1): 2.0}),
    mm.LinearClassifier(solver="sgd", max_epochs=2, patience=None),
    mm.SVCCV([1], [0.1, "scale"], cv=2, scoring=["f1", "recall"], refit="f1"),
    mm.SVRCV([1], [0.1], epsilons=[0.1], cv=2),
]


@pytest.mark.filterwarnings("ignore:Gradient descent was still improving")
@pytest.mark.parametrize("form", [sp.csr_array, lambda X: pd.DataFrame(X, columns=[*"abcd"])])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_skops_needs_only_the_public_classes(model, form):
    model, name = clone(model).fit(form(X), y), f"maxmargin.{type(model).__name__}"
    trusted, data = sorted({name, name.removesuffix("CV")}), skops.io.dumps(model)
    assert skops.io.get_untrusted_types(data=data) == trusted
    copy = skops.io.loads(data, trusted=trusted)
    np.testing.assert_array_equal(copy.predict(form(X)), model.predict(form(X)))
    assert (copy.get_params(), copy.objective_) == (model.get_params(), model.objective_)
    assert {k: type(v) for k, v in vars(copy).items()} == {
        k: type(v) for k, v in vars(model).items()
    }


def test_skops_stores_a_tagger():
    words = [[{"word": "the"}, {"word": "cat"}], [{"word": "cat"}]]
    model = mm.SequenceSVM().fit(words, [["D", "N"], ["N"]])
    copy = skops.io.loads(skops.io.dumps(model), trusted=["maxmargin.SequenceSVM"])
    assert [list(tags) for tags in copy.predict(words)] == [["D", "N"], ["N"]]


@pytest.mark.filterwarnings("ignore")
def test_mlflow_serves_a_pipeline(tmp_path):
    import mlflow.pyfunc
    import mlflow.sklearn

    pipeline = make_pipeline(StandardScaler(), mm.SVC(probability=True)).fit(X, y)
    options = {"skops_trusted_types": ["maxmargin.SVC"], "pip_requirements": ["skops"]}
    mlflow.sklearn.save_model(pipeline, path := str(tmp_path / "model"), **options)
    assert (tmp_path / "model" / "model.skops").exists()
    copy = mlflow.sklearn.load_model(path)
    np.testing.assert_array_equal(copy.predict_proba(X), pipeline.predict_proba(X))
    np.testing.assert_array_equal(mlflow.pyfunc.load_model(path).predict(X), pipeline.predict(X))
