"""Finding the answer in a reply, and the forms in which answers are compared."""

import unicodedata
from decimal import Decimal
from functools import lru_cache

import regex

from ape.core.text import unwrap

_LABELS = ("output:", "answer:", "final answer:")
_LABEL = regex.compile(r"\**(?:output|(?:final )?answer)(?::\*\*|\**:)", flags=regex.I)
_LEAD_IN = regex.compile(r".*:\**|(?:sure|certainly|of course|okay)[!.]", flags=regex.I)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_TOKEN = regex.compile(
    rf"(?<![\w.])-?\.?{_DIGITS}(?:\.\d+)*(?!\w)"  # A number keeps its sign and its decimals.
    rf"|[{_UNSPACED}]"
    rf"|[\w--{_UNSPACED}]+(?:'\w+)*"
    r"|\S",
    flags=regex.V1,
)
_NUMBER = regex.compile(
    r"(?P<sign>(?<!\w)-\p{Sc}?)?"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?)"
    r"|(?P<plain>\d+(?:[.,]\d+)?|(?<![\w.])\.\d+))"
    r"(?P<exponent>e[-+]?\d{1,3}(?!\d))?(?:/(?P<divisor>[1-9]\d*))?"
)
_SUM = regex.compile(r"[-+*/x×÷().,\d\p{Sc} ]*")
_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("−–", "-")
)
_WRAPPERS = frozenset("\"'`*「」")
_FULL_STOPS = frozenset(".!。！")
_PROSE = _WRAPPERS | _FULL_STOPS | frozenset(",;:?-–—…¿¡、，？")


def extract_answer(reply: str, multiline: bool = True) -> str:
    """The reply without reasoning, code fence or label; unless `multiline`, one line of it."""
    answer = _unlabelled(unwrap(reply))
    return answer if multiline or "\n" not in answer else _answer_line(answer)


def _unlabelled(text: str) -> str:
    label = _LABEL.match(text)
    return unwrap(text[label.end() :]) if label else text


def _answer_line(text: str) -> str:
    """The first line that is no lead-in, unless the reply reasons its way to a last one."""
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[:3] != "```"]
    lines = [line for line in lines if not _LEAD_IN.fullmatch(line)] or lines or [""]
    first, last = lines[0], lines[-1]
    concludes = 3 * len(last.split()) <= len(first.split()) and not last.endswith(("!", "?"))
    return _unlabelled(last if concludes or _LABEL.match(last) else first)


def answer_so_far(partial_reply: str) -> str | None:
    """The start of what `extract_answer` will give, or None while more text could alter it."""
    start = partial_reply.lstrip().lower().replace("*", "")
    if start.startswith(("<", "`")) or any(
        label.startswith(start) or start.startswith(label) for label in _LABELS
    ):
        return None
    return partial_reply.lstrip()


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_LOOKALIKES).casefold())


@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[str, ...]:
    """Words, numbers and symbols, less letter case, outer quotes and a final full stop."""
    found: list[str] = _TOKEN.findall(fold(text))
    start, end = 0, len(found)
    while start < end and found[start] in _WRAPPERS:
        start += 1
    while start < end and (found[end - 1] in _WRAPPERS or found[end - 1] in _FULL_STOPS):
        end -= 1
    return tuple(found[start:end] or found)


def words(text: str) -> tuple[str, ...]:
    """The tokens less prose punctuation. Brackets and other symbols carry meaning, and stay."""
    found = tokens(text)
    return tuple(token for token in found if token not in _PROSE) or found


def letters(text: str) -> str:
    """Letters and digits alone. More text only ever extends this form."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", fold(text))))


def first_number(text: str) -> Decimal | None:
    """The first number, or its result where it starts a sum such as 12 + 30 = 42.

    Reads 1,234.5, -$5, 3/4 and 2e3; a comma that groups no thousands is a decimal point.
    """
    text = fold(text)
    found = _NUMBER.search(text)
    if not found:
        return None
    while text[(end := _sum_end(text, found.end())) : end + 1] == "=" and (
        result := _NUMBER.search(text, end)
    ):
        found = result
    digits = (found["grouped"] or "").replace(",", "") or found["plain"].replace(",", ".")
    value = Decimal(("-" if found["sign"] else "") + digits + (found["exponent"] or ""))
    return value / Decimal(found["divisor"]) if found["divisor"] else value


def number_is_final(start: str) -> bool:
    """Whether `first_number` will give the same for any text that begins with these words."""
    text = fold(start)
    found = _NUMBER.search(text)
    return found is not None and text[_sum_end(text, found.end()) :][:1] not in ("", "=")


def _sum_end(text: str, start: int) -> int:
    found = _SUM.match(text, start)
    return found.end() if found else start
