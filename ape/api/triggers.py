"""The search for a chain-of-thought trigger (Zhou et al., 2023), on the ordinary search loop.

The model first reasons from a known trigger. Its correct chains become the examples: the proposer
fills the gap before a chain, and the trigger under which the chains are most likely wins. The
known trigger stays out of that race, since it wrote the chains and would win by construction.
It is the baseline of the held-out test, which measures accuracy.
"""

from collections.abc import Sequence
from dataclasses import replace

from ape.config.search import SearchConfig
from ape.core.errors import InputError
from ape.core.events import Event, OnEvent, Progress
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.replies import NO_USAGE, Usage
from ape.core.templates import escape, slots
from ape.optimize.allowance import Allowance, OutOfBudget
from ape.optimize.loop import Search
from ape.optimize.planning import Plan, plan_search
from ape.optimize.problem import DemoOptions, Method, Problem, ReflectOptions
from ape.propose.triggers import trigger_proposer
from ape.score.cells import Cell
from ape.score.execution import grade_replies
from ape.score.scorers import ScorerName, make_scorer
from ape.score.strategies.options import StrategyOptions
from ape.score.strategies.sampling import reasoning_start
from ape.score.strategies.scorer import StrategyScorer
from ape.score.task import without_ask_for_answer

_FEWEST_CHAINS = 4
_CHAIN_SHARE = 0.4
"""The most of a budget that goes on writing chains."""


