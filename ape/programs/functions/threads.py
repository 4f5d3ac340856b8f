"""Running a user's function on many examples at once, with its model calls gathered into batches.

Each run has a thread. A batch leaves when every run waits for a reply, so its content and order
depend on the jobs alone. Coroutines share one event loop of ours, and never touch the caller's.
"""

import asyncio
import ctypes
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache
from queue import Empty, SimpleQueue
from typing import NamedTuple

from ape.core.errors import RunError

_STARTING = 32
"""The most runs in the user's own code when another starts. That code may call a server."""
_QUIET_SECONDS = 0.1
"""Then a batch leaves anyway: the other runs may be waiting for a lock of the user's."""


class Abandoned(BaseException):
    """Ends a run whose result is no longer wanted. A program's `except Exception` lets it pass."""


class Hung(Exception):
    """Nothing happened within the time limit."""


class Ended(NamedTuple):
    value: object = None
    error: BaseException | None = None


@dataclass(eq=False)
class Thread[QuestionT]:
    """One run, as its own code and the gatherer both see it."""

    number: int
    _events: SimpleQueue[tuple[Thread[QuestionT], Ask[QuestionT] | Ended]]
    is_over: bool = False
    _thread: threading.Thread | None = None
    _task: Future[object] | None = None

    def ask(self, question: QuestionT) -> Future[str]:
        if self.is_over:
            raise Abandoned
        ask = Ask(self, question)
        self._events.put((self, ask))
        return ask.reply

    def start(self, work: Callable[[Thread[QuestionT]], object]) -> None:
        self._thread = threading.Thread(target=copy_context().run, args=(self._run, work))
        self._thread.daemon = True
        self._thread.start()

    def interrupt(self) -> None:
        """A thread that spins would slow every other one down for good."""
        self.is_over = True
        if self._task:
            self._task.cancel()
        elif self._thread and self._thread.ident and self._thread.is_alive():
            ident, error = ctypes.c_ulong(self._thread.ident), ctypes.py_object(Abandoned)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)

    def _run(self, work: Callable[[Thread[QuestionT]], object]) -> None:
        with suppress(Abandoned):
            try:
                value = work(self)
                if inspect.isawaitable(value):
                    self._task = asyncio.run_coroutine_threadsafe(_awaited(value), _loop())
                    ended = self._task.result()
                    assert isinstance(ended, Ended)
                else:
                    ended = Ended(value)
            except BaseException as error:
                ended = Ended(error=error)
            self._events.put((self, ended))


@dataclass(eq=False)
class Ask[QuestionT]:
    thread: Thread[QuestionT]
    question: QuestionT
    reply: Future[str] = field(default_factory=Future)

    def settle(self, text: str | None) -> None:
        """None ends the run."""
        if self.reply.set_running_or_notify_cancel():
            self.reply.set_exception(Abandoned()) if text is None else self.reply.set_result(text)


class Gatherer[QuestionT]:
    def __init__(
        self,
        work: Callable[[Thread[QuestionT]], object],
        answer: Callable[[Sequence[Ask[QuestionT]]], Sequence[str | None]],
        concurrency: int,
        timeout: float,
    ) -> None:
        """`answer` runs on the caller's thread. A run ends where it gives None."""
        self._work, self._answer = work, answer
        self._concurrency, self._timeout = concurrency, timeout
        self._events = SimpleQueue[tuple[Thread[QuestionT], Ask[QuestionT] | Ended]]()
        self._live, self._busy = set[Thread[QuestionT]](), set[Thread[QuestionT]]()
        self._asks: list[Ask[QuestionT]] = []

    def run(self, count: int) -> Iterator[tuple[int, Ended]]:
        """Each run's number and end, as they come."""
        waiting, live, busy = deque(range(count)), self._live, self._busy
        try:
            while waiting or live:
                while waiting and len(live) < self._concurrency and len(busy) < _STARTING:
                    thread = Thread(waiting.popleft(), self._events)
                    live.add(thread)
                    busy.add(thread)
                    thread.start(self._work)
                patience = self._timeout if not self._asks else _QUIET_SECONDS * bool(busy)
                try:
                    thread, event = self._events.get(timeout=patience)
                except Empty:
                    yield from self._send() if self._asks else self._give_up()
                    continue
                busy.discard(thread)
                if isinstance(event, Ask):
                    self._asks.append(event)
                elif thread in live:
                    yield self._end(thread, event)
        finally:
            for thread in live:
                thread.is_over = True
            with suppress(Empty):
                while True:
                    _, event = self._events.get_nowait()
                    self._asks += [event] if isinstance(event, Ask) else []
            for ask in self._asks:
                ask.settle(None)

    def _send(self) -> Iterator[tuple[int, Ended]]:
        asks = [ask for ask in self._asks if not ask.thread.is_over and not ask.reply.cancelled()]
        asks.sort(key=lambda ask: ask.thread.number)
        replies = dict(zip(asks, self._answer(asks), strict=True))
        failed = dict.fromkeys(ask.thread for ask in asks if replies[ask] is None)
        ends = [self._end(thread, Ended(error=Abandoned())) for thread in failed]
        sent, self._asks = self._asks, []
        for ask in sent:
            if not ask.thread.is_over:
                self._busy.add(ask.thread)
            ask.settle(None if ask.thread.is_over else replies.get(ask))
        yield from ends

    def _give_up(self) -> Iterator[tuple[int, Ended]]:
        try:
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), _loop()).result(timeout=1)
        except TimeoutError:
            _shared_loop.cache_clear()
            raise RunError(
                f"Your coroutine has blocked its event loop for over {self._timeout:g} s, which "
                "stalls every other run. Await what is slow, or make the program a plain function."
            ) from None
        for thread in sorted(self._live, key=lambda thread: thread.number):
            thread.interrupt()
            yield self._end(thread, Ended(error=Hung()))

    def _end(self, thread: Thread[QuestionT], ended: Ended) -> tuple[int, Ended]:
        thread.is_over = True
        self._live.discard(thread)
        self._busy.discard(thread)
        return thread.number, ended


def in_event_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


async def _awaited(value: Awaitable[object]) -> object:
    try:
        return Ended(await value)
    except (Exception, Abandoned, SystemExit) as error:  # The last would stop the loop.
        return Ended(error=error)


_STARTING_LOOP = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _STARTING_LOOP:
        return _shared_loop()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    """One for the process, since a user's async client stays bound to the first that it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
