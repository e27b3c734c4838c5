"""One command at a time writes to a folder, without the system's file locks."""

import pytest

from engine_helpers import run, state, toy
from montestudy import RunError
from montestudy.store import lock
from montestudy.store.store import Store


def test_a_second_run_is_refused_until_the_first_has_ended(out):
    with Store(out / "toy").locked(), pytest.raises(RunError, match="Another run is using"):
        run(toy(), out)
    run(toy(), out)
    assert state(out).state == "complete"


def test_the_lease_of_a_run_that_died_on_another_node_expires(out, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    with Store(out / "toy").locked() as store:
        lines = (store.work / "lease").read_bytes().split(b"\n")
    elsewhere = [b"host=another-node" if line.startswith(b"host=") else line for line in lines]
    assert elsewhere != lines
    (store.work / "lease").write_bytes(b"\n".join(elsewhere))
    run(toy(), out)
    assert state(out).state == "complete"


def test_a_run_that_has_lost_its_lease_changes_nothing(out):
    manifest = run(toy(), out).record
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    with Store(out / "toy").locked() as store:
        lease = store.work / "lease"
        lease.write_bytes(lease.read_bytes().replace(b"token=", b"token=0"))
        key = manifest.scenarios[0].keys["mean"]
        for change in (lambda: store.prune(keep=()), lambda: store.delete(store.parts(key))):
            with pytest.raises(RunError, match="another run has taken it over"):
                change()
        with pytest.raises(RunError, match="taken it over"), store.publishing(manifest) as staged:
            (staged / "summary.parquet").write_bytes(b"another")
    assert {path: path.read_bytes() for path in before} == before
