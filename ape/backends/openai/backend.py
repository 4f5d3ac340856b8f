"""The Backend over an OpenAI-compatible server."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import TypeAdapter

from ape.backends.base import Backend, Feature, OnResult, ReplyT, cannot_score
from ape.backends.cache_keys import cache_key
from ape.backends.ledger import OVER_BUDGET
from ape.backends.metering import RunServices
from ape.backends.openai.dialect import Dialect, Lessons
from ape.backends.openai.dispatch import dispatch
from ape.backends.openai.endpoint import Endpoint
from ape.backends.openai.faults import Cause, Fault
from ape.backends.openai.options import OpenAIOptions
from ape.backends.openai.payloads import (
    Payload,
    begun_reply,
    echo_payload,
    scored_texts,
    text_payload,
)
from ape.backends.openai.prices import find_tariff
from ape.backends.openai.probes import PROBES
from ape.backends.openai.reading import read_generation, read_likelihood, shows_reasoning
from ape.backends.openai.sending import OverBudget, Sender
from ape.backends.openai.wire import Completion
from ape.backends.wrapper import RequestT
from ape.core.errors import InputError
from ape.core.events import Event
from ape.core.replies import Failure, Generation, Likelihood, Usage, total_usage
from ape.core.requests import (
    GenerateRequest,
    InfillRequest,
    PromptText,
    Request,
    ScoreRequest,
    as_chat,
    as_text,
    without_system_role,
)

_IDENTITY_OPTIONS = {
    "revision",
    "api",
    "prefill",
    "reasoning_effort",
    "reasoning_tokens",
    "extra_body",
}
_MOST_ADAPTATIONS = 16
_CHAT_TOKENS, _MESSAGE_TOKENS = 3, 4
_SMALLEST_CONTEXT_TOKENS = 512


class OpenAIBackend(Backend):
    def __init__(
        self, model: str, options: OpenAIOptions | None = None, services: RunServices | None = None
    ) -> None:
        self.name = f"openai:{model}"
        self._model, self._options = model, options or OpenAIOptions()
        self._services = services or RunServices()
        self.context_tokens = self._options.context_tokens
        self._endpoint = Endpoint(self._options)
        self._tariff = find_tariff(model, self._endpoint.url, self._options)
        self._notes: dict[str, bool] = {}
        """Each remark from the worker threads, and whether it has been passed on."""
        self._dialect = Dialect(
            self.name, model, self._options, self._endpoint.is_openai, self._note
        )
        self._sender = Sender(
            self.name,
            self._options,
            self._endpoint,
            self._tariff,
            self._services.ledger,
            self._note,
        )
        self._features: dict[Feature, bool] = {}
        self._accepted_fields: set[str] = set()
        # Else a run that is answered from the cache could not say what was really sent.
        self._lessons_key, store = cache_key(self.identity(), "lessons"), self._services.store
        if store and (lessons := store.get(self._lessons_key, TypeAdapter(Lessons))):
            self._dialect.lessons = lessons
        self._kept_lessons = self._dialect.snapshot()

    def metered(self, services: RunServices) -> Self:
        # The copy stays with this backend's server and key, whatever the environment says by now.
        return type(self)(self._model, self._endpoint.pinned_options(), services)

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        if not self.supports("prefill") and any(begun_reply(r.prompt) for r in requests):
            raise InputError(
                f"{self.name} cannot continue a begun reply. Remove layout.reply_start, or, on "
                "vLLM, SGLang or llama.cpp, set model_options.prefill=true."
            )
        return self._run(self._write, requests, on_result)

    def infill(
        self, requests: Sequence[InfillRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        try:
            native = bool(requests) and self._has("native_infill")
        except OverBudget:
            native = False
        if native:
            return self._run(self._write, requests, on_result)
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
        return self._run(self._score, requests, on_result)

    def supports(self, feature: Feature) -> bool:
        try:
            return self._has(feature)
        except OverBudget:
            raise InputError(
                f"The budget has no room to ask what {self.name} can do. Raise it."
            ) from None

    def identity(self) -> str:
        options = self._options.model_dump(include=_IDENTITY_OPTIONS)
        return json.dumps(["openai", 1, self._endpoint.url, self._model, options], sort_keys=True)

    def count_tokens(self, prompt: PromptText) -> int:
        framing = 0 if isinstance(prompt, str) else _CHAT_TOKENS + _MESSAGE_TOKENS * len(prompt)
        return super().count_tokens(prompt) + framing

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._tariff.cost(input_tokens, output_tokens) if self._tariff else None

    def describe(self, request: GenerateRequest) -> dict[str, Any]:
        return {
            name: value for name, value in self._payload(request).body.items() if name != "model"
        }

    def _run(
        self,
        answer: Callable[[RequestT, threading.Event], ReplyT | Failure],
        requests: Sequence[RequestT],
        on_result: OnResult[ReplyT] | None,
    ) -> list[ReplyT | Failure]:
        if not requests:
            return []
        self._endpoint.require_key()
        replies: dict[int, ReplyT | Failure] = {}

        def work(position: int, cancelled: threading.Event) -> ReplyT | Failure:
            try:
                return answer(requests[position], cancelled)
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
        fields = self._payload(requests[order[0]]).body.keys()
        throttle = self._sender.throttle
        untried = not fields <= self._accepted_fields
        dispatch(order, work, deliver, lambda: throttle.limit, head_start=untried)
        return [replies[position] for position in range(len(requests))]

    def _sending_order(self, requests: Sequence[Request]) -> Sequence[int]:
        """Sorted, so that neighbours share the prefixes in a server's cache.

        If a cap might cut the batch short, retries allowed for, the caller's order stands: it
        keeps paired requests together.
        """
        order = range(len(requests))
        worst = total_usage(self._sender.worst_case(self._payload(r)) for r in requests)
        if not self._services.ledger.has_room(worst * 2):
            return order
        return sorted(order, key=lambda at: _sent_text(requests[at]))

    def _write(
        self, request: GenerateRequest | InfillRequest, cancelled: threading.Event
    ) -> Generation | Failure:
        for _ in range(_MOST_ADAPTATIONS):
            payload = self._payload(request)
            try:
                completion, usage = self._send(payload, cancelled)
            except Fault as fault:
                if fault.cause is Cause.FILTERED:
                    return Generation("", "refusal", Usage(calls=1))
                if fault.cause is Cause.REJECTED and self._dialect.adapt(fault, payload, request):
                    continue
                return self._give_up(fault, payload, cancelled)
            if failure := _truncated(completion, request):
                return failure
            begun = begun_reply(request.prompt) if isinstance(request, GenerateRequest) else ""
            reply = read_generation(
                completion, usage, request.stop, begun if payload.is_chat else ""
            )
            if reply.finish_reason == "refusal" or not shows_reasoning(completion):
                return reply
            self._dialect.notice_reasoning()
            cut_short = reply.finish_reason == "length"
            if (cut_short or not reply.text) and self._payload(request) != payload:
                continue  # It was sent before the model was known to reason, with no room for it.
            if cut_short and not reply.text:
                return Generation("", "thinking", usage)
            return reply
        return Failure("the server rejected every form of the request")

    def _score(self, request: ScoreRequest, cancelled: threading.Event) -> Likelihood | Failure:
        context, continuation = scored_texts(request)
        if not continuation:
            return Likelihood(0.0, 0)
        payload = self._payload(request)
        try:
            completion, usage = self._send(payload, cancelled)
        except Fault as fault:
            return self._give_up(fault, payload, cancelled)
        return read_likelihood(completion, usage, context, continuation)

    def _payload(self, request: Request) -> Payload:
        if isinstance(request, ScoreRequest):
            payload = echo_payload("".join(scored_texts(request)))
        else:
            chat = isinstance(request, GenerateRequest) and self._options.api == "chat"
            no_system = chat and not self._dialect.lessons.has_system_role
            if no_system and isinstance(request, GenerateRequest):
                request = replace(request, prompt=without_system_role(as_chat(request.prompt)))
            payload = text_payload(request, self._dialect.fields(request, chat=chat), chat=chat)
        return payload.addressed(self._model, self._options.extra_body)

    def _send(self, payload: Payload, cancelled: threading.Event) -> tuple[Completion, Usage]:
        answer = self._sender.send(payload, cancelled)
        self._accepted_fields.update(payload.body)
        effort = payload.body.get("reasoning_effort")
        if effort != self._options.reasoning_effort and payload.is_chat:
            self._note(
                f"{self.name} runs with reasoning_effort={effort}; deploy the prompt likewise, "
                "or set model_options.reasoning_effort."
            )
        return answer

    def _give_up(self, fault: Fault, payload: Payload, cancelled: threading.Event) -> Failure:
        settings_work = payload.body.keys() <= self._accepted_fields
        prompt_at_fault = fault.cause in (Cause.TOO_LONG, Cause.FILTERED) or (
            fault.cause is Cause.REJECTED and settings_work
        )
        if not prompt_at_fault:
            self._sender.check_server(payload, cancelled)
        return Failure(str(fault), prompt_at_fault=prompt_at_fault)

    def _has(self, feature: Feature) -> bool:
        if feature not in PROBES:
            plain_text = self._options.api == "completions"
            return plain_text or (feature == "prefill" and self._options.prefill)
        is_of_a_chat = PROBES[feature].payload.is_chat
        if is_of_a_chat and self._options.api != "chat":
            return False
        if self._endpoint.is_openai:
            return is_of_a_chat  # Its /completions route is gone.
        if self._services.dry:
            return feature != "native_infill"  # Only a call could rule it out.
        if feature not in self._features:
            store, key = self._services.store, cache_key(self.identity(), feature)
            known = store.get(key, TypeAdapter(bool)) if store else None
            self._features[feature] = self._probe(feature, key) if known is None else known
        return self._features[feature]

    def _probe(self, feature: Feature, key: bytes) -> bool:
        """Try the feature once, since some servers take its fields and silently ignore them."""
        probe, cancelled = PROBES[feature], threading.Event()
        payload = probe.payload.addressed(self._model, self._options.extra_body)
        try:
            works = probe.passed(self._send(payload, cancelled)[0])
        except Fault as fault:
            if fault.passing:
                self._sender.check_server(payload, cancelled)
            works = False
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


def _sent_text(request: Request) -> str:
    return request.prefix if isinstance(request, InfillRequest) else as_text(request.prompt)


def _truncated(completion: Completion, request: Request) -> Failure | None:
    """Ollama cuts a long prompt without a word. A whole one has at least a token for each word."""
    read = completion.counts.prompt_tokens or 0
    if _SMALLEST_CONTEXT_TOKENS <= read < len(_sent_text(request).split()):
        reason = f"the server cut the prompt to {read:,} tokens; raise its context length"
        return Failure(reason, prompt_at_fault=True)
    return None
