"""From a finished search's state to the findings that users see."""

from dataclasses import replace
from typing import Any

from ape.api.preparing import Prepared
from ape.core.prompts import Prompt
from ape.core.replies import field_values
from ape.core.requests import SYSTEM_ROLES, GenerateRequest, as_chat
from ape.edits.applying import edited_messages
from ape.edits.edit import Edit
from ape.edits.editor import Editor
from ape.optimize.state import Evidence, SearchState
from ape.programs.functions.program import UserProgram
from ape.programs.strategies.program import StrategyProgram
from ape.programs.task import Task
from ape.propose.cuts import LOSING_NO_RULE
from ape.results.findings import Candidate, Change, Findings, Source, Stage


def summarise(
    prepared: Prepared, state: SearchState, winner: Prompt, static: Prompt | None, **known: Any
) -> Findings:
    """`known` are the fields that only the run's course tells."""
    run, config, problem = prepared.run, prepared.config, prepared.problem
    ranking = state.ranking(winner)
    candidates = tuple(_candidate(state, prompt) for prompt in ranking)
    scorer = "logprob" if config.find == "trigger" else config.scorer
    return Findings(
        best=candidates[0],
        candidates=candidates,
        baseline=problem.baseline,
        static=_candidate(state, static) if static else None,
        **_edits(prepared, state, winner),
        stages=_stages(state, ranking),
        usage=run.ledger.spent,
        cached_calls=run.cached_calls,
        failed_calls=run.failed_calls,
        model=problem.task.backend.name,
        proposer=prepared.writer.backend.name,
        metric=problem.task.metric.name,
        verdict_judge=prepared.verdict_judge,
        scorer=scorer if problem.ranks_by_probability else "accuracy",
        strategy=config.strategy.label,
        multiline=problem.task.multiline,
        inferred_input=prepared.columns.inferred,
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


def _edits(prepared: Prepared, state: SearchState, winner: Prompt) -> dict[str, Any]:
    changes, sources = list[Change](), {}
    for editor in prepared.problem.editors:
        outline, kept = editor.outline, prepared.sources[editor.name]
        # Retrieved demos take the place of fixed ones.
        accepted = state.log(editor.name).accepted
        accepted = [one for one in accepted if one[0].kind != "demos" or not winner.layout.nearest]
        own = [_change(editor, *one, prepared.config.shorten) for one in accepted]
        changes += sorted(own, key=lambda c: (not c.needs_approval, not c.before, not c.after))
        after = kept.edited(outline.written, edited_messages(outline, [e for e, _ in accepted]))
        sources[editor.name] = Source(kept.name, kept.content, after)
    return {"changes": tuple(changes), "sources": sources}


def _change(editor: Editor, edit: Edit, evidence: Evidence, is_cut: bool) -> Change:
    outline, line = editor.outline, edit.place.line
    is_in_text = line >= 0 and (edit.text or edit.alters_users_text)
    return Change(
        edit.kind,
        before=outline.sentence(edit.place) if edit.alters_users_text else "",
        after=edit.text,
        section=outline.title(outline.lines[line].section) if is_in_text else "",
        reason=f"{len(edit.shown)} demos, {edit.reason}" if edit.kind == "demos" else edit.reason,
        checked=evidence.checked,
        fixed=tuple(editor.examples[at].input for at in evidence.fixed),
        broke=tuple(editor.examples[at].input for at in evidence.broke),
        needs_approval=is_cut and edit.reason not in LOSING_NO_RULE,
        prompt=editor.name,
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
    if isinstance(tester, UserProgram):
        return {"call": {name: _step_call(step) for name, step in tester.code.steps.items()}}
    shares_tools = all(other.tools == example.tools for other in state.test.examples)
    decoding = task.decoding(winner, example if shares_tools else None)
    request = GenerateRequest(winner.for_example(example), **decoding)
    if prepared.config.find == "trigger" and isinstance(tester, StrategyProgram):
        request = tester.sampler.first_request((winner, example), None)
    limits = [rollout.max_tokens for rollout in state.test.rows[winner].values()]
    body = task.backend.describe(replace(request, max_tokens=max([request.max_tokens, *limits])))
    form = "text" if "prompt" in body else "messages"
    if form == "messages" and any(m.role in SYSTEM_ROLES for m in as_chat(request.prompt)):
        kept = any(message["role"] in SYSTEM_ROLES for message in body["messages"])
        form = "messages" if kept else "messages_without_system"
    is_limited = (task.has_answers and not task.calls_tools) or "max_tokens" in task.call
    is_limited |= task.backend.protocol == "messages"  # There every request needs a limit.
    return {"call": _settings(body, is_limited), "form": form, "protocol": task.backend.protocol}


def _step_call(task: Task) -> dict[str, Any]:
    settings = _settings(
        task.backend.describe(GenerateRequest("", **task.call)), "max_tokens" in task.call
    )
    layout = {key: getattr(task.layout, key) for key in ("system", "reply_start", "ending")}
    return {"model": task.backend.name, **settings, **{k: v for k, v in layout.items() if v}}


def _settings(body: dict[str, Any], is_limited: bool) -> dict[str, Any]:
    """A limit that no answer and no setting gave is only where APE began to look."""
    limits = () if is_limited else ("max_tokens", "max_completion_tokens")
    return {k: v for k, v in body.items() if k not in ("messages", "prompt", *limits)}
