import pytest

from engine_helpers import Held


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
