"""The models of a comparison, from a keyword or else the config."""

from collections.abc import Sequence

from ape.api.run import Model
from ape.api.task import ModelSpec, require_model
from ape.backends.base import Backend
from ape.config.models import ModelsConfig

Models = Model | Sequence[Model]


def choose_models(given: Models | None, config: ModelsConfig) -> list[ModelSpec]:
    """Each model with its options."""
    if not given and config.models:
        return [
            (entry.model, config.model_options if entry.options is None else entry.options)
            for entry in config.models
        ]
    given = given or config.model
    models = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [(require_model(model), config.model_options) for model in models]


def describe_models(models: Sequence[ModelSpec]) -> list[object]:
    """What tells these models from others in a run's fingerprint."""
    return [(m.name, m.identity()) if isinstance(m, Backend) else m for m, _ in models]
