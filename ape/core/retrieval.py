"""The texts nearest to a query, by TF-IDF of words and character 4-grams.

Exports carry this file's source, so it imports only the standard library.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

_LONGEST_TEXT = 2000
_MOST_POSTINGS = 20_000
"""A query's commonest terms are left out past this, so its time does not grow with the index."""


class Index:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = [_terms(text) for text in texts]
        spread = Counter(term for terms in counts for term in terms)
        self._size = len(texts)
        self._rarity = {term: math.log(1 + len(texts) / n) for term, n in spread.items()}
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, terms in enumerate(counts):
            for term, weight in self._weights(terms).items():
                self._postings[term].append((position, weight))

    def likeness(self, query: str) -> dict[int, float]:
        """The cosine, from 0 to 1, of each text that shares a term with the query."""
        weights, visited = self._weights(_terms(query)), 0
        found: dict[int, float] = defaultdict(float)
        for term in sorted(weights, key=lambda term: -self._rarity[term]):
            if visited > _MOST_POSTINGS:
                break
            visited += len(self._postings[term])
            for position, weight in self._postings[term]:
                found[position] += weight * weights[term]
        return found

    def nearest(self, query: str, count: int) -> list[int]:
        """Positions, nearest first. The first texts make up the number if too few are alike."""
        found = dict.fromkeys(range(min(count, self._size)), 0.0) | self.likeness(query)
        return heapq.nlargest(count, found, key=lambda position: (found[position], -position))

    def _weights(self, terms: Counter[str]) -> dict[str, float]:
        rarity = self._rarity
        raw = {
            term: (1 + math.log(n)) * rarity[term] for term, n in terms.items() if term in rarity
        }
        length = math.hypot(*raw.values())
        return {term: weight / length for term, weight in raw.items()}


def _terms(text: str) -> Counter[str]:
    words = [f" {word} " for word in re.findall(r"\w+", text[:_LONGEST_TEXT].casefold())]
    return Counter([*words, *(word[at : at + 4] for word in words for at in range(len(word) - 3))])
