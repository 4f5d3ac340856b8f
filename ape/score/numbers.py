"""The numbers in a text, as people and models write them."""

import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex

from ape.score.tokens import fold

_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8}
_NUMBER = regex.compile(
    r"(?P<sign>(?<!\w)-\p{Sc}?)?(?:"
    r"(?P<grouped>[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:[ \u00a0\u202f']\d{3})+)(?!\d)"
    r"(?:\.\d+)?)"
    r"|(?P<dotted>[1-9]\d{0,2}(?:(?:[. ]\d{3})+,\d+|(?:\.\d{3}){2,}(?!\d)))"
    r"|(?P<plain>\d+(?:[.,]\d+)?|(?<![\w.])\.\d+))"
    r"(?P<exponent>e[-+]?\d{1,3}(?!\d))?"
    r"(?: (?P<above>\d{1,2})/(?P<below>[1-9]\d{0,2})|/(?P<divisor>[1-9]\d*))?"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)}))?"
)
_LATEX_FRACTION = regex.compile(r"(?:([-\d]) ?)?\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_ONE_SIGN_FRACTION = regex.compile(r"[¼-¾⅐-⅞]")
_SUM = regex.compile(r"(?:[-+*/x×÷()\d\p{Sc} ]|[.,](?=\d)|\\(?:times|div|cdot))*+")
_FORMULA = regex.compile(r"\^\{?-?\d|\\(?:sqrt|pi)|[√π]")
"""After these, the number is only a part of a value that APE does not work out."""
_ALONE = regex.compile(r"[^\w=]*+(?:[\p{L}°/²³]{1,12}[^\w=]*+)?")
_LONGEST = 100
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
_SPELT = regex.compile(
    r"\b(\L<words>)(?:[ -](\L<words>))?\b(?![ -](?:hundred|thousand|million))", words=_WORDS
)


def numbers(text: str) -> Iterator[Decimal]:
    """Of a sum such as 12 + 30 = 42, only the result.

    Reads 1,234.5, 1.234,5, 45 000, -$5, 3/4, 3 1/2, 2e3 and 1.2 million. A comma that groups no
    thousands is a decimal point.
    """
    text, at, sum_end = _plain(text), 0, 0
    while found := _NUMBER.search(text, at):
        at = found.end()
        if _FORMULA.match(text, at):
            return
        sum_end = sum_end if sum_end >= at else _sum_end(text, at)
        if text[sum_end : sum_end + 1] == "=" and _NUMBER.search(text, sum_end):
            at = sum_end
        elif len(found[0]) <= _LONGEST:
            yield _value(found)


def in_digits(text: str) -> str:
    """The text with its English numbers under a hundred in digits."""
    return _SPELT.sub(lambda found: str(_WORDS[found[1]] + _WORDS.get(found[2], 0)), fold(text))


def first_number(text: str) -> Decimal | None:
    return next(numbers(text), None)


@lru_cache(maxsize=4096)
def number_alone(text: str) -> Decimal | None:
    """The number in a text that has no more than a sign or a unit besides, such as $5 or 5 kg."""
    plain = _plain(text) if len(text) <= _LONGEST else ""
    found = _NUMBER.search(plain)
    if not found or regex.search(r"\w", plain[: found.start()]):
        return None
    return _value(found) if _ALONE.fullmatch(plain, found.end()) else None


def number_is_final(start: str) -> bool:
    """Whether `first_number` will give the same for any text that begins with these words."""
    text = _plain(start)
    found = _NUMBER.search(text)
    if not found or "\\" in text or _FORMULA.search(text):
        return False
    return text[_sum_end(text, found.end()) :][:1] not in ("", "=")


def _plain(text: str) -> str:
    text = _LATEX_FRACTION.sub(
        lambda m: (
            f"{m[1] or ''}{m[2]}/{m[3]}" if not m[1] or m[1] == "-" else f"{m[1]} {m[2]}/{m[3]}"
        ),
        text.replace("{,}", ","),
    )
    text = _ONE_SIGN_FRACTION.sub(lambda m: f" {unicodedata.normalize('NFKC', m[0])}", text)
    return fold(text).replace("⁄", "/").replace("\\$", "$").replace("\\,", " ").replace("_", " ")


def _value(found: regex.Match[str]) -> Decimal:
    digits = found["plain"] or regex.sub(r"[^\d.]", "", found["grouped"] or "")
    digits = (digits or regex.sub(r"[. ]", "", found["dotted"])).replace(",", ".")
    value = Decimal(digits + (found["exponent"] or ""))
    if found["divisor"]:  # Dividing by one would round long numbers.
        value /= Decimal(found["divisor"])
    if found["above"]:
        value += Decimal(found["above"]) / Decimal(found["below"])
    if found["scale"]:
        value = value.scaleb(_SCALES[found["scale"]])
    return value.copy_negate() if found["sign"] else value


def _sum_end(text: str, start: int) -> int:
    found = _SUM.match(text, start)
    return found.end() if found else start
