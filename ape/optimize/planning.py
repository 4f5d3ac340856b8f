"""Estimating a search's cost, and shrinking the search until it fits its budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ape.backends.ledger import most_prompt_tokens
from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import NO_USAGE, Usage, total_usage
from ape.optimize.allowance import Allowance
from ape.optimize.challengers import demo_counts
from ape.optimize.problem import Method, Problem
from ape.optimize.racing import RaceOptions, schedule
from ape.optimize.verdict import FEWEST_EXAMPLES
from ape.propose.asking import Ask
from ape.propose.induction import induction_asks
from ape.score.cells import Scorer

_SAMPLE = 40
_SHRINK = 0.9
_HEADROOM = 1.2
"""The plan is an average: a close race, or requests lost to a kill, cost more."""
_PROBE_CALLS = 6
_FEWEST_CANDIDATES, _FEWEST_SELECTION, _FEWEST_FIRST = 4, 12, 3
_USABLE_SHARE = 0.8
"""Of the proposals: the rest are duplicates, or go in cleaning."""


@dataclass(frozen=True)
class Plan:
    problem: Problem
    method: Method
    costs: dict[str, Usage]
    """By part of the search."""

    @property
    def cost(self) -> Usage:
        return total_usage(self.costs.values())


@dataclass(frozen=True)
class _Prices:
    proposal: Usage
    cell: Usage
    demo_cell: Usage
    test_pair: Usage
    demo_test_pair: Usage


def plan_search(problem: Problem, method: Method, allowance: Allowance) -> Plan:
    """The largest search, up to the one asked for, that the budget is expected to cover."""
    prices = _prices(problem, method)
    plan, scale = _priced(problem, method, prices), 1.0
    while not allowance.affords(plan.cost * _HEADROOM):
        scale *= _SHRINK
        if scale < 1e-4:
            cost = allowance.needed_for(plan.cost * _HEADROOM)
            dollars = f", ${cost.cost_usd:.4f}" if cost.cost_usd else ""
            raise InputError(
                "The budget is too small for a search that means anything. The smallest one "
                f"takes about {cost.calls:,} calls, {cost.tokens:,} tokens{dollars}. Raise the cap."
            )
        plan = _priced(*_shrunk(problem, method, scale), prices)
    return plan


def mean_cost(scorer: Scorer, prompt: Prompt, examples: Sequence[Example]) -> Usage:
    """The cost of `_SAMPLE` typical cells: one cell's would lose too much to rounding."""
    sample = examples[:_SAMPLE]
    total = total_usage(scorer.estimate((prompt, example)) for example in sample)
    return total * (_SAMPLE / len(sample))


