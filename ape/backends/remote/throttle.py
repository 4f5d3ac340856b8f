"""How many requests may be in flight, and how long to wait for each."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ape.backends.remote.faults import Cause, Fault

_DECREASE = 0.7
_LEAST_INCREASE = 0.02
_LEAST_PATIENCE_SECONDS = 30.0
_QUEUE_MARGIN, _LONGEST_QUEUE = 1.5, 32


class Throttle:
    """Additive increase, multiplicative decrease, as in TCP's congestion control."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = self._round = self._entries = 0
        self._freed = threading.Condition()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold a place in flight. A rate limit or a stall inside the block lowers the limit."""
        with self._freed:
            self._freed.wait_for(lambda: self._in_flight < self.limit)
            self._in_flight += 1
            self._entries += 1
            entered, entry, had_company = self._round, self._entries, self._in_flight > 1
        try:
            yield
        except Fault as fault:
            with self._freed:
                fault.had_company = had_company or self._entries > entry
                # Requests that left together fail together, which is one signal, not many.
                if fault.cause in (Cause.RATE_LIMIT, Cause.STALLED) and entered == self._round:
                    self._limit = max(1.0, self._limit * _DECREASE)
                    self._round += 1
            raise
        else:
            with self._freed:
                step = max(1 / self._limit, _LEAST_INCREASE)
                self._limit = min(self._most, self._limit + step)
        finally:
            with self._freed:
                self._in_flight -= 1
                self._freed.notify(2)  # One for this place, one for a limit that has grown.


class Patience:
    """Gives up on a stalled reply early where replies of its size have always been quick."""

    def __init__(self, most: float) -> None:
        self._most = most
        self._slowest: dict[int, float] = {}
        self._quickest: dict[int, float] = {}

    def timeout(self, output_tokens: int, stalls: int, others: int = 0) -> float:
        """A server may answer one request at a time, so the `others` take their turns too."""
        usual = max(_LEAST_PATIENCE_SECONDS, 10 * self._slowest.get(output_tokens, self._most))
        turn = self._quickest.get(output_tokens) or min(self._quickest.values(), default=0)
        return (
            min(self._most, usual * 2.0**stalls)
            + _QUEUE_MARGIN * min(others, _LONGEST_QUEUE) * turn
        )

    def record(self, output_tokens: int, seconds: float) -> None:
        self._slowest[output_tokens] = max(seconds, self._slowest.get(output_tokens, 0.0))
        quickest = min(seconds, self._quickest.get(output_tokens, seconds))
        self._quickest = {**self._quickest, output_tokens: quickest}  # Other threads read it.
