"""Small studies, and ways to run, inspect and kill them."""

import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import montestudy
from montestudy import Study, grid

WINDOWS = sys.platform == "win32"
KILLED = 15 if WINDOWS else -9  # the exit status of a process that `kill` has ended


def draw(rng, n):
    return rng.standard_normal(int(n))


def draw_batch(rng, size, n):
    return rng.standard_normal((size, int(n)))


def mean(x):
    return {"estimate": x.mean(axis=-1), "se": x.std(axis=-1, ddof=1) / np.sqrt(x.shape[-1])}


def first(x):
    return x[..., 0]


def jitter(x, rng):
    return x.mean(axis=-1) + rng.random(x.shape[:-1])


def picky(x):
    """Fails for about one data set in six."""
    if (x[..., 0] > 1).any():
        raise ValueError("too large")
    return x[..., 0]


def fragile(x):
    """Crashes for about one data set in thirty, and hangs for as many."""
    if (x[..., 0] > 1.8).any():
        os._exit(3)
    if (x[..., 0] < -1.8).any():
        time.sleep(1000)
    return x[..., 0]


def toy(batched=False, **changes):
    declared = {
        "name": "toy",
        "scenarios": grid(n=[3, 5]),
        "draw": draw_batch if batched else draw,
        "methods": {"mean": mean, "first": first},
        "batched": batched,
        "block": 8,
        "truth": 0.0,
        "reps": 30,
    }
    return Study(**declared | changes)


def run(study, out, **options):
    return montestudy.run(study, out=out, **{"jobs": 1, "quiet": True} | options)


def cell(results, method, **levels):
    """The rows of one method in one scenario, numbered by replicate."""
    rows = results.replicates
    for name, level in {"method": method, **levels}.items():
        rows = rows[rows[name] == level]
    return rows.set_index("rep")


def tables(out):
    """The bytes of every published table."""
    files = [*Path(out).glob("*/*.parquet"), *Path(out).glob("*/exhibits/*.parquet")]
    assert files
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def parts(out):
    return set(Path(out).glob("*/store/parts/*.arrow"))


def rows_in(files):
    ranges = (path.name.split("-")[1:3] for path in files)
    return sum(int(stop) - int(start) for start, stop in ranges)


def computed(study, out, **options):
    """Run, and count the rows that were written to the store."""
    before = {(path, path.stat().st_mtime_ns) for path in parts(out)}
    run(study, out, **options)
    return rows_in(path for path in parts(out) if (path, path.stat().st_mtime_ns) not in before)


def state(out, study="toy"):
    return montestudy.status(study, out=out)[0]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def python(*arguments, **options):
    """Start Python in a process group, or on Windows a console, of its own."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **options,
    )


def press_ctrl_c(process):
    """As a terminal does, which sends it to all that the process has started too."""
    if not WINDOWS:
        return os.killpg(process.pid, signal.SIGINT)
    steps = f"FreeConsole() AttachConsole({process.pid}) SetConsoleCtrlHandler(None,1)".split()
    calls = [f"assert windll.kernel32.{x}" for x in (*steps, "GenerateConsoleCtrlEvent(0, 0)")]
    return subprocess.check_call(
        [sys.executable, "-c", "\n".join(["from ctypes import windll", *calls])]
    )


def kill(pid):
    """As the system does when memory runs out, or Windows' Task Manager."""
    os.kill(pid, abs(KILLED))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def forked(function, *arguments, **options):
    """Call a function in a real process, without paying for the imports each time."""
    context = multiprocessing.get_context("spawn" if WINDOWS else "forkserver")
    context.set_forkserver_preload(["montestudy.api", "pandas", "pyarrow.dataset", "pytest"])
    process = context.Process(target=function, args=arguments, kwargs=options)
    process.start()
    return process


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the awaited event never came")
        time.sleep(0.002)


def run_until_move(count, study, out, **options):
    """Run, and be killed just before the `count`th move of a table or of their folder."""
    moves = []

    def hook(event, arguments):
        if event == "os.rename" and {"staged", "committed"} & set(Path(arguments[0]).parts):
            moves.append(arguments)
            if len(moves) == count:
                kill(os.getpid())

    sys.addaudithook(hook)
    run(study, out, **options)


# Replicates go on while a file called `hold` is absent, and about one in 300 waits while it is
# there, after it has left its process id in `waiting`. So a test decides where a run stands.
HELD = """
    import os
    import time
    from pathlib import Path

    from montestudy import Study, grid

    HERE = Path(__file__).parent


    def draw(rng, n):
        return rng.standard_normal(n)


    def mean(x, n):
        if n == 5 and x[0] > 2.7 and (HERE / "hold").exists():
            (HERE / "waiting" / str(os.getpid())).touch()
            while (HERE / "hold").exists():
                time.sleep(0.01)
        return x.mean()


    study = Study(
        name="toy", scenarios=grid(n=[3, 5]), draw=draw, methods={"mean": mean}, reps=3000
    )
"""


class Held:
    """A study file whose run stops midway until it is released."""

    def __init__(self, folder):
        self.file = write(folder / "held.py", HELD)
        self._hold, self._waiting = folder / "hold", folder / "waiting"
        self._waiting.mkdir()

    def hold(self):
        self._hold.touch()

    def release(self):
        self._hold.unlink(missing_ok=True)

    def waiting(self):
        """The id of a process that has reached the stop."""
        wait_for(lambda: any(self._waiting.iterdir()))
        return int(next(self._waiting.iterdir()).name)


def workers_left():
    """The ids of this process's children, but for the trackers that loky keeps until it exits."""
    left = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if any(name in str(child.cmdline()) for name in ("popen_loky", "watchdog")):
                left.append(child.pid)
    return left
