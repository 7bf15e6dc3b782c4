import array_api_strict as xp
import pytest

from maxmargin.backends.device import libraries
from maxmargin.svm.solver.selection import WHOLE_BLOCK
from tests.backends.device.simulated import DEVICE


@pytest.fixture
def small_blocks(monkeypatch):
    """A few hundred rows then keep their gradient on the device, and need many rounds."""
    monkeypatch.setattr("maxmargin.backends.device.gram._ONE_BLOCK", WHOLE_BLOCK)
    monkeypatch.setattr("maxmargin.svm.solver.resident._NEW", 60)


@pytest.fixture
def little_memory(monkeypatch):
    """Tiles are then 64 × 64."""
    monkeypatch.setattr(libraries.Device, "free_bytes", lambda self: 2**20)


@pytest.fixture
def transfers(monkeypatch):
    """The array of each copy to the device or from it. Reading a scalar would be one too."""
    seen, upload, download = [], libraries.Device.upload, libraries.Device.download

    def counted_upload(self, *arguments):
        seen.append(download(self, array := upload(self, *arguments)))
        return array

    def counted_download(self, array):
        seen.append(values := download(self, array))
        return values

    monkeypatch.setattr(libraries.Device, "upload", counted_upload)
    monkeypatch.setattr(libraries.Device, "download", counted_download)
    for name in "__bool__", "__float__", "__int__", "__index__":
        monkeypatch.setattr(type(xp.zeros(1)), name, lambda _: pytest.fail("An uncounted wait"))
    return seen


@pytest.fixture
def gpu(monkeypatch):
    """device="cuda" finds the simulated device."""
    monkeypatch.setattr(libraries, "cuda", lambda: libraries.Device(xp, DEVICE))
