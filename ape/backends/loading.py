"""From a model's spec to its backend."""

from importlib.util import find_spec
from typing import Any

from ape.backends.base import Backend
from ape.core.errors import InputError


def load_backend(spec: str, /, **options: Any) -> Backend:
    """Open `openai:NAME`, `hf:NAME_OR_FOLDER` or `fake:`, with no cache around it."""
    kind, _, name = spec.partition(":")
    if kind == "openai" and name:
        from ape.backends.openai import OpenAIBackend, OpenAIOptions

        return OpenAIBackend(name, OpenAIOptions.parse(options, f"options for {spec}"))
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
        "or hf:NAME_OR_FOLDER for a local model."
    )
