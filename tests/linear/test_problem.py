"""The dual constraint of a free intercept."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maxmargin._core import outputs
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.problem import with_zero_sum


@given(st.integers(0, 999), st.integers(2, 9), st.floats(0.05, 1))
def test_scaling_alpha_down_makes_its_sum_zero(seed, classes, density):
    random = np.random.default_rng(seed)
    own, cost, alpha = (
        random.integers(classes, size=50),
        random.random(50),
        outputs.zeros(50, classes),
    )
    alpha[:, :classes] = -random.random((50, classes)) * (random.random((50, classes)) < density)
    alpha[np.arange(50), own] -= alpha.sum(axis=1)
    scaled = with_zero_sum(JOINT_LOSSES["weston_watkins"](own, classes), cost, alpha)
    np.testing.assert_allclose(cost @ scaled, 0, atol=1e-12)
    np.testing.assert_allclose(scaled.sum(axis=1), 0, atol=1e-12)
    assert ((scaled * alpha >= 0) & (np.abs(scaled) <= np.abs(alpha) + 1e-12)).all()
    lost = cost @ np.abs(alpha - scaled).sum(axis=1)
    assert lost <= classes * np.abs(cost @ alpha).sum() + 1e-12
