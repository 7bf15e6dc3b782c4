"""PyTorch's CPU tensors, through the code that serves its GPU's."""

import numpy as np
import pytest
from sklearn.base import clone

import maxmargin as mm
from benchmarks.device import agreement, cpu_tensors_as_a_device, excess
from maxmargin.backends.device import libraries
from maxmargin.backends.device.rows import ArrayRows
from tests.oracles import blobs

torch = pytest.importorskip("torch", reason="PyTorch is optional, and not installed")
X, y = blobs(400, classes=3)
X = np.abs(X)


@pytest.fixture
def as_device(monkeypatch):
    reads, read = [], ArrayRows.read
    monkeypatch.setattr(ArrayRows, "read", lambda *given: reads.append(1) or read(*given))
    with cpu_tensors_as_a_device():
        yield
    assert reads


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (mm.SVC(), y > 0),
        (mm.SVC(kernel="chi2", probability=True), y),
        (mm.NuSVR(kernel="poly"), np.sin(X[:, 0])),
        (mm.OneClassSVM(), y),
        (mm.SVDD(kernel="tanimoto"), y),
        (mm.SVCCV([1], [0.1], cv=2), y),
        (mm.LinearSVC(loss="hinge"), y),
        (mm.LinearSVR(), np.sin(X[:, 0])),
        (mm.LogisticRegression(), y),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_objectives_and_predictions_are_the_cpus(model, targets, as_device, small_blocks):
    rows = torch.tensor(X, requires_grad=True)
    ours, theirs = clone(model).fit(rows, torch.tensor(targets)), clone(model).fit(X, targets)
    assert excess(ours, theirs) <= 1
    assert isinstance(predictions := ours.predict(rows), torch.Tensor)
    assert agreement(model, predictions, theirs.predict(X)) > 0.98
    np.testing.assert_array_equal(rows.detach().numpy(), X)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "uint8"])
def test_narrow_types_in_any_layout(dtype, as_device):
    rows = torch.tensor(9 * X.T).to(getattr(torch, dtype)).T
    assert excess(mm.SVC().fit(rows, y), mm.SVC().fit(rows.double().numpy(), y)) <= 1
    with pytest.raises(ValueError, match=r"no sparse arrays.*to_dense"):
        mm.SVC().fit(rows.to_sparse(), y)


def test_a_cpu_tensor_is_a_numpy_array_unless_a_device_is_named():
    rows, expected = torch.tensor(X), mm.SVC().fit(X, y).predict(X)
    np.testing.assert_array_equal(found := mm.SVC().fit(rows, y).predict(rows), expected)
    assert type(found) is np.ndarray
    rows.requires_grad_()
    assert torch.equal(mm.SVC(device="cpu").fit(rows, y).predict(rows), torch.tensor(expected))


def test_rounded_products_are_noticed():
    cpu = libraries.device_of(torch.zeros(1))
    gpu = type(cpu)(cpu.xp, torch.device("cuda"))
    assert cpu.has_true_float32()
    assert not gpu.allows_tf32()
    with torch.autocast("cpu"):
        assert not cpu.has_true_float32()
    torch.set_float32_matmul_precision("high")
    try:
        assert gpu.allows_tf32()
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_the_error_names_the_missing_gpu():
    with pytest.raises(ValueError, match=r"needs a GPU, and .*PyTorch finds none"):
        mm.SVC(device="cuda").fit(X, y)