def fit_field(
    problem: Problem,
    options: RaceOptions,
    allowance: Allowance,
    entrants: Sequence[Prompt],
    leader: Prompt | None,
) -> list[Prompt]:
    """The entrants whose race and test the budget covers, now that their lengths are known.

    The longest leave first, and the user's prompt never does. A challenge that could not be
    finished gets none. Sets the allowance's reserve.
    """
    splits, own = problem.splits, problem.baseline.instruction
    costs = {prompt: mean_cost(problem.scorer, prompt, splits.selection) for prompt in entrants}
    by_cost = sorted(entrants, key=lambda p: (p.instruction != own, costs[p].tokens))
    size, reserved = len(by_cost), allowance.reserved
    while size:
        field = by_cost[:size]
        pair = _test_pair(problem, field[size // 2])
        allowance.reserved = pair * (len(splits.test) / _SAMPLE)
        cells = _race_cells(size, len(splits.selection), options, leader is not None)
        mean = total_usage(costs[prompt] for prompt in field) * (1 / size)
        # The dearest entrant may last to the end, and the user's prompt beside the finalists.
        dearest = max((costs[prompt] for prompt in field), key=lambda usage: usage.tokens)
        lasting = dearest + costs[problem.baseline] if problem.baseline in field else dearest
        whole = len(splits.selection)
        cost = mean * ((cells - whole) / _SAMPLE) + lasting * (whole / _SAMPLE)
        if allowance.affords(cost):
            break
        if leader is None and size <= 2:  # A short test is better than having no prompt to test.
            allowance.reserved = pair * (min(FEWEST_EXAMPLES, len(splits.test)) / _SAMPLE)
            break
        size = int(size * _SHRINK)
    else:
        allowance.reserved = reserved
    kept = set(by_cost[:size])
    return [prompt for prompt in entrants if prompt in kept]


def challenge_cost(
    problem: Problem, options: RaceOptions, leader: Prompt, asks: Sequence[Ask]
) -> Usage:
    """Asking for challengers like the leader, and racing them."""
    selection = problem.splits.selection
    cells = _race_cells(math.ceil(_USABLE_SHARE * len(asks)), len(selection), options, True)
    racing = mean_cost(problem.scorer, leader, selection) * (cells / _SAMPLE)
    return racing + total_usage(map(problem.proposer.estimate, asks))


def demos_cost(problem: Problem, method: Method) -> Usage:
    return _priced(problem, method, _prices(problem, method)).costs.get("demos", NO_USAGE)


def slack_for(problem: Problem) -> Usage:
    """Room for a server's probes, and for the worst case that the last request must reserve."""
    task = problem.task
    longest = max(problem.splits.test, key=lambda example: len(example.input))
    prompt = 2 * most_prompt_tokens(problem.baseline.for_example(longest))
    reply = task.decoding["max_tokens"]
    return Usage(_PROBE_CALLS, prompt, reply, task.backend.cost_usd(prompt, reply) or 0.0)


def _race_cells(entrants: int, examples: int, options: RaceOptions, defended: bool) -> int:
    return sum(a * b for a, b in schedule(entrants, examples, options, defended))


def _test_pair(problem: Problem, prompt: Prompt) -> Usage:
    sides = (prompt, problem.baseline)
    return total_usage(mean_cost(problem.tester, side, problem.splits.test) for side in sides)


def _prices(problem: Problem, method: Method) -> _Prices:
    proposer, splits = problem.proposer, problem.splits
    samples = range(min(method.candidates, _SAMPLE))
    asks = induction_asks(proposer, splits.pool, samples, proposer.options.demos)
    instruction = proposer.with_labels(" ".join(["the"] * proposer.typical_tokens))
    plain = Prompt(instruction, layout=problem.task.layout)
    counts = demo_counts(method.demos, len(splits.pool)) or [0]
    shown = replace(plain, demos=tuple(splits.pool[: math.ceil(sum(counts) / len(counts))]))
    return _Prices(
        total_usage(map(proposer.estimate, asks)) * (_SAMPLE / len(asks)),
        mean_cost(problem.scorer, plain, splits.selection),
        mean_cost(problem.scorer, shown, splits.selection),
        _test_pair(problem, plain),
        _test_pair(problem, shown),
    )


def _priced(problem: Problem, method: Method, prices: _Prices) -> Plan:
    splits = problem.splits

    def cells(entrants: int, defended: bool) -> float:
        return _race_cells(entrants, len(splits.selection), method.race, defended) / _SAMPLE

    def rounds(count: int, candidates: int) -> Usage:
        asking = prices.proposal * (count * candidates / _SAMPLE)
        return asking + prices.cell * (count * cells(candidates, True))

    sets = len(demo_counts(method.demos, len(splits.pool)))
    entrants = math.ceil(_USABLE_SHARE * method.candidates) + bool(problem.baseline.instruction)
    # The user's prompt, alone and with demos, tends to outlast the others.
    own = prices.cell + prices.demo_cell if sets else prices.cell
    own = own if problem.baseline.instruction else NO_USAGE
    costs = {
        "propose": prices.proposal * (method.candidates / _SAMPLE),
        "race": prices.cell * cells(entrants, False) + own * (len(splits.selection) / 2 / _SAMPLE),
        "resample": rounds(method.resample.rounds, method.resample.candidates),
        # A second round of reflection happens only if the first finds something.
        "reflect": rounds(min(method.reflect.rounds, 1), method.reflect.candidates),
        "demos": prices.demo_cell * cells(sets, True) if sets else NO_USAGE,
        "test": (prices.demo_test_pair if sets else prices.test_pair)
        * (len(splits.test) / _SAMPLE),
    }
    return Plan(problem, method, {part: cost for part, cost in costs.items() if cost.calls})


def _shrunk(problem: Problem, method: Method, scale: float) -> tuple[Problem, Method]:
    """Every size falls together, since the cost goes with candidates times examples."""

    def fewer(count: int, least: int, power: float = 0.5) -> int:
        return min(count, max(round(count * scale**power), least))

    splits, smallest = problem.splits, scale < 0.01
    splits = replace(
        splits,
        selection=splits.selection[: fewer(len(splits.selection), _FEWEST_SELECTION, 0.8)],
        test=splits.test[: fewer(len(splits.test), FEWEST_EXAMPLES, 0.7)],
    )
    rounds = {
        name: options.model_copy(
            update={
                "rounds": 0 if scale < 0.05 else options.rounds,
                "candidates": fewer(options.candidates, 2),
            }
        )
        for name, options in (("resample", method.resample), ("reflect", method.reflect))
    }
    demos = {"candidates": fewer(method.demos.candidates, 1)} | ({"max": 0} if smallest else {})
    # A wide field on a few examples beats a narrow one on many, so this shrinks fastest.
    first = {"first_examples": fewer(method.race.first_examples, _FEWEST_FIRST, 1)}
    return replace(problem, splits=splits), replace(
        method,
        race=method.race.model_copy(update=first),
        candidates=fewer(method.candidates, _FEWEST_CANDIDATES),
        demos=method.demos.model_copy(update=demos),
        **rounds,  # type: ignore[arg-type]
    )
