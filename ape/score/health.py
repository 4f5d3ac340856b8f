"""What is wrong with replies apart from their answers: loops, cuts, missing content."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ape.core.replies import Generation

Requirement = Callable[[str], object]
"""Gives a true value for a text that holds the required content."""

_END = r"""[.!?…。！？]["'”’)\]*]*"""
# A Latin mark ends a sentence only before a space, which keeps 3.14 whole.
_SENTENCE = re.compile(
    r"""\S.*?(?:[.!?…]["'”’)\]*]*(?=\s|$)|[。！？]["'”’)\]*]*|$)""", re.MULTILINE
)
_ENDS_SENTENCE = re.compile(rf"{_END}\Z")
_LIST_MARKER = re.compile(r"^[ \t]*(?:\d+[.)]|[-*•])[ \t]+", re.MULTILINE)


@dataclass(frozen=True)
class Health:
    replies: int
    repetition: float
    """1 minus distinct sentences over all sentences, averaged over replies."""
    cut_off: int
    """Replies that ran into the token limit."""
    stopped_early: int
    """Replies that a stop sequence ended before the required content, or any text, appeared."""
    usable: float | None
    """The share that hold the required content in a complete sentence; None if none is required."""


def split_sentences(text: str) -> list[str]:
    """Sentences and lines, less list markers, whose numbers would hide a loop."""
    return [found.rstrip() for found in _SENTENCE.findall(_LIST_MARKER.sub("", text))]


def repetition_rate(text: str) -> float:
    sentences = [" ".join(sentence.casefold().split()) for sentence in split_sentences(text)]
    return 1 - len(set(sentences)) / len(sentences) if sentences else 0.0


def complete_sentences(reply: Generation, stops: Sequence[str] = ()) -> list[str]:
    """Those with a closing mark, and the last one if the model or a closing mark ended it."""
    sentences = split_sentences(reply.text)
    # A stop sequence is left out of the text, so a stop at "." takes the closing mark with it.
    stops_close = bool(stops) and all(re.match(_END, stop) for stop in stops)
    ended = reply.finish_reason == "end" or (reply.finish_reason == "stop" and stops_close)
    return [
        sentence
        for at, sentence in enumerate(sentences, 1)
        if _ENDS_SENTENCE.search(sentence) or (ended and at == len(sentences))
    ]


def check_health(
    replies: Sequence[Generation], required: Requirement | None = None, stops: Sequence[str] = ()
) -> Health:
    holds = required or str.strip
    return Health(
        replies=len(replies),
        repetition=fmean(repetition_rate(reply.text) for reply in replies),
        cut_off=sum(reply.finish_reason == "length" for reply in replies),
        stopped_early=sum(r.finish_reason == "stop" and not holds(r.text) for r in replies),
        usable=None
        if required is None
        else fmean(any(map(required, complete_sentences(reply, stops))) for reply in replies),
    )
