"""Fast support vector machines, with a certificate of optimality for every fit."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxmargin import analysis, liblinearutil, losses, schedules, svm, svmutil
    from maxmargin import plot as plot
    from maxmargin.interop.conversion import from_sklearn, to_sklearn
    from maxmargin.interop.onnx.public import to_onnx
    from maxmargin.interop.patching import patch_sklearn, unpatch_sklearn
    from maxmargin.io.data import load_data
    from maxmargin.io.models import load, save
    from maxmargin.linear.estimators import (
        LinearClassifier,
        LinearSVC,
        LinearSVR,
        LogisticRegression,
        l1_min_c,
    )
    from maxmargin.ranking.estimators import RankSVM
    from maxmargin.ranking.metrics import ndcg, pairwise_accuracy
    from maxmargin.search.estimators import SVCCV, SVRCV
    from maxmargin.structured.estimators import MultilabelSVM, SequenceSVM, StructuredSVM
    from maxmargin.structured.structures.checking import check_structure
    from maxmargin.structured.structures.interface import Multiclass, Structure
    from maxmargin.svm.estimators import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, TransductiveSVC

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVCCV",
    "SVDD",
    "SVR",
    "SVRCV",
    "LinearClassifier",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "Multiclass",
    "MultilabelSVM",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "RankSVM",
    "SequenceSVM",
    "Structure",
    "StructuredSVM",
    "TransductiveSVC",
    "analysis",
    "check_structure",
    "from_sklearn",
    "l1_min_c",
    "liblinearutil",
    "load",
    "load_data",
    "losses",
    "ndcg",
    "pairwise_accuracy",
    "patch_sklearn",
    "save",
    "schedules",
    "svm",
    "svmutil",
    "to_onnx",
    "to_sklearn",
    "unpatch_sklearn",
]

# Names load on first use: importing scikit-learn takes longer than many a fit.
_HOMES = {
    name: module
    for module, names in {
        "svm.estimators": "SVC NuSVC SVR NuSVR OneClassSVM SVDD TransductiveSVC",
        "linear.estimators": "LinearSVC LinearSVR LogisticRegression LinearClassifier l1_min_c",
        "structured.estimators": "StructuredSVM SequenceSVM MultilabelSVM",
        "structured.structures.checking": "check_structure",
        "structured.structures.interface": "Structure Multiclass",
        "ranking.estimators": "RankSVM",
        "ranking.metrics": "ndcg pairwise_accuracy",
        "search.estimators": "SVCCV SVRCV",
        "io.models": "load save",
        "io.data": "load_data",
        "interop.onnx.public": "to_onnx",
        "interop.conversion": "to_sklearn from_sklearn",
        "interop.patching": "patch_sklearn unpatch_sklearn",
    }.items()
    for name in names.split()
}

# Pickles of version 0.1.0 may name a public function, such as a scorer's metric, by these paths.
for _path in (
    "estimators", "estimators.storage", "formats", "formats.data", "structures",
    "structures.checking", "structures.custom", "structures.ranking_metrics",
):  # fmt: skip
    sys.modules[f"{__name__}.{_path}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in __all__ and name != "plot":  # It needs an extra, so `import *` leaves it out.
        raise AttributeError(f"module 'maxmargin' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"maxmargin.{name}")
    globals()[name] = getattr(import_module(f"maxmargin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
