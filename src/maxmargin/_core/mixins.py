"""scikit-learn's mixins, for models whose predictions may be lazy. Their `score` computes those
together with y."""

import functools
from typing import Any

from sklearn import base

from maxmargin._core.backend import predicted


class ClassifierMixin(base.ClassifierMixin):
    @functools.wraps(base.ClassifierMixin.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        from sklearn.metrics import accuracy_score

        predictions, y, sample_weight = predicted(self, X, y, sample_weight)
        return accuracy_score(self._like_classes(y), predictions, sample_weight=sample_weight)


class RegressorMixin(base.RegressorMixin):
    @functools.wraps(base.RegressorMixin.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        from sklearn.metrics import r2_score

        predictions, y, sample_weight = predicted(self, X, y, sample_weight)
        return r2_score(y, predictions, sample_weight=sample_weight)
