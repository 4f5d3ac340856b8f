"""A search's examples: read, profiled and split."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ape.api.task import has_tools, load_examples, with_labels
from ape.config.search import SearchConfig
from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.seeds import derive_rng
from ape.data.reading import Dataset
from ape.data.splits import Splits, split_examples, without
from ape.score.profile import AnswerProfile, profile_answers


@dataclass(frozen=True)
class SearchData:
    dataset: Dataset
    splits: Splits
    required: list[Example]
    """Those that must pass. They are in no part of the split."""
    profile: AnswerProfile
    test_file_size: int
    notes: tuple[str, ...]


def load_search_data(
    source: object, config: SearchConfig, objects: Mapping[str, Any]
) -> SearchData:
    """`objects` take the place of the config's settings."""
    load = partial(
        load_examples, config=config, group=config.split.group, metric=objects.get("metric")
    )
    dataset = load(config.data if source is None else source)
    test_source = objects.get("test", config.test)
    own_test = None if test_source is None else load(test_source)
    if own_test and own_test.system not in ("", dataset.system):
        raise InputError(
            "The test's rows share a system message that the data's do not. Make them alike."
        )
    held_out = own_test.examples if own_test else []
    required_source = objects.get("must_pass", config.must_pass)
    required = [] if required_source is None else load(required_source, group=None).examples
    everything = [*dataset.examples, *held_out, *required]
    if len({bool(example.output) for example in everything}) > 1:
        raise InputError("Some of the examples have right answers and some none. Make them alike.")
    profile = profile_answers(everything, has_tools=has_tools(config, config.prompts))
    required = with_labels(list(dict.fromkeys(required)), profile)
    splits = split_examples(
        without(dataset.examples, required),
        without(held_out, required) or None,
        config.split,
        derive_rng(config.seed),
        stratify=bool(profile.labels),
    ).transformed(lambda part: with_labels(part, profile))
    notes = (*dataset.notes, *(own_test.notes if own_test else ()), *splits.notes)
    return SearchData(dataset, splits, required, profile, len(held_out), notes)
