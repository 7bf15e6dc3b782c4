"""From made-up exports to models, as whole processes, against pandas and scikit-learn.

python -m benchmarks.tables [sentences] [rows] [formats] [limits]
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import arff
import numpy as np
import pandas as pd
import xlsxwriter

from benchmarks.shell import least_times

OURS = "import sys; from maxmargin.cli.main import console; sys.exit(console())"
# A child's ru_maxrss would include the memory of this process.
PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
GRID_SEARCH = """
import sys, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
train, test, Cs = pd.read_csv("train.csv"), pd.read_csv("test.csv"), eval(sys.argv[2])
if sys.argv[1] == "pipeline":
    steps = Pipeline([("words", TfidfVectorizer()), ("svm", LinearSVC())])
    model, encode = GridSearchCV(steps, {"svm__C": Cs}, n_jobs=-1), lambda texts: texts
    model.fit(train.review, train.label)
else:
    words, model = TfidfVectorizer(), GridSearchCV(LinearSVC(), {"C": Cs}, n_jobs=-1)
    model.fit(words.fit_transform(train.review), train.label)
    encode = words.transform
print(f"Accuracy: {model.score(encode(test.review), test.label):.4%}")
"""
BY_HAND = """
import numpy as np, pandas as pd
from sklearn.svm import LinearSVC
table = pd.read_csv("orders.csv", parse_dates=["placed"])
days = (table.placed - table.placed.min()).dt.total_seconds() / 86400
waves = [wave(2 * np.pi * days / n) for n in (1, 7, 365.25) for wave in (np.sin, np.cos)]
numbers = table[["price", "items"]].fillna(table.price.median()).assign(days=days)
numbers = (numbers - numbers.mean()) / numbers.std()
LinearSVC().fit(np.column_stack([numbers, *waves, pd.get_dummies(table.town)]), table.label)
"""
READ = "import sys, maxmargin; maxmargin.load_data(sys.argv[1], infer=True)"
PEER_READERS = {
    "orders.csv": "import pandas; pandas.read_csv('orders.csv', parse_dates=['placed'])",
    "orders.jsonl": "import pandas; pandas.read_json('orders.jsonl', lines=True)",
    "orders.arff": "import arff; arff.load(open('orders.arff'))",
    "orders.xlsx": "import pandas; pandas.read_excel('orders.xlsx', engine='calamine')",
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    text: str


def run(code: str, line: str = "", status: int = 0) -> Run:
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    words, start = [sys.executable, "-c", PEAK + code, *line.split()], time.perf_counter()
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    seconds, text = time.perf_counter() - start, done.stdout + done.stderr
    assert done.returncode == status, text
    return Run(seconds, int(text.split("VmHWM:")[1].split()[0]) / 1024, text)


def reviews(rows: int) -> pd.DataFrame:
    """Words by Zipf's law, of which one in ten leans toward a label."""
    random, size = np.random.default_rng(0), 50_000
    words = np.array(["".join(own) for own in random.choice([*"aeioubdklmnprst"], (size, 6))])
    leans = random.normal(size=size) * (random.random(size) < 0.1)
    labels, lengths = random.integers(2, size=rows), random.integers(8, 40, rows)
    texts = np.empty(rows, object)
    for label in 0, 1:
        odds, own = np.exp(leans * (label - 0.5) * 2) / np.arange(10, size + 10), labels == label
        drawn = random.choice(words, lengths[own].sum(), p=odds / odds.sum())
        texts[own] = [" ".join(part) for part in np.split(drawn, np.cumsum(lengths[own])[:-1])]
    return pd.DataFrame({"review": texts, "label": np.array(["bad", "good"])[labels]})


