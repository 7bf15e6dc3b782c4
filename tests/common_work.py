"""What people commonly do, and so what the package ships compiled code for.

`make signatures` runs it, and lists the calls of compiled code that it made.
"""

import contextlib
import gc
import io
import pickle
import sys
import tempfile
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import maxmargin as mm
from maxmargin._core.jit import Compiled
from maxmargin._core.native.build import RARE
from maxmargin._core.native.signatures import spelt
from maxmargin.cli.main import main
from maxmargin.kernels.functions import KERNELS

DTYPES = np.float64, np.float32


@cache
def table(rows, features, dtype=np.float64, density=None, is_binary=False):
    """Rows, and a noisy target. With a `density`, they are sparse."""
    random = np.random.default_rng(rows + features)
    X = random.normal(size=(rows, features))
    if density:
        X = (X * (not is_binary) + is_binary) * (random.random(X.shape) < density)
    target = X @ random.normal(size=features)
    target = target / target.std() + 0.5 * random.normal(size=rows)
    return (sp.csr_array if density else np.asarray)(X.astype(dtype)), target


def classes(target, count):
    return np.argsort(np.argsort(target)) * count // len(target)


def use(model, X, target, count=0):
    """Fit, with this many classes; and predict in every way. A small model is also stored."""
    model.fit(X, classes(target, count) if count else target)
    copies = []
    if X.shape[0] <= 100:
        with tempfile.TemporaryDirectory() as folder:
            mm.save(model, Path(folder, "model"))
            copies = mm.load(Path(folder, "model")), pickle.loads(pickle.dumps(model))
    for each, name in product((model, *copies), ("predict", "decision_function", "predict_proba")):
        if hasattr(each, name):
            getattr(each, name)(X[:100])
            getattr(each, name)(X[:1])


def tables(dtype, rows):
    """One for each layout of tiles."""
    yield table(rows, 12, dtype)
    yield table(rows, 12, dtype, 0.7)
    yield table(rows, 200, dtype)
    yield table(rows, 100, dtype, 0.1)
    yield table(rows, 400, dtype, 0.1, is_binary=True)
    yield table(min(rows, 400), 1100, dtype)
    yield table(min(rows, 400), 3000, dtype, 0.01)
    X, target = table(max(rows, 1000), 100, dtype, 0.1)
    yield X.toarray(), target


def use_files(folder):
    X, target = table(200, 5)
    dump_svmlight_file(X, classes(target, 2), str(folder / "data.txt"), zero_based=False)
    np.savetxt(folder / "data.csv", np.c_[X, classes(target, 3)], "%.5g", ",")
    for name in ("data.txt", "data.csv"):
        mm.load_data(folder / name)
        command("train", folder / name, "-o", folder / "model.mm", "--scale")
        command("predict", folder / "model.mm", folder / name, "-o", folder / "out")
    for train, predict in (("svm-train", "svm-predict"), ("liblinear-train", "liblinear-predict")):
        command(train, folder / "data.txt", folder / "old")
        command(predict, folder / "data.txt", folder / "old", folder / "out")


def command(*arguments):
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        assert not main([*map(str, arguments)]), said.getvalue()


def kernel_machines(dtype):
    for rows in (100, 1000):
        for X, target in tables(dtype, rows):
            for count in (2, 3, 10):
                use(mm.SVC(), X, target, count)
            for kernel in ("poly", "linear"):
                use(mm.SVC(kernel=kernel), X[:700], target[:700], 2)
            use(mm.SVR(), X, target)
            use(mm.OneClassSVM(), X, target)
            for count in (2, 4):
                use(mm.SVC(probability=True), X[:700], target[:700], count)
            use(mm.SVCCV([1, 10], [0.01], cv=2), X[:700], target[:700], 3)
        X, target = table(rows, 12, dtype)
        use(mm.NuSVC(), X, target, 3)
        use(mm.NuSVR(), X, target)
        use(mm.SVDD(probability=True), X, target)
        use(mm.SVR(quantile=0.9), X, target)
        use(mm.SVR(), X, np.c_[target, -target])
        use(mm.SVRCV([1, 10], [0.1], cv=2), X, target)
        use(mm.SVC(multi_class="ovr"), X, target, 3)
        mm.SVC(kernel="precomputed").fit(X @ X.T, target > 0).predict(X @ X.T)
        mm.analysis.leave_one_out(mm.SVC(), X[:400], target[:400] > 0)
    X, target = table(400, 1100, dtype)
    use(mm.SVR(), X, np.c_[target, -target])
    for density in (None, 0.2):
        X, target = table(14_000, 20, dtype, density)
        use(mm.SVC(), X, target, 2)
        use(mm.SVC(kernel="linear"), X[:3000], target[:3000], 2)
        use(mm.SVR(kernel="linear"), X[:3000], target[:3000])
        mm.TransductiveSVC().fit(X[:50], classes(target[:50], 2), X[50:150]).predict(X)


def linear_tables(dtype):
    """One for each linear solver."""
    yield from (table(60, 5, dtype), table(60, 40, dtype, 0.2))
    yield from (table(3000, 20, dtype), table(3000, 40, dtype, 0.2))
    yield from (table(300, 1200, dtype), table(1500, 3000, dtype, 0.01))
    yield from (table(2000, 100, dtype), table(2000, 300, dtype, 0.1), table(2000, 80, dtype, 0.8))


