"""Finding the answer in a reply. Its reasoning comes off, and then the evidence has one order:

1. an answer that the reply marks as such, the last if there are several;
2. a line, or the reply's opening, that is only an answer;
3. the sole candidate: after words such as "the label is", in bold, in the whole reply, or in its
   first and last sentences.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import regex

from ape.core.text import split_sentences, unwrap

_LABELS = ("output:", "answer:", "final answer:")
_LABEL = regex.compile(r"\**(?:output|(?:final )?answer)(?::\*\*|\**:)", flags=regex.I)
_LEAD_IN = regex.compile(r".*:\**|(?:sure|certainly|of course|okay)[!.]", flags=regex.I)
_ANSWER_WORDS = "answer|output|antwort|réponse|respuesta|risposta|resposta|ответ"
_KIND_WORDS = "result|option|choice|label|category|class|intent|classification|sentiment|rating"
_MARKED = regex.compile(
    r"<(?P<tag>answer|final_answer|final)>(?P<answer>[^<]*+)</(?P=tag)>"
    r"|\\boxed\{(?P<answer>(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}"
    r"|^#### (?P<answer>[-\p{Sc}]*\d[\d,. ]*+)$"
    rf"|(?:\b(?<!(?:incorrect|wrong|other|another) )"
    rf"(?:{_ANSWER_WORDS}|(?P<kind>{_KIND_WORDS}))(?: here)?[*_]*+"
    r"(?: ?:| is\b:?| (?:seems to|would|must|should) be\b:?)|答案[是为]?[:：]?|정답은)"
    r"(?:\*\*(?=\s))?(?:[^\n:]{1,40}:(?= *\n))?\s*+(?:\\\[\s*+)?(?=(?P<answer>[^\n]{1,2000}))",
    flags=regex.I | regex.M,
)
_FIELDS = ("final_answer", "answer", "output", "result", "label", "category", "intent")
_LATEX_TEXT = regex.compile(r"\\(?:text|mathrm|textbf)\{([^{}]*)\}")
_DECORATED = regex.compile(r"(?:[-*•>]|#+) +(?=\p{L})(.*)|_{1,2}([^_]+)_{1,2}\.?")
_BOLD = regex.compile(r"\*\*([^*\n]{1,200})\*\*|`([^`\n]{1,200})`")
_OPENING = regex.compile(r"\W*+(?:[^,.;:!\n(—)]|[.,:](?=\d))*+\)?")
_ALTERNATIVE = regex.compile(
    r"\bor\b(?! so\b)|\bbetween\b|\p{L}/\p{L}|\boder\b|\bou\b|或|还是", flags=regex.I
)
_REASON = regex.compile(r";|\b(?:because|since|as|which|not)\b")
_MOST_MARKED, _LONG_REPLY, _LEAD_WORDS = 8, 40, 2


def extract_answer(reply: str, multiline: bool = True) -> str:
    """The reply without reasoning, code fence or label; unless `multiline`, one line of it."""
    answer = _unlabelled(unwrap(reply))
    return answer if multiline or "\n" not in answer else _answer_line(answer)


def find_text(reply: str, multiline: bool) -> str:
    """For an answer that can be any text, so that no candidate can be told from the rest."""
    text = unwrap(reply)
    if multiline:
        tagged = [found["answer"] for found in _MARKED.finditer(text) if found["tag"]]
        return tagged[-1].strip() if tagged else _unlabelled(text)
    first = text.partition("\n\n")[0]
    is_alone = first[-1:].isalpha() and len(first.split()) <= 3 and not _MARKED.search(first)
    marked = None if is_alone else next(marked_answers(text, of_a_kind=False), None)
    answer = marked or extract_answer(first if is_alone else text, False)
    decorated = _DECORATED.fullmatch(answer)
    return decorated[decorated.lastindex or 0] if decorated else answer


def find_candidate[FoundT: Hashable](
    reply: str,
    named: Callable[[str], Iterable[FoundT]],
    alone: Callable[[str], FoundT | None],
    pointed: Callable[[str], Iterable[FoundT]] | None = None,
) -> FoundT | None:
    """For an answer of a known kind. `named` gives those in a text, and `alone` the one that is
    all of it. Where a candidate can be an ordinary word, a long reply counts only those that it
    has `pointed` at. None if the reply hedges or holds none."""
    text = unwrap(reply)
    if (whole := alone(text)) is not None:
        return whole

    counted = pointed if pointed and len(text.split()) > _LONG_REPLY else named

    def sole(*texts: str) -> FoundT | None:
        found = {one for text in texts for one in counted(text)}
        return found.pop() if len(found) == 1 else None

    def marked(of_a_kind: bool) -> Iterator[FoundT | None]:
        for span in marked_answers(text, of_a_kind=of_a_kind):
            clause = _REASON.split(_sentences(span)[0])[0] or span
            # In "the answer is divisible by 7", the words after "is" are no answer.
            lead = " ".join(clause.split()[:_LEAD_WORDS])
            if (whole := alone(span)) is not None:
                yield whole
            elif _ALTERNATIVE.search(clause) and len({*named(clause)}) > 1:
                yield None
            elif {*named(lead)} or "=" in clause or len({*named(text)}) == 1:
                yield from islice(named(_sentences(span)[0]), 1)

    for found in marked(False):
        return found
    lines, sentences = _lines(text), _sentences(text)
    is_list = sum(alone(_opening(line)) is not None for line in lines) > 1
    opening = _opening(lines[0])
    after = lines[0].partition(opening)[2] if opening else ""
    hedges = _ALTERNATIVE.search(" ".join(after.split()[:3])) and len({*named(sentences[0])}) > 1
    for part in () if is_list or hedges else (lines[-1], opening):
        if (found := alone(part)) is not None:
            return found
    for found in marked(True):
        return found
    bold = {alone(found[found.lastindex or 0]) for found in _BOLD.finditer(text)} - {None}
    if len(bold) == 1:
        return bold.pop()
    scopes = (
        [text],
        [sentences[0], sentences[-1]],
        sentences[-1:],
        sentences[: counted is pointed],
    )
    return next((found for scope in scopes if (found := sole(*scope)) is not None), None)


def marked_answers(text: str, *, of_a_kind: bool) -> Iterator[str]:
    """The last first. Those `of_a_kind` follow words such as "the label is", which prove less."""
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            fields = {key.lower(): value for key, value in json.loads(text).items()}
            values = [*fields.values()] if len(fields) == 1 else map(fields.get, _FIELDS)
            yield from (str(value) for value in values if isinstance(value, str | int | float))
    found = [one for one in _MARKED.finditer(text) if bool(one["kind"]) == of_a_kind]
    for one in found[: -_MOST_MARKED - 1 : -1]:
        yield _LATEX_TEXT.sub(r"\1", one["answer"]).strip()


def answer_so_far(partial_reply: str) -> str | None:
    """The start of what `extract_answer` will give, or None while more text could alter it."""
    start = partial_reply.lstrip().lower().replace("*", "")
    if start.startswith(("<", "`", "[")) or any(
        label.startswith(start) or start.startswith(label) for label in _LABELS
    ):
        return None
    return partial_reply.lstrip()


def _unlabelled(text: str) -> str:
    label = _LABEL.match(text)
    return unwrap(text[label.end() :]) if label else text


def _lines(text: str) -> list[str]:
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[:3] != "```"]
    return [line for line in lines if not _LEAD_IN.fullmatch(line)] or lines or [""]


def _sentences(text: str) -> list[str]:
    """Those of the first and the last line."""
    lines, found = _lines(text), []
    for line in dict.fromkeys((lines[0], lines[-1])):
        sentences, rest = split_sentences(line)
        found += [*sentences, rest]
    return [sentence for sentence in found if sentence.strip()] or [""]


def _opening(line: str) -> str:
    found = _OPENING.match(line)
    return found[0].strip() if found else ""


def _answer_line(text: str) -> str:
    """The first line that is no lead-in, unless the reply reasons its way to a last one."""
    lines = _lines(text)
    first, last = lines[0], lines[-1]
    concludes = 3 * len(last.split()) <= len(first.split()) and not last.endswith(("!", "?", ")"))
    return _unlabelled(last if concludes or _LABEL.match(last) else first)
