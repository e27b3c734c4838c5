import pytest

from engine_helpers import Held
from montestudy.runs import repeats


@pytest.fixture(autouse=True)
def no_witness(request, monkeypatch):
    """A first run starts a process to see that its methods repeat, which most tests can spare."""
    if not request.node.get_closest_marker("witness"):
        monkeypatch.setattr(repeats, "newcomers", lambda plan, store: [])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def fresh(tmp_path):
    """A second results folder, for the run that another is compared with."""
    return tmp_path / "fresh"


@pytest.fixture(params=[False, True], ids=["plain", "batched"])
def batched(request):
    return request.param


@pytest.fixture
def held(tmp_path):
    study = Held(tmp_path)
    yield study
    study.release()