def plan_trigger_search(
    config: SearchConfig,
    problem: Problem,
    method: Method,
    allowance: Allowance,
    on_event: OnEvent,
    *,
    dry: bool,
) -> tuple[Plan, Search, ScorerName]:
    """Turn an instruction search into a trigger search. Unless `dry`, this writes the chains."""
    _check_settings(config)
    writer = StrategyScorer(
        replace(problem.task, layout=_trigger_layout(problem.baseline)), _reasoning(config.strategy)
    )
    problem = replace(
        problem,
        task=writer.task,
        scorer=writer,
        tester=writer,
        proposer=trigger_proposer(problem.proposer, config.description),
        baseline=Prompt(config.strategy.trigger, layout=writer.task.layout),
    )
    method = replace(method, reflect=ReflectOptions(rounds=0), demos=DemoOptions(max=0))
    scorer = config.scorer
    if "scorer" not in config.model_fields_set and writer.task.backend.supports("score"):
        scorer = "logprob"

    splits = problem.splits
    wanted = [*splits.pool, *splits.selection] if scorer == "logprob" else splits.pool
    questions, cost = _affordable(wanted, problem, allowance)
    # Planning on stand-ins refuses too small a budget before anything is spent.
    filler = " ".join(["the"] * (writer.options.reasoning_tokens // 2))
    stand_ins = [replace(question, output=filler) for question in questions]
    allowance.reserved = cost
    plan = plan_search(_on_chains(problem, stand_ins, scorer), method, allowance)
    allowance.reserved = NO_USAGE

    if not dry:
        chains, correct = _write_chains(writer, problem.baseline, questions, allowance, on_event)
        remark = f"{len(correct)} of {len(questions)} chains of thought reached the right answer."
        if len(correct) < _FEWEST_CHAINS and scorer == "logprob":
            scorer, remark = (
                "accuracy",
                f"{remark} That is too few, so accuracy ranks the triggers.",
            )
        on_event(Event("note", remark))
        kept = correct if len(correct) >= _FEWEST_CHAINS else chains
        plan = plan_search(_on_chains(problem, kept, scorer), method, allowance)
    racing = plan.problem
    if scorer == "logprob":
        racing = replace(racing, baseline=replace(racing.baseline, instruction=""))
    splits = racing.splits
    summary = (
        f"{plan.method.candidates} triggers, proposed from {len(splits.pool)} chains and ranked by "
        f"{scorer} on {len(splits.selection)} examples; {len(splits.test)} held out, "
        f'against "{config.strategy.trigger}"'
    )
    on_event(Event("note", summary))
    return (
        replace(plan, costs={"chains": cost, **plan.costs}),
        Search(racing, plan.method, allowance, on_event),
        scorer,
    )


def _check_settings(config: SearchConfig) -> None:
    unused = {
        "scorer=labels": config.scorer == "labels",
        f"the strategy {config.strategy.name}": config.strategy.name != "cot",
        "{instruction} in strategy.trigger": bool(slots(config.strategy.trigger)),
        "reflect": "rounds" in config.reflect.model_fields_set and config.reflect.rounds > 0,
        "demos": "max" in config.demos.model_fields_set and config.demos.max > 0,
    }
    for name, is_set in unused.items():
        if is_set:
            raise InputError(f"A search for a trigger has no use for {name}. Remove it.")


def _reasoning(strategy: StrategyOptions) -> StrategyOptions:
    """The strategy with no trigger of its own, since each candidate's layout holds one."""
    return strategy.model_copy(update={"trigger": ""})


def _trigger_layout(prompt: Prompt) -> Layout:
    """The user's prompt as fixed text, with the instruction's slot where the reasoning starts."""
    layout = prompt.layout
    template = "\n\n".join(
        paragraph.replace("{instruction}", escape(prompt.instruction))
        for paragraph in without_ask_for_answer(layout.template).split("\n\n")
        if prompt.instruction or slots(paragraph) != {"instruction"}
    )
    if layout.reply_start:
        start = reasoning_start(layout, "{instruction}")
        return replace(layout, template=template, reply_start=start)
    return replace(layout, template=f"{template}\n\n{{instruction}}")


def _affordable(
    questions: Sequence[Example], problem: Problem, allowance: Allowance
) -> tuple[list[Example], Usage]:
    """The questions to write chains for, and what that costs."""
    chosen: list[Example] = []
    cost = NO_USAGE
    for question in questions:
        more = cost + problem.tester.estimate((problem.baseline, question))
        if len(chosen) >= _FEWEST_CHAINS and not allowance.affords(more * (1 / _CHAIN_SHARE)):
            break
        chosen.append(question)
        cost = more
    return chosen, cost


def _write_chains(
    writer: StrategyScorer,
    known: Prompt,
    questions: Sequence[Example],
    allowance: Allowance,
    on_event: OnEvent,
) -> tuple[list[Example], list[Example]]:
    """Each question with its chain as the output: all of them, then the correct ones."""
    jobs = [(known, question) for question in questions]
    progress = Progress(on_event, f"Chains of thought: {len(jobs)} questions", len(jobs))
    pools = writer.answer(jobs, progress.advance)
    answers = [pool.failure or replace(pool.samples[0].answer, usage=pool.usage) for pool in pools]
    cells = grade_replies(writer.task, jobs, answers)
    progress.end()
    try:
        allowance.record(cells)
    except OutOfBudget:
        raise InputError(
            "The budget ran out while the chains of thought were written. Raise it, and run the "
            "same command again to go on from here."
        ) from None
    chains, correct = [], []
    for question, pool, cell in zip(questions, pools, cells, strict=True):
        if isinstance(cell, Cell) and (reasoning := pool.samples[0].reasoning):
            chains.append(Example(question.input, reasoning.text.strip(), fields=question.fields))
            if cell.score >= 1 and chains[-1].output:
                correct.append(chains[-1])
    return chains, correct


def _on_chains(problem: Problem, chains: list[Example], scorer: ScorerName) -> Problem:
    """Propose from the chains, and under `logprob` select on those that the proposer never saw."""
    if scorer == "accuracy":
        return replace(problem, splits=replace(problem.splits, pool=chains))
    shown = max(len(chains) // 4, 1)
    return replace(
        problem,
        scorer=make_scorer(scorer, problem.task, StrategyOptions()),
        splits=replace(problem.splits, pool=chains[:shown], selection=chains[shown:]),
    )
