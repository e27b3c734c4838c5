"""Refuse, before it starts, a run that the disk or the memory cannot hold."""

import shutil
from collections.abc import Sequence

import psutil

from montestudy.declare.design import label
from montestudy.engine.blocks import FAILURES
from montestudy.engine.data import check_batch
from montestudy.engine.execute import Runner
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.tasks import Task
from montestudy.errors import InputError

COPIES = 3  # of a block in a worker: as drawn, the method's own, and the method's workspace


def check_disk(plan: Plan, store: Store, reps: Sequence[int], missing: Sequence[Task]) -> None:
    """An outcome takes 8 bytes in the store, and at most as many in the table."""
    width = {
        method: max(
            [p.width for key in plan.keys_of(method).values() for p in store.parts(key)] or [1]
        )
        for method in plan.methods
    }
    new = sum((task.stop - task.start) * width[m] for task in missing for m in task.methods)
    table = sum(count * width[m] for count, keys in zip(reps, plan.keys, strict=True) for m in keys)
    needed = 8 * (new + table)
    free = shutil.disk_usage(store.folder).free
    if needed > free:
        raise InputError(
            f"The run needs about {size(needed)} of disk, and {store.folder} has {size(free)} "
            "free. Use fewer replicates or scenarios, another --out, or `study prune`."
        )


def check_memory(plan: Plan, missing: Sequence[Task], workers: int) -> None:
    """Measure one data set of each batched scenario, and scale it to a block in each worker."""
    if not plan.study.batched:
        return
    free = psutil.virtual_memory().available
    for task in {task.index: task for task in missing}.values():
        try:
            one = check_batch(Runner(plan.program, task.scenario, (), task.block).data(0, 1), 1)
        except MemoryError:
            raise InputError(
                f"One data set at {label(task.scenario)} exceeds the memory."
            ) from None
        except FAILURES:  # the run itself reports a failing draw
            continue
        if (needed := one * task.block * COPIES * workers) > free:
            raise InputError(
                f"Blocks of {task.block:,} data sets at {label(task.scenario)} need about "
                f"{size(needed)} of memory, and {size(free)} is free. Declare a smaller block, "
                "or use fewer --jobs."
            )


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
