import warnings

import numpy as np
import pandas as pd
import pytest

from maxmargin import SVRCV
from tests.oracles import wave

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.filterwarnings("ignore:gammas has no effect")
def test_the_default_grid_follows_the_units_of_the_data(kernel):
    X, y = wave(80)
    small = SVRCV(4, 3, cv=2, kernel=kernel, epsilon=0.1, tol=1e-5).fit(X, y)
    large = SVRCV(4, 3, cv=2, kernel=kernel, epsilon=10, tol=1e-3).fit(1000 * X, 100 * y)
    assert large.best_score_ == pytest.approx(small.best_score_, abs=0.01)
    assert small.best_score_ > 0.3


def test_a_warning_says_when_the_best_point_is_on_the_edge():
    X, y = wave(150)
    with pytest.warns(
        UserWarning,
        match="edge of the grid: C=0.1 is the greatest tried, and gamma=0.5 is the least",
    ):
        SVRCV([0.001, 0.1, 0.01], [0.5, 5, 50]).fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert SVRCV().fit(X, y).best_score_ > 0.8


@pytest.mark.parametrize("Cs", [(1, 2), range(1, 3), np.array([1, 2]), pd.Series([1, 2])])
def test_any_list_of_numbers_is_an_axis(Cs):
    search = SVRCV(Cs, np.array(["scale"]), cv=2).fit(*wave(30))
    assert repr((search.Cs_, search.gammas_)) == "([1, 2], ['scale'])"
