"""Edits that need no model: an explicit format, a begun reply, and demos."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

from ape.core.examples import Example
from ape.core.keeping import MARKER
from ape.core.templates import slots
from ape.edits.edit import Edit, Revision
from ape.edits.editor import Editor
from ape.edits.placing import FORMAT
from ape.programs.task import Task
from ape.propose.demos import draw_demos

_MOST_NAMED, _SAMPLE = 30, 200
_TOGETHER = "the format and the begun reply were tested together"


def format_edits(editor: Editor, task: Task, examples: Sequence[Example]) -> list[Revision]:
    """Each by itself, and both."""
    if task.calls_tools:
        return []
    text = _format_line(editor, task, examples)
    line = Edit("add", "the output format", editor.placer.place(text, FORMAT), text)
    begin = Edit("begin", "so that the model answers at once")
    both = tuple(replace(edit, reason=f"{edit.reason}; {_TOGETHER}") for edit in (line, begin))
    is_possible = {(line,): _is_plain_text(text), (begin,): editor.can_begin_reply}
    return [*filter(is_possible.get, is_possible), *[both] * all(is_possible.values())]


def _format_line(editor: Editor, task: Task, examples: Sequence[Example]) -> str:
    own = editor.own.instruction.casefold()
    if task.labels:
        is_listed = all(label.casefold() in own for label in task.labels)
        # A step's labels are known only from its runs, and may be incomplete or come in a variable.
        if editor.name or (len(task.labels) > _MOST_NAMED and is_listed):
            return "Reply with one label, spelt exactly as it is listed, and nothing else."
        return f"Reply with exactly one of these, and nothing else: {', '.join(task.labels)}."
    if fields := json_fields(examples, range(min(len(examples), _SAMPLE))):
        keys = f" Its keys: {', '.join(fields)}." * (len(fields) <= _MOST_NAMED)
        return f"Reply with one JSON object, and nothing else.{keys}"
    what = "number" if task.metric.name == "number" and not editor.name else "answer"
    return f"Reply with the {what} only, with no explanation."


def demo_edits(
    editor: Editor,
    examples: Sequence[Example],
    usable: Sequence[int],
    mistakes: Sequence[int],
    most: int,
    count: int,
    rng: random.Random,
) -> Iterator[Edit]:
    """Sets that cover the labels, the mistakes or both, as text and as chat turns."""
    own = editor.own

    def draw(positions: Sequence[int], size: int) -> list[int]:
        places = {id(examples[at]): at for at in positions}
        return [places[id(e)] for e in draw_demos([examples[at] for at in positions], size, rng)]

    recipes = [(most, 0), (most, 0.5), (max(most // 2, 1), 1), (most, 1), (max(most // 2, 1), 0)]
    forms = cycle([False, True] if _can_take_turns(editor) else [False])
    twice = (recipe for recipe in cycle(recipes) for _ in range(1 + _can_take_turns(editor)))
    for (size, wrong_share), as_turns in islice(zip(twice, forms, strict=False), count):
        chosen = draw(mistakes, round(size * wrong_share))
        covered = {examples[at].output for at in chosen}
        others = [at for at in usable if examples[at].output not in covered]
        others = others if len(others) >= size else [at for at in usable if at not in chosen]
        chosen += draw(others, size - len(chosen))
        rng.shuffle(chosen)
        text = ""
        if own.turns and not as_turns:
            chosen = [
                at for at in chosen if _is_plain_text(own.layout.format_demos([examples[at]]))
            ]
            text = f"Examples:\n\n{own.layout.format_demos([examples[at] for at in chosen])}"
        reason = "chosen for the mistakes" if wrong_share and mistakes else "chosen for variety"
        if chosen:
            yield Edit("demos", reason, editor.placer.last, text, tuple(chosen))


def _can_take_turns(editor: Editor) -> bool:
    """Only where the last message is the input alone, so that no turn repeats the prompt."""
    own = editor.own
    *earlier, last = own.turns or [None]
    if editor.name or not last or not earlier or last.role != "user" or not own.layout.chat:
        return False
    has_variables = any(slots(turn.content) for turn in earlier if turn) or slots(own.layout.system)
    return not has_variables and len(last.content) <= len(own.instruction) / 2 + 20


def _is_plain_text(text: str) -> bool:
    """Text that goes into the user's own file must not be read as a variable or a marker there."""
    return not slots(text) and not re.search(r"\\\{|[\r\0]", text) and not MARKER.search(text)


def json_fields(examples: Sequence[Example], positions: Sequence[int]) -> dict[str, list[int]]:
    """The keys of the answers that are JSON objects, each with the examples that fill it."""
    fields = defaultdict[str, list[int]](list)
    for at in positions:
        with suppress(ValueError, RecursionError):
            answer = json.loads(examples[at].output)
            for key, value in answer.items() if isinstance(answer, dict) else ():
                fields[key] += [at] * (value not in (None, "", []))
    return fields
