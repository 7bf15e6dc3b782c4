import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import RankSVM, pairwise_accuracy
from tests.ranking.cases import problem


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_passes_qid_on(routing):
    if routing:
        pytest.importorskip("sklearn", "1.9")  # 1.6 routes nothing to a pipeline's score.
    X, y, qid = problem(120, queries=6)
    pipeline, folds = make_pipeline(StandardScaler(), RankSVM(0.1)), GroupKFold(3)
    search = GridSearchCV(pipeline, {"ranksvm__C": [0.1]}, cv=folds, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, groups=qid, **{"qid" if routing else "ranksvm__qid": qid})
    train, test = next(folds.split(X, y, qid))
    scores = pipeline.fit(X[train], y[train], ranksvm__qid=qid[train]).predict(X[test])
    expected = pairwise_accuracy(y[test], scores, qid[test] if routing else None)
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)


def uneven_weights(estimator):
    checks = [
        "weight_equivalence_on_dense_data",
        "weight_equivalence_on_sparse_data",
        "weights_not_overwritten",
    ]
    return {f"check_sample_{check}": "weights vary within a query" for check in checks}


@parametrize_with_checks([RankSVM(), RankSVM(kernel="rbf")], expected_failed_checks=uneven_weights)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)
