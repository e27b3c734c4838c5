from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from engine_helpers import parts, run, state, tables, toy
from montestudy import InputError, RunError, grid


def test_a_design_too_large_for_the_disk_is_refused(batched, out):
    run(toy(batched), out)
    before = tables(out), parts(out)
    with pytest.raises(InputError, match="GB of disk"):
        run(toy(batched), out, reps=10**15)
    assert (tables(out), parts(out)) == before
    assert state(out).state == "complete"


def test_a_block_too_large_for_the_memory_is_refused(out):
    with pytest.raises(InputError, match=r"at n=1000000 need about .* GB of memory"):
        run(toy(batched=True, block=10**6), out, set={"n": [10**6]})
    assert not parts(out)


def test_a_data_set_that_cannot_be_allocated_stops_the_run(batched, out):
    with pytest.raises((InputError, RunError), match=r"[Mm]emory"):
        run(toy(batched), out, set={"n": [10**15]})
    assert not parts(out)


def test_a_data_set_that_cannot_be_copied_stops_the_run(out, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4e6))
    with pytest.raises(RunError, match="copy of the data needs 8 MB"):
        run(toy(), out, set={"n": [10**6]})


def test_a_rare_draw_that_is_too_large_is_an_error_of_its_replicates_alone(out, fresh):
    def study(size):
        def draw(rng):
            return np.ones(size if rng.random() < 0.1 else 10)

        return toy(scenarios=grid(), draw=draw, methods={"sum": np.sum}, reps=100)

    rows, is_large = (
        run(study(10**17), out).replicates,
        run(study(11), fresh).replicates.estimate > 10,
    )
    assert 0 < is_large.sum() < 100
    assert (rows.status == "error").equals(is_large)
    assert rows.message[is_large].str.contains("MemoryError").all()
    assert (rows.estimate[~is_large] == 10).all()
