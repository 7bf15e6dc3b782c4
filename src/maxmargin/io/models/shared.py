"""What the model files of the old tools share: a header of lines, and then rows of sparse text."""

import itertools
import math
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import load
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Status
from maxmargin.io.data.sparse_text import NUMBER, Rows, parse, quoted
from maxmargin.io.data.spelling import unpadded
from maxmargin.io.streams import Source
from maxmargin.kernels.functions import Kernel

_ALL_DIGITS = re.compile(rb"(?:^|[ :])-?(?:0\.0*[1-9]\d{16}|\d\.\d{16}e[-+]\d\d)$")
"""The end of a row whose last number has 17 digits, and cannot have lost an exponent."""


class ModelText:
    """A model file that is being read. An error names the file and the line."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source
        self._latest: deque[bytes] = deque(maxlen=2)
        self._texts, self._rest, self._line = self._pieces(), b"", 0
        self._fields: dict[str, tuple[int, list[str]]] = {}

    def _pieces(self) -> Iterator[bytes]:
        for piece in self._source.texts():
            self._latest.append(piece)
            yield piece

    def refuse(self, fault: str, line: int | None = None) -> NoReturn:
        raise InputError(f"{self.name}{f', line {line}' * bool(line)}: {fault}")

    def next_line(self) -> str:
        """The next that is not blank."""
        line = ""
        while not line.strip():
            self._rest = self._rest or next(self._texts, b"")
            found = re.match(rb"([^\r\n]*)(?:\r\n?|\n)", self._rest)
            if not found:
                self.refuse("the model ends within its header, so it is truncated. Train it again.")
            self._rest, self._line = self._rest[found.end() :], self._line + 1
            line = found[1].decode("utf-8-sig", "replace")
        return line.strip()

    def read_keyed(self, keys: tuple[str, ...], last: str, skipped: str | None = None) -> None:
        """Lines of a key and its values, up to the line `last`. The key `skipped` may have its
        values on the line below."""
        key = ""
        while (words := self.next_line().split()) != [last]:
            if words[0] == skipped or (key == skipped and re.fullmatch(NUMBER, words[0])):
                key = words[0]
                continue
            if (key := words[0]) not in keys:
                self.refuse(f"{quoted(key)} is not a field of this kind of model.", self._line)
            self._fields[key] = self._line, words[1:]

    def read_in_order(self, keys: tuple[str, ...]) -> None:
        """A line for each key, with a comment after its value."""
        for key in keys:
            words = self.next_line().partition("#")[0].split()
            self._fields[key] = self._line, words

    def has(self, key: str) -> bool:
        return key in self._fields

    def _words(self, key: str, count: int) -> tuple[int, list[str]]:
        if key not in self._fields:
            self.refuse(f"the model lacks its {key}.")
        line, words = self._fields[key]
        if len(words) != count:
            self.refuse(f"{key} has {len(words)} values, and should have {count}.", line)
        return line, words

    def choice(self, key: str, options: Any) -> str:
        line, (word,) = self._words(key, 1)
        if word not in options:
            self.refuse(f"{key} {quoted(word)} is not one of {', '.join(options)}.", line)
        return word

    def numbers(self, key: str, count: int = 1) -> Floats:
        line, words = self._words(key, count)
        for word in words:
            if not (re.fullmatch(NUMBER, word) and math.isfinite(float(word))):
                self.refuse(f"{key} has {quoted(word)}, which is not a finite number.", line)
        return np.array(words, np.float64)

    def integers(self, key: str, count: int = 1, least: int = 0) -> Indices:
        values = self.numbers(key, count)
        if ((values != np.round(values)) | (values < least) | (values >= 2**31)).any():
            self.refuse(f"{key} must be whole, from {least} to {2**31 - 1}.", self._fields[key][0])
        return values.astype(np.int64)

    def number(self, key: str) -> float:
        return float(self.numbers(key)[0])

    def integer(self, key: str, least: int = 0) -> int:
        return int(self.integers(key, 1, least)[0])

    def class_count(self) -> int:
        if self.integer("nr_class") == 1:
            self.refuse("the model was trained on a single class. Train it on two or more.")
        return self.integer("nr_class", 2)

    def labels(self, count: int) -> tuple[Indices, Indices]:
        """The classes in increasing order, and the place among them of each label in the file."""
        labels = self.integers("label", count, -(2**31))
        classes, precedence = np.unique(labels, return_inverse=True)
        if len(classes) < count:
            self.refuse("a label is there twice.", self._fields["label"][0])
        return classes, precedence

    def body(self, count: int, leading: int, *, has_pairs: bool = True) -> Rows:
        """The rest of the file: `count` rows that each start with `leading` numbers."""
        rows = parse(self.name, itertools.chain([self._rest], self._texts), self._line + 1, leading)
        if len(rows.lines) != count:
            self.refuse(
                f"the model is truncated or damaged: its header promises {count} rows, and "
                f"it has {len(rows.lines)}. Train it again."
            )
        if self._source.lacks_last_break and not self._ends_whole(rows, has_pairs):
            self.refuse(
                "the last row has no line break after it, so the model may be truncated. If it is "
                "whole, add one."
            )
        rows.refuse(rows.counts != leading, f"the row should start with {leading} numbers.")
        return rows

    def _ends_whole(self, rows: Rows, has_pairs: bool) -> bool:
        """Whether the last row shows that it was not cut. SVMlight ends each row with #, and LIBSVM
        and LIBLINEAR end each number with a space."""
        *_, before, last = [b"", *filter(bytes.strip, b"".join(self._latest).splitlines())]
        if b"#" in last or not self._latest[-1].strip(b" \t\n\x1a"):
            return True
        X, has_others = rows.X, len(rows.lines) > 1
        if has_pairs and (
            b"#" in before or not has_others or X.shape[1] - 1 not in X.indices[X.indptr[-2] :]
        ):
            return False
        never_has_space = has_others and not before.endswith(b" ")
        return last.endswith(b" ") or never_has_space or bool(_ALL_DIGITS.search(last))


def imported(
    model: Any, settings: Any, shape: tuple[int, int], problems: int = 1, base: int = 1
) -> Fit:
    """The fit of a model that was read. These files hold no certificate."""
    fit_class: type[Fit] = load(settings.kind.fit)
    classes = getattr(model, "classes", None)
    return fit_class(
        model,
        settings,
        shape,
        objectives=np.full(problems, np.nan),
        gaps=np.full(problems, np.nan),
        steps=np.zeros(problems, np.int64),
        statuses=(Status.CONVERGED,) * problems,
        class_weights=None if classes is None else np.ones(len(classes)),
        index_base=base,
        is_foreign=True,
    )


def gamma_flag(kernel: Kernel | type[Kernel]) -> str:
    """SVMlight calls γ -g in the RBF kernel, and -s where it multiplies a product."""
    return "g" if kernel.is_radial else "s"


def require_plain(fit: Fit, tool: str, first: int = 1) -> None:
    """Refuse a model that prepares its features, or numbers them from below `first`."""
    steps = fit.preparation
    fit.require_one_target(f"A {tool} model")
    if getattr(fit, "approximation", None) == "cells":
        raise InputError(
            f"A {tool} model cannot hold a model with approximation='cells', which has a machine "
            "for each cell."
        )
    if steps and (steps.scale is not None or not all(c.is_number for c in steps.columns)):
        raise InputError(
            f"A {tool} model cannot hold this model's scaling, text columns or dates. "
            "Convert the data first, and train on that without --scale."
        )
    if fit.index_base < first:
        raise InputError(f"{tool} numbers features from 1, and this model has a feature 0.")


def whole_labels(model: Any, tool: str) -> Iterator[str]:
    """The classes in the order of the file."""
    for label in unpadded(model.classes)[order_of(model)].tolist():
        if isinstance(label, str) or label != int(label) or abs(label) >= 2**31:
            raise InputError(f"A {tool} model needs whole numbers as labels; got {label!r}.")
        yield str(int(label))


def order_of(model: Any) -> Indices:
    """The place among the sorted classes of each label in an old tool's file."""
    return (
        np.arange(len(model.classes)) if model.precedence is None else np.asarray(model.precedence)
    )
