"""Templates with `{name}` or `{{name}}` slots. Values are never read as templates themselves."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ape.core.errors import InputError, suggest

# Only a name in braces is a slot, so a JSON example in a template needs no escaping.
_SLOT = re.compile(r"(?<!\\)(\\*)(\{\{ *(\w[\w .-]*+)\}\}|\{([^\W\d][\w -]*)\})")


class Slot(NamedTuple):
    name: str
    spelling: str
    """With its braces."""

    @property
    def is_doubled(self) -> bool:
        return self.spelling.startswith("{{")


@lru_cache(maxsize=1024)
def parse(template: str) -> tuple[str | Slot, ...]:
    """Plain text and slots. A backslash before a slot makes it text, and two stand for one."""

    def pieces() -> Iterator[str | Slot]:
        end = 0
        for found in _SLOT.finditer(template):
            pairs, is_text = divmod(len(found[1]), 2)
            yield template[end : found.start()] + "\\" * pairs
            yield found[2] if is_text else Slot(found[4] or found[3].rstrip(), found[2])
            end = found.end()
        yield template[end:]

    return tuple(pieces())


@lru_cache(maxsize=1024)
def slots(template: str) -> frozenset[str]:
    return frozenset(piece.name for piece in parse(template) if isinstance(piece, Slot))


def fill(template: str, values: Mapping[str, str]) -> str:
    return "".join(p if isinstance(p, str) else values[p.name] for p in parse(template))


def escape(text: str) -> str:
    """The template that stands for exactly `text`."""
    return _SLOT.sub(lambda found: f"{found[1] * 2}\\{found[2]}", text)


def rename_slots(template: str, rename: Callable[[Slot], str | None]) -> str:
    """The template with each slot under its new name. One that gets none becomes text."""

    def renamed(found: re.Match[str]) -> str:
        slot = parse(found[0])[1]
        if isinstance(slot, str):
            return found[0]
        name = rename(slot)
        return escape(found[0]) if name is None else f"{found[1]}{{{{{name}}}}}"

    return _SLOT.sub(renamed, template)


def check_slots(template: str, required: Collection[str], allowed: Collection[str]) -> None:
    found = slots(template)
    for name in sorted(found - {*required, *allowed}):
        raise InputError(
            f"the template has an unknown slot {{{name}}}. "
            f"{suggest(name, {*required, *allowed})} Write \\{{{name}}} for the plain text."
        )
    for name in sorted(set(required) - found):
        raise InputError(f"the template needs the slot {{{name}}}.")
