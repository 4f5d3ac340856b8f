"""From a model's spec to its backend."""

from importlib.util import find_spec
from typing import Any

from ape.backends.base import Backend
from ape.backends.remote.providers import PROVIDERS
from ape.core.errors import InputError


def load_backend(spec: str, /, **options: Any) -> Backend:
    """Open a spec such as `openai:NAME` or `hf:NAME_OR_FOLDER`, with no cache around it."""
    kind, _, name = spec.partition(":")
    if kind == "anthropic" and not find_spec("anthropic"):
        raise InputError(
            f'{spec} needs its client. In APE\'s source folder: pip install ".[anthropic]"'
        )
    if kind in PROVIDERS and name:
        from ape.backends.remote.backend import RemoteBackend
        from ape.backends.remote.options import RemoteOptions

        return RemoteBackend(spec, RemoteOptions.parse(options, f"options for {spec}"))
    if kind == "hf" and name:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                f"{spec} needs torch and transformers. In APE's source folder, run: "
                'pip install ".[hf]"'
            )
        from ape.backends.hf import HFBackend, HFOptions

        return HFBackend(name, HFOptions.parse(options, f"options for {spec}"))
    if kind == "fake":
        from ape.backends.fake import FakeBackend, FakeOptions

        return FakeBackend(FakeOptions.parse(options, f"options for {spec}"))
    raise InputError(
        f'Unknown model "{spec}". Write openai:NAME for the OpenAI API or a compatible server, '
        "anthropic:NAME, gemini:NAME, azure:DEPLOYMENT, or hf:NAME_OR_FOLDER for a local model."
    )
