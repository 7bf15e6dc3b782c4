import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure


@pytest.fixture(autouse=True)
def _no_windows():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()
