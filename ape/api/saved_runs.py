"""The winners of finished searches as rows of an evaluation, called as they were then."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ape.api.task import load_examples
from ape.backends.remote.providers import PROVIDERS
from ape.config.eval import EvalConfig
from ape.config.named import NamedOptions
from ape.core.errors import InputError
from ape.core.prompts import Prompt
from ape.data.reading import Dataset
from ape.results.search import SearchResult
from ape.runs import read_stored, storable

_TOGETHER = {
    "model": ("model", "model_options"),
    "metric": ("metric", "rubric", "judge", "judge_options"),
    "call": ("call",),
    "layout": ("layout",),
    "strategies": ("strategies",),
    "input": ("input",),
    "output": ("output",),
    "answers": ("answers",),
}
"""A user who sets one of these takes over the settings that go with it."""


@dataclass(frozen=True)
class SavedRuns:
    winners: Sequence[tuple[Prompt, str]]
    """Each with its row's name."""
    settings: dict[str, Any]
    """Those of the runs that the user left open."""
    labels: Sequence[str]
    inferred_input: str
    programs: Sequence[dict[str, NamedOptions]]
    """The winners that are a program's, with each prompt's own settings."""

    def read(self, source: object, config: EvalConfig, metric: object) -> Dataset:
        """The run's input column is the input, wherever the new data has it."""
        dataset, wanted = load_examples(source, config, metric=metric), self.inferred_input
        if wanted and dataset.columns.inferred.casefold() not in ("", wanted.casefold()):
            with suppress(InputError):
                return load_examples(
                    source, config.model_copy(update={"input": (wanted,)}), metric=metric
                )
        return dataset


def load_runs(config: EvalConfig, given: Collection[str]) -> SavedRuns:
    """`given` names the settings that came as objects."""
    results = [SearchResult.load(folder) for folder in config.runs]
    taken = {*given, *config.model_fields_set, *["model"] * bool(config.models)}
    owns, settings = list(map(_settings, config.runs, results, strict=True)), dict[str, Any]()
    for name, keys in _TOGETHER.items():
        shared = [
            {key: own[key] for key in keys if own.get(key) or own.get(key) is False} for own in owns
        ]
        if name in taken or not shared:
            continue
        if any(one != shared[0] for one in shared):
            raise InputError(
                f"These runs differ in {name}, and rows are compared under one. Set it yourself, "
                "or evaluate each run alone."
            )
        settings |= shared[0]
    for key in ("model_options", "judge_options"):
        # A folder can come from anyone, so it must not decide where a key and the data go.
        if "base_url" in settings.get(key, {}) and "base_url" not in getattr(config, key):
            raise InputError(
                f"The run used a server of its own. Name it again: --set {key}.base_url=URL"
            )
    programs = [_named(r, own) for r, own in zip(results, owns, strict=True) if r.best.named]
    # Without the examples that its demos came from, a program's winner is as a row gives it.
    bests = [
        Prompt.of_program(replace(one, sources=()) for one in r.best.named)
        if r.best.named
        else r.best.as_prompt()
        for r in results
    ]
    winners = list(zip(bests, map(str, config.runs), strict=True))
    choices = (c for r in results for o in r.outcomes[:1] for c in o.example.choices)
    labels = sorted(set(choices)) if settings.get("metric") == "choice" else []
    return SavedRuns(
        winners, settings, labels, results[0].inferred_input if results else "", programs
    )


def _named(result: SearchResult, stored: dict[str, Any]) -> dict[str, NamedOptions]:
    named = {}
    for name, text in result.best.prompts.items():
        own = stored.get("prompts", {}).get(name, {})
        if "base_url" in own.get("model_options", {}):
            raise InputError(
                f'The run used a server of its own for "{name}". Export its prompts, and name them '
                "and that server in a config."
            )
        if own.get("model") and own["model"].partition(":")[0] not in (*PROVIDERS, "hf", "fake"):
            raise InputError(
                f'The model of "{name}" was a Python object, which a folder cannot hold. Give '
                "[your prompts, result.best] as the rows."
            )
        usual = storable(NamedOptions(prompt="any"))
        for key in ("call", "layout"):  # Only what it set is laid over the run's.
            own[key] = {k: v for k, v in own.get(key, {}).items() if v != usual[key].get(k)}
        named[name] = NamedOptions.parse({**own, "prompt": text})
    return named


def _settings(folder: Path, result: SearchResult) -> dict[str, Any]:
    assert result.folder is not None
    stored: dict[str, Any] = read_stored(result.folder, "search", "config.json")
    try:
        strategy = stored["strategy"] | ({"trigger": ""} if stored["find"] == "trigger" else {})
        call = {key: value for key, value in stored["call"].items() if value is not None}
    except LookupError, TypeError, AttributeError:
        raise InputError(f"{folder / 'config.json'} is damaged. Restore it from a copy.") from None
    strategies = [strategy] if result.strategy != "direct" else []
    metric = stored.get("metric") or result.metric
    return stored | {"strategies": strategies, "call": call, "metric": metric}
