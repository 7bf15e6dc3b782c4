import pandas as pd
import pytest

from maxmargin import load_data
from maxmargin.cli.main import main

TABLE = pd.DataFrame(
    {"x": [1.0, 2, 3, 4], "year": [9, 10, 10, None], "kind": ["a/b", "a/b", "c é", "c é"]}
)
pytestmark = pytest.mark.filterwarnings("ignore:.*(Filled|labels are in)")


def test_hives_partitions_are_columns(tmp_path):
    TABLE.to_parquet(folder := tmp_path / "table", partition_cols=["kind", "year"])
    part = next(folder.rglob("*.parquet"))
    part = part.rename(part.with_name("000000_0"))
    (folder / "_SUCCESS").touch()
    (folder / "_temporary").mkdir()
    for litter in folder / "_temporary/part.parquet", part.with_name(".part.parquet"):
        litter.write_bytes(part.read_bytes())
    assert main(["convert", str(folder), str(tmp_path / "table.csv"), "--label", "kind"]) == 0
    for path in folder, tmp_path / "table.csv":
        X, y = load_data(path, label="kind")
        assert X.tolist() == [[1, 9], [2, 10], [3, 10], [4, 10]]
        assert y.tolist() == TABLE.kind.tolist()


def test_a_folder_that_is_no_plain_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"folder without \.parquet files"):
        load_data(tmp_path)
    TABLE.to_parquet(tmp_path, partition_cols=["kind"])
    TABLE[["x"]].to_parquet(tmp_path / "stray.parquet")
    with pytest.raises(ValueError, match="do not all have the same columns"):
        load_data(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        load_data(tmp_path)


def test_a_folder_loses_its_index_and_totals_and_keeps_its_nulls(tmp_path):
    table = pd.DataFrame(
        {"x": [1.5, 2, 4, 7.5], "c": pd.Categorical(["p", None, "q", None]), "y": [1, 0, 1, 2]},
        pd.Index([*"klm", "Total"], name="id"),
    )
    table[:2].to_parquet(tmp_path / "0.parquet")
    table[2:].to_parquet(tmp_path / "1.parquet")
    with pytest.warns(UserWarning, match="1 rows that sum up.*index of a data frame"):
        X, y = load_data(tmp_path)
    assert (X.tolist(), y.tolist()) == ([[1.5, 1, 0], [2, 0, 0], [4, 0, 1]], [1, 0, 1])