def linear_models(dtype):
    for X, target in linear_tables(dtype):
        for C in (0.01, 1, 100):
            use(mm.LinearSVR(C=C), X, target)
            for count in (2, 3):
                use(mm.LogisticRegression(C=C), X, target, count)
                use(mm.LinearSVC(C=C), X, target, count)
            use(mm.LinearSVC(C=C, loss="hinge"), X, target, 2)
        use(mm.LogisticRegression(), X, target, 20)
    for density in (None, 0.2):
        X, target = table(300, 20, dtype, density)
        mm.RankSVM().fit(X, classes(target, 3), np.arange(300) // 30).predict(X)
        mm.RankSVM().fit(X[:80], target[:80]).predict(X)
        mm.RankSVM(kernel="rbf").fit(X[:80], target[:80]).predict(X)
    for X, target in table(60, 5, dtype), table(60, 40, dtype, 0.2):
        use(mm.LogisticRegression(solver="liblinear"), X, target, 2)
        use(mm.LinearSVC(probability=True), X, target, 3)


def usual():
    """An installation from source compiles this much."""
    for dtype, job in product(DTYPES, (kernel_machines, linear_models)):
        job(dtype)
    use(mm.SVR(C=100), *table(1500, 3))
    use(mm.SVC(C=1e4, gamma=0.1), *table(1000, 3), 2)
    X = table(5500, 200)[0]
    for gamma in (0.001, 0.002):  # Rows are cached, and shrunk away.
        use(mm.SVC(C=10, cache_size=1, gamma=gamma), X, X[:, 0], 2)
    use(mm.SVC(cache_size=0.1), *table(300, 200), 2)
    with tempfile.TemporaryDirectory() as folder:
        use_files(Path(folder))
        for dtype, density in product(DTYPES, (None, 0.5)):
            path = Path(folder, f"{dtype.__name__} {density}")
            use(mm.SVC(checkpoint=path), *table(300, 5, dtype, density), 2)
    command("demo")


def rare_kernel_machines(dtype):
    for (X, target), kernel in product(tables(dtype, 400), KERNELS.keys() - {"precomputed"}):
        for count in (2, 4):
            use(mm.SVC(kernel=kernel), abs(X[:400]), target[:400], count)
    for density in (None, 0.2):
        X, target = table(400, 20, dtype, density)
        for count in (2, 3):
            use(mm.SVC(gamma=1e6), X, target, count)
        for loss in ("crammer_singer", "weston_watkins"):
            use(mm.SVC(multi_class=loss), X, target, 3)
        use(mm.SVC(fit_intercept=False), X, target, 2)
        use(mm.SVR(fit_intercept=False), X, target)
    X, target = table(11_000, 2, dtype)
    for method, gamma in ((None, 1e4), ("cells", 1e2), ("nystroem", 1.0)):
        use(mm.SVC(gamma=gamma, approximation=method), X, target, 2)
    for count in (2, 3):
        model = mm.SVC(gamma=1e3).fit(sp.csr_array(X), classes(X[:, 0], count))
        model.predict(X), model.decision_function(X)
    X, target = table(300, 20_000, dtype, 0.001)
    for kernel, count in product(("laplacian", "chi2"), (2, 3)):
        use(mm.SVC(kernel=kernel), abs(X), target, count)


def rare_linear_models(dtype):
    for X, target in linear_tables(dtype):
        for count in (2, 3):
            use(mm.LogisticRegression(l1_ratio=1, C=0.1), X, target, count)
            use(mm.LinearSVC(penalty="l1", C=0.03), X, target, count)
            use(mm.LinearClassifier(), X, target, count)
        use(mm.LinearSVC(multi_class="crammer_singer", C=0.1), X, target, 3)
        for loss in ("crammer_singer", "weston_watkins", "softmax"):
            use(mm.LinearClassifier(loss=loss, solver="sgd", max_epochs=1), X, target, 3)
    use(mm.LinearClassifier(), *table(5000, 10, dtype), 50)


def structured_models(dtype):
    for density in (None, 0.2):
        X, target = table(300, 20, dtype, density)
        y = classes(target, 3)
        mm.StructuredSVM(mm.Multiclass()).fit(X, y).predict(X)
        mm.MultilabelSVM().fit(X, np.eye(3, dtype=int)[y]).predict(X)
        words = [X[at : at + 5] for at in range(0, 300, 5)]
        mm.SequenceSVM().fit(words, list(y.reshape(-1, 5))).predict(words)


def rare():
    for dtype, job in product(
        DTYPES, (rare_kernel_machines, rare_linear_models, structured_models)
    ):
        job(dtype)


def calls_so_far():
    functions = [each for each in gc.get_objects() if type(each) is Compiled]
    return {spelt(each.function, signature) for each in functions for signature in each.origins}


def listing():
    """The text of `signatures.txt`. Nothing may have run in this process before."""
    with warnings.catch_warnings(action="ignore"):
        usual()
        first = calls_so_far()
        rare()
    return "\n".join([*sorted(first), RARE, *sorted(calls_so_far() - first), ""])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(listing())
