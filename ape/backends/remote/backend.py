"""The Backend over a server."""

import json
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from pydantic import TypeAdapter

from ape.backends.base import Backend, Feature, OnResult, ReplyT, cannot_score
from ape.backends.cache_keys import cache_key
from ape.backends.ledger import OVER_BUDGET
from ape.backends.metering import RunServices
from ape.backends.remote.access import Access
from ape.backends.remote.calling import Caller, sent_text
from ape.backends.remote.dialect import Dialect, Lessons
from ape.backends.remote.dispatch import dispatch
from ape.backends.remote.doubts import ignores_temperature
from ape.backends.remote.endpoint import Endpoint
from ape.backends.remote.families import family_of
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.payloads import begun_reply
from ape.backends.remote.prefixes import Group, Prefixes
from ape.backends.remote.prices import find_tariff
from ape.backends.remote.probes import PROBES, repeats_begun_replies
from ape.backends.remote.sending import OverBudget, Sender
from ape.backends.wrapper import RequestT
from ape.core.errors import InputError
from ape.core.events import Event
from ape.core.replies import Failure, Generation, Likelihood, Usage, total_usage
from ape.core.requests import (
    STRUCTURE,
    GenerateRequest,
    InfillRequest,
    PromptText,
    Request,
    ScoreRequest,
)
from ape.core.secrets import without_secrets

_IDENTITY_OPTIONS = {
    "revision",
    "api",
    "prefill",
    "reasoning_effort",
    "reasoning_tokens",
    "extra_body",
}
_CHAT_TOKENS, _MESSAGE_TOKENS = 3, 4
_CALLS_A_PREFIX = 16
"""About how many calls of a search read a prefix for each that writes one."""


