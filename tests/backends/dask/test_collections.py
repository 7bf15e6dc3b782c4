import contextlib
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold

from maxmargin import (
    SVC,
    SVCCV,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    Multiclass,
    MultilabelSVM,
    RankSVM,
    StructuredSVM,
    l1_min_c,
)
from maxmargin.analysis import functional_margin, leave_one_out
from tests.backends.dask.cluster import chunked
from tests.oracles import blobs


def test_frames_keep_their_names_and_index(client):
    X, y = blobs(300, classes=3)
    table = pd.DataFrame(X, columns=[*"abcd"], index=np.arange(300) * 3).assign(
        y=np.array([*"xyz"])[y]
    )
    frame = dd.from_pandas(table.assign(row=table.index), npartitions=5)
    frame = frame[frame.row > 200]  # The lengths are now unknown, and a partition is empty.
    model, known = SVC().fit(frame[[*"abcd"]], frame.y), table[table.index > 200]
    assert model.feature_names_in_.tolist() == [*"abcd"]
    expected = SVC().fit(known[[*"abcd"]], known.y).predict(known[[*"abcd"]])
    lazy = model.predict(frame[[*"abcd"]])
    assert model.score(frame[[*"abcd"]], frame.y) == np.mean(expected == known.y)
    assert model.decision_function(frame[[*"abcd"]]).compute().shape == (len(known), 3)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[[*"bacd"]])
    model.fit(X[:, :2], y)
    assert lazy.compute().to_dict() == dict(zip(known.index, expected, strict=True))


def test_a_frame_is_predicted_without_its_private_attributes(monkeypatch):
    def lookup(self, name):
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("maxmargin")
        assert not (is_ours and name in ("_meta", "_meta_nonempty"))
        return object.__getattribute__(self, name)

    X, y = blobs(40)
    table = pd.DataFrame(X, columns=[*"abcd"])
    model = SVC().fit(table, y)
    monkeypatch.setattr(dd.DataFrame, "__getattribute__", lookup, raising=False)
    lazy = model.predict(dd.from_pandas(table, npartitions=2))
    assert lazy.compute(scheduler="sync").tolist() == model.predict(table).tolist()


def test_what_a_cluster_cannot_train_is_loaded(cluster):
    X, y = blobs(100)
    assert SVC().fit(chunked(X, True), y).objective_ == pytest.approx(SVC().fit(X, y).objective_)
    with cluster.as_current(), pytest.warns(UserWarning, match="L1 penalty, so all of X is loaded"):
        LinearSVC(penalty="l1").fit(chunked(X), y)


