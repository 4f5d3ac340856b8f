"""The examples of a search for a chain-of-thought trigger (Zhou et al., 2023).

The model first reasons from a known trigger. Its correct chains become the examples: the proposer
fills the gap before a chain, and the trigger under which the chains are most likely wins. The
known trigger stays out of that race, since it wrote the chains and would win by construction.
"""

from dataclasses import dataclass, replace

from ape.core.errors import RunError
from ape.core.events import Event, OnEvent
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.optimize.problem import Problem
from ape.optimize.spending import Spending
from ape.table import ScoreTable

_FEWEST_CHAINS = 4


@dataclass(frozen=True)
class Chains:
    """Questions, each with a chain of thought as its output."""

    proposed_from: list[Example]
    ranked_on: list[Example]
    """Empty if the triggers are to race on accuracy."""


def questions_for_chains(problem: Problem) -> list[Example]:
    by_likelihood, splits = problem.ranks_by_probability, problem.splits
    return [*splits.pool, *splits.selection[: problem.usual_selection * by_likelihood]]


def on_chains(problem: Problem, chains: Chains) -> Problem:
    splits = replace(problem.splits, pool=chains.proposed_from)
    if not chains.ranked_on:
        return replace(problem, splits=splits, program=problem.tester, baseline_races=True)
    splits = replace(splits, selection=chains.ranked_on)
    return replace(problem, splits=splits, usual_selection=len(chains.ranked_on))


def write_chains(problem: Problem, spending: Spending, on_event: OnEvent) -> Chains:
    known, table = problem.baseline, ScoreTable[Prompt](questions_for_chains(problem), on_event)
    count = max(spending.chains(len(table.examples)), min(_FEWEST_CHAINS, len(table.examples)))
    title = f"Chains of thought: {count} questions"
    table.fill(problem.tester, {known: known}, range(count), title).end()
    table.check_for_outage()
    chains, correct = [], []
    for at, rollout in sorted(table.rows[known].items()):
        if rollout.trace and (reasoning := rollout.trace.samples[0].reasoning):
            question = table.examples[at]
            chains.append(Example(question.input, reasoning.text.strip(), fields=question.fields))
            if rollout.score >= 1 and chains[-1].output:
                correct.append(chains[-1])
    if table.over_budget or not chains:
        cause = "The budget ran out" if table.over_budget else "Every request failed"
        raise RunError(
            f"{cause} while the chains of thought were written. Mend that, and run the same "
            "command again to go on from here."
        )
    remark = f"{len(correct)} of {count} chains of thought reached the right answer."
    by_likelihood = problem.ranks_by_probability
    if by_likelihood and len(correct) >= _FEWEST_CHAINS:
        on_event(Event("note", remark))
        return Chains(correct[::4], [chain for at, chain in enumerate(correct) if at % 4])
    fallback = " That is too few, so accuracy ranks the triggers." * by_likelihood
    on_event(Event("note", remark + fallback))
    return Chains(correct if len(correct) >= _FEWEST_CHAINS else chains, [])