class RemoteBackend(Backend):
    def __init__(
        self,
        spec: str,
        options: RemoteOptions,
        services: RunServices | None = None,
        access: Access | None = None,
    ) -> None:
        self.name, (kind, _, model) = spec, spec.partition(":")
        if kind == "anthropic" and options.api != "chat":
            raise InputError(f"{spec} has only its own API. Leave model_options.api unset.")
        self._model, self._options = model, options
        self._services = services or RunServices()
        self.context_tokens = options.context_tokens
        self._access = access = access or Access.find(kind, options)
        self.destination = access.description
        self._endpoint = Endpoint(kind, access, options.headers)
        self._family = family_of(model, is_native_claude=kind == "anthropic")
        self._tariff = find_tariff(model, self._family, access.url, options)
        self._notes: dict[str, bool] = {}
        """Each remark from the worker threads, and whether it has been passed on."""
        self._dialect = Dialect(spec, self._family, options, access.provider, self._note)
        self._prefixes = Prefixes()
        self._sender = Sender(
            self.name,
            self._options,
            self._endpoint,
            self._tariff,
            self._services.ledger,
            self._note,
        )
        self._caller = Caller(spec, options, self._dialect, self._sender, self._note)
        self._features: dict[Feature, bool] = {}
        # Else a run that is answered from the cache could not say what was really sent.
        self._lessons_key, store = cache_key(self.identity(), "lessons"), self._services.store
        if store and (lessons := store.get(self._lessons_key, TypeAdapter(Lessons))):
            self._dialect.lessons = lessons
        self._kept_lessons = self._dialect.snapshot()

    def metered(self, services: RunServices) -> Self:
        # The copy stays with this backend's server and key, whatever the environment says by now.
        return type(self)(self.name, self._options, services, self._access)

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        if any(begun_reply(r.prompt) for r in requests) and not self.supports("prefill"):
            raise InputError(
                f"{self.name} cannot continue a begun reply. Remove it or, if you know that the "
                "server can, set model_options.prefill=true."
            )
        is_cached = self._family.maker and self._options.api != "completions"
        groups = list(self._prefixes.groups(requests)) if is_cached else []
        replies = self._run(self._caller.write, requests, on_result, groups)
        if ignores_temperature(requests, replies):
            self._note(
                f"Every sample of {self.name} is the same, so its server seems to ignore the "
                "temperature. For transformers serve, set do_sample in the checkpoint's "
                "generation_config.json."
            )
            self._pass_on_notes()
        return replies

    def infill(
        self, requests: Sequence[InfillRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        try:
            native = bool(requests) and self._has("native_infill")
        except OverBudget:
            native = False
        if native:
            return self._run(self._caller.write, requests, on_result)
        return super().infill(requests, on_result)

    def score(
        self, requests: Sequence[ScoreRequest], on_result: OnResult[Likelihood] | None = None
    ) -> Sequence[Likelihood | Failure]:
        if any(r.temperature not in (None, 1) or r.top_p != 1 or r.top_k for r in requests):
            raise InputError(
                f"{self.name} cannot apply temperature, top_p or top_k to the log-probability of "
                "a text. Leave them unset, or use a local hf: model."
            )
        if requests and not self.supports("score"):
            raise cannot_score(self)
        return self._run(self._caller.score, requests, on_result)

    def supports(self, feature: Feature) -> bool:
        try:
            return self._has(feature)
        except OverBudget:
            raise InputError(
                f"The budget has no room to ask what {self.name} can do. Raise it."
            ) from None

    def identity(self) -> str:
        options = self._options.model_dump(include=_IDENTITY_OPTIONS)
        options["prefill"] = bool(options["prefill"])
        protocol = "anthropic" if self.name.startswith("anthropic:") else "openai"
        return json.dumps([protocol, 1, self._endpoint.url, self._model, options], sort_keys=True)

    def count_tokens(self, prompt: PromptText) -> int:
        framing = 0 if isinstance(prompt, str) else _CHAT_TOKENS + _MESSAGE_TOKENS * len(prompt)
        return super().count_tokens(prompt) + framing

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._tariff.cost(input_tokens, output_tokens) if self._tariff else None

    def usual_usage(self, input_tokens: int, output_tokens: int, shared: int = 0) -> Usage:
        if not (self._tariff and self._family.maker) or shared < self._family.shortest_cached:
            return super().usual_usage(input_tokens, output_tokens, shared)
        written = shared // _CALLS_A_PREFIX
        return self._tariff.usage(input_tokens, output_tokens, shared - written, written)

    @property
    def protocol(self) -> str:  # type: ignore[override]
        return self._dialect.route

    def describe(self, request: GenerateRequest) -> dict[str, Any]:
        body = self._caller.payload(request).body
        return dict(without_secrets({name: body[name] for name in body if name != "model"}))

    def _run(
        self,
        answer: Callable[[RequestT, Group | None, threading.Event], ReplyT | Failure],
        requests: Sequence[RequestT],
        on_result: OnResult[ReplyT] | None,
        groups: Sequence[Group] = (),
    ) -> list[ReplyT | Failure]:
        if not requests:
            return []
        self._access.require_key()
        group_of = {at: group for group in groups for at in group.positions}
        replies: dict[int, ReplyT | Failure] = {}

        def work(position: int, cancelled: threading.Event) -> ReplyT | Failure:
            try:
                return answer(requests[position], group_of.get(position), cancelled)
            except OverBudget:
                return OVER_BUDGET

        def deliver(position: int, reply: ReplyT | Failure) -> None:
            replies[position] = reply
            if not isinstance(reply, Failure):
                self._keep_lessons()
            if on_result is not None:
                on_result(position, reply)
            if not isinstance(reply, Failure):
                self._services.ledger.redeem(reply.usage)
            self._pass_on_notes()

        order = self._sending_order(requests)
        fields = self._caller.payload(requests[order[0]]).body.keys()
        throttle = self._sender.throttle
        cold = {group.positions[0]: group.positions[1:] for group in groups if not group.is_warm}
        untried = not fields <= self._caller.accepted_fields
        dispatch(order, work, deliver, lambda: throttle.limit, head_start=untried, followers=cold)
        return [replies[position] for position in range(len(requests))]

    def _sending_order(self, requests: Sequence[Request]) -> Sequence[int]:
        """Sorted, so that neighbours share the prefixes in a server's cache.

        If a cap might cut the batch short, retries allowed for, the caller's order stands: it
        keeps paired requests together.
        """
        order = range(len(requests))
        worst = total_usage(self._sender.worst_case(self._caller.payload(r)) for r in requests)
        if not self._services.ledger.has_room(worst * 2):
            return order
        return sorted(order, key=lambda at: sent_text(requests[at]))

    def _has(self, feature: Feature) -> bool:
        options, is_plain = self._options, self._options.api == "completions"
        if feature == "raw_text" or (feature == "prefill" and is_plain):
            return is_plain
        if feature == "prefill" and options.prefill is not None:
            return options.prefill
        is_structure = feature in STRUCTURE
        if is_structure and is_plain:
            return False
        if self._access.provider or self._family.maker or options.api == "responses":
            # Hosted models have no /completions route.
            return is_structure or (feature == "prefill" and self._family.continues_replies)
        if self._services.dry:
            return is_structure or feature == "score"  # Only a call could rule these out.
        if feature not in self._features:
            store, key = self._services.store, cache_key(self.identity(), feature)
            known = store.get(key, TypeAdapter(bool)) if store else None
            self._features[feature] = self._probe(feature, key) if known is None else known
        return self._features[feature]

    def _probe(self, feature: Feature, key: bytes) -> bool:
        """Try the feature once, since some servers take its fields and silently ignore them."""
        self._access.require_key()
        completion = self._caller.ask(PROBES[feature].question)
        works = completion is not None and PROBES[feature].passed(completion)
        if completion and feature == "prefill":
            self._dialect.lessons.repeats_begun_replies = repeats_begun_replies(completion)
            self._keep_lessons()
        if self._services.store is not None:
            self._services.store.put(key, self.name, json.dumps(works))
        return works

    def _keep_lessons(self) -> None:
        store = self._services.store
        if store and self._dialect.lessons != self._kept_lessons:
            self._kept_lessons = self._dialect.snapshot()
            store.remove(self._lessons_key)
            store.put(self._lessons_key, self.name, self._kept_lessons.model_dump_json())

    def _note(self, text: str) -> None:
        self._notes.setdefault(text, False)

    def _pass_on_notes(self) -> None:
        for text, passed_on in self._notes.copy().items():
            if not passed_on:
                self._notes[text] = True
                self._services.on_event(Event("note", text))
