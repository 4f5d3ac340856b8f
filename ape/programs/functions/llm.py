"""The `llm` that a user's program is given."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ape.core.errors import InputError, suggest
from ape.core.replies import NO_USAGE, Failure, FinishReason, Usage
from ape.core.requests import as_messages
from ape.core.user_prompts import UserPrompt
from ape.programs.base import Step
from ape.programs.functions.threads import Thread, in_event_loop


class TooManyCalls(BaseException):
    """Not an Exception, which a program's retry loop would catch."""


@dataclass(eq=False)
class Trace:
    """What one run has done so far."""

    steps: list[Step] = field(default_factory=list)
    usage: Usage = NO_USAGE
    finish_reason: FinishReason = "end"
    """Of the latest reply."""
    failure: Failure | None = None
    has_own_client: bool = False
    broke_a_service: bool = False


class Llm:
    def __init__(
        self,
        thread: Thread[int],
        trace: Trace,
        prompts: Mapping[str, UserPrompt],
        most_calls: int,
        charge_run: Callable[[Trace], None],
    ) -> None:
        self._thread, self._trace, self._prompts = thread, trace, prompts
        self._most_calls, self._charge_run = most_calls, charge_run

    def __call__(self, name: str, text: object = None, /, **variables: object) -> Any:
        """The reply to the named prompt, stripped. In a coroutine, await it.

        Variables fill the prompt's `{slots}`, and the others are the user's message. `text` is
        short for `input=`.
        """
        given = variables if text is None else {"input": text, **variables}
        inputs = tuple((key, as_output(value)) for key, value in given.items())
        reply = self._thread.ask(self._record(Step(name, inputs)))
        return asyncio.wrap_future(reply) if in_event_loop() else reply.result()

    def text(self, name: str) -> Any:
        """The candidate's text or messages, unfilled, for a client of your own."""
        self._record(Step(name))
        self._charge_run(self._trace)
        written = self._prompts[name]
        return written if isinstance(written, str) else as_messages(written)

    def _record(self, step: Step) -> int:
        steps = self._trace.steps
        if step.name not in self._prompts:
            raise InputError(
                f'No prompt is named "{step.name}". {suggest(str(step.name), self._prompts)}'
            )
        if len(steps) >= self._most_calls:
            raise TooManyCalls(f"over {self._most_calls} in one run (program_options.max_calls)")
        steps.append(step)
        # Threads of the program's own may have added more by now.
        return next(at for at in reversed(range(len(steps))) if steps[at] is step)


def as_output(value: object) -> str:
    """Text stays, and data becomes JSON."""
    if inspect.isawaitable(value):
        raise TypeError("A reply has not been awaited. Write: await llm(...)")
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, Mapping | list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
