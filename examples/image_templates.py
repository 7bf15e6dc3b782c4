"""Linear classifiers on pictures: the hinge against softmax, and each class's weights as an image.

python examples/image_templates.py DATA [-o templates.png] [--rows 10000]

DATA is Fashion-MNIST, as the folder of its four IDX files or as an .npz of X_train, y_train, X_test
and y_test; or it is the folder of CIFAR-10's binary batches. It needs Matplotlib.
"""

import argparse
import gzip
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from maxmargin import LinearClassifier, plot

FASHION = ["T-shirt", "trouser", "pullover", "dress", "coat"]
FASHION += ["sandal", "shirt", "sneaker", "bag", "boot"]
CIFAR = ["plane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
LOSSES = {"weston_watkins": "hinge", "softmax": "softmax"}


def read_cifar(paths):
    """A record is a label, and then the red, green and blue planes of 32 × 32 bytes."""
    parts = []
    for path in paths:
        values = np.fromfile(path, np.uint8)
        if not len(values) or len(values) % 3073 or values[::3073].max() > 9:
            raise ValueError(f"{path} is cut short, or is not a binary batch of CIFAR-10")
        parts.append(values.reshape(-1, 3073))
    records = np.concatenate(parts)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]


def read_idx(folder, name):
    path = folder / name if (folder / name).exists() else folder / f"{name}.gz"
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    shape = np.frombuffer(content, ">u4", content[3], 4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)


def read(path):
    """The training pictures and labels, those for testing, and the names of the classes."""
    if path.is_file() and path.suffix == ".npz":
        with np.load(path) as file:
            parts = [
                (file[f"X_{p}"].reshape(-1, 28, 28), file[f"y_{p}"]) for p in ("train", "test")
            ]
        return *parts, FASHION
    for folder in (path, path / "cifar-10-batches-bin"):
        if batches := sorted(folder.glob("data_batch_*.bin")):
            return read_cifar(batches), read_cifar([folder / "test_batch.bin"]), CIFAR
    if any(path.glob("train-images-idx3-ubyte*")):
        parts = [
            (read_idx(path, f"{p}-images-idx3-ubyte"), read_idx(path, f"{p}-labels-idx1-ubyte"))
            for p in ("train", "t10k")
        ]
        return *parts, FASHION
    raise ValueError(f"{path} is no .npz, and has neither data_batch_1.bin nor IDX files")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", default="templates.png")
    parser.add_argument("--rows", type=int, help="train on only this many pictures")
    parser.add_argument("--reg", type=float, default=3e-3)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args(arguments)
    try:
        (pictures, y), (test_pictures, y_test), names = read(options.data)
    except (OSError, ValueError, KeyError, EOFError) as error:
        sys.exit(f"Cannot read the pictures: {error}")

    pictures = pictures[: options.rows]
    y, y_test = np.take(names, y[: options.rows]), np.take(names, y_test)
    mean = pictures.mean(axis=0, dtype=np.float32)
    X, X_test = (((part - mean) / 255).reshape(len(part), -1) for part in (pictures, test_pictures))
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    for panel, (loss, title) in zip(figure.subfigures(2), LOSSES.items(), strict=True):
        model = LinearClassifier(
            loss,
            options.reg,
            solver="sgd",
            max_epochs=options.epochs,
            batch_size=128,
            random_state=0,
        )
        start = time.perf_counter()
        with warnings.catch_warnings():  # A few epochs are enough for this; the gap says how near.
            warnings.filterwarnings("ignore", "Gradient descent was still improving")
            model.fit(X, y)
        summary = f"{title}: {model.score(X_test, y_test):.1%} of the test pictures"
        print(
            f"{summary}, {time.perf_counter() - start:.1f} s, duality gap {model.duality_gap_:.2f}"
        )
        panel.suptitle(summary)
        plot.weights(model, mean.shape, ax=panel.subplots())
    figure.savefig(options.output, dpi=90)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
