"""A run's events on stderr: a bar while a stage works, and one line when it ends."""

import time
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from ape.core.events import Event
from ape.core.text import printable


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._open: dict[str, tuple[TaskID, float]] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.live.stop()

    def show(self, event: Event) -> None:
        if event.kind == "note":
            self._console.print(Text(printable(event.text)))
        elif event.kind == "start":
            bar = self._bars.add_task(printable(event.text), total=event.total or None)
            self._open[event.text] = (bar, time.monotonic())
        elif event.kind == "progress":
            self._bars.update(self._open[event.text][0], completed=event.done)
        else:
            bar, started = self._open.pop(event.text)
            self._bars.remove_task(bar)
            best = event.metrics.get("best_score")
            score = "" if best is None else f", best {best:.3f}"
            line = f"{printable(event.text)}{score} ({time.monotonic() - started:.1f} s)"
            if not event.is_minor:
                self._console.print(Text(line, style="dim"))
