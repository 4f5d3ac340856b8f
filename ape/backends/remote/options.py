"""The settings of a model behind a server."""

import re
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from ape.core.options import Options
from ape.core.scalars import with_json_types
from ape.core.secrets import is_variable_name

# Fields through which a request could cost more than it reserved, or change shape.
_RESERVED_FIELDS = frozenset(
    {"model", "messages", "prompt", "suffix", "echo", "stream", "n", "best_of", "tools"}
    | {"max_tokens", "max_completion_tokens", "n_predict", "reasoning_effort"}
    | {"input", "system", "max_output_tokens", "background"}
)
_HEADER = re.compile(r"[A-Za-z0-9_-]+:[!-~]([ -~]*[!-~])?")


class Price(Options):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class RemoteOptions(Options):
    base_url: str | None = None
    """The server, as in http://localhost:8000/v1; by default the provider's."""
    api_key: str | None = Field(default=None, repr=False)
    """By default the value of the variable that api_key_env names."""
    api_key_env: str | None = Field(default=None, repr=False)
    """By default the provider's own variable, but none for a server that is not the provider's."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Further HTTP headers. Like keys, they are written to no file."""
    revision: str = ""
    """Any label. Change it when other weights are served under the same name, for the cache."""
    api: Literal["chat", "completions", "responses"] = "chat"
    """completions sends plain text, for a base model with no chat template."""
    prefill: bool | None = None
    """Whether the server continues a begun reply in a chat. Unset, one request finds out."""
    context_tokens: int | None = Field(default=None, gt=0)
    price: Price | None = None
    """Overrides the listed price."""
    reasoning_effort: str | None = None
    """By default the least that the model accepts."""
    reasoning_tokens: int = Field(default=4096, ge=0)
    """Room added to the token limit of a model that reasons."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields for every request. Text that reads as a number or a boolean is sent as one."""
    concurrency: int = Field(default=32, ge=1, le=1024)
    """The most requests in flight. It falls by itself under a rate limit."""
    timeout: float = Field(default=180, gt=0)
    """The most seconds to wait for one reply."""
    attempts: int = Field(default=10, ge=1, le=100)
    """How often to try a request that meets passing faults."""
    backoff: float = Field(default=0.25, ge=0)
    """The most seconds before the first retry; it doubles with each one."""

    @field_validator("api_key_env")
    @classmethod
    def _refuse_a_key(cls, name: str | None) -> str | None:
        if name and not is_variable_name(name):
            raise ValueError("this takes the name of an environment variable, and not the key")
        return name

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
            raise ValueError("a header's name is letters, digits and -, and its value one line")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leave_reserved_fields(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := sorted(_RESERVED_FIELDS.intersection(body)):
            raise ValueError(f"APE sets {', '.join(reserved)} itself; remove it from extra_body")
        return dict(with_json_types(body, str))
