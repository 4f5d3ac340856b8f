"""The one place that knows how models differ in the fields they take."""

import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from ape.backends.openai.faults import Fault
from ape.backends.openai.options import OpenAIOptions
from ape.backends.openai.payloads import Payload
from ape.core.errors import InputError
from ape.core.requests import SYSTEM_ROLES, Decoding

_REASONING_NAME = re.compile(r"(^|/)(o\d|gpt-([5-9]|[12]\d))(?!\d)")
_NO_SYSTEM_ROLE = re.compile(
    r"system role not supported|does not support '(system|developer)'"
    r"|developer instruction is not enabled",
    re.IGNORECASE,
)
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


class Lessons(BaseModel):
    """What a model's replies and rejections have shown. It is kept with the cached replies."""

    effort: str | None
    effort_tried: bool
    rejected: set[str]
    seen_reasoning: bool = False
    has_system_role: bool = True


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
        effort = options.reasoning_effort
        if effort is None and _REASONING_NAME.search(model):
            effort = "none"
        # Ollama ignores the new name and OpenAI rejects the old one, so others get both.
        rejected = {"max_tokens", "repeat_penalty"} if is_openai else set()
        self.lessons = Lessons(effort=effort, effort_tried=effort is not None, rejected=rejected)
        self._lock = threading.Lock()

    @property
    def reasons(self) -> bool:
        return self.lessons.seen_reasoning or self.lessons.effort not in (None, "none")

    def snapshot(self) -> Lessons:
        with self._lock:
            return self.lessons.model_copy(deep=True)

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
            if chat and self.lessons.effort is not None:
                fields["reasoning_effort"] = self.lessons.effort
            limit = settings.max_tokens + (self._options.reasoning_tokens if self.reasons else 0)
            names = (
                [n for n in _LIMIT_FIELDS if n not in self.lessons.rejected]
                if chat
                else ["max_tokens"]
            )
            for name in self.lessons.rejected:
                if _may_drop(name, settings):
                    fields.pop(name, None)
        return fields | dict.fromkeys(names, limit)

    def adapt(self, fault: Fault, payload: Payload, settings: Decoding) -> bool:
        """Learn from the rejection of `payload`. False if it blames none of its settings."""
        has_system = any(m["role"] in SYSTEM_ROLES for m in payload.body.get("messages", ()))
        if has_system and _NO_SYSTEM_ROLE.search(str(fault)):
            self.lessons.has_system_role = False
            self._note(f"{self._name} has no system role, so that text goes before the input.")
            return True
        sent = {name: value for name, value in payload.body.items() if name not in _CONTENT}
        name = _blamed(fault, sent)
        if name is None:
            return False
        # A reasoning model takes these only with its reasoning off.
        needs_no_effort = payload.is_chat and name in ("temperature", "top_p")
        with self._lock:
            if name in _LIMIT_FIELDS and sent.keys() >= set(_LIMIT_FIELDS):
                if self.lessons.rejected.isdisjoint(_LIMIT_FIELDS):
                    self.lessons.rejected.add(name)
            elif name == "reasoning_effort" and self._options.reasoning_effort is None:
                if sent[name] == self.lessons.effort:
                    self.lessons.effort = _NEXT_EFFORT[sent[name]]
            elif needs_no_effort and not self.lessons.effort_tried:
                self.lessons.effort, self.lessons.effort_tried = "none", True
            elif needs_no_effort and self.lessons.effort != sent.get("reasoning_effort"):
                pass  # Another request has changed the effort since this one left.
            elif name not in self._options.extra_body and _may_drop(name, settings):
                self.lessons.rejected.add(name)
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
        self.lessons.seen_reasoning = True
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
