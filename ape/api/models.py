"""Which models a run has, and which options each takes over from the target."""

from collections.abc import Mapping, Sequence
from typing import Any

from ape.api.run import Model, Run
from ape.backends.base import Backend
from ape.config.loading import merge
from ape.config.models import ModelsConfig
from ape.core.errors import InputError

ModelSpec = tuple[Model, Mapping[str, Any]]
"""A model with its options."""
_SERVER_OPTIONS = {"base_url", "api_key", "api_key_env", "headers"}
_OF_ONE_SERVER = _SERVER_OPTIONS | {"price", "prefill", "context_tokens", "revision"}
_REPLY_FORMATS = (
    *("response_format", "structured_outputs", "guided_", "json_schema", "grammar", "regex"),
    *("ebnf", "logit_bias", "allowed_token_ids", "prediction", "stop"),
)
"""Fields of extra_body that shape the answers, and so are for the target alone."""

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


def require_model(model: Model | None) -> Model:
    if model is None:
        raise InputError(
            "No model was given. Add --model openai:NAME, or --model hf:NAME_OR_FOLDER "
            "for a local one (in Python or YAML: model)."
        )
    return model


def open_companion(
    run: Run, companion: Model | None, options: Mapping[str, Any], target: ModelSpec
) -> Backend:
    """A proposer or a judge. Unless it names a server, the examples stay on the target's."""
    model, model_options = target
    if companion is None or companion == model:
        inherited = dict(model_options)
    elif isinstance(companion, str) and companion.partition(":")[0] == str(model).partition(":")[0]:
        inherited = {key: model_options[key] for key in _SERVER_OPTIONS & model_options.keys()}
    else:
        inherited = {}
    if "base_url" in options:  # Neither the model's key nor its price holds on another server.
        inherited = {key: inherited[key] for key in inherited.keys() - _OF_ONE_SERVER}
    if isinstance(body := inherited.get("extra_body"), Mapping):
        inherited["extra_body"] = {
            k: v for k, v in body.items() if not k.startswith(_REPLY_FORMATS)
        }
    return run.backend(model if companion is None else companion, merge(inherited, options))


def open_proposer(
    run: Run,
    proposer: Model | None,
    options: Mapping[str, Any],
    target: ModelSpec,
    others: Sequence[object],
) -> Backend:
    """A local one may round its weights, since its proposals are tested anyway. Not if it is also
    the target or one of the run's `others`, whose weights it shares."""
    is_local = isinstance(proposer, str) and proposer.startswith("hf:")
    if is_local and proposer not in (target[0], *others) and "dtype" not in options:
        options = {"int8": "auto", **options}
    return open_companion(run, proposer, options, target)
