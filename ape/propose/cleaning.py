"""From a proposer's reply to an instruction that is worth scoring."""

import re
from collections.abc import Sequence

from ape.core.examples import Example
from ape.core.templates import slots
from ape.core.text import split_sentences, without_reasoning
from ape.core.user_prompts import Columns

_PREAMBLE = re.compile(
    r"\A(?:(?:sure|certainly|okay|of course)[!.,]\s*"
    r"|here\b[^\n:]{0,100}:\s*"
    r"|#+ [\w ]{0,20}(?:instruction|prompt):?\n"
    r"|(?:based on|from) the [^\n,]{0,40}, "
    r"|\W*(?:(?:the|a|new|better|improved|revised) )*(?:instruction|output|prompt|task|rule)"
    r"(?:\**:\**| (?:was|is)(?: to\b|:)))",
    re.IGNORECASE,
)
_TAGGED = re.compile(
    r"<((?:\w+_)?(?:instruction|prompt|rule))>(.*)</\1>", re.IGNORECASE | re.DOTALL
)
_FENCED = re.compile(r"```[\w+-]*[ \t]*\n(.*?)\n?```|```([^`]*)(?:```)?", re.DOTALL)
_REMARKS = re.compile(
    r"^[^\w\n]*(?:why (?:this|it) (?:works|helps|is better)"
    r"|(?:key )?(?:changes|improvements)(?: made)?"
    r"|(?:explanation|rationale)(?=[:*]*[ \t]*\n))[?:*]*(?:(?<=[?:*])|$)"
    r"|^this (?:(?:new|revised|improved) )?(?:version|instruction|prompt) (?!must|is conf)",
    re.IGNORECASE | re.MULTILINE,
)
_CHAT = re.compile(
    r"\s*(?:let me know|i hope|hope this|feel free to (?:ask me|adjust|modify|tweak|customi)"
    r"|i(?:['’]m| am) (?:sorry|unable)|i can(?:no|['’])t)(?!.*\b(?:never|always|must|do not)\b)",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r'(?:"((?:[^"]|(?<=[\s(])"[^"]*")*)"?'  # It may hold quotations, and be left open.
    r"|“([^”]*)”|'([^']*)'|`([^`]*)`|\*\*([^*]*)\*\*)\.?"
)
_DEMO_OR_LINE = re.compile(r"(Input:.*\s+Output:.*\n*)|.*\n*")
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
_LONG_STRETCH = 7
_CLAUSE_END = re.compile(
    r"[,;:](?= )|(?<=[.!?])(?= )| (?=(?:and|as|but|so|where|which|who|for|from|to)\b)"
)
_ABOUT_THE_GAP = ("missing sentence", "text above", "three dots")
_IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+|\d[\d -]{4,}\d")


def clean_proposal(reply: str, *, shown: Sequence[Example], lead: str = "") -> str | None:
    """The instruction in a reply, or None. `shown` are the examples that it must not copy."""
    pieces = _pieces(without_wrapping(reply))
    if pieces and pieces[-1].rstrip().endswith(":") and not slots("".join(pieces)):
        last = pieces.pop().rstrip()  # After other sentences, it announces what never came.
        pieces = pieces or [f"{last[:-1]}."]
    if not pieces or _copies(pieces[0], shown):
        return None
    body = "".join(p for p in pieces if not _copies(p, shown) and not _CHAT.match(p)).strip()
    if not content_words(body):
        return None
    instruction = f"{lead} {body}".strip()
    return instruction[0].upper() + instruction[1:]


def before_the_story(fill: str, story: Sequence[str], shown: Sequence[Example]) -> str:
    """A chat model that fills a gap tends to run on into the tale around it, which the target
    never sees. A word that the examples use too may be the task's own."""
    known = " ".join(f"{example.input} {example.output}" for example in shown)
    words = [re.compile(rf"(?i)\b{re.escape(word)}s?\b") for word in (*story, *_ABOUT_THE_GAP)]
    echoes = [found for word in words if not word.search(known) and (found := word.search(fill))]
    if not echoes:
        return fill
    echo = min(found.start() for found in echoes)
    ends = [found.start() for found in _CLAUSE_END.finditer(fill) if found.start() < echo]
    kept = fill[: max(ends, default=0)].rstrip(",;: ")
    return kept + "." * kept[-1:].isalnum()


def without_wrapping(reply: str) -> str:
    """The reply less its reasoning, and what is said before and after the proposal itself."""
    text = without_reasoning(reply)
    if tagged := _TAGGED.search(text):
        text = tagged[2].strip()
    elif remarks := _REMARKS.search(text, 1):
        text = text[: remarks.start()].rstrip()
    last_start = text.rfind("\n") + 1
    if _CHAT.match(text, last_start):
        text = text[:last_start].rstrip()
    for _ in range(3):  # A greeting may come before a lead-in, and that before a label.
        text = _PREAMBLE.sub("", _unquoted(text)).lstrip(":, \n")
        if fenced := _FENCED.fullmatch(text):
            text = fenced[fenced.lastindex or 0].strip()
    return _unquoted(text)


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return quoted[quoted.lastindex or 0].strip() if quoted else text


def _pieces(text: str) -> list[str]:
    """Sentences, none longer than a line, and worked examples."""
    pieces = []
    for found in _DEMO_OR_LINE.finditer(text):
        sentences, rest = ([], found[0]) if found[1] else split_sentences(found[0])
        pieces += [*sentences, rest]
    return [piece for piece in pieces if piece]


def variables_in(text: str, columns: Columns) -> frozenset[str]:
    """The inputs that a text places, and whatever else in it looks like a variable."""
    return frozenset(columns.variable(name) or name for name in slots(text))


def pastes_data(rule: str, shown: Sequence[Example]) -> bool:
    """Whether a rule holds a stretch of a user's input, or an address or a long number from one."""
    words = _WORD.findall(rule.casefold())
    stretches = set(zip(*(words[at:] for at in range(_LONG_STRETCH)), strict=False))
    identifiers = _IDENTIFIER.findall(rule)
    for example in shown:
        own = _WORD.findall(example.input.casefold())
        if stretches.intersection(zip(*(own[at:] for at in range(_LONG_STRETCH)), strict=False)):
            return True
        if any(identifier in example.input for identifier in identifiers):
            return True
    return False


def content_words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - _EMPTY_WORDS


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
