"""The features of a column of sentences: scikit-learn's tf-idf of their words.

scikit-learn is slow to load, so it is imported only once a table has such a column.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.archive import require
from maxmargin._core.rows import Floats
from maxmargin.io.data.notes import Say, counted
from maxmargin.io.data.table import MISSING, Table

MAX_WORDS = 2**20
_TOKEN = r"\w\w+"  # It finds what scikit-learn's default finds, and sooner.
_WORD = re.compile(r"(?<!\S)\W*([^\W\d_]+)(?:['’-]\w+)*\W*(?!\S)")
_FEW = 50  # different cells, such as the answers to choose from in a survey


def are_sentences(distinct: list[str], rows: int) -> bool:
    """From the different cells of a column. Names and addresses are short, and have capitals."""
    if len(distinct) <= min(_FEW, rows / 2) or len(distinct) < 4:
        return False
    sample = distinct[:: 1 + len(distinct) // 200]
    words = [word for cell in sample for word in _WORD.findall(cell[:1000])]
    are_names = 2 * sum(map(str.istitle, words)) > len(words)
    are_capitals = all(map(str.isupper, words))
    return len(words) >= len(sample) * (7 if are_names else 5 if are_capitals else 3)


@dataclass(frozen=True, eq=False)
class Words:
    names: tuple[str, ...]
    """The vocabulary."""
    idf: Floats

    @classmethod
    def learn(cls, table: Table, place: int) -> tuple["Words", Any] | None:
        """With the column's features. None if it has no word."""
        texts = _texts(table, place)
        if not any(map(re.compile(_TOKEN).search, texts)):
            return None
        vectorizer = _vectorizer(max_features=MAX_WORDS)
        features = sp.csr_array(vectorizer.fit_transform(texts))
        features.sort_indices()
        return cls(tuple(vectorizer.get_feature_names_out().tolist()), vectorizer.idf_), features

    def encode(self, table: Table, place: int, say: Say) -> Any:
        texts = _texts(table, place)
        features = sp.csr_array(self._fitted.transform(texts))
        if count := sum(bool(texts[row]) for row in np.flatnonzero(np.diff(features.indptr) == 0)):
            note = "In {title}, {count} cells have no word that training saw, and count as empty."
            say(counted(note, title=table.title(place), count=count))
        return features

    @cached_property
    def _fitted(self) -> Any:
        vectorizer = _vectorizer(vocabulary=self.names)
        vectorizer.idf_ = self.idf
        return vectorizer

    @classmethod
    def restore(cls, names: Any, idf: Floats) -> "Words":
        are_words = isinstance(names, list) and all(type(name) is str for name in names)
        is_valid = are_words and 0 < len(set(names)) == len(names) == len(idf) and (idf > 0).all()
        require(is_valid, "a column of words is invalid")
        return cls(tuple(names), idf.astype(np.float64))


def _texts(table: Table, place: int) -> list[str]:
    """A cell that only says N/A or None is empty, as it is once pandas has read it."""
    cells = table.texts(place).tolist()
    return ["" if len(cell) < 5 and cell.lower() in MISSING else cell for cell in cells]


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=_TOKEN, **options)
