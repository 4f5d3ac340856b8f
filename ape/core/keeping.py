"""Keep markers: the text between them is never edited, and they are not sent."""

import re

from ape.core.errors import InputError

MARKER = re.compile(r"<!-- *(/?) *keep *-->", re.IGNORECASE)
_ALONE_OR_INLINE = re.compile(
    rf"^[ \t]*+{MARKER.pattern}[ \t]*+(?:\r?\n|\Z)|{MARKER.pattern}", re.IGNORECASE | re.MULTILINE
)


def without_markers(text: str) -> str:
    """A marker that has a line to itself takes the line with it."""
    is_open = False
    for found in MARKER.finditer(text):
        if is_open != bool(found[1]):
            wanted = "<!-- /keep -->" if is_open else "<!-- keep -->"
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"Line {line} of the prompt has {found[0]} with no {wanted} before it."
            )
        is_open = not is_open
    if is_open:
        raise InputError("The prompt has a <!-- keep --> with no <!-- /keep --> after it. Add one.")
    return _ALONE_OR_INLINE.sub("", text)
