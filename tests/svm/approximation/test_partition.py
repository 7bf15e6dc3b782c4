import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from maxmargin._core.threads import ThreadPool
from maxmargin.svm.approximation import partition
from maxmargin.svm.approximation.partition import Partition

RANDOM = np.random.default_rng(0)


def divided(X, size):
    tree = Partition.of(X, size, np.random.default_rng(0))
    return tree, tree.nearest(X, ThreadPool(2))


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_one_level_gives_the_two_nearest_centres(container, offset):
    X = container(np.random.default_rng(1).random((3000, 3)) + offset)
    tree, nearest = divided(X, 300)
    assert len(tree.centres) == 1 + tree.cells == 11
    distances = cdist(X.toarray() if sp.issparse(X) else X, tree.centres[1:])
    np.testing.assert_array_equal(nearest, np.argsort(distances, axis=1)[:, :2])


def test_several_levels_find_nearly_every_nearest_centre(monkeypatch):
    monkeypatch.setattr(partition, "_MOST_CHILDREN", 6)
    X = np.random.default_rng(1).normal(size=(8000, 3))
    tree, nearest = divided(X, 80)
    is_leaf = np.diff(tree.children) == 0
    assert np.diff(tree.children).max() <= 6
    assert 60 < tree.cells < 160
    assert (nearest[:, 0] != nearest[:, 1]).all()
    assert np.mean(nearest[:, 0] == cdist(X, tree.centres[is_leaf]).argmin(axis=1)) > 0.9


@pytest.mark.parametrize(
    "X",
    [
        RANDOM.lognormal(0, 3, (6000, 2)),
        np.vstack([RANDOM.normal(size=(5900, 2)) * 1e-6, RANDOM.normal(size=(100, 2)) * 1e3]),
        RANDOM.integers(0, 2, (6000, 7)).astype(float),
    ],
    ids=["heavy tails", "one tight cluster", "duplicates"],
)
def test_skewed_rows_make_no_giant_cell(X):
    assert np.bincount(divided(X, 200)[1][:, 0]).max() <= 500


def test_equal_rows_share_a_cell_and_the_few_others_get_their_own():
    X = np.vstack([np.zeros((2000, 2)), np.full((40, 2), 5.0)])
    assert divided(X[:2000], 500)[0].cells == 1
    assert np.bincount(divided(X, 1100)[1][:, 0]).tolist() in ([2000, 40], [40, 2000])


def test_wide_rows_are_divided_by_their_most_varied_columns(monkeypatch):
    monkeypatch.setattr(partition, "_MOST_COLUMNS", 4)
    groups, random = np.arange(400) % 2, np.random.default_rng(0)
    columns = np.column_stack([2**30 + groups, random.integers(2**29, size=400)])
    parts = np.tile([5.0, 0.1], 400), (np.arange(400).repeat(2), columns.ravel())
    tree, nearest = divided(sp.csr_array(parts, (400, 2**31 - 1)), 200)
    assert tree.centres.shape[1] == 4
    assert abs(np.corrcoef(nearest[:, 0], groups)[0, 1]) == pytest.approx(1)
