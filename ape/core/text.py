"""Small operations on text, most of it written by models."""

import re
from itertools import pairwise

SURROGATE = re.compile("[\ud800-\udfff]")
"""Half of a UTF-16 pair, which no encoding can write."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FENCED = re.compile(r"```(?:[\w+-]*[ \t]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_WHOLLY_FENCED = re.compile(r"```[\w+-]*[ \t]*\n((?:(?!```).*\n)*)```")
_REASONING = "think|thinking|thought|reasoning|scratchpad"
_REASONING_START = re.compile(rf"<(?:{_REASONING})>|\[THINK\]")
_REASONING_END = re.compile(rf"</(?:{_REASONING})>|\[/THINK\]")
_SENTENCE_END = re.compile(
    r"(?:(?<!\b[a-z]\.[a-z])(?<!\betc)(?<!\bvs)(?<!^\d)[.!?][\"'”’)]*(?=\s|$)|[。！？])",
    re.IGNORECASE | re.MULTILINE,
)


def without_reasoning(reply: str) -> str:
    """Unfinished reasoning is nothing."""
    text = _REASONING_END.split(reply)[-1].strip()
    return "" if _REASONING_START.match(text) else text


def unwrap(reply: str) -> str:
    """The reply without its reasoning block and its code fence."""
    text = without_reasoning(reply)
    fenced = _WHOLLY_FENCED.fullmatch(text) or _FENCED.match(text)
    return fenced[1].strip() if fenced else text


def split_sentences(text: str) -> tuple[list[str], str]:
    """The complete sentences, each with the space before it, and the unfinished rest."""
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text))]
    return [text[a:b] for a, b in pairwise(ends)], text[ends[-1] :]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters, keeping the start and the end."""
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]} … {text[-half:]}"


def printable(text: str) -> str:
    """The text with the control characters that would drive a terminal written as escapes."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
