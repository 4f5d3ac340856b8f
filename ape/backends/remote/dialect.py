"""The one place that knows how models differ in the fields they take."""

import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from ape.backends.remote.families import Family
from ape.backends.remote.faults import Cause, Fault
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.payloads import CACHE_OPTIONS, Payload
from ape.backends.remote.providers import Provider
from ape.backends.remote.routes import ROUTES, RouteName, responses
from ape.core.errors import InputError
from ape.core.requests import SYSTEM_ROLES, Decoding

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
_DISPENSABLE = ("stop", "seed", "repeat_penalty", CACHE_OPTIONS)
_NEXT_EFFORT = {"none": "low", "low": None}
_MOST_STOPS = 4


class Lessons(BaseModel):
    """What a model's replies and rejections have shown. It is kept with the cached replies."""

    effort: str | None
    effort_tried: bool
    rejected: set[str]
    seen_reasoning: bool = False
    has_system_role: bool = True
    needs_responses: bool = False
    repeats_begun_replies: bool = True
    """Until a probe shows otherwise."""
    reasoning_room: int | None = None
    """Set if the server's context cannot hold the usual room."""


class Dialect:
    """Turns settings into a request's fields, and learns from what the server rejects."""

    def __init__(
        self,
        name: str,
        family: Family,
        options: RemoteOptions,
        provider: Provider | None,
        note: Callable[[str], None],
    ) -> None:
        self._name, self._options, self._note = name, options, note
        self._family, effort = family, options.reasoning_effort or family.effort
        # Ollama ignores the limit's new name and OpenAI rejects the old one, so others get both.
        self.lessons = Lessons(
            effort=effort,
            effort_tried=effort is not None or family.maker in ("anthropic", "gemini"),
            rejected={*family.rejected, *(provider.rejected if provider else ())},
        )
        self._lock = threading.Lock()

    @property
    def route(self) -> RouteName:
        """Of a chat."""
        if self._name.startswith("anthropic:"):
            return "messages"
        is_needed = self.lessons.needs_responses or self._family.needs_responses
        return "responses" if is_needed or self._options.api == "responses" else "chat"

    @property
    def marks_prefixes(self) -> bool:
        is_refused = CACHE_OPTIONS in self.lessons.rejected or not self.lessons.has_system_role
        return self._family.marks_prefixes and not is_refused

    @property
    def reasoning_room(self) -> int:
        return self.reasons * (self.lessons.reasoning_room or self._options.reasoning_tokens)

    @property
    def reasons(self) -> bool:
        is_known = self._family.thinks or self.lessons.seen_reasoning
        return is_known or self.lessons.effort not in (None, "none")

    def snapshot(self) -> Lessons:
        with self._lock:
            return self.lessons.model_copy(deep=True)

    def fields(self, settings: Decoding, *, chat: bool, room: int | None = None) -> dict[str, Any]:
        """The fields for `settings`. `n` is never among them: each sample is its own request."""
        fields: dict[str, Any] = {"temperature": settings.temperature or 0}
        for name, neutral in _NEUTRAL.items():
            if (value := getattr(settings, name)) != neutral:
                fields[name] = value
        if self._family.takes_one_sampler and "top_p" in settings.optional:
            fields.pop("top_p", None)
        elif (
            self._family.takes_one_sampler
            and "top_p" in fields
            and "temperature" in settings.optional
        ):
            del fields["temperature"]
        elif settings.temperature and not self._family.takes_one_sampler:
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
            limit = settings.max_tokens + (self.reasoning_room if room is None else room)
            if chat and self.route == "responses":
                limit = max(limit, responses.LEAST_OUTPUT_TOKENS)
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
        if fault.cause is Cause.NEEDS_RESPONSES and payload.route == "chat":
            self.lessons.needs_responses = True
            return True
        if fault.cause is not Cause.REJECTED:
            return False
        has_system = any(m["role"] in SYSTEM_ROLES for m in payload.body.get("messages", ()))
        if has_system and _NO_SYSTEM_ROLE.search(str(fault)):
            self.lessons.has_system_role = False
            self._note(f"{self._name} has no system role, so that text goes before the input.")
            return True
        sent = {name: value for name, value in payload.body.items() if name not in _CONTENT}
        name = _blamed(fault, sent, ROUTES[payload.route].names)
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

    def notice_small_context(self, room: int) -> None:
        self.lessons.reasoning_room = min(room, self.lessons.reasoning_room or room)
        self._note(f"The context of {self._name} leaves it less room to reason than usual.")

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


def _blamed(fault: Fault, sent: Mapping[str, Any], spellings: Mapping[str, str]) -> str | None:
    """The field that the error's `param` gives, or else the first that its message names."""
    spellings = {"prompt_cache_breakpoint": CACHE_OPTIONS, **spellings}
    names = {name: name for name in sent} | {a: b for a, b in spellings.items() if b in sent}
    if fault.field in names:
        return names[fault.field]
    named = re.search(rf"\b({'|'.join(map(re.escape, names))})\b", f"{fault} {fault.field}")
    return names[named[1]] if named else None
