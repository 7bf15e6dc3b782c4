"""svm_classify"""

from dataclasses import replace

import numpy as np

from maxmargin.cli.old.flags import Arguments
from maxmargin.cli.old.predict import read_inputs
from maxmargin.io.streams import write_lines
from maxmargin.io.svmlight_model import function_of


def run(arguments: Arguments) -> None:
    data, path, output, *_ = *arguments.files, "svm_predictions"
    fit, model, X, y, _ = read_inputs(data, path, output)
    values = function_of(replace(fit, model=model)).values(X, None).ravel()
    write_lines(output, (f"{value:.8g}" for value in values.tolist()))
    if arguments.values["v"] > 0 and (np.abs(y) == 1).all():
        right, found = np.sum((values > 0) == (y > 0)), np.sum((values > 0) & (y > 0))
        counts = f"{right} correct, {len(y) - right} incorrect, {len(y)} total"
        print(f"Accuracy on test set: {100 * right / len(y):.2f}% ({counts})")
        with np.errstate(invalid="ignore"):
            precision, recall = 100 * found / np.sum(values > 0), 100 * found / np.sum(y > 0)
        print(f"Precision/recall on test set: {precision:.2f}%/{recall:.2f}%")
