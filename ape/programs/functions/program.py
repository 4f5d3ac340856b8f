"""Rollouts of a user's function, which calls its named prompts through `llm`."""

import inspect
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ape.backends.ledger import OVER_BUDGET, Ledger
from ape.core.errors import InputError, RunError
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt, join_fields
from ape.core.replies import Failure, Generation, Usage
from ape.core.requests import GenerateRequest, Message
from ape.core.seeds import derive_seed
from ape.core.user_prompts import Columns, UserPrompt, as_written, variables_of
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.direct import grade_replies
from ape.programs.functions.errors import describe_error, is_outage, users_traceback
from ape.programs.functions.llm import Llm, Trace, as_output
from ape.programs.functions.options import ProgramOptions
from ape.programs.functions.threads import Abandoned, Ask, Ended, Gatherer, Hung, Thread
from ape.programs.task import Task
from ape.programs.token_limits import Call, Reply

FIRST_RUNS = 8
"""If the program fails on this many with the user's own prompts, and passes none, it is broken."""
CONTRACT = "A program is a function or coroutine (llm, example) that returns its answer."
_CONTROLS = 3
_LONGEST_DRAFT = 200
_OWN_RUN = Usage(1, cost_usd=None)


@dataclass(frozen=True)
class UserCode:
    """The function, with what its runs need."""

    function: Callable[..., Any]
    steps: Mapping[str, Task]
    """How each named prompt is called."""
    row_tools: Collection[str]
    """The prompts that get a row's own tools."""
    options: ProgramOptions
    ledger: Ledger
    on_own_client: Callable[[], None]
    """Is called on the caller's thread after a batch in which a run took a prompt's text."""

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind(None, None)
        except TypeError:
            raise InputError(f"The program has the wrong parameters. {CONTRACT}") from None


