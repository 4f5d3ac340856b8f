"""Running each side of the comparison, and saving what it would return at each level of spend."""

import hashlib
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ape import optimize, propose
from ape.core.examples import Example
from ape.core.templates import escape
from ape.results.search import SearchResult
from benchmarks.search.arena import Arena, Checkpoint
from benchmarks.search.lockstep import run_together
from benchmarks.search.tasks import VAGUE_START

STARTS = ("vague", "written")
PEERS = ("gepa", "capo")

_SOURCES = sorted(
    path for part in (optimize, propose) for path in Path(part.__file__).parent.glob("*.py")
)
_SEARCH_VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]
"""A saved run of APE stands only until the search's code changes."""


@dataclass(frozen=True)
class Match:
    arena: Arena
    start: str
    """vague says nothing of the task; written is one of its published human instructions."""
    cap: int

    @property
    def prompt(self) -> str:
        human = self.arena.suite.human
        return VAGUE_START if self.start == "vague" else human[self.arena.seed % len(human)]

    def name(self, side: str) -> str:
        run = f"{side}-{self.start}-{self.arena.name}-{self.arena.seed}-{self.cap}"
        return run if side in PEERS else f"{run}-{_SEARCH_VERSION}"

    def save(self, side: str, checkpoints: Sequence[Checkpoint]) -> None:
        records = [
            (
                point.tokens,
                point.prompt.instruction,
                [(d.input, d.output) for d in point.prompt.demos],
            )
            for point in checkpoints
        ]
        self.arena.bench.save(self.name(side), records)
        print(f"Saved {self.name(side)}: {checkpoints[-1].tokens:,} tokens", file=sys.stderr)

    def load(self, side: str) -> list[Checkpoint]:
        return [
            Checkpoint(tokens, self.arena.prompt(instruction, [Example(*demo) for demo in demos]))
            for tokens, instruction, demos in self.arena.bench.load(self.name(side)) or ()
        ]

    def checkpoint(self, side: str, tokens: float) -> Checkpoint:
        """What the side had at that spend. Before its first result, that is the starting prompt."""
        reached = [point for point in self.load(side) if point.tokens <= tokens]
        return reached[-1] if reached else Checkpoint(0, self.arena.prompt(self.prompt))

    def score(self, side: str, tokens: float) -> float:
        return self.arena.held_out(self.checkpoint(side, tokens).prompt)

    def spent(self, side: str) -> int:
        return self.load(side)[-1].tokens


def run_peer(side: str, matches: Sequence[Match]) -> None:
    waiting = {match.name(side): match for match in matches if not match.load(side)}
    if not waiting:
        return
    if side == "gepa":
        from benchmarks.search.gepa_side import run_gepa as run
    else:
        from benchmarks.search.capo_side import run_capo as run

        logging.getLogger("promptolution.utils.token_counter").setLevel(logging.ERROR)
    searches = {name: partial(run, m.arena, m.prompt, m.cap) for name, m in waiting.items()}
    for name, checkpoints in run_together(matches[0].arena.bench, searches):
        waiting[name].save(side, checkpoints)


def run_ape(
    side: str, match: Match, tokens: int, settings: Mapping[str, Any], *, logprobs: bool = True
) -> None:
    if match.load(side):
        return
    settings = {"prompt": escape(match.prompt), "budget": {"tokens": tokens}, **settings}
    result = match.arena.search(settings, logprobs=logprobs)
    match.save(side, checkpoints(match.arena, result))


def checkpoints(arena: Arena, result: SearchResult) -> list[Checkpoint]:
    """The prompt that the search would have returned, had its budget ended after each stage."""
    whole, reached, best = max(stage.examples for stage in result.stages), [], 0.0
    for stage in result.stages:
        # A challenger wins only on all the examples; in the first race, the leader so far stands.
        position, score = stage.scores[0]
        if stage.name == "Race" or (stage.examples == whole and score >= best):
            leader, best = result.candidates[position], score
        leader = result.best if stage is result.stages[-1] else leader
        reached.append(
            Checkpoint(stage.usage.tokens, arena.prompt(leader.instruction, leader.demos))
        )
    return reached
