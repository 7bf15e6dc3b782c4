"""The explicit Hessian, against its formula."""

import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin._core import outputs
from maxmargin._core.threads import ThreadPool
from maxmargin.linear.design import Design
from maxmargin.linear.solver import hessian


@pytest.mark.parametrize(
    ("features", "density", "classes"),
    [(3, 1, 1), (21, 1, 1), (210, 1, 1), (60, 0.05, 1), (6, 0.5, 3), (30, 1, 5)],
)
def test_outer_products_are_the_hessian(features, density, classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, features)) * (random.random((150, features)) < density)
    design = Design.of(X if density == 1 else sp.csr_array(X), np.arange(150), 2, ThreadPool(1))
    curvatures, A = outputs.zeros(150, classes), np.column_stack([X, np.full(150, 2)])
    h = outputs.columns(curvatures, classes)
    h[:] = random.random(h.shape)
    expected = sum(
        np.kron(np.diag(b) - (classes > 1) * np.outer(b, b) / b.sum(), np.outer(a, a))
        for a, b in zip(A, h, strict=True)
    )
    matrix = np.zeros(expected.shape)
    hessian.add_outer(design, curvatures, -1.0, matrix)
    np.testing.assert_allclose(np.tril(matrix), -np.tril(expected), atol=1e-10)


def test_padding_that_is_not_a_number_writes_nothing_beyond_the_matrix():
    design = Design.of(np.ones((2, 1)), np.arange(2), 1, ThreadPool(1))
    curvatures, memory = outputs.zeros(2, 3), np.zeros(1000)
    curvatures[:] = np.nan
    hessian.add_outer(design, curvatures, 1.0, memory[:36].reshape(6, 6))
    assert not memory[36:].any()
