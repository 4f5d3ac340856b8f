"""Getting new prompts into a search: proposed, cleaned, distinct and short enough."""

from collections.abc import Iterable, Sequence

from ape.core.errors import NoProposal
from ape.core.events import Event, OnEvent, Progress
from ape.core.prompts import Prompt
from ape.core.replies import Failure, total_usage
from ape.optimize.allowance import Allowance
from ape.optimize.context import ContextCheck
from ape.optimize.problem import Problem
from ape.propose.asking import Ask
from ape.propose.cleaning import duplicate_key, without_slots
from ape.propose.induction import induction_asks

_ENOUGH = 0.5
"""The share of the wanted candidates at which it no longer pays to ask again."""


class Entrants:
    def __init__(self, problem: Problem, allowance: Allowance, on_event: OnEvent) -> None:
        self._problem, self._allowance, self._on_event = problem, allowance, on_event
        splits, baseline = problem.splits, problem.baseline
        self._context = ContextCheck(problem.task, [*splits.selection, *splits.test])
        self._context.require(baseline)
        self.origins = {baseline: "user"} if baseline.instruction else {}
        """Every prompt that has entered, with where it came from."""
        self._seen = {duplicate_key(baseline.instruction)}
        self._rejection = ""
        """Why the server turned down a prompt of the last batch, if it did."""

    def induce(self, wanted: int) -> list[Prompt]:
        """The first field: the user's prompt, and proposals from the examples alone."""
        proposer = self._problem.proposer
        asked, demos, own = 0, proposer.options.demos, len(self.origins)
        for attempt in range(proposer.options.tries):
            samples = range(asked, asked + wanted - (len(self.origins) - own))
            asks = induction_asks(proposer, self._problem.splits.pool, samples, demos)
            self.propose("Propose more" if attempt else "Propose", asks)
            asked += len(samples)
            if len(self.origins) - own >= _ENOUGH * wanted:
                break
            if self._rejection:  # Most often it was too long for a context of unknown size.
                demos = max(demos // 2, 1)
        if len(self.origins) == own:
            cause = (
                f"{self._rejection}. Shorten the examples, or choose another --proposer."
                if self._rejection
                else "all were empty, cut off, too long or copies of the examples. Try a stronger "
                "--proposer, raise propose.max_tokens, or change propose.templates."
            )
            raise NoProposal(
                f"{proposer.backend.name} gave no usable instruction in {asked} tries: {cause}"
            )
        return list(self.origins)

    def propose(self, name: str, asks: Sequence[Ask]) -> list[Prompt]:
        proposer, task = self._problem.proposer, self._problem.task
        asks = [ask for ask in asks if proposer.fits(ask)]
        self._allowance.require(total_usage(map(proposer.estimate, asks)))
        progress = Progress(self._on_event, f"{name}: {len(asks)} proposals", len(asks))
        replies = proposer.ask(asks, progress.advance)
        self._allowance.record(replies)
        fresh, self._rejection = [], ""
        for ask, reply in zip(asks, replies, strict=True):
            if isinstance(reply, Failure):
                self._rejection = reply.reason if reply.prompt_at_fault else self._rejection
            elif proposal := proposer.read(ask, reply):
                instruction = without_slots(proposal.instruction, task.variables)
                if (key := duplicate_key(instruction)) and key not in self._seen:
                    self._seen.add(key)
                    fresh.append((Prompt(instruction, layout=task.layout), proposal.origin))
        progress.end(usable=len(fresh))
        if not fresh:
            self._on_event(Event("note", f"{name} gave no new usable instruction."))
        return self.enter(fresh)

    def enter(self, prompts: Iterable[tuple[Prompt, str]]) -> list[Prompt]:
        """Register the prompts that are new and fit the context."""
        entered = []
        for prompt, origin in prompts:
            if prompt not in self.origins and not self._context.excess(prompt):
                self.origins[prompt] = origin
                entered.append(prompt)
        return entered
