"""The difference between two prompts, word by word."""

import re
from difflib import SequenceMatcher
from typing import Literal

Change = tuple[Literal["same", "removed", "added"], str]

_WORD = re.compile(r"\s*(?:\w+|\S)|\s+")
_MOST_WORDS = 1000
_LEAST_LIKENESS = 0.4


def diff_words(before: str, after: str) -> list[Change]:
    """Texts that share little are shown whole, as are long ones: matching is quadratic."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    changes: list[Change] = [("removed", before), ("added", after)]
    if max(len(old), len(new)) <= _MOST_WORDS:
        matcher = SequenceMatcher(None, old, new)
        shared = sum(block.size for block in matcher.get_matching_blocks())
        if shared >= _LEAST_LIKENESS * min(len(old), len(new)):
            changes = []
            for tag, a, b, c, d in matcher.get_opcodes():
                was, now = "".join(old[a:b]), "".join(new[c:d])
                changes += [("same", now)] if tag == "equal" else [("removed", was), ("added", now)]
    return [change for change in changes if change[1]]
