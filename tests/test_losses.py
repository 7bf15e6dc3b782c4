import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from maxmargin import losses


def excesses(scores, y, delta=1.0):
    excess = np.maximum(0, scores - scores[np.arange(len(y)), y, None] + delta)
    excess[np.arange(len(y)), y] = 0
    return excess


MULTICLASS = {
    losses.weston_watkins: lambda s, y: excesses(s, y).sum(axis=1),
    losses.crammer_singer: lambda s, y: excesses(s, y).max(axis=1),
    losses.softmax: lambda s, y: logsumexp(s, axis=1) - s[np.arange(len(y)), y],
}
BINARY = {
    losses.hinge: lambda s, y: np.maximum(0, 1 - y * s),
    losses.squared_hinge: lambda s, y: np.maximum(0, 1 - y * s) ** 2,
    losses.logistic: lambda s, y: np.logaddexp(0, -y * s),
}
FORMULAS = MULTICLASS | BINARY
each_loss = pytest.mark.parametrize("loss", FORMULAS, ids=lambda loss: loss.__name__)


def sample(loss, seed, rows=7, classes=5):
    random = np.random.default_rng(seed)
    if loss in BINARY:
        return random.normal(size=rows), random.choice([-1, 1], rows)
    return random.normal(size=(rows, classes)), random.integers(classes, size=rows)


@each_loss
@given(st.integers(0, 999), st.integers(1, 70), st.integers(2, 20), st.sampled_from([0.1, 3, 1e4]))
def test_value_is_the_formula(loss, seed, rows, classes, scale):
    scores, y = sample(loss, seed, rows, classes)
    value, gradient = loss(scale * scores, y)
    assert value == pytest.approx(FORMULAS[loss](scale * scores, y).mean(), rel=1e-12, abs=1e-14)
    assert gradient.shape == scores.shape
    assert np.isfinite(gradient).all()


@each_loss
@pytest.mark.parametrize("scale", [1, 1e4])
@given(seed=st.integers(0, 999))
def test_gradient_matches_finite_differences(loss, scale, seed):
    scores, y = sample(loss, seed)
    scores, step = scale * scores, 1e-7 * scale
    expected = np.zeros(scores.shape)
    for at in np.ndindex(scores.shape):
        nudge = np.zeros(scores.shape)
        nudge[at] = step
        above, below = (FORMULAS[loss](scores + sign * nudge, y).mean() for sign in (1, -1))
        expected[at] = (above - below) / (2 * step)
    np.testing.assert_allclose(loss(scores, y)[1], expected, rtol=1e-5, atol=1e-6 * scale)


def test_a_worked_example():
    value, gradient = losses.weston_watkins([[13, -7, 11]], [0], delta=10)
    assert value == 8
    assert gradient.tolist() == [[-1, 0, 1]]


def test_a_class_exactly_on_its_margin_has_no_gradient():
    assert not losses.weston_watkins([[1, 0, 0]], [0])[1].any()
    assert not losses.hinge([1, -1], [1, -1])[1].any()


def test_tiny_losses_keep_their_digits():
    assert losses.logistic([50], [1])[0] == pytest.approx(np.exp(-50), rel=1e-12, abs=0)
    value, gradient = losses.softmax([[50, 0]], [0])
    np.testing.assert_allclose([value, *gradient[0]], np.exp(-50) * np.array([1, -1, 1]), 1e-12)


@each_loss
def test_float32_stays_and_inputs_are_unchanged(loss):
    scores, y = sample(loss, 0)
    scores = scores.astype(np.float32)
    scores.flags.writeable = False
    assert loss(scores, y)[1].dtype == np.float32


@pytest.mark.parametrize(
    ("loss", "arguments", "message"),
    [
        (losses.hinge, ([0.5, 1], [0, 1]), "-1 or \\+1"),
        (losses.logistic, ([[0.5, 1]], [1]), "one score for each row"),
        (losses.softmax, ([[0.5, 1]], [2]), "from 0 to 1; got 2"),
        (losses.softmax, ([[0.5, 1]], [-1]), "got -1"),
        (losses.softmax, ([[0.5, 1]], ["cat"]), "got 'cat'"),
        (losses.softmax, ([[0.5, 1]], [[0, 1]]), "one label for each"),
        (losses.softmax, ([0.5, 1], [0, 1]), "rows × classes"),
        (losses.softmax, (np.zeros((0, 3)), []), "at least one row"),
        (losses.crammer_singer, ([[np.nan, 1]], [0]), "NaN"),
        (losses.weston_watkins, ([[0, 1]], [0], -1), "delta"),
    ],
)
def test_bad_input_is_named(loss, arguments, message):
    with pytest.raises(ValueError, match=message):
        loss(*arguments)
