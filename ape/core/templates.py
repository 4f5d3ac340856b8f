"""Templates with `{name}` slots. Values are never read as templates themselves."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from ape.core.errors import InputError, suggest

# Only a name in braces is a slot, so a JSON example in a template needs no escaping.
_SLOT = re.compile(r"\{\{([^\W\d][\w -]*)\}\}|\{([^\W\d][\w -]*)\}")


@lru_cache(maxsize=256)
def slots(template: str) -> frozenset[str]:
    return frozenset(name for _, name in _SLOT.findall(template) if name)


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill every slot in one pass. `{{name}}` stands for the text `{name}`."""
    return _SLOT.sub(lambda slot: values[slot[2]] if slot[2] else f"{{{slot[1]}}}", template)


def escape(text: str) -> str:
    """The template that stands for exactly `text`."""
    return _SLOT.sub(lambda slot: f"{{{slot[0]}}}", text)


def rename_slot(template: str, old: str, new: str) -> str:
    """The old name is matched in any letter case."""

    def renamed(slot: re.Match[str]) -> str:
        return f"{{{new}}}" if slot[2] and slot[2].casefold() == old.casefold() else slot[0]

    return _SLOT.sub(renamed, template)


def check_slots(template: str, required: Collection[str], allowed: Collection[str]) -> None:
    found = slots(template)
    for name in sorted(found - {*required, *allowed}):
        raise InputError(
            f"the template has an unknown slot {{{name}}}. "
            f"{suggest(name, {*required, *allowed})} Write {{{{{name}}}}} for the plain text."
        )
    for name in sorted(set(required) - found):
        raise InputError(f"the template needs the slot {{{name}}}.")