class UserProgram(Program):
    def __init__(self, task: Task, code: UserCode, own: Prompt, examples: int) -> None:
        """`task` grades the answers. With `own`, the user's prompts, the program has to work."""
        self.task, self.code, self._own = task, code, own
        self._failures_left = min(FIRST_RUNS, examples)
        self._passed = deque[Job](maxlen=_CONTROLS)

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        ends = self._execute(jobs, advance)
        self._check_it_works(jobs, ends)
        self._retry_outages(jobs, ends)
        done = [at for at, (trace, end) in enumerate(ends) if not (end.error or trace.failure)]
        self._passed.extend(jobs[at] for at in done[-_CONTROLS:])
        replies = [Reply(Generation(str(ends[at][1].value))) for at in done]
        grades = grade_replies(self.task, [jobs[at] for at in done], replies)
        graded = dict(zip(done, grades, strict=True))
        return [
            _graded(graded[at], trace) if at in graded else self._failed(trace, end.error)
            for at, (trace, end) in enumerate(ends)
        ]

    def _execute(self, jobs: Sequence[Job], advance: Advance) -> list[tuple[Trace, Ended]]:
        code, traces, ends = self.code, [Trace() for _ in jobs], dict[int, Ended]()

        def work(thread: Thread[int]) -> object:
            prompt, example = jobs[thread.number]
            most, trace = code.options.max_calls, traces[thread.number]
            llm = Llm(thread, trace, _texts(prompt), most, self._charge_run)
            return code.function(llm, replace(example, output="", accepted=()))

        def answer(asks: Sequence[Ask[int]]) -> list[str | None]:
            numbers = [ask.thread.number for ask in asks]
            pairs = zip(numbers, asks, strict=True)
            return self._answer([(jobs[n], traces[n], ask.question) for n, ask in pairs])

        gatherer = Gatherer(work, answer, code.options.concurrency, code.options.timeout)
        for number, (value, error) in gatherer.run(len(jobs)):
            try:
                ends[number] = Ended(as_output(value), error)
            except (TypeError, ValueError) as unreadable:
                ends[number] = Ended("", unreadable)
            advance()
        if own_runs := sum(trace.has_own_client for trace in traces):
            code.ledger.use(_OWN_RUN * own_runs)
            code.on_own_client()
        return [(trace, ends[number]) for number, trace in enumerate(traces)]

    def _charge_run(self, trace: Trace) -> None:
        """What a client of the user's own spends cannot be seen, so its run counts as one call."""
        if not trace.has_own_client:
            if (hold := self.code.ledger.reserve(_OWN_RUN)) is None:
                trace.failure = OVER_BUDGET
                raise Abandoned
            self.code.ledger.settle(hold, _OWN_RUN)
            trace.has_own_client, trace.usage = True, trace.usage + _OWN_RUN

    def _answer(self, asked: Sequence[tuple[Job, Trace, int]]) -> list[str | None]:
        """One batch for each prompt's name, since each may have a model of its own."""
        texts: list[str | None] = [None] * len(asked)
        for name, task in self.code.steps.items():
            own = [n for n, (_, trace, at) in enumerate(asked) if trace.steps[at].name == name]
            calls = [self._call(task, *asked[n]) for n in own]
            for n, (reply, _) in zip(own, task.limits.generate(calls), strict=True):
                (_, example), trace, at = asked[n]
                task.precedents.note((name, example.input), reply)
                if isinstance(reply, Failure):
                    trace.failure = trace.failure or reply
                    continue
                texts[n] = reply.text.strip()
                trace.steps[at] = replace(trace.steps[at], output=texts[n])
                trace.usage, trace.finish_reason = trace.usage + reply.usage, reply.finish_reason
        return texts

    def _call(self, task: Task, job: Job, trace: Trace, at: int) -> Call:
        (candidate, example), step = job, trace.steps[at]
        inputs = dict(step.inputs)
        prompt = _bound(step.name, _texts(candidate)[step.name], tuple(inputs), task.layout)
        # A retry gets another sample.
        tries = sum(earlier.name == step.name for earlier in trace.steps[:at])
        seed = derive_seed(task.seed, example.input, step.name, tries)
        is_drafted = example.output and (
            len(self.code.steps) == 1 or len(example.output) <= _LONGEST_DRAFT
        )
        request = GenerateRequest(
            prompt.for_example(Example(join_fields(inputs), "", fields=step.inputs)),
            draft=prompt.continuation(example.output) if is_drafted else None,
            hints=task.precedents.hints((step.name, example.input)),
            scores_draft=False,
            seed=seed if task.call.get("temperature") else None,
            **task.decoding(prompt, example if step.name in self.code.row_tools else None),
        )
        return Call(request, prompt, task.ceiling(prompt))

    def _check_it_works(self, jobs: Sequence[Job], ends: Sequence[tuple[Trace, Ended]]) -> None:
        """Raise if the failures are the program's own, or those of something that it needs."""
        failed = {
            at: end.error for at, (trace, end) in enumerate(ends) if end.error and not trace.failure
        }
        has_passed = any(not (end.error or trace.failure) for trace, end in ends)
        provoked = [at for at, error in failed.items() if _is_provoked(ends[at][0], error)]
        if failed and not (self._passed or has_passed):
            own = [at for at in failed if jobs[at][0] == self._own]
            self._failures_left -= len(own)
            if own and (self._failures_left <= 0 or not provoked):
                raise RunError(
                    "With your own prompts, the program fails on all of its first examples. "
                    f"{self._tell(failed[own[0]])}"
                ) from failed[own[0]]
        controls = (
            list(self._passed)
            or [
                job
                for job, (trace, end) in zip(jobs, ends, strict=True)
                if not (end.error or trace.failure)
            ][:_CONTROLS]
        )
        for job in controls if provoked else ():
            [(trace, end)] = self._execute([job], lambda: None)
            if trace.failure or not end.error:
                return
            if job is controls[-1] and len(controls) == _CONTROLS:
                raise RunError(
                    "The program now fails on examples that it passed before, so no prompt is to "
                    f"blame. Mend it, and run the same command again. {self._tell(end.error)}"
                ) from end.error

    def _retry_outages(self, jobs: Sequence[Job], ends: list[tuple[Trace, Ended]]) -> None:
        """A prompt can make a service fail, as with a query that times out. If that happens again
        while the user's own prompts pass, it counts against the prompt."""
        again = [
            at
            for at, (trace, end) in enumerate(ends)
            if trace.steps and end.error and not trace.failure and is_outage(end.error)
            if jobs[at][0] != self._own
        ]
        pairs = [job for at in again for job in ((self._own, jobs[at][1]), jobs[at])]
        results = self._execute(pairs, lambda: None) if pairs else []
        for at, (_, own), (trace, end) in zip(again, results[::2], results[1::2], strict=True):
            trace.broke_a_service, ends[at] = not own.error, (trace, end)

    def _tell(self, error: BaseException) -> str:
        return self._reason(error) if isinstance(error, Hung) else f"\n{users_traceback(error)}"

    def _reason(self, error: BaseException) -> str:
        if isinstance(error, Hung):
            return (
                f"The program hung for {self.code.options.timeout:g} s (program_options.timeout)."
            )
        return f"The program raised {describe_error(error)}"

    def _failed(self, trace: Trace, error: BaseException | None) -> Rollout | Failure:
        if trace.failure and not trace.failure.prompt_at_fault:
            return trace.failure
        rollout = Rollout(self.lowest_score, usage=trace.usage, steps=tuple(trace.steps))
        if trace.failure:
            return replace(rollout, feedback=trace.failure.reason, fault="rejected")
        assert error is not None
        if not _is_provoked(trace, error):
            return Failure(self._reason(error))
        return replace(rollout, feedback=self._reason(error), fault="crashed")


def _is_provoked(trace: Trace, error: BaseException) -> bool:
    return bool(trace.steps) and (trace.broke_a_service or not is_outage(error))


def _graded(grade: Rollout | Failure, trace: Trace) -> Rollout | Failure:
    if isinstance(grade, Failure):
        return grade
    # A program may cope with a reply that was cut off or refused.
    is_cut = trace.finish_reason == "length" and grade.score < 1
    return replace(
        grade,
        usage=grade.usage + trace.usage,
        finish_reason="length" if is_cut else "end",
        steps=tuple(trace.steps),
    )


def _texts(candidate: Prompt) -> dict[str, UserPrompt]:
    return {part.name: part.written for part in candidate.named}


@lru_cache(maxsize=256)
def _bound(name: str, written: UserPrompt, given: tuple[str, ...], layout: Layout) -> Prompt:
    """The call that the prompt makes with these variables."""
    if missing := sorted(set(variables_of(written)) - set(given)):
        raise InputError(
            f'The prompt "{name}" has {{{missing[0]}}}, but the program passes only: '
            f"{', '.join(given) or 'nothing'}. Pass it, or write \\{{{missing[0]}}} for plain text."
        )
    if given:
        return as_written(written, Columns(given), layout)
    prompt = as_written(written, Columns(), layout)
    own = prompt.turns[:-1]
    return replace(prompt, turns=(Message("user", own[0].content),) if len(own) == 1 else own)
