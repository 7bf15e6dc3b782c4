"""The benchmark's problems: a data set, its preparation, and the settings of the machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits, load_svmlight_files
from sklearn.preprocessing import MinMaxScaler, StandardScaler


class Data(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


@dataclass(frozen=True)
class Case:
    load: Callable[[Path], Data]
    settings: dict[str, Any]
    machine: str = "SVC"


def arrays(name: str, folder: Path) -> Data:
    with np.load(folder / f"{name}.npz") as file:
        return Data(
            file["X_train"].astype(float),
            file["y_train"].astype(int),
            file["X_test"].astype(float),
            file["y_test"].astype(int),
        )


def transformed(data: Data, scaler: Any) -> Data:
    return data._replace(X=scaler.fit_transform(data.X), X_test=scaler.transform(data.X_test))


def scaled(name: str, folder: Path) -> Data:
    return transformed(arrays(name, folder), MinMaxScaler((-1, 1)))


def letter_halves(folder: Path) -> Data:
    data = scaled("letter", folder)
    middle = np.unique(data.y)[13]
    return data._replace(y=(data.y >= middle).astype(int), y_test=(data.y_test >= middle) * 1)


def sparse_text(name: str, suffix: str, folder: Path) -> Data:
    paths = [folder / f"{name}.{part}{suffix}" for part in ("train", "test")]
    X, y, X_test, y_test = load_svmlight_files(paths)
    # scikit-learn's SVMs refuse the 64-bit indices that its own reader returns.
    X, X_test = (sp.csr_matrix(part.toarray()) for part in (X, X_test))
    return Data(X, y.astype(int), X_test, y_test.astype(int))


def densified(name: str, suffix: str, folder: Path) -> Data:
    data = sparse_text(name, suffix, folder)
    return data._replace(X=data.X.toarray(), X_test=data.X_test.toarray())


def svmguide1(folder: Path) -> Data:
    return transformed(densified("svmguide1", "", folder), MinMaxScaler((-1, 1)))


def fashion(folder: Path, rows: int = 10_000) -> Data:
    return transformed(first(rows, partial(arrays, "fashion"), folder), StandardScaler())


def covtype(folder: Path) -> Data:
    with np.load(folder / "covtype.npz") as file:
        X, y = MinMaxScaler().fit_transform(file["X"].astype(float)), file["y"] == 2
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [464_810])
    return Data(X[train], y[train], X[test], y[test])


def first(rows: int, load: Callable[[Path], Data], folder: Path) -> Data:
    """The first rows, so that the slowest peer finishes."""
    data = load(folder)
    return data._replace(X=data.X[:rows], y=data.y[:rows])


def digits(folder: Path) -> Data:
    """scikit-learn's own: ten classes of 135 rows."""
    X, y = load_digits(return_X_y=True)
    test = np.arange(len(y)) % 4 == 0
    return Data(X[~test], y[~test], X[test], y[test])


def scene(folder: Path) -> Data:
    """Its first label."""
    data = arrays("scene", folder)
    return data._replace(y=data.y[:, 0], y_test=data.y_test[:, 0])


def ocr(folder: Path) -> Data:
    """Single letters: folds 0 and 1 against fold 2."""
    with np.load(folder / "ocr.npz") as file:
        X, y, fold = file["X"].astype(float), file["y"], file["fold"].repeat(file["lengths"])
    return Data(X[fold < 2], y[fold < 2].astype(int), X[fold == 2], y[fold == 2].astype(int))


def news20(folder: Path) -> Data:
    X, X_test = (
        sp.csr_matrix(sp.load_npz(folder / f"news20.{part}.npz"), dtype=float).sorted_indices()
        for part in ("train", "test")
    )
    with np.load(folder / "news20.labels.npz") as labels:
        return Data(X, labels["y_train"].astype(int), X_test, labels["y_test"].astype(int))


