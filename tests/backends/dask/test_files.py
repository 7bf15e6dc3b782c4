import re
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import dump_svmlight_file

import maxmargin
from maxmargin.backends.dask import files
from maxmargin.cli.cluster import client_of
from maxmargin.cli.main import main
from maxmargin.io.data import read_any
from maxmargin.io.data.dataset import ColumnUse, for_training
from maxmargin.io.data.table import Layout
from tests.backends.dask.cluster import by_class
from tests.cli.test_columns import ORDERS
from tests.oracles import blobs

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")


def test_a_folder_has_the_rows_that_dask_reads_in_their_order(client, tmp_path):
    table = pd.DataFrame({"x": np.arange(24.0), "label": np.arange(24)})
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    (tmp_path / "part.11.parquet").rename(tmp_path / "part.11.pq")
    data = files.read(client, str(tmp_path), print, ColumnUse("label", (), ()))
    assert data.y.tolist() == data.X[np.arange(24)].ravel().tolist() == list(range(24))
    assert dd.read_parquet(tmp_path).label.compute().tolist() == list(range(24))


def test_the_workers_read_hives_partitions(client, tmp_path):
    table = pd.DataFrame({"x": np.arange(6.0), "year": [1, 1, 2, 2, 10, 10], "label": [*"ababab"]})
    table.to_parquet(tmp_path, partition_cols=["year", "label"])
    data = files.read(client, str(tmp_path), print, ColumnUse("label", (), ()))
    assert data.X[np.arange(6)].tolist() == table[["x", "year"]].to_numpy().tolist()
    assert data.y.tolist() == table.label.tolist()


def test_a_command_makes_an_adaptive_cluster_start_a_worker(monkeypatch):
    monkeypatch.setattr(Client, "wait_for_workers", None)  # That would wait for ever.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=0, processes=False, **options) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="20ms", wait_count=10**6)
        with client_of(Namespace(cluster=cluster.scheduler_address, n_jobs=None)) as client:
            assert len(client.nthreads()) == 1


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("train data", "--scale"),
        ("train data.gz", "--model logistic"),
        ("train table.parquet", "--label kind --scale --ignore d"),
        ("train parts", "--label kind --model linearsvc"),
        ("tune data", "--Cs 1,9 --gammas 2"),
        ("tune data", "--Cs 0.1,1 --folds 2 --model logistic"),
    ],
)
def test_the_commands_give_the_model_of_one_machine(
    client, tmp_path, monkeypatch, capsys, name, flags
):
    monkeypatch.chdir(tmp_path)
    X, y = by_class(*blobs(400))
    X[:300, 0] = X[100:, -1] = 0  # The parts then disagree on the first and the last feature.
    dump_svmlight_file(X, y, "data")
    Path("data").write_text(
        "# a title\n" + Path("data").read_text().replace(" 1:", " cost:2 1:", 50)
    )
    assert main(["convert", "data", "data.gz"]) == 0
    table = pd.DataFrame(np.where(X > 2, np.nan, X), columns=[*"abcd"])
    table = table.assign(
        kind=np.array(["no", "yes", None])[np.where(X[:, 1] > 1.5, 2, y)],
        text=np.array([*"pq"])[y * (X[:, 2] > 0)],
    )
    table.to_parquet("table.parquet", row_group_size=150)
    dd.from_pandas(table, npartitions=3).to_parquet("parts")
    said = []
    for line in (
        f"{name} -o there --cluster {client.scheduler.address}",
        f"{name.replace('parts', 'table.parquet')} -o here",
    ):
        assert main([*line.split(), *flags.split()]) == 0
        said.append(sorted(re.findall(r"(?m)^(?:Left|Filled|Encoded).*", capsys.readouterr().err)))
    there, here = maxmargin.load("there"), maxmargin.load("here")
    assert said[0] == said[1]
    assert there.objective_ == pytest.approx(here.objective_, 1e-4)
    assert there._fit.index_base == here._fit.index_base
    rows = table.dropna() if "label" in flags else X
    if "label" in flags:
        assert (
            there.predict(dd.from_pandas(rows, 2)).compute().tolist()
            == there.predict(rows).tolist()
        )
    np.testing.assert_allclose(
        there.decision_function(rows), here.decision_function(rows), atol=0.02
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train bad", "bad, line 91: "),
        ("train half", "half, line 91: the label 0.5"),
        ("train table.csv", "must be sparse text or Parquet"),
        ("train absent", "absent: No such file"),
        ("train -", "standard input"),
        ("train bad --model rank", "cannot train a rank model"),
    ],
)
def test_the_commands_name_bad_input(client, tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(tmp_path)
    for name, fault in ("bad", "1 1:x"), ("half", "0.5 1:1"):
        Path(name).write_bytes(b"1 1:1\r\n\r\n-1 2:1\r\n" * 30 + fault.encode())
    Path("table.csv").write_text("a,b\n1,2\n3,4\n")
    assert main([*line.split(), "-o", "out", "--cluster", client.scheduler.address]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_local_cluster_starts_and_stops_quietly(tmp_path):
    dump_svmlight_file(*blobs(200), str(tmp_path / "data"), zero_based=False)
    line = [sys.executable, "-m", "maxmargin", "train", "data", "-o", "model", "-q", "-j", "2"]
    done = subprocess.run(
        [*line, "--cluster", "local"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert maxmargin.load(tmp_path / "model").converged_


def test_workers_leave_out_totals_and_the_index_and_keep_nulls_and_codes(client, tmp_path):
    table = pd.DataFrame(
        {
            "a": [1.5, 2, 4, 1, 8.5],
            "b": pd.Categorical(["p", "q", None, "q", None]),
            "y": ["007", "7", "7", None, "007"],
        },
        pd.Index([*"klmn", "Total"], name="id"),
    )
    table.to_parquet(tmp_path / "data", row_group_size=2)
    said = []
    data = files.read(client, str(tmp_path / "data"), said.append, ColumnUse(None, (), ()))
    assert data.X[np.arange(3)].tolist() == [[1.5, 1, 0], [2, 0, 1], [4, 0, 0]]
    assert data.y.tolist() == ["007", "7", "7"]
    assert 'sum up the others, the first at row 5, "Total"' in said[0]


def test_workers_encode_dates_codes_and_sentences_as_one_machine_does(client, tmp_path):
    ORDERS.to_parquet(path := str(tmp_path / "data"), row_group_size=50)
    use, said = ColumnUse(None, (), (), infer=True), ([], [])
    there = files.read(client, path, said[0].append, use)
    here = for_training(read_any(path, Layout()), said[1].append, use)
    assert said[0] == said[1]
    rows = [data.preparation.with_scaling(data.X).scaled(data.X) for data in (there, here)]
    np.testing.assert_allclose(rows[0][np.arange(120)].toarray(), rows[1].toarray(), atol=1e-9)
