"""A user's prompt with edits made. Every other byte stays."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ape.core.requests import Message
from ape.core.user_prompts import UserPrompt
from ape.edits.edit import Edit
from ape.edits.outline import Line, Outline, indent

_NUMBER = re.compile(r"\d+")


def apply_edits(outline: Outline, edits: Sequence[Edit]) -> UserPrompt:
    """The text as the user would save it, with its keep markers."""
    messages = tuple(filter(None, edited_messages(outline, edits)))
    if isinstance(outline.written, str):
        return "".join(message.content for message in messages)
    return messages


def edited_messages(outline: Outline, edits: Sequence[Edit]) -> list[Message | None]:
    """One for each of the user's: None if it goes."""
    added: dict[int, list[str]] = defaultdict(list)
    changed: dict[int, dict[int, str]] = defaultdict(dict)
    for edit in edits:
        if edit.alters_users_text:
            changed[edit.place.line][edit.place.sentence] = edit.text
        elif edit.text:
            added[edit.place.line].append(edit.text)
    pieces: dict[int, list[str]] = {line.message: [] for line in outline.lines}
    gone, follows_a_gap = set(), False
    for number, line in enumerate(outline.lines):
        own = pieces[line.message]
        text = _edited(line, changed[number]) if number in changed else _whole(line)
        if line.kind == "turns":
            del pieces[line.message]
            gone |= set() if text else {line.message, line.message + 1}
            continue
        if number in added:
            text = _followed(outline, number, text, added[number])
        # A paragraph that goes takes the empty line after it along.
        if text and not (follows_a_gap and line.kind == "blank"):
            own.append(text)
        follows_a_gap = not text and (not own or not own[-1].strip())
    messages = [
        Message(role, "".join(pieces[at]) if at in pieces else text)
        for at, (role, text) in enumerate(outline.messages)
    ]
    if first := added.get(-1):
        at = next(iter(pieces), 0)
        messages[at] = Message(messages[at].role, "\n\n".join([*first, messages[at].content]))
    gone |= {
        at for at, old in enumerate(outline.messages) if old.content and not messages[at].content
    }
    return [None if at in gone else message for at, message in enumerate(messages)]


def _whole(line: Line) -> str:
    return f"{line.lead}{line.text}{line.end}"


def _edited(line: Line, changed: dict[int, str]) -> str:
    def sentence(at: int, old: str) -> str:
        if at not in changed:
            return old
        return changed[at] and old.removesuffix(old.lstrip()) + changed[at]

    text = "".join(sentence(*one) for one in enumerate(line.sentences)).lstrip()
    return text and f"{line.lead}{text}{line.end}"


def _followed(outline: Outline, number: int, text: str, additions: Sequence[str]) -> str:
    """The line with new lines after it, in its own style, and then new paragraphs."""
    lines, line = outline.lines, outline.lines[number]
    lead = _outer_lead(lines, number)
    rows = [text.removesuffix("\n")] if text else []
    for count, row in enumerate((one for one in additions if "\n" not in one), 1):
        counted = _NUMBER.search(lead)
        rows.append(
            (lead.replace(counted[0], str(int(counted[0]) + count)) if counted else lead) + row
        )
    blocks = [one for one in additions if "\n" in one]
    rest = [one for one in lines[number + 1 : number + 2] if one.message == line.message]
    is_crowded = bool(blocks and rest) and rest[0].kind not in ("blank", "markup")
    whole = "\n\n".join(filter(None, ["\n".join(rows), *blocks]))
    return whole + "\n" * (line.end.endswith("\n") + is_crowded)


def _outer_lead(lines: Sequence[Line], number: int) -> str:
    """A line after a nested list belongs to the outer one."""
    lead = lines[number].lead
    while lines[number].kind == "item" and number and lines[number - 1].kind == "item":
        number -= 1
        if indent(lines[number].lead) < indent(lead):
            lead = lines[number].lead
    return lead
