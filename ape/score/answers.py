"""Finding the answer in a reply, and the forms in which answers are compared."""

import unicodedata
from decimal import Decimal

import regex

from ape.core.text import unwrap

_LABELS = ("output:", "answer:")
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
_LOOKALIKES = str.maketrans("‘’“”„«»−", '\'\'"""""-')
_WRAPPERS = frozenset("\"'`*「」")
_FULL_STOPS = frozenset(".!。！")
_PROSE = _WRAPPERS | _FULL_STOPS | frozenset(",;:?-–—…¿¡、，？")


def extract_answer(reply: str, multiline: bool = True) -> str:
    """The reply without reasoning, code fence or label; just its first line unless `multiline`."""
    answer = unwrap(reply)
    for label in _LABELS:
        if answer[: len(label)].lower() == label:
            answer = unwrap(answer[len(label) :])
            break
    return answer if multiline else answer.partition("\n")[0].rstrip()


def answer_so_far(partial_reply: str) -> str | None:
    """The start of what `extract_answer` will give, or None while more text could alter it."""
    start = partial_reply.lstrip().lower()
    if start.startswith(("<", "`")) or any(
        label.startswith(start) or start.startswith(label) for label in _LABELS
    ):
        return None
    return partial_reply.lstrip()


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_LOOKALIKES).casefold())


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
    """Reads 1,234.5, -$5, 3/4 and 2e3; a comma that groups no thousands is a decimal point."""
    found = _NUMBER.search(fold(text))
    if not found:
        return None
    digits = (found["grouped"] or "").replace(",", "") or found["plain"].replace(",", ".")
    value = Decimal(("-" if found["sign"] else "") + digits + (found["exponent"] or ""))
    return value / Decimal(found["divisor"]) if found["divisor"] else value
