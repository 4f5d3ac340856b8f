"""From a proposer's reply to an instruction that is worth scoring."""

import re
from collections.abc import Collection, Sequence

from ape.core.examples import Example
from ape.core.templates import Slot, parse
from ape.core.text import split_sentences, unwrap

_PREAMBLE = re.compile(
    r"\A(?:(?:sure|certainly|okay|of course)[!.,]\s*"
    r"|here\b[^\n:]{0,100}:\s*"
    r"|#+ [^\n]{0,40}\n"
    r"|(?:based on|from) the [^\n,]{0,40}, "
    r"|\W*(?:(?:the|a|new|better|improved|revised) )*(?:instruction|output|prompt|task)"
    r"(?:\**:\**| (?:was|is)(?: to\b|:)))",
    re.IGNORECASE,
)
_CHAT = re.compile(
    r"\s*(?:let me know|i hope|hope this|feel free"
    r"|i(?:['’]m| am) (?:sorry|unable)|i can(?:no|['’])t)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'\A(?:"([^"]*)"|“([^”]*)”|\'([^\']*)\'|`([^`]*)`|\*\*([^*]*)\*\*)\.?\Z')
_DEMO_BLOCK = re.compile(r"^Input:.*\s+Output:", re.MULTILINE)
_WORD = re.compile(r"[^\W_]+")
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


def clean_proposal(reply: str, *, shown: Sequence[Example], lead: str = "") -> str | None:
    """The instruction in a reply, or None. `shown` are the examples that it must not copy."""
    text = unwrap(reply)
    for _ in range(3):  # A greeting may come before a lead-in, and that before a label.
        text = unwrap(_PREAMBLE.sub("", text))
    text = text.lstrip(":, \n")
    last_start = text.rfind("\n") + 1
    if _CHAT.match(text, last_start):
        text = text[:last_start].rstrip()
    if quoted := _QUOTED.match(text):
        text = quoted[quoted.lastindex or 0].strip()
    if text.startswith('"') and text.count('"') % 2:
        text = text[1:]
    sentences, rest = split_sentences(_DEMO_BLOCK.split(text)[0])
    rest = rest.rstrip()
    if not rest.endswith(":"):
        sentences.append(rest)
    elif not sentences:  # After other sentences, a colon announces a list that never came.
        sentences.append(f"{rest[:-1]}.")
    if not sentences or _copies(sentences[0], shown):
        return None
    body = "".join(s for s in sentences if not _copies(s, shown) and not _CHAT.match(s)).strip()
    if set(_WORD.findall(body.casefold())) <= _EMPTY_WORDS:
        return None
    instruction = f"{lead} {body}".strip()
    return instruction[0].upper() + instruction[1:]


def without_slots(instruction: str, variables: Collection[str]) -> str:
    """An instruction is plain text, so a variable taken from the user's prompt is put in words."""
    placed = [p for p in parse(instruction) if isinstance(p, Slot) and p.name in variables]
    for name, slot in dict.fromkeys(placed):
        instruction = instruction.removesuffix(slot).rstrip().replace(slot, f"the {name}")
    return instruction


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