def test_bad_input_is_named(client):
    X, y = blobs(100)
    for rows, labels, message in [
        (chunked(X), y[1:], "100 rows, and y has 99"),
        (chunked(np.where(X > 2.5, np.nan, X)), y, "NaN"),
        (da.from_array(X[:, 0]), y, "rows × features"),
        (chunked(X)[:0], y[:0], "needs rows"),
        (dd.from_pandas(pd.DataFrame({"a": ["text"] * 100})), y, "real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            SVC().fit(rows, labels)
    with pytest.raises(ValueError, match="expecting 4 features"):
        SVC().fit(X, y).predict(chunked(X[:, :3]))


X, Y = blobs(60)
TABLE = pd.DataFrame(X, columns=[*"abcd"]).assign(
    y=Y, w=1.0 + np.arange(60) % 3, q=np.arange(60) // 15
)
KNOWN = TABLE[[*"abcd"]], TABLE.y, TABLE.w, TABLE.q


def shuffled(kind):
    """X, y, weights and groups, whose rows come in a new order each time that they are computed."""
    if kind == "frame":
        whole = dd.from_pandas(TABLE, 2).map_partitions(lambda part: part.sample(frac=1))
        return whole[[*"abcd"]], whole.y, whole.w, whole.q
    whole = da.from_array(TABLE.to_numpy(), (30, -1))
    whole = whole.map_blocks(lambda part: np.random.default_rng().permutation(part), dtype=float)
    return whole[:, :4], whole[:, 4], whole[:, 5], whole[:, 6]


@pytest.mark.parametrize("kind", ["array", "frame"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_rows_labels_and_weights_of_one_task_match(kind, on_cluster, cluster):
    for model in [SVC()] if on_cluster else [SVC(), LinearSVR()]:
        expected = model.fit(*KNOWN[:3]).objective_, model.score(*KNOWN[:3])
        with cluster.as_current() if on_cluster else contextlib.nullcontext():
            model.fit(*shuffled(kind)[:3])
            found = model.objective_, model.score(*shuffled(kind)[:3])
        assert found == pytest.approx(expected, 1e-2)


def multilabel(X, y, w, q):
    Y = np.stack([y, 1 - y], axis=1)
    model = MultilabelSVM(tol=1e-7).fit(X, Y, w)
    return model.objective_, model.score(X, Y, w)


def search(X, y, w, q):
    model = SVCCV([1], [1], cv=GroupKFold(2), scoring="f1").fit(X, y, w, q)
    return model.best_score_, model.score(X, y, w)


def held_out(X, y, w, q):
    model = LinearClassifier(solver="sgd", random_state=0)
    return model.fit(KNOWN[0].to_numpy(), Y, eval_set=(X, y)).history_[-1]["val_loss"]


@pytest.mark.parametrize(
    "use",
    [
        multilabel,
        search,
        held_out,
        lambda X, y, w, q: (m := RankSVM().fit(X, y, q)).objective_ + m.score(X, y, q),
        lambda X, y, w, q: StructuredSVM(Multiclass()).fit(KNOWN[0].values, Y).score(X, y, w),
        lambda X, y, w, q: functional_margin(SVC().fit(X, y), X, y=y).sum(),
        lambda X, y, w, q: leave_one_out(SVC(), X, y, w).sum(),
        lambda X, y, w, q: l1_min_c(X, y),
    ],
)
def test_whatever_takes_several_collections_computes_them_together(use):
    expected = use(*(value.to_numpy() for value in KNOWN))
    assert use(*shuffled("array")) == pytest.approx(expected, 1e-2)


def test_columns_that_dask_has_already_parted_give_a_warning(client):
    whole = dd.from_map(lambda _: TABLE.sample(frac=1), [0])
    with pytest.warns(UserWarning, match="may not belong to its rows. Call persist"):
        SVC().fit(whole[[*"abcd"]].to_dask_array(), whole.y.to_dask_array())
    whole = whole.persist()
    model = SVC().fit(whole[[*"abcd"]].to_dask_array(), whole.y.to_dask_array())
    assert model.objective_ == pytest.approx(SVC().fit(X, Y).objective_, 1e-4)


class Wrapper:
    """As xarray's DataArray, which has Dask's protocol whatever its data."""

    def __init__(self, data):
        self.data, self.ndim, self.shape = data, data.ndim, data.shape

    def __dask_graph__(self):
        return self.data.__dask_graph__() if dask.is_dask_collection(self.data) else None

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.data, dtype)


@pytest.mark.parametrize("kind", ["numpy", "dask"])
def test_a_wrapper_is_taken_for_its_data(kind, client):
    rows, labels = map(Wrapper, shuffled("array")[:2] if kind == "dask" else (X, Y))
    model, expected = SVC().fit(rows, labels), SVC().fit(X, Y)
    assert model.objective_ == pytest.approx(expected.objective_, 1e-4)
    assert model.score(rows, labels) == expected.score(X, Y)
    assert dask.is_dask_collection(model.predict(rows)) == (kind == "dask")


def test_delayed_values_are_loaded():
    both = dask.delayed(lambda: TABLE.sample(frac=1).to_numpy())()
    model, expected = SVC().fit(both[:, :4], both[:, 4]), SVC().fit(X, Y)
    assert model.score(both[:, :4], both[:, 4]) == expected.score(X, Y)
