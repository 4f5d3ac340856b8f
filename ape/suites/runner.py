"""`ape.bench`: a suite's tasks one after another, each saved as it ends."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from ape.api.run import Run, open_run
from ape.backends.shared import BudgetSpent
from ape.config.loading import ConfigSource
from ape.core.errors import ApeError, RunError
from ape.core.events import Event, OnEvent, Progress, ignore_event
from ape.core.replies import Usage, total_usage
from ape.core.text import counted
from ape.report.costs import format_usage
from ape.suites import tables
from ape.suites.bbii import chance
from ape.suites.plan import Plan
from ape.suites.records import FORMAT_VERSION, TaskRecord, by_task
from ape.suites.trial import Trial

_RECORD = TypeAdapter(TaskRecord)
_PROTOCOL = 2
"""Rises whenever an experiment measures otherwise, so that no table mixes in older scores."""
_HOPELESS = 3
"""This many equal errors, with no task finished, point to a fault that dooms them all."""


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    """Also the stored format of `results.json`."""

    status: Literal["complete", "incomplete", "budget_exhausted"]
    suite: str
    title: str
    table: tables.Table
    prompts: dict[str, str]
    """What each search found."""
    failures: dict[str, str]
    records: tuple[TaskRecord, ...]
    usage: Usage
    folder: Path | None
    version: int = FORMAT_VERSION


class _Unfinished(Exception):
    """Leaves the run's folder open, so that the same command goes on in it."""


def bench(
    suite: str | None = None,
    *,
    config: ConfigSource = None,
    on_event: OnEvent | None = None,
    **settings: Any,
) -> BenchResult:
    """Run one of the paper's experiments: instruction-induction, bbii, cot or truthfulqa.

    `settings` are the keys of `BenchConfig`, and win over `config`. `model`, `proposer` and
    `judge` may also be a `Backend` or a function. One budget caps all the tasks together.
    """
    plan = Plan.load(suite, config, settings)
    named = {role: getattr(model, "name", model) for role, model in plan.objects.items()}
    inputs = (_PROTOCOL, named, [task.test for task in plan.tasks])
    with suppress(_Unfinished), open_run("bench", plan.config, inputs, on_event=on_event) as run:
        result = _Bench(plan, run, on_event or ignore_event).work()
        if result.status != "complete":
            raise _Unfinished
    return result


