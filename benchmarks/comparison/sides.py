"""Running each side of the comparison, and saving what it would return at each level of spend."""

import hashlib
import logging
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ape import optimize, propose
from ape.core.errors import InputError
from benchmarks.comparison.arena import Arena, Checkpoint
from benchmarks.comparison.bench import Bench
from benchmarks.comparison.figures import Scores
from benchmarks.comparison.lockstep import run_together

PEERS = {"gepa": "GEPA", "mipro": "MIPROv2", "capo": "CAPO"}

_SOURCES = sorted(
    path for part in (optimize, propose) for path in Path(part.__file__).parent.rglob("*.py")
)
_SEARCH_VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]
"""A saved run of APE stands only until the search's code changes."""
_CHECKPOINTS = TypeAdapter(list[Checkpoint])


@dataclass(frozen=True)
class Match:
    arena: Arena
    calls: int
    """Of the target, after which a peer stops."""

    def name(self, side: str) -> str:
        run = f"{side}-{self.arena.name}-{self.arena.seed}-{self.calls}"
        return run if side in PEERS else f"{run}-{_SEARCH_VERSION}"

    def save(self, side: str, checkpoints: Sequence[Checkpoint], **counts: int) -> None:
        points = _CHECKPOINTS.dump_python(list(checkpoints), mode="json")
        self.arena.bench.save(self.name(side), {"checkpoints": points, **counts})
        print(f"Saved {self.name(side)}: {checkpoints[-1].tokens:,} tokens", file=sys.stderr)

    def record(self, side: str) -> dict[str, Any]:
        return self.arena.bench.load(self.name(side)) or {"checkpoints": []}

    def load(self, side: str) -> list[Checkpoint]:
        return _CHECKPOINTS.validate_python(self.record(side)["checkpoints"])

    def checkpoint(self, side: str, tokens: float = float("inf")) -> Checkpoint:
        """What the side had at that spend. Before its first result, that is the starting prompt."""
        reached = [point for point in self.load(side) if point.tokens <= tokens]
        return reached[-1] if reached else Checkpoint(0, self.arena.prompt(self.arena.start))

    def scores(self, side: str, tokens: float = float("inf")) -> list[float]:
        return self.arena.held_out(self.checkpoint(side, tokens).prompt)

    def spent(self, side: str) -> int:
        return self.checkpoint(side).tokens


def open_matches(bench: Bench, args: Namespace) -> list[Match]:
    seeds = range(args.seeds)
    return [
        Match(Arena(bench, t, seed, args.test), args.calls) for t in args.tasks for seed in seeds
    ]


def by_task(matches: Sequence[Match], scores: Callable[[Match], list[float]]) -> Scores:
    found = defaultdict(list)
    for match in matches:
        found[match.arena.name].append(scores(match))
    return found


def run_peers(sides: Iterable[str], matches: Sequence[Match]) -> None:
    """All at once, so that their requests share batches."""
    logging.getLogger("promptolution.utils.token_counter").setLevel(logging.ERROR)
    waiting = {m.name(side): (m, side) for side in sides for m in matches if not m.load(side)}
    searches = {
        name: partial(
            getattr(import_module(f"benchmarks.comparison.{side}_side"), f"run_{side}"),
            m.arena,
            m.calls,
        )
        for name, (m, side) in waiting.items()
    }
    for name, checkpoints, account in run_together(matches[0].arena.bench, searches):
        match, side = waiting[name]
        match.save(side, checkpoints, **account.counts)


def run_ape(
    side: str,
    match: Match,
    caps: Iterable[int],
    settings: Mapping[str, Any],
    *,
    logprobs: bool = True,
) -> None:
    """One search, whose cap is raised step by step. Each result is filed under its cap."""
    reached = match.load(side)
    for cap in sorted(cap for cap in set(caps) if not reached or cap > reached[-1].tokens):
        capped = {"budget": {"tokens": cap}, **settings}
        try:
            result = match.arena.search(match.name(side), capped, logprobs=logprobs)
        except InputError as error:
            if "too small" not in str(error):
                raise
            continue
        reached.append(Checkpoint(cap, result.best.as_prompt()))
        match.save(side, reached, used=result.usage.tokens)
