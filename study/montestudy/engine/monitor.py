"""What a run tells the user while it works: messages, and a progress bar with the time left."""

import time
import warnings
from collections.abc import Callable, Hashable
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

LOG_SECONDS = 15  # between lines of progress, where there is no terminal to draw a bar on


class Monitor:
    def __init__(self, name: str, quiet: bool):
        self._name, self._quiet = name, quiet
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._bar = Progress(
            TextColumn(name),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            auto_refresh=False,
        )
        self._task = self._bar.add_task("")
        self._drawn = self._console.is_terminal or self._console.is_jupyter
        self._shown = time.monotonic()
        self._spent = 0.0
        self._warned: set[Hashable] = set()

    def say(self, text: str) -> None:
        self._console.print(f"{self._name}: {text}", soft_wrap=True)

    def say_once(self, text: str, about: Hashable) -> None:
        if about not in self._warned:
            self._warned.add(about)
            self.say(text)

    def warn(self, text: str) -> None:
        """Say something once that a quiet run must not hide."""
        if text not in self._warned:
            self._warned.add(text)
            self.say(f"warning: {text}")
            if self._quiet:
                warnings.warn(text, stacklevel=2)

    def advance(self, seconds: float, remaining: Callable[[], float], workers: int) -> None:
        """Count a worker's `seconds` as done. `remaining` estimates those still to come."""
        if not self._spent:  # the first task says little about the rest
            self._shown = time.monotonic()
        self._spent += seconds
        if self._quiet or time.monotonic() - self._shown < (0.2 if self._drawn else LOG_SECONDS):
            return
        self._shown, left = time.monotonic(), max(remaining(), 0.0)
        share = self._spent / (self._spent + left)
        text = f"about {timedelta(seconds=round(left / workers))} left"
        if self._drawn:
            self._bar.start()
            self._bar.update(self._task, completed=100 * share, description=text, refresh=True)
        else:
            self.say(f"{share:.0%} done, {text}")

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
