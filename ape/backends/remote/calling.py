"""From one request to its reply, in as many forms as it takes for the model to accept it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ape.backends.remote.dialect import Dialect
from ape.backends.remote.doubts import cut_prompt
from ape.backends.remote.faults import Cause, Fault
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.payloads import (
    Payload,
    begun_reply,
    echo_payload,
    scored_texts,
    text_payload,
)
from ape.backends.remote.prefixes import Group
from ape.backends.remote.reading import has_calls, read_generation, read_likelihood, shows_reasoning
from ape.backends.remote.sending import Sender
from ape.backends.remote.wire import Completion
from ape.core.errors import InputError
from ape.core.replies import Failure, Generation, Likelihood, Usage
from ape.core.requests import (
    GenerateRequest,
    InfillRequest,
    Request,
    ScoreRequest,
    as_chat,
    as_text,
    without_system_role,
)
from ape.core.tools import reads_as_calls

_MOST_ADAPTATIONS = 16
_LEAST_ROOM = 256


class Caller:
    def __init__(
        self,
        spec: str,
        options: RemoteOptions,
        dialect: Dialect,
        sender: Sender,
        note: Callable[[str], None],
    ) -> None:
        self.name, self._model, self._options = spec, spec.partition(":")[2], options
        self._dialect, self._sender, self._note = dialect, sender, note
        self.accepted_fields: set[str] = set()

    def write(
        self,
        request: GenerateRequest | InfillRequest,
        group: Group | None,
        cancelled: threading.Event,
    ) -> Generation | Failure:
        dialect, less_room = self._dialect, None
        for _ in range(_MOST_ADAPTATIONS):
            room = dialect.reasoning_room if less_room is None else less_room
            payload = plain = self.payload(request, room)
            if dialect.marks_prefixes and plain.is_chat:
                payload = plain.cached_up_to(group)
            try:
                completion, usage = self._send(payload, cancelled)
            except Fault as fault:
                if fault.cause is Cause.FILTERED:
                    return Generation("", "refusal", Usage(calls=1))
                if fault.cause is Cause.TOO_LONG and room > _LEAST_ROOM:
                    less_room = room // 2  # The room is APE's doing, and not the prompt's.
                elif not dialect.adapt(fault, payload, request):
                    return self._give_up(fault, payload, cancelled)
                continue
            if less_room and usage.input_tokens + request.max_tokens < less_room:
                dialect.notice_small_context(less_room)
            if failure := cut_prompt(completion, sent_text(request)):
                return failure
            begun = begun_reply(request.prompt) if isinstance(request, GenerateRequest) else ""
            begun *= payload.is_chat
            repeats = dialect.lessons.repeats_begun_replies and payload.route != "messages"
            reply = read_generation(completion, usage, request.stop, begun, repeats=repeats)
            if request.tools and not has_calls(completion) and reads_as_calls(reply.text):
                reply = replace(reply, text=f"Text, and no call: {reply.text}")
            if reply.finish_reason == "refusal" or not shows_reasoning(completion, begun):
                return reply
            dialect.notice_reasoning()
            is_lacking = reply.finish_reason == "length" or not reply.text
            if is_lacking and self.payload(request, less_room) != plain:
                continue  # It was sent before the model was known to reason, with no room for it.
            return reply if reply.text else Generation("", "thinking", usage)
        return Failure("the server rejected every form of the request")

    def score(
        self, request: ScoreRequest, _: Group | None, cancelled: threading.Event
    ) -> Likelihood | Failure:
        context, continuation = scored_texts(request)
        if not continuation:
            return Likelihood(0.0, 0)
        payload = self.payload(request)
        try:
            completion, usage = self._send(payload, cancelled)
        except Fault as fault:
            return self._give_up(fault, payload, cancelled)
        return read_likelihood(completion, usage, context, continuation)

    def payload(self, request: Request, room: int | None = None) -> Payload:
        if isinstance(request, ScoreRequest):
            payload = echo_payload("".join(scored_texts(request)))
        else:
            chat = isinstance(request, GenerateRequest) and self._options.api != "completions"
            no_system = chat and not self._dialect.lessons.has_system_role
            if no_system and isinstance(request, GenerateRequest):
                request = replace(request, prompt=without_system_role(as_chat(request.prompt)))
            payload = text_payload(
                request, self._dialect.fields(request, chat=chat, room=room), chat=chat
            )
        return payload.addressed(self._model, self._options.extra_body, self._dialect.route)

    def _send(self, payload: Payload, cancelled: threading.Event) -> tuple[Completion, Usage]:
        answer = self._sender.send(payload, cancelled)
        self.accepted_fields.update(payload.body)
        effort = payload.body.get("reasoning_effort")
        if effort != self._options.reasoning_effort and payload.is_chat:
            self._note(
                f"{self.name} runs with reasoning_effort={effort}; deploy the prompt likewise, "
                "or set model_options.reasoning_effort."
            )
        return answer

    def _give_up(self, fault: Fault, payload: Payload, cancelled: threading.Event) -> Failure:
        settings_work = payload.body.keys() <= self.accepted_fields
        prompt_at_fault = fault.cause in (Cause.TOO_LONG, Cause.FILTERED) or (
            fault.cause is Cause.REJECTED and settings_work
        )
        if not prompt_at_fault:
            self._sender.check_server(payload, cancelled)
        return Failure(str(fault), prompt_at_fault=prompt_at_fault)

    def ask(self, question: GenerateRequest | Payload) -> Completion | None:
        """None if the server refuses it."""
        cancelled = threading.Event()
        for _ in range(_MOST_ADAPTATIONS):
            if isinstance(question, Payload):
                payload = question.addressed(self._model, self._options.extra_body, "chat")
            else:
                payload = self.payload(question, room=0)
            try:
                return self._send(payload, cancelled)[0]
            except Fault as fault:
                if fault.passing:
                    self._sender.check_server(payload, cancelled)
                with suppress(InputError):  # It blames what is being tried.
                    if not isinstance(question, Payload) and self._dialect.adapt(
                        fault, payload, question
                    ):
                        continue
                break
        return None


def sent_text(request: Request) -> str:
    return request.prefix if isinstance(request, InfillRequest) else as_text(request.prompt)
