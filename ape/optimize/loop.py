"""The search: propose, race, refine, race again."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import cycle, islice

from ape.core.errors import RunError
from ape.core.events import Event, OnEvent
from ape.core.prompts import Prompt
from ape.core.replies import Usage, total_usage
from ape.core.results import Candidate, Stage
from ape.core.seeds import derive_rng
from ape.optimize import challengers
from ape.optimize.allowance import Allowance, OutOfBudget
from ape.optimize.board import Board, Standing
from ape.optimize.entrants import Entrants
from ape.optimize.planning import challenge_cost, demos_cost, fit_field
from ape.optimize.problem import DemoOptions, Method, Problem
from ape.optimize.racing import race
from ape.propose.asking import Ask
from ape.propose.revision import Mistake, merge_ask, reflect_ask, resample_ask
from ape.score.cells import Cell


class Search:
    def __init__(
        self, problem: Problem, method: Method, allowance: Allowance, on_event: OnEvent
    ) -> None:
        self._problem, self._method = problem, method
        self._allowance, self._on_event = allowance, on_event
        self.board = Board(problem.scorer, problem.splits.selection, allowance, on_event)
        self._entrants = Entrants(problem, allowance, on_event)
        self._leader: Prompt | None = None
        self.exhausted = False
        """Whether the budget ended the search early."""

    def run(self) -> Prompt:
        """Find the best prompt, or the best so far when the budget runs out."""
        try:
            self._race("Race", [*self._entrants.induce(self._method.candidates), *self._few_shot()])
            for number in range(1, self._method.resample.rounds + 1):
                self._resample(f"Resample {number}")
            for number in range(1, self._method.reflect.rounds + 1):
                if self._is_perfect() or not self._reflect(f"Reflect {number}"):
                    break
            if not self._is_perfect():
                self._add_demos()
        except OutOfBudget:
            self.exhausted = True
            if not self.board.heats:
                raise RunError(
                    "The budget ran out before any prompt was scored. Raise it, and run the same "
                    "command again to go on from here."
                ) from None
        return self._best

    def ranking(self) -> list[Prompt]:
        return challengers.ranked(self.board, self._best)

    def candidates(self) -> tuple[Candidate, ...]:
        return tuple(map(self._describe, self.ranking()))

    def stages(self) -> tuple[Stage, ...]:
        places = {p: at for at, p in enumerate(self.ranking())}
        return tuple(
            Stage(
                heat.name,
                len(heat.standings[0].cells),
                tuple((places[standing.prompt], standing.score) for standing in heat.standings),
                heat.usage,
            )
            for heat in self.board.heats
        )

    @property
    def _best(self) -> Prompt:
        # An unfinished challenge proves nothing against the leader of a finished race.
        return self._leader or self.board.heats[-1].standings[0].prompt

    @property
    def _best_plain(self) -> Prompt:
        """Instructions are refined without demos, beside which even nonsense can score well."""
        return min(self.ranking(), key=lambda prompt: bool(prompt.demos))

    @cached_property
    def _demos_cost(self) -> Usage:
        return demos_cost(self._problem, self._method)

    def _is_perfect(self) -> bool:
        return all(cell.score >= 1 for cell in self.board.row(self._best).values())

    def _resample(self, name: str) -> None:
        options = self._method.resample
        parents = self.ranking()[: options.parents]
        asks = [
            resample_ask(parent.instruction).sample(f"{name}/{sample}")
            for sample, parent in enumerate(islice(cycle(parents), options.candidates))
        ]
        self._race(name, self._entrants.propose(name, asks))

    def _reflect(self, name: str) -> bool:
        """Whether the round found a better prompt."""
        proposer, before, leader = self._problem.proposer, self._best, self._best_plain
        if not self._affordable([reflect_ask(proposer, leader.instruction, [])]):
            self._skip(name)  # Before the mistakes are paid for.
            return False
        other = challengers.complement(self.board, leader)
        kinds = []
        for turn, parent in enumerate((leader, leader, other or leader)):
            if mistakes := self._mistakes(parent, f"{name}/{turn}"):
                kinds.append(reflect_ask(proposer, parent.instruction, mistakes))
        if other:
            kinds.append(merge_ask(leader.instruction, other.instruction))
        turns = islice(cycle(kinds), self._method.reflect.candidates)
        asks = [ask.sample(f"{name}/{sample}") for sample, ask in enumerate(turns)]
        if affordable := self._affordable(asks):
            self._race(name, self._entrants.propose(name, affordable))
        elif asks:
            self._skip(name)
        return self._best != before

    def _affordable(self, asks: list[Ask]) -> list[Ask]:
        """A challenge that is cut short proves nothing, so only what can be raced is asked for."""
        if not self._allowance.is_capped:
            return asks
        cost = partial(challenge_cost, self._problem, self._method.race, self._best_plain)
        while asks and not self._allowance.affords(cost(asks) + self._demos_cost):
            asks = asks[: int(0.9 * len(asks))]
        return asks

    def _mistakes(self, prompt: Prompt, stream: str) -> list[Mistake]:
        """Some wrong answers, in full: the race may have cut them short, or never written them."""
        rng = derive_rng(self._problem.task.seed, stream)
        places = challengers.missed(self.board, prompt, self._method.reflect.mistakes, rng)
        cells = {self.board.examples[at]: self.board.row(prompt)[at] for at in places}
        jobs = [
            (prompt, example)
            for example, cell in cells.items()
            if cell.finish_reason == "settled" or not cell.output
        ]
        tester = self._problem.tester
        self._allowance.require(total_usage(map(tester.estimate, jobs)))
        rerun = tester.score(jobs, full=True, advance=lambda *_: None)
        self._allowance.record(rerun)
        full = cells | {example: cell for (_, example), cell in zip(jobs, rerun, strict=True)}
        return [(e, cell) for e, cell in full.items() if isinstance(cell, Cell) and cell.score < 1]

    def _few_shot(self) -> list[Prompt]:
        """The user's prompt with demos, which is what they could have tried without a search."""
        own = self._problem.baseline
        options = self._method.demos.model_copy(update={"candidates": 1})
        return self._with_demos(own, options, "first demos") if own.instruction else []

    def _add_demos(self) -> None:
        self._race("Demos", self._with_demos(self._best_plain, self._method.demos, "prompt demos"))

    def _with_demos(self, prompt: Prompt, options: DemoOptions, stream: str) -> list[Prompt]:
        rng = derive_rng(self._problem.task.seed, stream)
        drawn = challengers.with_demos(prompt, self._problem.splits.pool, options, rng)
        origin = f"{self._entrants.origins[prompt]}+demos"
        return self._entrants.enter((prompt, origin) for prompt in drawn)

    def _race(self, name: str, entrants: Sequence[Prompt]) -> None:
        if not entrants:
            return
        problem, options, leader = self._problem, self._method.race, self._leader
        if self._allowance.is_capped:
            entrants = fit_field(problem, options, self._allowance, entrants, leader)
        if entrants:
            self._leader = race(self.board, name, entrants, options, leader, problem.baseline)
        else:
            self._skip(name)

    def _skip(self, name: str) -> None:
        self._on_event(Event("note", f"{name} is left out: the budget could not finish it."))

    def _describe(self, prompt: Prompt) -> Candidate:
        record = Standing(prompt, list(self.board.row(prompt).values()))
        return Candidate(
            prompt.instruction,
            prompt.demos,
            prompt.layout,
            origin=self._entrants.origins[prompt],
            score=record.score,
            n=len(record.cells),
            logprob=record.logprob,
        )
