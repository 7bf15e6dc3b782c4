import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from maxmargin import (
    SVC,
    LinearSVC,
)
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
