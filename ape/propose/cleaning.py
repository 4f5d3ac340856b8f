"""From a proposer's reply to an instruction that is worth scoring."""

import re
from collections.abc import Sequence

from ape.core.examples import Example
from ape.core.text import split_sentences, unwrap

_PREAMBLE = re.compile(
    r"\A(?:(?:sure|certainly|okay|here)\b[^\n]*:\s*\n"
    r"|\W*(?:(?:the|a|new|better|improved|revised) )*(?:instruction|output|prompt|task)"
    r"(?:\**:\**| (?:was|is)(?: to\b|:)))",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'\A(?:"([^"]*)"|“([^”]*)”|\'([^\']*)\'|`([^`]*)`|\*\*([^*]*)\*\*)\.?\Z')
_DEMO_BLOCK = re.compile(r"\bInput:.*\bOutput:", re.DOTALL)
_WORD = re.compile(r"\w+")
_KEY_PART = re.compile(r"\w+|[^\w\s.,:;!?\"'`]")
_EMPTY_WORDS = frozenset(
    _WORD.findall(
        """a all an analyze and answer appropriate are based between by correct corresponding create
        determine each every find following for friend from generate give given how identify in
        input inputs instruction instructions into is it its map match of on one output outputs
        pair pairs produce provide provided read relation relationship respective return that the
        their them these this to understand with write"""
    )
)
"""An instruction made of these alone says nothing about any task."""
_LONG_COPY = 24
"""Characters. An input this long in an instruction is a copy, even without its answer."""


def clean_proposal(
    reply: str, *, cut_off: bool, shown: Sequence[Example], lead: str = ""
) -> str | None:
    """The instruction in a reply, or None. `shown` are the examples that it must not copy."""
    text = unwrap(reply)
    for _ in range(2):  # A greeting may come before a label.
        text = unwrap(_PREAMBLE.sub("", text))
    text = text.lstrip(":, \n")
    if quoted := _QUOTED.match(text):
        text = quoted[quoted.lastindex or 0].strip()
    if text.startswith('"') and text.count('"') % 2:
        text = text[1:]
    sentences, rest = split_sentences(_DEMO_BLOCK.split(text)[0])
    # A last sentence that ends in a colon announced a list that never came.
    if not cut_off and not rest.rstrip().endswith(":"):
        sentences.append(rest)
    if not sentences or _copies(sentences[0], shown):
        return None
    body = "".join(s for s in sentences if not _copies(s, shown)).strip()
    if set(_WORD.findall(body.casefold())) <= _EMPTY_WORDS:
        return None
    instruction = f"{lead} {body}".strip()
    return instruction[0].upper() + instruction[1:]


def duplicate_key(instruction: str) -> str:
    """Equal for instructions that differ only in case, spacing or prose punctuation."""
    return " ".join(_KEY_PART.findall(instruction.casefold()))


def _copies(sentence: str, shown: Sequence[Example]) -> bool:
    """Whether the sentence repeats an example instead of stating a rule."""
    text = f" {duplicate_key(sentence)} "
    inputs = 0
    for example in shown:
        question, answer = duplicate_key(example.input), duplicate_key(example.output)
        if text.strip() == answer and len({e.output for e in shown}) > 1:
            return True
        # Very short inputs, such as "a" or "the", are also the instruction's own words.
        if len(question) < 3 or question in _EMPTY_WORDS or f" {question} " not in text:
            continue
        inputs += 1
        if len(question) >= _LONG_COPY or (answer != question and f" {answer} " in text):
            return True
    return inputs > 1