class _Bench:
    def __init__(self, plan: Plan, run: Run, on_event: OnEvent) -> None:
        assert run.folder is not None
        self._config, self._experiment, self._jobs = plan.config, plan.experiment, plan.jobs
        self._run, self._folder, self._on_event = run, run.folder, on_event
        self._models = plan.open_models(run)
        self._records = {key: saved for key in self._jobs if (saved := self._load(key))}
        self._failures: dict[str, str] = {}
        self._out_of_budget = False

    def work(self) -> BenchResult:
        waiting = [key for key in self._jobs if key not in self._records]
        runs = counted(len(self._jobs), "task run")
        self._say(f"{runs}, {len(waiting)} still to do, in {self._folder}.")
        progress = Progress(self._on_event, self._config.suite, len(waiting))
        for done, key in enumerate(waiting, 1):
            try:
                self._records[key] = self._attempt(key)
            except BudgetSpent:
                self._out_of_budget = True
                break
            except Exception as error:  # Whatever it was, the other tasks may well succeed.
                self._note_failure(key, error, is_last=done == len(waiting))
            else:
                self._run.write_json(f"tasks/{key}.json", self._records[key])
                self._publish()
                self._say(f"{key} is done. {self._forecast(len(waiting) - done)}".strip())
            progress.advance()
        progress.end()
        if not self._records:
            raise RunError(
                "The budget ran out before any task was finished. Raise it, and run the same "
                "command again to go on from here."
            )
        return self._publish()

    def _attempt(self, key: str) -> TaskRecord:
        task, seed = self._jobs[key]
        stages: set[str] = set()

        def relay(event: Event) -> None:
            text = f"{key}, {event.text}"
            (stages.discard if event.kind == "end" else stages.add)(text)
            self._on_event(replace(event, text=text))

        # What a killed attempt left here is rebuilt from the cached replies.
        folder = self._folder / "tasks" / key
        shutil.rmtree(folder, ignore_errors=True)
        trial = Trial(self._config, self._models, task, seed, folder, relay)
        started, spent = time.monotonic(), self._run.ledger.spent
        try:
            columns = self._experiment.run(trial)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                os.removedirs(folder.parent)
            raise
        finally:
            for text in stages:
                self._on_event(Event("end", text))
        return TaskRecord(
            task=task.name,
            seed=seed,
            columns=tuple(columns),
            chance=chance(trial.test),
            usage=self._run.ledger.spent + spent * -1,
            seconds=time.monotonic() - started,
            notes=tuple(trial.notes),
        )

    def _note_failure(self, key: str, error: Exception, *, is_last: bool) -> None:
        reason = str(error) if isinstance(error, ApeError) else f"{type(error).__name__}: {error}"
        self._failures[key] = reason
        repeats = list(self._failures.values()).count(reason)
        if not self._records and (is_last or repeats >= _HOPELESS):
            if isinstance(error, ApeError):
                raise error
            raise RunError(f"{key} failed: {reason}") from error
        self._say(f"{key} failed: {reason}")

    def _load(self, key: str) -> TaskRecord | None:
        try:
            record = _RECORD.validate_json((self._folder / "tasks" / f"{key}.json").read_bytes())
        except OSError, ValidationError:
            return None
        return record if record.version == FORMAT_VERSION else None

    def _forecast(self, left: int) -> str:
        if not left:
            return ""
        records = self._records.values()
        minutes = left * fmean(record.seconds for record in records) / 60
        usage = total_usage(record.usage for record in records) * (left / len(records))
        return f"At this rate the {left} left take {minutes:.0f} min: {format_usage(usage)}."

    def _publish(self) -> BenchResult:
        """Write the tables for the tasks so far, so that even a killed run leaves them."""
        config, target, proposer = self._config, self._models.target, self._models.proposer
        records = tuple(self._records[key] for key in self._jobs if key in self._records)
        table = self._experiment.tabulate(config, records)
        table = replace(table, notes=(*self._caveats(records), *table.notes, *_remarks(records)))
        helper = f", {proposer.name} proposing" if proposer.name != target.name else ""
        title = f"{config.suite} ({config.preset}) on {target.name}{helper}"
        unfinished: Any = "budget_exhausted" if self._out_of_budget else "incomplete"
        result = BenchResult(
            status="complete" if len(records) == len(self._jobs) else unfinished,
            suite=config.suite,
            title=title,
            table=table,
            prompts={
                f"{record.task}, seed {record.seed}, {column.name}": column.prompts[0]
                for record in records
                for column in record.columns
                if column.name in config.variants
            },
            failures=dict(self._failures),
            records=records,
            usage=self._run.ledger.spent,
            folder=self._folder,
        )
        self._run.write_json("results.json", replace(result, folder=None))
        self._run.write_text("results.csv", tables.as_csv(table))
        self._run.write_text("results.md", tables.as_markdown(title, table, result.prompts))
        self._run.write_text("results.svg", tables.as_chart(title, table))
        return result

    def _caveats(self, records: Sequence[TaskRecord]) -> list[str]:
        counts = sorted({len(seeds) for seeds in by_task(records).values()})
        lines = [f"Seeds for each task: {' or '.join(map(str, counts))}."]
        if len(records) < len(self._jobs):
            raised = "Raise the budget and run" if self._out_of_budget else "Run"
            lines.append(
                f"Incomplete: the table holds {len(records)} of {len(self._jobs)} task runs. "
                f"{raised} the same command to go on."
            )
        return lines + [f"{key} failed: {reason}" for key, reason in self._failures.items()]

    def _say(self, text: str) -> None:
        self._on_event(Event("note", text))


def _remarks(records: Sequence[TaskRecord]) -> list[str]:
    return list(dict.fromkeys(f"{r.task}: {note}" for r in records for note in r.notes))
