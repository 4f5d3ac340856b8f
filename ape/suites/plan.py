"""What a benchmark is to do: its experiment, its tasks and its models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ape.api.models import open_companion, require_model
from ape.api.run import Model, Run
from ape.backends.shared import SharedModel
from ape.config.loading import ConfigSource, load_config
from ape.core.errors import InputError
from ape.suites.config import BenchConfig
from ape.suites.experiments import big_bench, induction, reasoning, truthfulness
from ape.suites.records import Column, TaskRecord
from ape.suites.tables import Table
from ape.suites.task import SuiteTask, check_name
from ape.suites.trial import Models, Trial


class Experiment(Protocol):
    """A module of `ape.suites.experiments`."""

    @property
    def TASKS(self) -> Sequence[str]: ...

    @property
    def DEFAULT_TASKS(self) -> Sequence[str]: ...

    def load_task(self, name: str) -> SuiteTask: ...

    def run(self, trial: Trial) -> list[Column]: ...

    def tabulate(self, config: BenchConfig, records: Sequence[TaskRecord]) -> Table: ...


_EXPERIMENTS: dict[str, Experiment] = {
    "instruction-induction": induction,
    "bbii": big_bench,
    "cot": reasoning,
    "truthfulqa": truthfulness,
}
_BASELINES = {"none", "greedy", "human", "demos", "no trigger", *reasoning.TRIGGERS}


@dataclass(frozen=True)
class Plan:
    config: BenchConfig
    experiment: Experiment
    tasks: list[SuiteTask]
    objects: dict[str, Model]
    """The models that came as Python objects, by their role."""

    @classmethod
    def load(cls, suite: str | None, source: ConfigSource, settings: dict[str, Any]) -> Plan:
        objects: dict[str, Model] = {
            role: settings.pop(role)
            for role in ("model", "proposer", "judge")
            if not isinstance(settings.get(role), str | None)
        }
        config = load_config(BenchConfig, source, {**settings, "suite": suite})
        require_model(objects.get("model", config.model))
        for name in sorted(_BASELINES & config.variants.keys()):
            raise InputError(f'"{name}" is the name of a baseline. Give that variant another.')
        experiment = _EXPERIMENTS[config.suite]
        names = list(dict.fromkeys(config.tasks or experiment.DEFAULT_TASKS))
        for name in names:
            check_name(name, experiment.TASKS)
        return cls(config, experiment, list(map(experiment.load_task, names)), objects)

    @property
    def jobs(self) -> dict[str, tuple[SuiteTask, int]]:
        """Seed by seed, so that a run cut short has covered as many tasks as it could."""
        seeds = range(self.config.seed, self.config.seed + self.config.seeds)
        return {f"{task.name}/seed-{seed}": (task, seed) for seed in seeds for task in self.tasks}

    def open_models(self, run: Run) -> Models:
        config = self.config
        target = require_model(self.objects.get("model", config.model)), config.model_options

        def open_as(role: str, spec: str | None, options: dict[str, Any]) -> SharedModel:
            return SharedModel(open_companion(run, self.objects.get(role, spec), options, target))

        return Models(
            SharedModel(run.backend(*target)),
            open_as("proposer", config.proposer, config.proposer_options),
            open_as("judge", config.judge, config.judge_options),
        )