def orders(rows: int) -> pd.DataFrame:
    """An identifier, a time, a town, two numbers with some empty cells, and a label."""
    random = np.random.default_rng(0)
    placed = pd.Timestamp("2022") + pd.to_timedelta(random.integers(10**8, size=rows), "s")
    price, towns = random.gamma(2, 30, rows).round(2), ["Oslo", "Köln", "New York", "Lima"]
    is_late = (placed.day_of_week > 4) + price / 100 + random.normal(0, 0.3, rows) > 1
    columns = {
        "id": np.arange(rows),
        "placed": placed.strftime("%Y-%m-%d %H:%M:%S"),
        "town": random.choice(towns, rows),
        "price": np.where(random.random(rows) < 0.02, np.nan, price),
        "items": random.integers(1, 9, rows),
        "label": np.where(is_late, "late", "early"),
    }
    return pd.DataFrame(columns)


def sentences() -> None:
    table = reviews(25_000)
    table[:20_000].to_csv("train.csv", index=False)
    table[20_000:].to_csv("test.csv", index=False)
    tune = partial(run, OURS, "tune train.csv -o model --model linearsvc")
    Cs = ",".join(re.findall(r"(?m)^ +([\d.]+) +[\d.]+$", tune().text))  # It also compiles.
    texts = {"ours": run(OURS, "predict model test.csv").text}

    def peer(way: str) -> None:
        texts[way] = run(GRID_SEARCH, f"{way} [{Cs}]").text

    times = least_times([tune, partial(peer, "once"), partial(peer, "pipeline")], 2)
    print("| Search | Seconds | Ratio | Test accuracy |\n|---|--:|--:|--:|")
    for (name, text), seconds in zip(texts.items(), times, strict=True):
        accuracy = float(text.split("Accuracy: ")[1].split("%")[0])
        print(f"| {name} | {seconds:.1f} | {seconds / times[0]:.1f} | {accuracy:.2f}% |")


def compared(title: str, count: int, ours: Run, peer: Run | None = None) -> None:
    ratios = " | "
    if peer:
        ratios = f"{peer.seconds / ours.seconds:.2f} | {peer.megabytes / ours.megabytes:.2f}"
    print(f"| {title} | {count:,} | {ours.seconds:.1f} | {ours.megabytes:.0f} | {ratios} |")


HEAD = "| Job | Rows | Seconds | Peak, MB | Peer's time / ours | Peer's peak / ours |\n|---|"


def rows() -> None:
    print(HEAD + "--:|" * 5)
    train = "train orders.csv -o model --model linearsvc --scale"
    orders(50_000).to_csv("orders.csv", index=False)
    run(OURS, train)  # Compiles.
    for count in 250_000, 1_000_000:
        orders(count).to_csv("orders.csv", index=False)
        compared("train", count, run(OURS, train), run(BY_HAND))
        compared("predict --keep", count, run(OURS, "predict model orders.csv --keep id -o out"))


def formats(count: int = 100_000) -> None:
    table = orders(count)
    table.to_csv("orders.csv", index=False)
    table.to_json("orders.jsonl", orient="records", lines=True)
    table.to_excel("orders.xlsx", index=False, engine="xlsxwriter")
    kinds = [(name, "REAL" if table[name].dtype.kind in "if" else "STRING") for name in table]
    content = {"relation": "orders", "attributes": kinds, "data": table.to_numpy().tolist()}
    Path("orders.arff").write_text(arff.dumps(content), "utf-8")
    print(HEAD + "--:|" * 5)
    for name, peer in PEER_READERS.items():
        compared(f"load_data, {Path(name).suffix}", count, run(READ, name), run(peer))


def limits() -> None:
    for name, far in ("far.xlsx", "XFD1048576"), ("large.xlsx", "B2"):
        with xlsxwriter.Workbook(name) as book:
            sheet: Any = book.add_worksheet()
            sheet.write("A1", 1)
            sheet.write(far, 1)
    with (
        zipfile.ZipFile("large.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as member,
    ):
        member.writelines(b" " * 2**20 for _ in range(513))
    print("| Refused workbook | Seconds | Peak, MB |\n|---|--:|--:|")
    for name in "far.xlsx", "large.xlsx":
        found = run(OURS, f"train {name} -o model", status=1)
        assert "limit" in found.text
        print(f"| {name} | {found.seconds:.1f} | {found.megabytes:.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in sentences, rows, formats, limits:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
                print(flush=True)
