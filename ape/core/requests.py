"""What a backend is asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ape.core.errors import InputError


class Message(NamedTuple):
    role: str
    content: str


SYSTEM_ROLES = ("system", "developer")
STRUCTURE = ("json_schema", "tools")
"""The call settings that are JSON documents."""

PromptText = str | tuple[Message, ...]
"""Raw text, or a chat. A chat that ends with the assistant's message has its reply begun."""

PromptLike = str | Sequence[Message | Mapping[str, str]]


def as_prompt(prompt: PromptLike) -> PromptText:
    if isinstance(prompt, str):
        return prompt
    return tuple(m if isinstance(m, Message) else Message(m["role"], m["content"]) for m in prompt)


def as_text(prompt: PromptText) -> str:
    """The prompt as a model with no chat template reads it."""
    return prompt if isinstance(prompt, str) else "\n".join(m.content for m in prompt)


def transcript(turns: Sequence[Message]) -> str:
    """A conversation as one text, for demos and for the proposer."""
    if len(turns) == 1:
        return turns[0].content
    return "\n".join(f"{role}: {content}" for role, content in turns)


def as_chat(prompt: PromptText) -> tuple[Message, ...]:
    """Raw text becomes one user message."""
    return (Message("user", prompt),) if isinstance(prompt, str) else prompt


def as_messages(prompt: PromptText) -> list[dict[str, str]]:
    """The prompt in OpenAI's format."""
    return [{"role": m.role, "content": m.content} for m in as_chat(prompt)]


def without_system_role(chat: tuple[Message, ...]) -> tuple[Message, ...]:
    """For a model that has no such role: the system text goes before the first user message."""
    system = [m.content for m in chat if m.role in SYSTEM_ROLES]
    rest = [m for m in chat if m.role not in SYSTEM_ROLES]
    if system and rest and rest[0].role == "user":
        system.append(rest.pop(0).content)
    return (Message("user", "\n\n".join(system)), *rest) if system else chat


class StopRule(Protocol):
    """Says when more text cannot change a reply's score.

    A rule is a frozen dataclass of plain values, because it is part of the cache key.
    """

    def settled(self, text: str) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Shaping:
    """How the next token's distribution is reshaped before a draw."""

    temperature: float | None = None
    """Unset, generation is greedy where the model allows it, and scoring is unscaled."""
    top_p: float = 1.0
    top_k: int = 0
    """Zero turns it off."""

    def __post_init__(self) -> None:
        if (self.temperature or 0) < 0 or not 0 < self.top_p <= 1 or self.top_k < 0:
            raise InputError("temperature and top_k must be 0 or more, and top_p in (0, 1].")


@dataclass(frozen=True, kw_only=True)
class Decoding(Shaping):
    """The settings of a call that writes text."""

    max_tokens: int = 256
    stop: Sequence[str] = ()
    """The reply ends before the first of these, which is left out of its text."""
    seed: int | None = None
    """The request's own random stream. Sampling without one is fresh each time, never cached."""
    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    json_schema: str = ""
    """OpenAI's object of that name, as JSON: `name`, `schema` and perhaps `strict`."""
    tools: str = ""
    """OpenAI's list of tools, as JSON. A reply that calls any is `{"tool_calls": [...]}`."""
    optional: tuple[str, ...] = ()
    """Settings that are only APE's defaults, to leave out where a model rejects them.

    Any other setting that a backend cannot honour is an error.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        stop = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop)
        object.__setattr__(self, "stop", stop)
        if self.max_tokens < 1 or self.repetition_penalty <= 0 or "" in stop:
            raise InputError(
                "max_tokens and repetition_penalty must be positive, and no stop sequence empty."
            )


@dataclass(frozen=True)
class GenerateRequest(Decoding):
    prompt: PromptText
    """Messages may also be given as OpenAI-style dicts."""
    draft: str | None = None
    """The likely reply. It never changes the text; a local model checks it in one pass."""
    stop_rule: StopRule | None = None
    """Lets a backend end the reply early, with the finish reason `settled`."""
    hints: tuple[str, ...] = field(default=(), compare=False)
    """Other texts that the reply may resemble, likeliest first. They only save time."""
    scores_draft: bool = field(default=True, compare=False)
    """Whether the draft's log-probability is wanted. For that, all of it runs, however wrong."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "prompt", as_prompt(self.prompt))


@dataclass(frozen=True)
class InfillRequest(Decoding):
    prefix: str
    suffix: str


@dataclass(frozen=True)
class ScoreRequest(Shaping):
    prompt: PromptText
    continuation: str
    end_of_turn: bool = False
    """Also count the probability that the reply ends right after the continuation."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "prompt", as_prompt(self.prompt))


Request = GenerateRequest | InfillRequest | ScoreRequest
