"""Packs jobs into steps that run each distinct prefix once, with no padding."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ape.backends.hf.guessing import Odds
from ape.backends.hf.jobs import Job
from ape.backends.hf.tree import ROOT, Indices, PrefixTree

_HEADROOM = 32
"""Slots set aside for a growing job when others are let in, so that few are turned out again."""
_MOST_JOBS_A_TOKEN = 8
"""Jobs that share all their tokens take no room in a step, yet their number needs a bound."""


@dataclass
class Step:
    """One pass through the model. A row is a token to run."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    paths: list[Indices] = field(default_factory=list)
    """For each row, slots by position: those up to its own are what it attends to."""
    continued: int = 0
    """How many rows, at the front, go on with the replies of the step before."""
    logit_rows: dict[int, int] = field(default_factory=dict)
    """The rows whose logits are wanted, each with its place among them."""
    reads: list[tuple[Job, int, int]] = field(default_factory=list)
    """A job, a position of its own, and the place of that position's logits."""


@dataclass(slots=True)
class _Running:
    job: Job
    path: Indices
    held: int = 0
    """How many of the job's tokens have their slots in `path`."""


class Scheduler:
    """Finished jobs leave at once and waiting ones take their room.

    When the tree is full, the latest job waits again and later reruns whatever was evicted.
    """

    def __init__(
        self, tree: PrefixTree, jobs: Iterable[Job], batch_tokens: int, odds: Odds, step_cost: float
    ) -> None:
        """`step_cost` is what a step costs before its first row, in rows."""
        self._tree, self._odds, self._step_cost = tree, odds, step_cost
        self._batch_tokens = batch_tokens
        self._batch_logits = -(-batch_tokens // 2)
        self._waiting = deque(_in_order(jobs, tree))
        self._running: list[_Running] = []

    def next_step(self) -> Step | None:
        """The next step, once the reads of the one before have been answered."""
        for run in self._running:
            if run.job.reply is not None:
                self._tree.credit(run.path[: min(run.held, run.job.cursor)])
        self._running = [run for run in self._running if run.job.reply is None]
        # A wrong guess wastes a row, and a right one saves its job's share of a step.
        count = len(self._running) + len(self._waiting)
        least_odds = count / (count + self._step_cost)
        for run in self._running:
            run.job.guess(self._odds, least_odds)
        self._pin_running()
        step = Step()
        rows: dict[int, int] = {}
        headroom = 0
        for run in self._running:
            goes_on = step.continued == len(step.tokens) and run.held == run.job.cursor
            self._extend(run, step, rows)
            if goes_on:
                step.continued = len(step.tokens)
            headroom += _growth(run.job)
        while self._waiting and self._has_room(step):
            job = self._waiting[0]
            job.guess(self._odds, least_odds)
            run = _Running(job, np.empty(job.limit, np.int64))
            self._reuse(run)
            headroom += _growth(job)
            if self._running and self._tree.spare < len(job.tokens) - run.held + headroom:
                break
            self._waiting.popleft()
            self._running.append(run)
            self._extend(run, step, rows)
        return step if step.tokens else None

    def _pin_running(self) -> None:
        while True:
            self._tree.tick()
            needed = 0
            for run in self._running:
                run.held = min(run.held, run.job.cursor)
                self._tree.touch(run.path[: run.held])
                needed += len(run.job.tokens) - run.held
            if needed <= self._tree.spare or len(self._running) == 1:
                return
            self._waiting.appendleft(self._running.pop().job)

    def _has_room(self, step: Step) -> bool:
        return (
            len(step.tokens) < self._batch_tokens
            and len(step.logit_rows) < self._batch_logits
            and len(self._running) < self._batch_tokens * _MOST_JOBS_A_TOKEN
        )

    def _reuse(self, run: _Running) -> None:
        """Take over the nodes that the tree already has for the job's next tokens."""
        parent = int(run.path[run.held - 1]) if run.held else ROOT
        if known := self._tree.match(run.job.tokens[run.held :], parent):
            run.path[run.held : run.held + len(known)] = known
            self._tree.touch(run.path[run.held : run.held + len(known)])
            run.held += len(known)

    def _extend(self, run: _Running, step: Step, rows: dict[int, int]) -> None:
        """Add as much of the job as fits. `rows` maps the step's slots to their rows."""
        self._reuse(run)
        job, path = run.job, run.path
        # A known token whose logits are wanted is run again, since logits are not kept.
        first = min(run.held, job.cursor)
        slot = int(path[first - 1]) if first else ROOT
        for position in range(first, len(job.tokens)):
            token = job.tokens[position]
            if len(step.tokens) == self._batch_tokens or len(step.logit_rows) == self._batch_logits:
                return
            if position < run.held:
                slot = int(path[position])
            else:
                path[position] = slot = self._tree.add(slot, token, position)
                run.held += 1
            if slot not in rows:
                rows[slot] = len(step.tokens)
                step.tokens.append(token)
                step.positions.append(position)
                step.slots.append(slot)
                step.paths.append(path)
            if position >= job.cursor:
                place = step.logit_rows.setdefault(rows[slot], len(step.logit_rows))
                step.reads.append((job, position, place))


def _in_order(jobs: Iterable[Job], tree: PrefixTree) -> list[Job]:
    """By their tokens, so that those with a common prefix run together. But a job whose own part
    the tree mostly holds, as when it goes on from a reply, comes before others can evict that."""
    first, later = list[Job](), list[Job]()
    previous, known = np.empty(0, np.intc), list[int]()
    for job in sorted(jobs, key=lambda job: job.tokens.tobytes()):
        tokens = np.array(job.tokens)
        differs = tokens[: len(previous)] != previous[: len(tokens)]
        shared = int(np.append(differs, True).argmax())
        del known[shared:]
        known += tree.match(job.tokens[len(known) :], known[-1] if known else ROOT)
        (first if len(known) - shared > len(tokens) - len(known) else later).append(job)
        previous = tokens
    return first + later


def _growth(job: Job) -> int:
    return min(job.limit - len(job.tokens), _HEADROOM)
