"""Fast support vector machines, with a certificate of optimality for every fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import maxmargin.plot as plot  # noqa: F401
    from maxmargin import analysis, losses, schedules
    from maxmargin.estimators.classifiers import SVC, NuSVC
    from maxmargin.estimators.linear import LinearSVC, LinearSVR, LogisticRegression
    from maxmargin.estimators.novelty import OneClassSVM
    from maxmargin.estimators.ranking import RankSVM
    from maxmargin.estimators.regressors import SVR, NuSVR
    from maxmargin.estimators.search import SVCCV, SVRCV
    from maxmargin.estimators.storage import load, save
    from maxmargin.estimators.structured import MultilabelSVM, SequenceSVM, StructuredSVM
    from maxmargin.estimators.textbook import LinearClassifier
    from maxmargin.estimators.transductive import TransductiveSVC
    from maxmargin.formats.data import load_data
    from maxmargin.structures.checking import check_structure
    from maxmargin.structures.custom import Structure
    from maxmargin.structures.multiclass import Multiclass
    from maxmargin.structures.ranking_metrics import ndcg, pairwise_accuracy

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVCCV",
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
    "load",
    "load_data",
    "losses",
    "ndcg",
    "pairwise_accuracy",
    "save",
    "schedules",
]

# Names load on first use: importing scikit-learn takes longer than many a fit.
_HOMES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regressors",
    "NuSVR": "estimators.regressors",
    "OneClassSVM": "estimators.novelty",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "LogisticRegression": "estimators.linear",
    "LinearClassifier": "estimators.textbook",
    "RankSVM": "estimators.ranking",
    "MultilabelSVM": "estimators.structured",
    "SequenceSVM": "estimators.structured",
    "StructuredSVM": "estimators.structured",
    "TransductiveSVC": "estimators.transductive",
    "check_structure": "structures.checking",
    "Structure": "structures.custom",
    "Multiclass": "structures.multiclass",
    "ndcg": "structures.ranking_metrics",
    "pairwise_accuracy": "structures.ranking_metrics",
    "SVCCV": "estimators.search",
    "SVRCV": "estimators.search",
    "load": "estimators.storage",
    "save": "estimators.storage",
    "load_data": "formats.data",
}


def __getattr__(name: str) -> Any:
    if name not in __all__ and name != "plot":  # It needs an extra, so `import *` leaves it out.
        raise AttributeError(f"module 'maxmargin' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"maxmargin.{name}")
    globals()[name] = getattr(import_module(f"maxmargin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
