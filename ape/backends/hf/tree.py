"""Which token prefix each slot of the key-value pool holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

ROOT = -1
_FREE = np.iinfo(np.int64).max
_MOST_WORTH = 128


class PrefixTree:
    """A trie with one node a token. A node is the number of the slot with its keys and values.

    Nodes touched since the last `tick` are pinned. The rest make way for new ones, those that
    have served the fewest jobs first, so that a leader's prompt outlasts its challengers'. A node's
    worth dates from its last job, and so it fades (GreedyDual, Cherkasova 1998). Whole paths are
    touched and credited, so a node never outlives its parent.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.spare = capacity
        """How many nodes can still be added before the next tick."""
        self._clock = 0
        self._children: dict[tuple[int, int], int] = {}
        self._edges = [(ROOT, 0)] * capacity
        self._depths = np.zeros(capacity, np.int64)
        self._last_used = np.full(capacity, _FREE)
        self._jobs = np.zeros(capacity, np.int64)
        self._worth = np.zeros(capacity)
        self._floor = 0.0
        """The worth of the latest node to be evicted."""
        self._free = list(reversed(range(capacity)))

    def tick(self) -> None:
        """Unpin every node."""
        self._clock += 1
        self.spare = self.capacity

    def touch(self, path: Indices) -> None:
        self.spare -= int(np.count_nonzero(self._last_used[path] != self._clock))
        self._last_used[path] = self._clock

    def credit(self, path: Indices) -> None:
        """These nodes have served a job to its end."""
        self._jobs[path] += 1
        self._worth[path] = self._floor + np.minimum(self._jobs[path], _MOST_WORTH)

    def match(self, tokens: Sequence[int], parent: int = ROOT) -> list[int]:
        """The nodes below `parent` that spell the longest known prefix of `tokens`."""
        nodes = []
        child_of = self._children.get
        for token in tokens:
            node = child_of((parent, token))
            if node is None:
                break
            nodes.append(node)
            parent = node
        return nodes

    def add(self, parent: int, token: int, depth: int) -> int:
        """A new pinned node below `parent`, which must be pinned too."""
        if not self._free:
            self._evict()
        node = self._free.pop()
        self._edges[node] = edge = (parent, token)
        self._children[edge] = node
        self._depths[node] = depth
        self._last_used[node] = self._clock
        self.spare -= 1
        return node

    def _evict(self) -> None:
        # An eighth at a time keeps the sort's cost a token constant.
        count = min(self.spare, self.capacity // 8 + 1)
        is_pinned = self._last_used == self._clock
        least = np.lexsort((-self._depths, self._last_used, self._worth, is_pinned))[:count]
        self._floor = max(self._floor, self._worth[least[-1]])
        self._last_used[least], self._jobs[least], self._worth[least] = _FREE, 0, 0
        self._free = sorted(least.tolist(), reverse=True)
        for node in self._free:
            del self._children[self._edges[node]]
