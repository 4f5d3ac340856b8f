"""From a finished search's state to the findings that users see."""

from dataclasses import replace
from typing import Any

from ape.api.preparing import Prepared
from ape.core.prompts import Prompt
from ape.core.replies import field_values
from ape.core.requests import SYSTEM_ROLES, GenerateRequest, as_chat
from ape.optimize.state import SearchState
from ape.programs.strategies.program import StrategyProgram
from ape.results.findings import Candidate, Findings, Stage


def summarise(prepared: Prepared, state: SearchState, winner: Prompt, **known: Any) -> Findings:
    """`known` are the fields that only the run's course tells."""
    run, config, problem = prepared.run, prepared.config, prepared.problem
    ranking = state.ranking(winner)
    candidates = tuple(_candidate(state, prompt) for prompt in ranking)
    scorer = "logprob" if config.find == "trigger" else config.scorer
    return Findings(
        best=candidates[0],
        candidates=candidates,
        baseline=problem.baseline,
        stages=_stages(state, ranking),
        usage=run.ledger.spent,
        cached_calls=run.cached_calls,
        failed_calls=run.failed_calls,
        model=problem.task.backend.name,
        proposer=prepared.writer.backend.name,
        metric=problem.task.metric.name,
        scorer=scorer if problem.ranks_by_probability else "accuracy",
        strategy=config.strategy.label,
        multiline=problem.task.multiline,
        budget=config.budget,
        **_evaluated_call(prepared, state, winner),
        **known,
    )


def _candidate(state: SearchState, prompt: Prompt) -> Candidate:
    record = state.record(prompt)
    return Candidate(
        **field_values(prompt),
        origin=state.origins[prompt],
        score=record.score,
        n=len(record.rollouts),
        logprob=record.logprob,
    )


def _stages(state: SearchState, ranking: list[Prompt]) -> tuple[Stage, ...]:
    places = {prompt: at for at, prompt in enumerate(ranking)}
    return tuple(
        Stage(name, examples, tuple((places[prompt], score) for prompt, score in scores), usage)
        for name, examples, scores, usage in state.stages
    )


def _evaluated_call(prepared: Prepared, state: SearchState, winner: Prompt) -> dict[str, Any]:
    """What the backend sent beside the winner's text, and the form that the text took."""
    task, tester, example = prepared.problem.task, prepared.problem.tester, state.test.examples[0]
    request = GenerateRequest(winner.for_example(example), **task.decoding(winner))
    if prepared.config.find == "trigger" and isinstance(tester, StrategyProgram):
        request = tester.sampler.first_request((winner, example), None)
    limits = [rollout.max_tokens for rollout in state.test.rows[winner].values()]
    body = task.backend.describe(replace(request, max_tokens=max([request.max_tokens, *limits])))
    form = "text" if "prompt" in body else "messages"
    if form == "messages" and any(m.role in SYSTEM_ROLES for m in as_chat(request.prompt)):
        kept = any(message["role"] in SYSTEM_ROLES for message in body["messages"])
        form = "messages" if kept else "messages_without_system"
    return {
        "call": {k: v for k, v in body.items() if k not in ("messages", "prompt")},
        "form": form,
    }
