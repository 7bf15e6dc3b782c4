"""Ten targets on one kernel against one; and our ONNX graph against skl2onnx's for the same model.

python -m benchmarks.deployment DATA_FOLDER
"""

import argparse
import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import skl2onnx

import maxmargin
from benchmarks.cases import CASES
from benchmarks.timing import interleaved

_BATCH = 2000
_PARTS = ["targets", "onnx"]


def several_targets(repeats: int) -> None:
    print("| Rows × features | One target, s | Ten, s | Ratio | Ten separate fits, s |")
    print("|---|--:|--:|--:|--:|")
    for rows, features in (2000, 4096), (5000, 784), (10_000, 784), (5000, 20):
        random = np.random.default_rng(0)
        hidden = random.normal(size=(rows, 10))
        X = hidden @ random.normal(size=(10, features)) + random.normal(size=(rows, features))
        Y = np.tanh(hidden) + 0.3 * random.normal(size=hidden.shape)
        fits = [partial(maxmargin.SVR().fit, X, y) for y in (Y, *Y.T)]
        together, *alone = interleaved(repeats, *fits)
        one = float(np.mean(alone))
        cells = f"{one:.2f} | {together:.2f} | {together / one:.1f} | {sum(alone):.2f}"
        print(f"| {rows:,} × {features:,} | {cells} |")


def _runner(model: object, X: np.ndarray) -> partial:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return partial(session.run, None, {"X": X})


def graphs(folder: Path, repeats: int) -> None:
    print("\n| Case | skl2onnx, ms | Ours in float64 | Ratio | In float32 | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in "letter", "letter-halves", "satimage", "dna", "ijcnn1", "housing", "fashion":
        case = CASES[name]
        X, y, test, _ = case.load(folder)
        model = getattr(maxmargin, case.machine)(**case.settings).fit(X, y)
        double = np.ascontiguousarray(test[:_BATCH], np.float64)
        single = double.astype(np.float32)
        runs = [
            _runner(skl2onnx.to_onnx(maxmargin.to_sklearn(model), single[:1]), single),
            _runner(maxmargin.to_onnx(model), double),
            _runner(maxmargin.to_onnx(model, dtype="float32"), single),
        ]
        np.testing.assert_allclose(runs[1]()[0], model.predict(double), atol=1e-8)
        theirs, *ours = interleaved(repeats, *runs)
        cells = " | ".join(f"{1e3 * own:.0f} | {theirs / own:.1f}" for own in ours)
        print(f"| {name} | {1e3 * theirs:.0f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads deprecated attributes.
    if "targets" in options.parts:
        several_targets(options.repeats)
    if "onnx" in options.parts:
        graphs(options.data, options.repeats)


if __name__ == "__main__":
    main()
