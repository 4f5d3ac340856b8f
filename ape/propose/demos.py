"""Proposals that need no model: a prompt with demos."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from statistics import fmean

from pydantic import Field

from ape.core.examples import Example
from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.templates import slots
from ape.data.splits import Splits
from ape.programs.task import Task
from ape.propose.base import Proposal, Proposer, Round

_USUAL_MOST = 8
_MOST_SHORT, _ROOM_FOR_SHORT = 48, 4000
"""Short demos of a task with many labels may be more, up to this many characters."""


class DemoOptions(Options):
    """Examples inside the prompt. They stay only if they beat the best prompt without any."""

    max: int | None = Field(None, ge=0)
    """The most demos in a prompt; 0 turns them off. Unset, 8, or more for many short labels."""
    candidates: int = Field(6, ge=1)
    """How many sets of demos to try."""
    nearest: int = Field(0, ge=0, le=100)
    """Also try showing each input this many of its nearest examples. That takes code to serve."""


class DemoProposer(Proposer):
    """The pool is apart from every scored example, so no prompt is scored on its own demos."""

    title, adds_demos = "Demos", True

    def __init__(self, task: Task, splits: Splits, options: DemoOptions) -> None:
        self._task, self._splits, self._pool = task, splits, splits.pool
        fit = _ROOM_FOR_SHORT / fmean(len(e.input) + len(e.output) + 20 for e in splits.pool)
        self._fit, self._max = int(fit), options.max
        self.most = self.most_for(task.labels)
        self.wanted, self.nearest = options.candidates if self.most else 0, options.nearest

    def most_for(self, labels: Sequence[str]) -> int:
        """A demo is text, and would teach a model to write about a tool instead of calling it."""
        usual = max(_USUAL_MOST, min(len(labels), _MOST_SHORT, self._fit))
        is_possible = "demos" in slots(self._task.layout.template) and not self._task.calls_tools
        return min(usual if self._max is None else self._max, len(self._pool)) * is_possible

    def propose(self, round: Round) -> list[Proposal]:
        parent, most = round.parents[0], self.most
        rng = derive_rng(self._task.seed, round.name)
        sizes = islice(cycle((max(most // 2, 1), most, max(most // 4, 1), most)), round.count)
        # The leader's demos have proved themselves, though beside another instruction.
        proven = [round.leader.demos] if round.leader.demos else []
        sets = [*proven, *(draw_demos(self._pool, size, rng) for size in sizes)]
        origin = f"{round.origins[parent]}+demos"
        return [Proposal(replace(parent, demos=demos), origin) for demos in sets]

    def retrieving(self, prompt: Prompt) -> Prompt:
        """The prompt with all the training data to retrieve from."""
        seen = dict.fromkeys([*self._splits.selection, *self._pool])
        demos = tuple(replace(example, choices=(), others=()) for example in seen)
        layout = replace(prompt.layout, demo_form="inline", nearest=self.nearest)
        return replace(prompt, demos=demos, layout=layout)

    def like_retrieving(self, prompt: Prompt) -> Prompt:
        """One that costs about as much, and needs no index."""
        return replace(prompt, demos=tuple(self._pool[: self.nearest]))


def draw_demos(pool: Sequence[Example], count: int, rng: random.Random) -> tuple[Example, ...]:
    """A random draw that shows as many different answers as it can."""
    seen: Counter[str] = Counter()

    def repeats(example: Example) -> int:
        seen[example.output] += 1
        return seen[example.output]

    drawn = sorted(rng.sample(pool, len(pool)), key=repeats)[:count]
    return tuple(rng.sample(drawn, len(drawn)))
