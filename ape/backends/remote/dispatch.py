"""Running a batch on threads, while its results reach the caller on the caller's own thread."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from heapq import heappop, heappush
from queue import Empty, SimpleQueue

_HEAD_START_SECONDS = 3.0
_GRACE_SECONDS = 5.0


class Cancelled(Exception):
    """The batch was given up, so this job must send nothing more."""


def dispatch[ResultT](
    jobs: Sequence[int],
    work: Callable[[int, threading.Event], ResultT],
    deliver: Callable[[int, ResultT], None],
    limit: Callable[[], int],
    *,
    head_start: bool,
    followers: Mapping[int, Sequence[int]],
) -> None:
    """Do `work` for each job, `limit()` at a time. Its event is set once the batch is given up.

    With `head_start` the first job goes alone, so that a fault in all of them costs one call.
    A job's `followers` start only once it is done.
    The threads are daemons: Ctrl-C does not wait for a stalled server.
    """
    held = {job for own in followers.values() for job in own}
    ranks = {job: rank for rank, job in enumerate(jobs)}
    waiting = [rank for job, rank in ranks.items() if job not in held]
    done: SimpleQueue[tuple[int, ResultT | BaseException]] = SimpleQueue()
    cancelled = threading.Event()
    running = 0

    def run(job: int) -> None:
        try:
            done.put((job, work(job, cancelled)))
        except BaseException as error:
            done.put((job, error))

    def collect_rest() -> None:
        """Take in the replies that are already paid for."""
        cancelled.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for _ in range(running):
            try:
                job, result = done.get(timeout=max(0.0, deadline - time.monotonic()))
            except Empty:
                return
            if not isinstance(result, BaseException):
                deliver(job, result)

    try:
        while waiting or running:
            while waiting and running < (1 if head_start else limit()):
                threading.Thread(target=run, args=(jobs[heappop(waiting)],), daemon=True).start()
                running += 1
            try:
                job, result = done.get(timeout=_HEAD_START_SECONDS)
            except Empty:
                continue
            finally:
                head_start = False
            running -= 1
            if isinstance(result, BaseException):
                collect_rest()
                raise result
            for follower in followers.get(job, ()):
                heappush(waiting, ranks[follower])
            deliver(job, result)
    finally:
        cancelled.set()
