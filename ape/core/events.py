"""What a run tells its caller while it works."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Event:
    kind: Literal["note", "start", "progress", "end"]
    """A remark for the user, or a stage that starts, advances or ends."""
    text: str
    """The remark, or the stage's name."""
    done: int = 0
    total: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict)
    """At the end of a stage: figures worth tracking, such as the best score and the spend."""
    is_minor: bool = False
    """At the end of a stage: it was one of many small steps, and is not worth a line."""


OnEvent = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    """The callback of a caller who gave none."""


class Progress:
    """Reports one stage of `total` steps."""

    def __init__(self, on_event: OnEvent, name: str, total: int) -> None:
        self._on_event, self._name, self._total, self._done = on_event, name, total, 0
        on_event(Event("start", name, 0, total))

    def advance(self, *_: object) -> None:
        """Count one step. It ignores its arguments, so it can be a backend's `on_result`."""
        self._done = min(self._done + 1, self._total)
        self._on_event(Event("progress", self._name, self._done, self._total))

    def end(self, **metrics: float) -> None:
        self._on_event(Event("end", self._name, self._total, self._total, metrics))

    def end_quietly(self) -> None:
        self._on_event(Event("end", self._name, self._total, self._total, is_minor=True))
