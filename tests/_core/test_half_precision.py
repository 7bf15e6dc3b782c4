import ml_dtypes
import numpy as np
import pytest
from sklearn.base import clone

from maxmargin import SVC, SVCCV, SVDD, SVR, LinearSVC, MultilabelSVM, RankSVM
from tests.oracles import blobs


class Tensor:
    """As PyTorch's bfloat16, which NumPy cannot read."""

    class dtype:
        itemsize = 2

        def __str__(self):
            return "torch.bfloat16"

    def __init__(self, values):
        self.values, self.dtype, self.shape = values, self.dtype(), values.shape

    def __array__(self, *_, **__):
        raise TypeError("Got unsupported ScalarType BFloat16")

    def float(self):
        return self.values


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16, Tensor])
@pytest.mark.parametrize(
    "model",
    [
        *(machine() for machine in (SVC, SVR, SVDD, LinearSVC, MultilabelSVM, RankSVM)),
        SVC(approximation="nystroem"),
        SVCCV([1], [0.1], cv=2),
    ],
    ids=repr,
)
def test_half_precision_gives_the_model_of_float32(model, half):
    X, y = blobs(60)
    X = (np.round(8 * X) / 8).astype(np.float32)
    given = Tensor(X) if half is Tensor else X.astype(half)
    ours, expected = clone(model).fit(given, y), clone(model).fit(X, y)
    assert ours.objective_ == expected.objective_
    np.testing.assert_array_equal(ours.predict(given), expected.predict(X))
    assert getattr(ours, "support_vectors_", X).dtype == np.float32
