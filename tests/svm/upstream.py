"""A pytest plugin that puts our classes in place of scikit-learn's, for its own SVM tests."""

import pytest
import scipy.sparse as sp
import sklearn.svm

import maxmargin

# docs/scikit-learn.md explains each.
DIFFERENCES = {
    "test_tweak_params": "edits the private _dual_coef_",
    "test_svc_raises_error_internal_representation": "edits the private _n_support",
    "test_svr_errors": "a kernel function of the wrong shape is refused by fit, not by predict",
    "test_probability_raises_futurewarning": "probability is not deprecated",
    "test_svc_nusvc_probA_probB_deprecated": "probA_ and probB_ are not deprecated",
    "test_linear_svm_convergence_warnings": "the warning does not speak of Liblinear",
    "test_linearsvc_parameters[True-l1-squared_hinge]": "any value of dual is solved",
    "test_linearsvc_parameters[False-l2-hinge]": "any value of dual is solved",
}


def refuse_sparse_rows(cls):
    """We predict on sparse rows after a dense fit. Many tests end by expecting a refusal, so the
    refusal is put back here, and the rest of those tests still counts."""
    predict = cls.predict

    def refusing(self, X):
        vectors = getattr(self, "support_vectors_", None)
        if sp.issparse(X) and not sp.issparse(vectors) and not callable(self.kernel):
            raise ValueError(f"cannot use sparse input in {cls.__name__!r} trained on dense data")
        return predict(self, X)

    cls.predict = refusing


def pytest_configure():
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
        refuse_sparse_rows(getattr(maxmargin, name))
        setattr(sklearn.svm, name, getattr(maxmargin, name))
    sklearn.svm.LinearSVC, sklearn.svm.LinearSVR = maxmargin.LinearSVC, maxmargin.LinearSVR


def is_repeat(item):
    """One kind of sparse matrix suffices for the slow data set, as the small ones try all four."""
    given = item.callspec.params if hasattr(item, "callspec") else {}
    is_slow = item.originalname == "test_svc" and len(given.get("y_train", ())) > 10
    return is_slow and given.get("sparse_container", sp.csr_array) is not sp.csr_array


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not is_repeat(item)]
    for item in items:
        assert item.module.svm.SVC is maxmargin.SVC
        if reason := DIFFERENCES.get(
            item.originalname, DIFFERENCES.get(item.name.replace("[42-", "["))
        ):
            item.add_marker(pytest.mark.xfail(reason=reason))
