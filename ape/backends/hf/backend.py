"""A local model behind the Backend interface."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ape.backends.base import Backend, Feature, OnResult
from ape.backends.hf.checkpoint import Checkpoint, quiet_transformers
from ape.backends.hf.codec import Codec
from ape.backends.hf.engine import Engine
from ape.backends.hf.hardware import choose_device, choose_dtype, has_fbgemm, int8_pays
from ape.backends.hf.jobs import GenerateJob, Job, ScoreJob, Shape
from ape.backends.hf.networks import PACKED_FAMILIES, can_fuse
from ape.backends.hf.options import HFOptions
from ape.backends.hf.packed import PackedEngine
from ape.backends.hf.padded import PaddedEngine
from ape.backends.hf.projections import Projector
from ape.core.errors import InputError
from ape.core.replies import Failure, Generation, Likelihood
from ape.core.requests import GenerateRequest, InfillRequest, PromptText, ScoreRequest
from ape.core.text import SURROGATE

_GAP_TOKEN = "<extra_id_0>"
_FORGOT_HOW_TO_INFILL = re.compile(r"flan|lm-adapt|\bm?t0|instruct", re.IGNORECASE)
"""Later training leaves these models their sentinel tokens, but they no longer use them."""
_CHUNK = 256
"""Requests tokenised at once: enough for every core, and little memory however many there are."""
_MOST_CHARACTERS_A_TOKEN = 64


class _TooLong(InputError):
    """A prompt does not fit the context."""


def _jobs_that_fit[RequestT](
    requests: Sequence[RequestT], make_jobs: Callable[[Sequence[RequestT]], list[Job]]
) -> Sequence[Job | Failure]:
    try:
        return make_jobs(requests)
    except _TooLong as error:
        if len(requests) == 1:
            return [Failure(str(error), prompt_at_fault=True)]
        return [job for request in requests for job in _jobs_that_fit([request], make_jobs)]


class HFBackend(Backend):
    """The weights load at the first request, so that a fully cached run never reads them."""

    def __init__(self, name: str, options: HFOptions | None = None) -> None:
        self.name = f"hf:{name}"
        self._options = options = options or HFOptions()
        self._device = choose_device(options.device)
        self._dtype = choose_dtype(options.dtype, self._device)
        self._checkpoint = checkpoint = Checkpoint(name, options.revision)
        self.context_tokens = checkpoint.context_tokens
        self._is_packed = checkpoint.config.model_type in PACKED_FAMILIES
        can_use_int8 = self._is_packed and has_fbgemm(self._device) and checkpoint.is_plain
        if options.int8 is True and not can_use_int8:
            raise InputError(
                "int8 needs an x86 CPU, and unquantised weights of a family that the prefix tree "
                f"serves. {self.name} is a {checkpoint.config.model_type} model on "
                f"{self._device}. Leave int8 unset."
            )
        width = getattr(checkpoint.config.get_text_config(), "hidden_size", 0)
        pays = options.int8 == "auto" and int8_pays(width)
        self._is_int8 = can_use_int8 and (options.int8 is True or pays)
        self._has_encoder = bool(checkpoint.config.is_encoder_decoder)
        vocabulary = checkpoint.tokenizer.get_added_vocab() if self._has_encoder else {}
        self._sentinels = {t: i for t, i in vocabulary.items() if t.startswith("<extra_id_")}
        wanted = options.native_infill
        if wanted is None:
            wanted = not _FORGOT_HOW_TO_INFILL.search(Path(name).name)
        self._fills_gaps = wanted and _GAP_TOKEN in self._sentinels
        if options.native_infill and not self._fills_gaps:
            raise InputError(f"{self.name} has no {_GAP_TOKEN} token. Leave native_infill unset.")
        self._codec = Codec(checkpoint.tokenizer, checkpoint.end_tokens, self._has_encoder)
        self._lock = threading.RLock()

    @cached_property
    def engine(self) -> Engine:
        """The loaded model. Its `tokens_run` counts real work, where usage counts as APIs bill."""
        options, checkpoint = self._options, self._checkpoint
        if not self._is_packed:
            return PaddedEngine(
                checkpoint.load_model(self._device, self._dtype), options.batch_tokens
            )
        model = checkpoint.load_to_repack(self._device, self._dtype, can_fuse(checkpoint.config))
        project = Projector(self._dtype, self._is_int8, checkpoint.is_plain)
        return PackedEngine(model, project, options.batch_tokens, options.memory_mb)

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> list[Generation | Failure]:
        return self._serve(requests, self._generate_jobs, on_result)

    def score(
        self, requests: Sequence[ScoreRequest], on_result: OnResult[Likelihood] | None = None
    ) -> list[Likelihood | Failure]:
        return self._serve(requests, self._score_jobs, on_result)

    def infill(
        self, requests: Sequence[InfillRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        if self._fills_gaps:
            return self._serve(requests, self._infill_jobs, on_result)
        return super().infill(requests, on_result)

    def supports(self, feature: Feature) -> bool:
        if feature == "raw_text":
            return not self._codec.has_template
        return self._fills_gaps if feature == "native_infill" else feature in ("score", "prefill")

    def identity(self) -> str:
        facts = (self._checkpoint.version, str(self._dtype), self._device.type, self._fills_gaps)
        # These count only where they are set, so that other models keep their cached replies.
        changes = self._codec.template.changes if self._codec.has_template else ()
        return json.dumps(("hf", *facts, *["int8"] * self._is_int8, *changes))

    def count_tokens(self, prompt: PromptText) -> int:
        with self._lock:
            return len(self._codec.encode([prompt], self.render([prompt]))[0])

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def _serve[RequestT](
        self,
        requests: Sequence[RequestT],
        make_jobs: Callable[[Sequence[RequestT]], list[Job]],
        on_result: Callable[[int, Any], None] | None,
    ) -> list[Any]:
        with self._lock, quiet_transformers():
            chunks = (requests[at : at + _CHUNK] for at in range(0, len(requests), _CHUNK))
            jobs = [job for chunk in chunks for job in _jobs_that_fit(chunk, make_jobs)]
            report = on_result or (lambda index, reply: None)
            pending = {}
            for index, job in enumerate(jobs):
                if isinstance(job, Failure):
                    report(index, job)
                elif job.reply is None:
                    pending[job] = index
                else:
                    report(index, job.reply)
            if pending:
                for job in self.engine.run(list(pending)):
                    report(pending[job], job.reply)
            return [job if isinstance(job, Failure) else job.reply for job in jobs]

    def _score_jobs(self, requests: Sequence[ScoreRequest]) -> list[Job]:
        prompts = [request.prompt for request in requests]
        continuations = [self._as_reply(r.prompt, r.continuation) for r in requests]
        texts = self.render(prompts)
        self._check_texts(continuations)
        if self._has_encoder:
            targets = self._codec.encode_plain([text.removeprefix(" ") for text in continuations])
            pairs = list(zip(self._codec.encode(prompts, texts), targets, strict=True))
        else:
            pairs = self._codec.encode_joined(prompts, texts, continuations)
        jobs: list[Job] = []
        for request, (prompt, continuation) in zip(requests, pairs, strict=True):
            start, source = self._place(prompt)
            self._require_fit(max(len(source), len(start) + len(continuation)))
            ends = self._turn_ends(request.prompt) if request.end_of_turn else ()
            jobs.append(ScoreJob(start, continuation, Shape.of(request), ends, source))
        return jobs

    def _generate_jobs(self, requests: Sequence[GenerateRequest]) -> list[Job]:
        prompts = [request.prompt for request in requests]
        texts = self.render(prompts)
        jobs: list[Job] = []
        ends, decode = self._checkpoint.end_tokens, self._codec.decode
        for request, text, prompt in zip(
            requests, texts, self._codec.encode(prompts, texts), strict=True
        ):
            start, source = self._place(prompt)
            room = self._room(request.max_tokens, start, source)
            # The padded engine cannot guess, so there the draft is all that saves steps.
            likely = (request.draft, *request.hints * self._is_packed)
            hints = [self._draft(request, text, one) for one in likely]
            draft = hints[0] if request.scores_draft or not self._is_packed else []
            if self.context_tokens and len(start) + len(draft) > self.context_tokens:
                draft = []
            rule = request.stop_rule
            jobs.append(GenerateJob(start, request, room, ends, decode, draft, rule, source, hints))
        return jobs

    def _infill_jobs(self, requests: Sequence[InfillRequest]) -> list[Job]:
        escape = self._codec.escape
        texts = self.render([escape(r.prefix) + _GAP_TOKEN + escape(r.suffix) for r in requests])
        start = [self._checkpoint.decoder_start, self._sentinels[_GAP_TOKEN]]
        ends = self._checkpoint.end_tokens.union(self._sentinels.values())
        jobs: list[Job] = []
        for request, source in zip(requests, self._codec.encode(texts, texts), strict=True):
            room = self._room(request.max_tokens, start, source)
            jobs.append(GenerateJob(start, request, room, ends, self._codec.decode, source=source))
        return jobs

    def _turn_ends(self, prompt: PromptText) -> tuple[int, ...]:
        """Raw text has no turns, so there the end of the line counts too."""
        if self._codec.is_raw(prompt):
            return self._line_ends
        if not self._checkpoint.end_tokens:
            raise InputError(f"{self.name} has no end token, so end_of_turn cannot be scored.")
        return tuple(self._checkpoint.end_tokens)

    @cached_property
    def _line_ends(self) -> tuple[int, ...]:
        return tuple(self._checkpoint.end_tokens | self._codec.line_breaks)

    def _draft(self, request: GenerateRequest, text: str, draft: str | None) -> list[int]:
        if not draft or SURROGATE.search(draft):
            return []
        draft = self._as_reply(request.prompt, draft)
        if self._has_encoder:
            return self._codec.encode_draft("", draft.removeprefix(" "))
        return self._codec.encode_draft(text, draft)

    def _as_reply(self, prompt: PromptText, text: str) -> str:
        return text if isinstance(prompt, str) else self._codec.escape(text)

    def _place(self, prompt: list[int]) -> tuple[list[int], list[int]]:
        """What the decoder starts from, and what the encoder reads."""
        return ([self._checkpoint.decoder_start], prompt) if self._has_encoder else (prompt, [])

    def render(self, prompts: Sequence[PromptText]) -> list[str]:
        """The text that the model reads for each prompt."""
        texts = self._codec.render(prompts)
        self._check_texts(texts)
        return texts

    def _check_texts(self, texts: Sequence[str]) -> None:
        """Spare the tokenizer what is not text, or is far too long by its characters alone."""
        if any(not text.isascii() and SURROGATE.search(text) for text in texts):
            raise InputError("A prompt holds half of a surrogate pair. Repair the text's encoding.")
        longest = max(map(len, texts), default=0)
        if self.context_tokens and longest > self.context_tokens * _MOST_CHARACTERS_A_TOKEN:
            raise self._too_long(f"{longest:,} characters")

    def _room(self, max_tokens: int, start: list[int], source: list[int]) -> int:
        """How many tokens may be written: a reply that reaches the context's end stops there."""
        self._require_fit(max(len(source), len(start) + 1))
        return (
            min(max_tokens, self.context_tokens - len(start)) if self.context_tokens else max_tokens
        )

    def _require_fit(self, tokens: int) -> None:
        if self.context_tokens and tokens > self.context_tokens:
            raise self._too_long(f"{tokens:,} tokens")

    def _too_long(self, size: str) -> _TooLong:
        return _TooLong(
            f"A prompt and its reply need {size}, but the context of {self.name} holds "
            f"{self.context_tokens:,} tokens. Shorten the input, use fewer demos, or choose a "
            "model with a longer context."
        )
