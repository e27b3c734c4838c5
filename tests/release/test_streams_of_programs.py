"""Users' programs draw the same random numbers as they did in the first release."""

import shutil

import pytest

import montestudy
from release.support import HERE, assert_released_rows, assert_released_table


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("name", ["survey", "batch"])
def test_the_replicates_and_their_summary(name, jobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(HERE / "programs" / f"{name}.py", tmp_path)
    (tmp_path / "shift.txt").write_text("0.5\n")
    results = montestudy.run(f"{name}.py", jobs=jobs, quiet=True)
    assert_released_table(
        f"{name}-replicates", results.replicates, rel=0 if name == "survey" else 1e-9
    )
    assert_released_rows(f"{name}-summary", results.summary)
