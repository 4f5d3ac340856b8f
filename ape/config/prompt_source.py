"""A user's prompt file with its edits made, in the form that it came in."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from ape.config.prompts import parse_prompt_file, read_exactly
from ape.core.errors import InputError
from ape.core.requests import Message, as_messages
from ape.core.user_prompts import UserPrompt
from ape.edits.outline import indent

_Span = tuple[int, int]

_JSON_CONTENT = re.compile(r'"content"\s*:\s*("(?:[^"\\]|\\.)*+")', re.IGNORECASE)
_ROW = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class PromptSource:
    name: str
    """As a patch names it."""
    content: str

    @classmethod
    def of_file(cls, path: Path, content: str) -> PromptSource:
        whole, here = path.expanduser().resolve(), Path.cwd().resolve()
        is_below = whole.is_relative_to(here)
        return cls(whole.relative_to(here).as_posix() if is_below else path.name, content)

    @classmethod
    def of_setting(cls, prompt: UserPrompt, name: str = "prompt") -> PromptSource:
        if isinstance(prompt, str):
            return cls(f"{name}.txt", prompt)
        return cls(f"{name}.json", _dumped(prompt, is_json=True))

    def edited(self, old: UserPrompt, new: Sequence[Message | None]) -> str:
        """`new` has a message for each of the old ones, or None if it went."""
        mark, kept = "\ufeff" * self.content.startswith("\ufeff"), tuple(filter(None, new))
        content, is_json = self.content.removeprefix(mark), self.name.lower().endswith(".json")
        if isinstance(old, str):
            text = "".join(message.content for message in kept)
            is_verbatim = self.content == old
            return text if is_verbatim else mark + _with_line_breaks_of(content, text)
        with suppress(InputError, ValueError):
            text = _with_line_breaks_of(content, _spliced(content, old, new, is_json))
            if parse_prompt_file(Path(self.name), text) == kept:
                return mark + text
        # A message went from JSON, or the file shares text through anchors.
        return mark + _with_line_breaks_of(content, _dumped(kept, is_json))


def _with_line_breaks_of(old: str, new: str) -> str:
    """A row that was there ends as it did, and a new one like the row before it."""
    ends: dict[str, list[str]] = {}
    for row in reversed(_ROW.findall(old)):
        text = row.rstrip("\r\n")
        ends.setdefault(text, []).append(row[len(text) :])
    rows, end = [], next(iter(re.findall(r"\r\n?|\n", old)), "\n")
    for row in _ROW.findall(new):
        text = row.rstrip("\r\n")
        end = (ends[text].pop() if ends.get(text) else "") or end
        rows.append(text + end * (row != text))
    return "".join(rows)


def _spliced(
    content: str, old: Sequence[Message], new: Sequence[Message | None], is_json: bool
) -> str:
    """Only what changed is written anew."""
    found = ((m.span(1), m.span(1)) for m in _JSON_CONTENT.finditer(content))
    spans = found if is_json else _yaml_spans(content)
    for (text, whole), was, now in reversed(list(zip(spans, old, new, strict=True))):
        if was != now:
            start, end = text if now else whole
            spelt = _spelt_like(content[start:end], now.content) if now else ""
            content = content[:start] + spelt + content[end:]
    return content


def _yaml_spans(content: str) -> Iterator[tuple[_Span, _Span]]:
    """Of each message: its content, and all its rows."""
    document = yaml.compose(content, yaml.SafeLoader)
    for message in document.value if document else ():
        last = len(content[: message.value[-1][1].end_mark.index].rstrip())
        rows = (
            content.rfind("\n", 0, message.start_mark.index) + 1,
            f"{content}\n".index("\n", last) + 1,
        )
        for key, value in message.value:
            if str(key.value).lower() == "content":
                yield (value.start_mark.index, value.end_mark.index), rows


def _spelt_like(scalar: str, text: str) -> str:
    """A block stays one, though a folded one becomes literal. A JSON string is good YAML too."""
    header, *rows = scalar.splitlines()
    gap = scalar[len(scalar.rstrip()) :]
    if not header.startswith(("|", ">")) or not scalar[len(header) :].strip():
        return json.dumps(text, ensure_ascii=scalar.isascii() and "\\u" in scalar) + gap
    margin = " " * indent(next(row for row in rows if row.strip()))
    body = (row and margin + row for row in text.rstrip("\n").split("\n"))
    return "\n".join([f"|{header[1:]}", *body]) + gap


def _dumped(messages: tuple[Message, ...], is_json: bool) -> str:
    if is_json:
        return json.dumps(as_messages(messages), indent=2, ensure_ascii=False) + "\n"
    return yaml.safe_dump(as_messages(messages), sort_keys=False, allow_unicode=True)


def read_prompt(
    prompt: UserPrompt, path: Path | None, name: str = "prompt"
) -> tuple[UserPrompt, PromptSource]:
    """The prompt in the file if there is one, or else the one given, with its source."""
    if not path:
        return prompt, PromptSource.of_setting(prompt, name)
    source = PromptSource.of_file(path, read_exactly(path))
    return parse_prompt_file(path, source.content), source
