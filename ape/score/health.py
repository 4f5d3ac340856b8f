"""What is wrong with replies apart from their answers: loops, cuts, missing content."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ape.core.errors import InputError, RunError
from ape.core.examples import Example
from ape.core.replies import Generation
from ape.core.text import split_sentences

Requirement = Callable[[str, Example], bool]
"""Whether a text, written for this example, holds the required content."""

_LIST_MARKER = re.compile(r"^[ \t]*(?:\d+[.)]|[-*•])[ \t]+")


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


def require_pattern(pattern: str) -> Requirement:
    """A regular expression, in which `{output}` stands for any accepted answer."""

    def compiled(answers: Sequence[str]) -> re.Pattern[str]:
        return re.compile(pattern.replace("{output}", f"(?:{'|'.join(map(re.escape, answers))})"))

    try:
        compiled(["answer"])
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"require is not a regular expression: {error}.") from None
    return lambda text, example: bool(compiled(example.answers).search(text))


def require_function(function: Callable[[str], object]) -> Requirement:
    def holds(text: str, _: Example) -> bool:
        try:
            return bool(function(text))
        except Exception as error:
            raise RunError(
                f"The require function raised {error!r} on {text[:80]!r}. "
                "It takes one text and returns whether the content is there."
            ) from error

    return holds


def repetition_rate(text: str) -> float:
    sentences = [" ".join(sentence.casefold().split()) for sentence, _ in _sentences(text)]
    return 1 - len(set(sentences)) / len(sentences) if sentences else 0.0


def check_health(
    replies: Sequence[tuple[Generation, Example]],
    required: Requirement | None = None,
    stops: Sequence[str] = (),
) -> Health:
    def holds(text: str, example: Example) -> bool:
        return required(text, example) if required else bool(text.strip())

    usable = (
        any(holds(sentence, example) for sentence in _complete_sentences(reply, stops))
        for reply, example in replies
    )
    return Health(
        replies=len(replies),
        repetition=fmean([repetition_rate(reply.text) for reply, _ in replies] or [0]),
        cut_off=sum(reply.finish_reason == "length" for reply, _ in replies),
        stopped_early=sum(r.finish_reason == "stop" and not holds(r.text, e) for r, e in replies),
        usable=fmean([*usable] or [0]) if required else None,
    )


def _sentences(text: str) -> list[tuple[str, bool]]:
    """Each sentence or rest of a line, and whether it has a closing mark."""
    found = []
    for line in text.splitlines():
        # A list's numbers would hide a loop.
        closed, rest = split_sentences(_LIST_MARKER.sub("", line))
        found += [(sentence.strip(), True) for sentence in closed]
        if rest.strip():
            found.append((rest.strip(), False))
    return found


def _complete_sentences(reply: Generation, stops: Sequence[str]) -> list[str]:
    """Those with a closing mark, and the last one if the model or a closing mark ended it."""
    sentences = _sentences(reply.text)
    # A stop sequence is left out of the text, so a stop at "." takes the closing mark with it.
    stops_close = bool(stops) and all(split_sentences(stop[:1])[0] for stop in stops)
    ended = reply.finish_reason == "end" or (reply.finish_reason == "stop" and stops_close)
    return [
        sentence
        for at, (sentence, closed) in enumerate(sentences, 1)
        if closed or (ended and at == len(sentences))
    ]