def housing(folder: Path) -> Data:
    """The eight numeric columns; the price in units of $100,000; every fifth row held out."""
    table = np.genfromtxt(folder / "housing.csv", delimiter=",", skip_header=1, usecols=range(9))
    table = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
    X, y = table[:, :8], table[:, 8] / 1e5
    test = np.arange(len(y)) % 5 == 0
    return transformed(Data(X[~test], y[~test], X[test], y[test]), StandardScaler())


a9a, ijcnn1 = partial(sparse_text, "a9a", ".gz"), partial(densified, "ijcnn1", ".bz2")
letter, satimage, shuttle = (partial(scaled, name) for name in ("letter", "satimage", "shuttle"))

USUAL = {
    "letter": Case(letter, {"C": 16, "gamma": 4}),
    "letter-halves": Case(letter_halves, {"C": 16, "gamma": 4}),
    "satimage": Case(satimage, {"C": 16, "gamma": 1}),
    "shuttle": Case(shuttle, {"C": 2048, "gamma": 8}),
    "dna": Case(partial(arrays, "dna"), {"C": 8, "gamma": 2**-6}),
    "a9a": Case(a9a, {"C": 1, "gamma": 0.05}),
    "ijcnn1": Case(ijcnn1, {"C": 32, "gamma": 2}),
    "fashion": Case(fashion, {"C": 10, "gamma": 1 / 784}),
    "news20": Case(news20, {"C": 10, "gamma": 1}),
    "housing": Case(housing, {"C": 10, "gamma": 0.125, "epsilon": 0.1}, "SVR"),
}
"""Each data set at its usual setting."""
VARIED = {
    "poly": Case(letter, {"kernel": "poly", "C": 10, "gamma": 0.5, "coef0": 1}),
    "sigmoid": Case(partial(first, 12_000, a9a), {"kernel": "sigmoid", "C": 1, "gamma": 0.005}),
    "linear": Case(satimage, {"kernel": "linear", "C": 10}),
    "small-C": Case(partial(first, 10_000, letter_halves), {"C": 0.01, "gamma": 1}),
    "large-C": Case(partial(first, 6_000, letter_halves), {"C": 1e4, "gamma": 0.25}),
    "small-gamma": Case(partial(first, 20_000, ijcnn1), {"C": 100, "gamma": 0.01}),
    "large-gamma": Case(partial(first, 8_000, letter_halves), {"C": 10, "gamma": 64}),
    "digits": Case(digits, {"C": 10, "gamma": 0.001}),
    "nu-svc": Case(partial(first, 10_000, letter_halves), {"nu": 0.2, "gamma": 2}, "NuSVC"),
    "nu-svr": Case(partial(first, 8_000, housing), {"nu": 0.5, "C": 1, "gamma": 0.5}, "NuSVR"),
    "one-class": Case(partial(first, 20_000, shuttle), {"nu": 0.1, "gamma": 8}, "OneClassSVM"),
}
"""Other kernels, settings and machines."""
UNTUNED = {
    "svmguide1": Case(svmguide1, {"C": 2, "gamma": 2}),
    "scene": Case(scene, {"C": 10, "gamma": 0.1}),
    "ocr-nu": Case(ocr, {"nu": 0.02, "gamma": 0.02}, "NuSVC"),
    "housing-poly": Case(
        partial(first, 6_000, housing),
        {"kernel": "poly", "degree": 2, "C": 0.3, "gamma": 0.1, "coef0": 1, "epsilon": 0.3},
        "SVR",
    ),
    "fashion-one-class": Case(
        partial(fashion, rows=6_000), {"nu": 0.3, "gamma": 0.001}, "OneClassSVM"
    ),
    "a9a-large-C": Case(partial(first, 8_000, a9a), {"C": 300, "gamma": 0.03}),
}
"""Kept out of all profiling, as a check that the gains carry over."""
LADDER = {
    f"fashion-{k}k": Case(partial(fashion, rows=1000 * k), USUAL["fashion"].settings)
    for k in (6, 15, 30, 60)
}
"""How time and memory grow. These are not among the default cases."""
COVTYPE = {"C": 32, "gamma": 32}
CASES = USUAL | VARIED | UNTUNED | LADDER
