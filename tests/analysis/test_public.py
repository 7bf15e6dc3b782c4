import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin import SVCCV, analysis
from maxmargin.analysis import functional_margin
from tests.oracles import blobs


def test_pipelines_and_searches_are_opened():
    X, y = blobs(40)
    pipeline = make_pipeline(StandardScaler(), SVCCV([1], [0.5])).fit(9 * X, y)
    expected = (2 * y - 1) * pipeline.decision_function(9 * X)
    np.testing.assert_allclose(functional_margin(pipeline, 9 * X, y), expected)


@pytest.mark.parametrize(
    "name", ["functional_margin", "geometric_margin", "leave_one_out", "generalization"]
)
def test_the_path_in_a_released_pickle_still_loads(name):
    released = f"cmaxmargin.analysis.public\n{name}\n.".encode()
    assert pickle.loads(released) is getattr(analysis, name)
