"""The labels or option letters that a text names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from ape.score.tokens import PROSE, WRAPPERS, all_tokens, letters, tokens

_LETTER_OPTION = regex.compile(r"\(?[A-Za-z][).]?")
_LETTER = regex.compile(
    r"(?<![\p{Latin}\d/'’])[(（\[](?P<letter>[A-Za-z])[)）\]]"
    r"|^\W*+(?P<letter>[a-z])(?=[.):](?!\w)|\W*+$)"
    # "A" and "I" before a lower-case word are usually English, not a choice.
    r"|(?<![\p{Latin}\d/'’(_])(?![AI] (?!(?:is|because|since|as|or|and)\b)\p{Ll})"
    r"(?P<letter>[A-Z])(?![\p{Latin}\d/'’(_])"
    r"|(?<=\b(?i:option|choice|is|pick) )(?P<letter>A)(?= )"
)
_OUT_OF = regex.compile(r"(?<=\d)(?: ?/ ?| out of )(?:5|10)\b")
_NEGATION = regex.compile(r"not?|non|never|neither|nor|\w+n't|than|pas|nicht|keine?|não|не|[不非]")
_FILLERS = WRAPPERS | {"-", "(", "是", "a", "an", "the", "very", "really", "so", "quite", "about"}
_FILLERS |= {"think", "it", "is"}
_REASONS = ("as", "because", "since")
_POINTS = WRAPPERS | {"is", "be", "as", "under", ":"}
_KINDS = {"team", "department", "category", "label", "class", "intent", "sentiment", "tone"}
"""A word after one of the first, or before one of these, is meant as a label."""
_LOOK_BACK = 5


def are_letters(options: Sequence[str]) -> bool:
    return 2 * sum(bool(_LETTER_OPTION.fullmatch(option)) for option in options) > len(options)


class Choices:
    def __init__(self, options: Sequence[str]) -> None:
        self._spelt = {option: option for option in options}
        lettered = [o for o in options if _LETTER_OPTION.fullmatch(o)] * are_letters(options)
        self._letters = {letters(option): option for option in lettered}
        self._whole: dict[tuple[str, ...], str] = {}
        for joint in ("_", " ", "-", "\\_"):
            for option in options:
                self._whole.setdefault(tokens(option.replace("_", joint)), option)
        self.by_first_token: dict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for spelling, option in sorted(self._whole.items(), key=lambda item: -len(item[0])):
            if spelling and option not in lettered:
                self.by_first_token[spelling[0]].append((spelling, option))

    def alone(self, text: str) -> str | None:
        """The option that is all of the text."""
        if text in self._spelt:
            return text
        found = self._whole.get(tokens(text))
        return found or (self._letters.get(letters(text)) if len(text) <= 8 else None)

    def named(self, text: str, *, pointedly: bool = False) -> Iterator[str]:
        """Those that it names and does not negate, in order; of two that start together, the
        longer."""
        text = _OUT_OF.sub("", text)
        for found in _LETTER.finditer(text) if self._letters else ():
            before = all_tokens(text[max(found.start() - 40, 0) : found.start()])
            if (letter := found["letter"].lower()) in self._letters and not _negates(before):
                yield self._letters[letter]
        if self.by_first_token:
            said = tuple(all_tokens(text))
            for start, end, option in self.mentions(said):
                is_a_name = end - start > 1 or "_" in said[start]
                last, following = said[max(start - 1, 0) : start], said[end : end + 1]
                if not pointedly or is_a_name or _POINTS & {*last} or _KINDS & {*following}:
                    yield option

    def mentions(self, said: tuple[str, ...]) -> Iterator[tuple[int, int, str]]:
        """Each with the positions at which it starts and ends."""
        end = 0
        for at, token in enumerate(said):
            for spelling, option in self.by_first_token.get(token, ()) if at >= end else ():
                if said[at : at + len(spelling)] == spelling:
                    end = at + len(spelling)
                    # In "there is no duty", the word is no answer.
                    following = "".join(said[end : end + 1])
                    is_prose = (
                        spelling == ("no",)
                        and at
                        and following.isalpha()
                        and following not in _REASONS
                    )
                    if not is_prose and not _negates(said[max(at - _LOOK_BACK, 0) : at]):
                        yield at, end, option
                    break

    def is_settled(self, said: tuple[str, ...]) -> bool:
        """Whether the first option that these tokens name is the first whatever follows."""
        first = None if self._letters else next(self.mentions(said), None)
        if first is None or said[first[1] - 1] in PROSE or (said[-1] == "no" and len(said) > 1):
            return False
        # An option that has begun by then may yet be completed, and would win.
        return not any(
            spelling[:-1][: len(said) - at] == said[at:]
            for at in range(first[1])
            for spelling, _ in self.by_first_token.get(said[at], ())
        )


choices_of = lru_cache(maxsize=256)(Choices)


def _negates(before: Sequence[str]) -> bool:
    said = [token for token in before[-_LOOK_BACK:] if token not in _FILLERS]
    return bool(said and _NEGATION.fullmatch(said[-1]))
