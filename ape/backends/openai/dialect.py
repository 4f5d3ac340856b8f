"""The one place that knows how models differ in the fields they take."""

import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

from ape.backends.openai.faults import Fault
from ape.backends.openai.options import OpenAIOptions
from ape.backends.openai.parcels import Parcel
from ape.core.errors import InputError
from ape.core.requests import Decoding

_REASONING_NAME = re.compile(r"(^|/)(o\d|gpt-([5-9]|[12]\d))(?!\d)")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_CONTENT = ("model", "messages", "prompt", "suffix")
_NEUTRAL = {
    "top_p": 1.0,
    "top_k": 0,
    "repetition_penalty": 1.0,
    "frequency_penalty": 0.0,
    "presence_penalty": 0.0,
}
# Stops are also applied here, a seed is best effort, and llama.cpp's name is a second spelling.
_DISPENSABLE = ("stop", "seed", "repeat_penalty")
_NEXT_EFFORT = {"none": "low", "low": None}
_MOST_STOPS = 4


class Dialect:
    """Turns settings into a request's fields, and learns from what the server rejects."""

    def __init__(
        self,
        name: str,
        model: str,
        options: OpenAIOptions,
        is_openai: bool,
        note: Callable[[str], None],
    ) -> None:
        self._name, self._options, self._note = name, options, note
        self._effort = options.reasoning_effort
        if self._effort is None and _REASONING_NAME.search(model):
            self._effort = "none"
        self._effort_tried = self._effort is not None
        self._seen_reasoning = False
        # Ollama ignores the new name and OpenAI rejects the old one, so others get both.
        self._rejected: set[str] = {"max_tokens", "repeat_penalty"} if is_openai else set()
        self._lock = threading.Lock()

    @property
    def reasons(self) -> bool:
        return self._seen_reasoning or self._effort not in (None, "none")

    def fields(self, settings: Decoding, *, chat: bool) -> dict[str, Any]:
        """The fields for `settings`. `n` is never among them: each sample is its own request."""
        fields: dict[str, Any] = {"temperature": settings.temperature or 0}
        for name, neutral in _NEUTRAL.items():
            if (value := getattr(settings, name)) != neutral:
                fields[name] = value
        if settings.temperature:
            fields["top_p"] = settings.top_p  # A server's own default may be lower than 1.
        if "repetition_penalty" in fields:
            fields["repeat_penalty"] = settings.repetition_penalty
        if settings.seed is not None:
            fields["seed"] = settings.seed
        with self._lock:
            if settings.stop and not self.reasons:  # A stop could end the reasoning instead.
                fields["stop"] = list(settings.stop[:_MOST_STOPS])
            if chat and self._effort is not None:
                fields["reasoning_effort"] = self._effort
            limit = settings.max_tokens + (self._options.reasoning_tokens if self.reasons else 0)
            names = (
                [n for n in _LIMIT_FIELDS if n not in self._rejected] if chat else ["max_tokens"]
            )
            for name in self._rejected:
                if _may_drop(name, settings):
                    fields.pop(name, None)
        return fields | dict.fromkeys(names, limit)

    def adapt(self, fault: Fault, parcel: Parcel, settings: Decoding) -> bool:
        """Learn from the rejection of `parcel`. False if it blames none of its settings."""
        sent = {name: value for name, value in parcel.body.items() if name not in _CONTENT}
        name = _blamed(fault, sent)
        if name is None:
            return False
        # A reasoning model takes these only with its reasoning off.
        needs_no_effort = parcel.is_chat and name in ("temperature", "top_p")
        with self._lock:
            if name in _LIMIT_FIELDS and sent.keys() >= set(_LIMIT_FIELDS):
                if self._rejected.isdisjoint(_LIMIT_FIELDS):
                    self._rejected.add(name)
            elif name == "reasoning_effort" and self._options.reasoning_effort is None:
                if sent[name] == self._effort:
                    self._effort = _NEXT_EFFORT[sent[name]]
            elif needs_no_effort and not self._effort_tried:
                self._effort, self._effort_tried = "none", True
            elif needs_no_effort and self._effort != sent.get("reasoning_effort"):
                pass  # Another request has changed the effort since this one left.
            elif name not in self._options.extra_body and _may_drop(name, settings):
                self._rejected.add(name)
                if name not in _DISPENSABLE:
                    self._note(f"{self._name} rejects {name}, so it samples by its own default.")
            else:
                raise InputError(
                    f"{self._name} rejects the setting {name} ({fault}). "
                    "Change or remove that setting, or choose another model."
                )
        return True

    def notice_reasoning(self) -> None:
        """Record that the model reasons, so that later requests leave room for it."""
        self._seen_reasoning = True
        self._note(
            f"{self._name} reasons before it answers, so each call may use up to "
            f"{self._options.reasoning_tokens:,} more tokens (model_options.reasoning_tokens)."
        )


def _may_drop(name: str, settings: Decoding) -> bool:
    if name in _DISPENSABLE or name in settings.optional:
        return name not in _LIMIT_FIELDS
    if name == "temperature":
        return settings.temperature in (None, 1)
    return name == "top_p" and settings.top_p == 1


def _blamed(fault: Fault, sent: Mapping[str, Any]) -> str | None:
    """The field that the error's `param` gives, or else the first that its message names."""
    if fault.field in sent:
        return fault.field
    named = re.search(rf"\b({'|'.join(map(re.escape, sent))})\b", str(fault))
    return named[1] if named else None
