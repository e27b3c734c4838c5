"""What Windows and macOS need, as far as Linux can show it."""

import os
import subprocess
import sys

import numpy as np
import psutil

import montestudy
from engine_helpers import toy
from montereport.io import files


def test_no_result_file_is_open_while_another_replaces_it(out, monkeypatch):
    def replace(old, new, move=os.replace):
        held = [
            file.path for file in psutil.Process().open_files() + psutil.Process().memory_maps()
        ]
        assert not [at for at in held if str(out) in at and at.endswith((".parquet", ".arrow"))]
        move(old, new)

    monkeypatch.setattr(files, "CAN_REPLACE_OPEN_FILES", False)
    study = toy(measures={"middle": lambda cell: cell.quantile(0.5)})
    earlier = montestudy.run(study, reps=5, out=out, jobs=1, quiet=True)
    monkeypatch.setattr(os, "replace", replace)
    later = montestudy.run(study, reps=8, out=out, jobs=1, quiet=True)
    first, more = (results.at(method="mean", n=3).values() for results in (earlier, later))
    np.testing.assert_array_equal(first, more[:5])
    assert len(earlier.saved(out / "copy").replicates) == 20


def test_redirected_output_is_utf_8(out):
    montestudy.run(toy(truth=9.0), out=out, jobs=1, quiet=True)
    command = [sys.executable, "-m", "montestudy", "summary", "toy", "--out", out]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert {"−", "±"} <= set(printed.decode("utf-8"))


def test_with_accelerate_one_job_is_a_worker_with_one_thread(out, monkeypatch):
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    built = {"Build Dependencies": {"blas": {"name": "accelerate"}}}
    monkeypatch.setattr(np, "show_config", lambda mode: built)
    study = toy(methods={"m": lambda x: float(os.getenv("VECLIB_MAXIMUM_THREADS", "0"))})
    assert set(montestudy.run(study, out=out, jobs=1, quiet=True).replicates.estimate) == {1}
