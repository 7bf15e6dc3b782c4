import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import accuracy_score, check_scoring, get_scorer, make_scorer

from maxmargin import SVC, SVCCV
from tests.oracles import blobs

PRIVATE = ("_accept_sample_weight", "_score_func", "_estimator", "_response_method")


def hide(monkeypatch, scorer, names):
    """From maxmargin only: scikit-learn's own code goes on using them."""

    def lookup(self, name):
        if name in names and sys._getframe(1).f_globals["__name__"].startswith("maxmargin"):
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    monkeypatch.setattr(type(scorer), "__getattribute__", lookup, raising=False)


def without_weights(y, predictions):
    return accuracy_score(y, predictions)


@pytest.mark.parametrize("names", [PRIVATE[:1], PRIVATE], ids=["one", "all"])
@pytest.mark.parametrize(
    "scorer",
    [
        get_scorer("roc_auc"),
        get_scorer("neg_log_loss"),
        make_scorer(without_weights),
        check_scoring(SVC()),
    ],
    ids=str,
)
def test_scores_are_the_same_without_private_attributes(monkeypatch, scorer, names):
    if names == PRIVATE and not hasattr(scorer, PRIVATE[0]):
        pytest.skip("An older scikit-learn has the attributes, and no public way to ask.")
    (X, y), weights = blobs(60), 1 + np.arange(60) % 3
    search = SVCCV([1, 9], [0.3], cv=3, scoring=scorer, probability=True, random_state=0)
    expected = search.fit(X, y, weights).cv_results_["mean_test_score"]
    hide(monkeypatch, scorer, names)
    found = search.fit(X, y, weights).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(found, expected)


def test_a_hidden_lambda_does_not_resume_with_the_scores_of_another(monkeypatch, tmp_path):
    first, second = make_scorer(lambda y, guess: 1.0), make_scorer(lambda y, guess: 2.0)
    hide(monkeypatch, first, PRIVATE)
    search = SVCCV([1], [1], cv=2, scoring=first, checkpoint=tmp_path / "state").fit(*blobs(30))
    with pytest.raises(ValueError, match="it is of other settings"):
        search.set_params(scoring=second).fit(*blobs(30))


def test_tune_does_not_import_scikit_learn_for_its_default_score(tmp_path):
    dump_svmlight_file(*blobs(40), str(tmp_path / "data"), zero_based=False)
    code = (
        "import sys; from maxmargin.cli.main import main;"
        "assert main('tune data -o model -q --Cs 2 --gammas 2'.split()) == 0;"
        "assert 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
