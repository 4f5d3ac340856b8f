"""Guesses how a reply goes on, by looking its last tokens up in texts that it may resemble.

A guess is checked in one pass and kept only as far as the model agrees, so it changes no text.
After prompt look-up decoding (Saxena, 2023), with odds that are learnt as the replies come.
"""

from collections.abc import Hashable, Iterable, Sequence

_LONGEST_MATCH = 8
_WHOLE = _LONGEST_MATCH + 1
"""Stands for a match that reaches back to the start of the reply."""
_LONGEST_GUESS = 32
_START = chr(0x10FFFF)
_PRIOR_TRIES, _MOST_TRIES = 4.0, 128.0


class Odds:
    """How often the next token was as looked up, by the kind of text and the match's length."""

    def __init__(self) -> None:
        self._records: dict[tuple[Hashable, int], tuple[float, float]] = {}

    def of(self, kind: Hashable, match: int) -> float:
        return self._record(kind, match)[0]

    def note(self, kind: Hashable, match: int, hit: bool) -> None:
        rate, tries = self._record(kind, match)
        tries = min(tries + 1, _MOST_TRIES)  # So that it follows a change of task.
        self._records[kind, match] = rate + (hit - rate) / tries, tries

    def _record(self, kind: Hashable, match: int) -> tuple[float, float]:
        return self._records.get((kind, match)) or (match / (match + 3), _PRIOR_TRIES)


class Guesser:
    """For one reply. Tokens are held as characters, for the speed of `str.rfind`."""

    def __init__(
        self, odds: Odds, prompt: Sequence[int], hints: Sequence[Sequence[int]], is_sampled: bool
    ) -> None:
        self._odds, self._is_sampled = odds, is_sampled
        self._prompt = _spell(prompt)
        self._hints = [_START + _spell(hint) for hint in hints]
        self._reply = _START
        self._kind: Hashable = None
        self._match, self._expected = 0, ""

    def guess(self, least_odds: float, most: int) -> list[int]:
        """The next tokens, as far as all of them are right with at least these odds."""
        best, self._expected = 0.0, ""
        for number, text in enumerate((self._prompt + self._reply[1:], *self._hints)):
            kind, (match, end) = (number, self._is_sampled), _longest_match(self._reply, text)
            if match and (odds := self._odds.of(kind, match)) > best:
                best, self._kind, self._match = odds, kind, match
                self._expected = text[end : end + _LONGEST_GUESS]
        tokens, odds, match = [], 1.0, self._match
        for character in self._expected[:most]:
            odds, match = odds * self._odds.of(self._kind, match), _longer(match)
            if odds < least_odds:
                break
            tokens.append(ord(character))
        return tokens

    def note(self, token: int) -> None:
        """The reply's next token. It tests the look-up, whether or not that was worth a guess."""
        self._reply += chr(token)
        if self._expected:
            hit = self._expected[0] == self._reply[-1]
            self._odds.note(self._kind, self._match, hit)
            self._match, self._expected = _longer(self._match), self._expected[1:] * hit


def _longest_match(reply: str, text: str) -> tuple[int, int]:
    """How long an ending of `reply` is in `text` with more after it, and where that ends."""
    if len(text) > len(reply) and text.startswith(reply):
        return _WHOLE, len(reply)
    found, before = (0, 0), len(text) - 1
    for length in range(1, min(_LONGEST_MATCH, len(reply)) + 1):
        if (start := text.rfind(reply[-length:], 0, before)) < 0:
            break
        before = start + length
        found = length, before
    return found


def _longer(match: int) -> int:
    return match + (match < _LONGEST_MATCH)


def _spell(tokens: Iterable[int]) -> str:
    return "".join(map(chr, tokens))
