"""What the model wrote before. A challenger mostly writes what the leader wrote."""

from collections.abc import Hashable

from ape.core.replies import Failure, Generation

_KEPT = 2


class Precedents:
    """For each input, the commonest recent replies, as hints for the next prompt's request."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, dict[str, int]] = {}

    def hints(self, key: Hashable) -> tuple[str, ...]:
        counts = self._counts.get(key, {})
        return tuple(sorted(counts, key=lambda text: -counts[text]))

    def note(self, key: Hashable, reply: Generation | Failure) -> None:
        if isinstance(reply, Generation) and reply.text:
            counts = self._counts.setdefault(key, {})
            if reply.text not in counts and len(counts) == _KEPT:
                del counts[self.hints(key)[-1]]
                # So that an old leader's reply gives way.
                counts |= {text: count // 2 for text, count in counts.items()}
            counts[reply.text] = counts.get(reply.text, 0) + 1
