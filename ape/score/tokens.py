"""The forms in which texts are compared."""

import unicodedata
from functools import lru_cache

import regex

_SYLLABIC = r"\p{Hiragana}\p{Katakana}"
_ALPHABETIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = rf"\p{{Han}}{_SYLLABIC}{_ALPHABETIC}"
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_TOKEN = regex.compile(
    rf"(?<![\w.])-?\.?{_DIGITS}(?:\.\d+)*(?!\w)"  # A number keeps its sign and its decimals.
    rf"|[{UNSPACED}]"
    rf"|[\w--{UNSPACED}]+(?:'\w+)*"
    r"|\S",
    flags=regex.V1,
)
_RUNS = regex.compile(rf"([{_ALPHABETIC}]+)|([{_SYLLABIC}ー]+)")
_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("−–", "-")
)
WRAPPERS = frozenset("\"'`*「」")
_FULL_STOPS = frozenset(".!。！")
PROSE = WRAPPERS | _FULL_STOPS | frozenset(",;:?-–—…¿¡、，？")


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_LOOKALIKES).casefold())


def all_tokens(text: str) -> list[str]:
    """Words, numbers and symbols, less letter case."""
    return _TOKEN.findall(fold(text))


@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[str, ...]:
    """The same, less outer quotes and a final full stop."""
    found = all_tokens(text)
    start, end = 0, len(found)
    while start < end and found[start] in WRAPPERS:
        start += 1
    while start < end and (found[end - 1] in WRAPPERS or found[end - 1] in _FULL_STOPS):
        end -= 1
    return tuple(found[start:end] or found)


def words(text: str) -> tuple[str, ...]:
    """The tokens less prose punctuation. Brackets and other symbols carry meaning, and stay."""
    found = tokens(text)
    return tuple(token for token in found if token not in PROSE) or found


def word_like(text: str) -> list[str]:
    """Words, for counting. Any two texts in a script without spaces share most of its letters, so
    there a few letters in a row stand for a word."""
    runs = [(found[0], 3 if found[1] else 2) for found in _RUNS.finditer(text)]
    grams = [run[at : at + n] for run, n in runs for at in range(max(len(run) - n, 0) + 1)]
    rest = words(_RUNS.sub(" ", text) if runs else text)
    return [*grams, *(word for word in rest if not runs or word not in PROSE)]


def letters(text: str) -> str:
    """Letters and digits alone. More text only ever extends this form."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", fold(text))))
