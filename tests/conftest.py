import pytest
from hypothesis import settings

# The first example of a test may wait for the compiler, so there is no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def smo_alone(monkeypatch):
    """Switches off the Newton steps that would cure a slow fit."""
    monkeypatch.setattr("maxmargin.svm.solver.forecast._CRAWLING_STEPS", 10**9)
    monkeypatch.setattr("maxmargin.svm.solver.smo._MOST_FREE", 0)
