"""Job arrays and dask-jobqueue, on a real SLURM of one node that listens on loopback only."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import montestudy
from engine_helpers import run, tables, wait_for, write
from montestudy import InputError
from montestudy.cli import templates
from montestudy.targets import find

pytestmark = pytest.mark.slurm

CONFIGURATION = """
    ClusterName=test
    SlurmctldHost={host}(127.0.0.1)
    SlurmctldPort={ports[0]}
    SlurmdPort={ports[1]}
    CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
    SlurmUser=root
    AuthInfo=socket={home}/munge.socket
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    SelectType=select/cons_tres
    SelectTypeParameters=CR_Core
    SlurmdParameters=config_overrides
    SchedulerParameters=batch_sched_delay=0,sched_interval=1
    MaxArraySize=50
    StateSaveLocation={home}/state
    SlurmdSpoolDir={home}/spool
    SlurmctldPidFile={home}/slurmctld.pid
    SlurmdPidFile={home}/slurmd.pid
    NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
    PartitionName=all Nodes=ALL Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def says(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def slurm(program):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the socket
        host, ports = socket.gethostname().partition(".")[0], [free_port(), free_port()]
        write(home / "slurm.conf", CONFIGURATION.format(host=host, ports=ports, home=home))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{home}/slurm.conf")
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]

        def start(name, *options):
            daemon = stack.enter_context(subprocess.Popen([program(name), *options]))
            stack.callback(daemon.terminate)

        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_for((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: says("sinfo", "--noheader", "--format=%t") == "idle")
        yield
        wait_for(lambda: not says("squeue", "--noheader"))


@pytest.fixture
def file(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    return templates.write_starter(request.node.name[5:15])


def test_an_array_with_a_lost_shard_gives_the_bytes_of_one_run(file, fresh):
    script = says(sys.executable, "-m", "montestudy", "sbatch", file, "--shards=3", "--reps=300")
    Path("job.sh").write_text(script)
    subprocess.run(["sbatch", "--wait", "--array=1,3", "job.sh"], check=True)
    merged = subprocess.run(["bash", "job.sh", "merge"], capture_output=True, text=True)
    assert merged.returncode == 2
    assert "run these again: 2." in merged.stderr
    subprocess.run(["sbatch", "--wait", "--array=2", "job.sh"], check=True)
    subprocess.run(["bash", "job.sh", "merge"], check=True)
    run(file, fresh, reps=300)
    assert tables("data") == tables(fresh)


def test_submitting_queues_the_shards_and_a_merge_that_is_no_array(file, fresh):
    script = says(sys.executable, "-m", "montestudy", "sbatch", file, "--shards=2", "--reps=300")
    Path("job.sh").write_text(script)
    merge = says("bash", "job.sh", "submit").split()[-1]
    assert "ArrayJobId" not in says("scontrol", "show", "job", merge)
    wait_for(lambda: not says("squeue", "--noheader"))
    run(file, fresh, reps=300)
    assert tables("data") == tables(fresh)
    subprocess.run(["sbatch", "--wait", "job.sh", "merge"], check=True)
    assert [bool(Path(f"{file.stem}-{k}.log").read_text()) for k in (1, 2)] == [True, False]


def test_more_shards_than_the_cluster_takes_are_refused(file):
    with pytest.raises(InputError, match="MaxArraySize is 50, so a job array can have at most 49"):
        templates.slurm_script(find(file).configure(), 50, Path("data"))


def test_dask_jobqueue_gives_the_bytes_of_one_run(file, fresh):
    from dask_jobqueue import SLURMCluster

    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    extra = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options = {"scheduler_options": local, "worker_extra_args": extra}
    with SLURMCluster(cores=1, processes=1, memory="1GB", security=True, **options) as cluster:
        assert cluster.scheduler_address.startswith("tls://")
        cluster.adapt(maximum_jobs=2)
        montestudy.run(file, reps=300, scheduler=cluster)
    run(file, fresh, reps=300)
    assert tables("data") == tables(fresh)
