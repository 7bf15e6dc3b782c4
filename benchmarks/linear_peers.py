"""Every solver of each linear problem, behind one interface: a tolerance in, weights out.

Weights are outputs × (features + 1), with the intercept last. It is penalised as a feature of value
1, except in softmax. What a peer needs done to the data is done before the clock starts.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp
from sklearn import linear_model, svm

import maxmargin

JOINT, L1 = ("crammer_singer", "softmax"), ("l1_squared_hinge", "l1_logistic")
PROBLEMS = ("hinge", "squared_hinge", "logistic", *JOINT, *L1)
_LIBLINEAR = {"hinge": [3], "squared_hinge": [2, 1], "logistic": [0, 7], "crammer_singer": [4]}
_LIBLINEAR |= {"l1_squared_hinge": [5], "l1_logistic": [6]}
_DUAL_LADDER = (3, 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4)
_PRIMAL_LADDER = (0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7, 1e-8)
_MANY = 10**7  # iterations


class Solver(NamedTuple):
    name: str
    fit: Callable[[float], Any]
    ladder: tuple[float, ...]
    """Its tolerances, loosest first."""


class Task:
    def __init__(self, X: Any, y: Any) -> None:
        self.X, self.y = X, np.unique(y, return_inverse=True)[1]
        classes = range(1, 2) if self.y.max() == 1 else range(self.y.max() + 1)
        self.signs = [2.0 * (self.y == k) - 1 for k in classes]

    @cached_property
    def extended(self) -> Any:
        ones = np.ones((len(self.y), 1))
        return (
            sp.hstack([self.X, ones], "csr") if sp.issparse(self.X) else np.hstack([self.X, ones])
        )

    @cached_property
    def liblinear_problem(self) -> Any:
        from liblinear import liblinearutil

        return liblinearutil.problem(self.y.astype(float), sp.csr_matrix(self.X), bias=1)

    def objective(self, problem: str, C: float, weights: Any) -> float:
        scores = self.X @ weights[:, :-1].T + weights[:, -1]
        if problem in JOINT:
            lead = scores - scores[np.arange(len(scores)), self.y, None]
            rival = np.arange(lead.shape[1]) != self.y[:, None]
            losses = logsumexp(lead, axis=1) if problem == "softmax" else (lead + rival).max(axis=1)
        elif problem.endswith("logistic"):
            losses = np.logaddexp(0, -scores.T * self.signs)
        else:
            losses = np.maximum(0, 1 - scores.T * self.signs) ** (1 if problem == "hinge" else 2)
        penalised = weights[:, :-1] if problem == "softmax" else weights
        penalty = np.abs(weights).sum() if problem in L1 else np.square(penalised).sum() / 2
        return float(penalty + C * losses.sum())

    def ours(self, problem: str, C: float, threads: int) -> Solver:
        if problem.endswith(("logistic", "softmax")):
            kind, solver = (
                maxmargin.LogisticRegression,
                "lbfgs" if problem in JOINT else "liblinear",
            )
            settings = {"solver": solver, "l1_ratio": float(problem in L1)}
        else:
            kind, settings = maxmargin.LinearSVC, _svc_settings(problem)
        fit = self._estimator(kind, C=C, n_jobs=threads, **settings)
        return Solver("maxmargin", fit, (0.1, 0.01, 1e-3, 1e-4))

    def peers(self, problem: str, C: float) -> list[Solver]:
        solvers = [self._liblinear(number, C) for number in _LIBLINEAR.get(problem, [])]
        if problem in L1:
            return solvers + self._l1_peers(problem, C)
        if problem in ("logistic", "softmax"):
            narrow = self.X.shape[1] * (len(self.signs) if problem == "softmax" else 1) < 2000
            for name in ["newton-cholesky"] * narrow + ["lbfgs", "newton-cg"]:
                kind, settings = (
                    linear_model.LogisticRegression,
                    {"C": C, "solver": name, "max_iter": _MANY},
                )
                fit = (
                    self._estimator(kind, **settings)
                    if problem == "softmax"
                    else self._each(kind, fit_intercept=False, **settings)
                )
                solvers.append(Solver(f"scikit-learn {name}", fit, _PRIMAL_LADDER[1:]))
            return solvers
        for dual in (False, True) if problem == "squared_hinge" else (True,):
            fit = self._estimator(
                svm.LinearSVC,
                C=C,
                dual=dual,
                max_iter=_MANY,
                random_state=0,
                **_svc_settings(problem),
            )
            name = f"scikit-learn {'dual' if dual else 'primal'}"
            solvers.append(Solver(name, fit, _DUAL_LADDER if dual else _PRIMAL_LADDER))
        if problem not in JOINT:
            from rehline import plqERM_Ridge

            loss = {"name": problem.replace("_", " ")}
            fit = self._each(plqERM_Ridge, loss=loss, C=C, max_iter=_MANY)
            solvers.append(Solver("ReHLine", fit, (10, *_DUAL_LADDER, 1e-5)))
        return solvers

    def _l1_peers(self, problem: str, C: float) -> list[Solver]:
        """celer has no squared hinge, nor has skglm; both get X by columns."""
        if problem != "l1_logistic":
            return []
        import celer
        import skglm

        X = self.extended.tocsc() if sp.issparse(self.X) else np.asfortranarray(self.extended)
        by_celer = self._each(celer.LogisticRegression, X, C=C, max_iter=1000)
        alpha = 1 / (C * len(self.y))
        by_skglm = self._each(
            skglm.SparseLogisticRegression, X, alpha=alpha, fit_intercept=False, max_iter=1000
        )
        # This compiles it.
        skglm.SparseLogisticRegression(1e-4, fit_intercept=False).fit(X[:50], np.arange(50) % 2)
        return [
            Solver("celer", by_celer, _PRIMAL_LADDER),
            Solver("skglm", lambda tol: by_skglm(tol * alpha), _DUAL_LADDER[1:]),
        ]

    def _estimator(self, kind: Any, **settings: Any) -> Callable[[float], Any]:
        def fit(tol: float) -> Any:
            model = kind(tol=tol, **settings).fit(self.X, self.y)
            return np.column_stack([model.coef_, model.intercept_])

        return fit

    def _each(self, kind: Any, X: Any = None, **settings: Any) -> Callable[[float], Any]:
        X = self.extended if X is None else X
        return lambda tol: np.vstack(
            [kind(tol=tol, **settings).fit(X, signs).coef_ for signs in self.signs]
        )

    def _liblinear(self, number: int, C: float) -> Solver:
        from liblinear import liblinearutil

        problem, count = self.liblinear_problem, len(self.signs)

        def fit(tol: float) -> Any:
            model = liblinearutil.train(problem, f"-s {number} -c {C} -e {tol} -B 1 -q")
            weights = np.ctypeslib.as_array(model.w, (self.X.shape[1] + 1, count)).T
            labels = model.get_labels()
            return weights * (2 * labels[0] - 1) if count == 1 else weights[np.argsort(labels)]

        return Solver(
            f"LIBLINEAR -s {number}",
            fit,
            _PRIMAL_LADDER if number in (0, 2, 5, 6) else _DUAL_LADDER,
        )


def _svc_settings(problem: str) -> dict[str, str]:
    if problem in L1:
        return {"penalty": "l1"}
    return {"multi_class" if problem in JOINT else "loss": problem}
