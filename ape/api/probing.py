"""`ape.probe`: how a model spreads its probability over a set of answers."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ape.api.models import Models, choose_models, describe_models
from ape.api.run import Model, open_run
from ape.backends.base import Backend
from ape.config.loading import ConfigSource, load_config
from ape.config.probe import ProbeConfig
from ape.core.errors import InputError, RunError
from ape.core.events import OnEvent, Progress, ignore_event
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest, Message, PromptText, ScoreRequest
from ape.core.seeds import derive_seed
from ape.results.probe import ProbeResult, ProbeRow, SampledDistribution
from ape.score.distributions import Distribution, chance_variation, describe, fit_p_value

DEFAULT_SAMPLES = 300
_BASE_PREFILL = "Answer:"
"""Without a cue, a base model goes on with the question instead of answering it."""
_NO_SPACE_AFTER = tuple("\n([{<\"'“‘`*$#")
_OTHER_REPLIES = 5


def probe(
    prompts: str | Sequence[str] | None = None,
    answers: str | Iterable[str | int] | None = None,
    *,
    model: Models | None = None,
    config: ConfigSource = None,
    on_event: OnEvent | None = None,
    **settings: Any,
) -> ProbeResult:
    """The probability that each answer is the whole reply, for every model and prompt.

    `answers` is a list, a range, or a string such as "1..30". `settings` are the keys of
    `ProbeConfig`, and win over `config`.
    """
    options = load_config(ProbeConfig, config, settings | {"prompts": prompts, "answers": answers})
    models = choose_models(model, options)
    with open_run("probe", options, describe_models(models), on_event=on_event) as run:
        backends = [run.backend(one, _in_full_precision(one, own)) for one, own in models]
        probes = [
            _Probe(backend, prompt, options, on_event or ignore_event)
            for backend in backends
            for prompt in options.prompts
        ]
        rows = tuple(one.run() for one in probes)
        lost = [failure for one in probes for failure in one.lost]
        notes = [f"{len(lost):,} samples are left out: {lost[0].reason}"] if lost else []
        result = ProbeResult(
            **_figures(rows[0]),
            status="budget_exhausted" if any(f.over_budget for f in lost) else "complete",
            rows=rows,
            usage=run.ledger.spent,
            notes=tuple(notes),
            folder=run.folder,
        )
        run.write_json("probe.json", result)
    return result


@dataclass
class _Probe:
    backend: Backend
    prompt: str
    config: ProbeConfig
    on_event: OnEvent
    lost: list[Failure] = field(default_factory=list)

    def __post_init__(self) -> None:
        config = self.config
        if config.prefill and not self.backend.supports("prefill"):
            raise InputError(f"{self.backend.name} cannot have its reply begun. Drop --prefill.")
        self._is_base = self.backend.supports("raw_text")
        prefill = config.prefill or (_BASE_PREFILL if self._is_base else "")
        # The space belongs to the answer's first token, so it moves there.
        self._prefill = prefill.rstrip(" ")
        self._space = "" if not self._prefill or prefill.endswith(_NO_SPACE_AFTER) else " "
        self._shaping = config.model_dump(
            include={"temperature", "top_p", "top_k"}, exclude_none=True
        )

    def run(self) -> ProbeRow:
        can_score = self.backend.supports("score")
        exact = self._score(self._shaping) if can_score else None
        unshaped = self._score({}) if exact and self._shaping else None
        sampled = self._sample(exact) if self.config.samples or not exact else None
        main = exact or sampled
        assert main is not None
        return ProbeRow(
            **_figures(main),
            prompt=self.prompt,
            model=self.backend.name,
            prefill=self._prefill,
            method="exact" if exact else "sampled",
            unshaped=unshaped,
            sampled=sampled,
        )

    @property
    def _chat(self) -> PromptText:
        turns = {"system": self.config.system, "user": self.prompt, "assistant": self._prefill}
        return tuple(Message(role, text) for role, text in turns.items() if text)

    def _score(self, shaping: Mapping[str, Any]) -> Distribution:
        answers, chat = self.config.answers, self._chat
        requests = [ScoreRequest(chat, self._space + a, True, **shaping) for a in answers]
        progress = Progress(self.on_event, f"Scoring on {self.backend.name}", len(requests))
        probabilities = {}
        for answer, reply in zip(
            answers, self.backend.score(requests, progress.advance), strict=True
        ):
            if isinstance(reply, Failure):
                raise RunError(f'The answer "{answer}" could not be scored: {reply.reason}')
            probabilities[answer] = math.exp(reply.logprob)
        progress.end()
        return describe(probabilities, self.config.target)

    def _sample(self, exact: Distribution | None) -> SampledDistribution:
        answers, replies = self.config.answers, self._draw()
        said = Counter(_as_said(reply, strict=exact is not None) for reply in replies)
        counts = [said.pop(answer, 0) for answer in answers]
        shares = {a: count / len(replies) for a, count in zip(answers, counts, strict=True)}
        p_value = None
        if exact:
            outside = max(1 - exact.mass, 0)
            p_value = fit_p_value([*exact.probabilities.values(), outside], [*counts, said.total()])
        uniform = dict.fromkeys(answers, 1 / len(answers))
        return SampledDistribution(
            **_figures(describe(shares, self.config.target)),
            n=len(replies),
            chance_tv=chance_variation(uniform, sum(counts)) if any(counts) else None,
            p_value=p_value,
            other_replies=dict(said.most_common(_OTHER_REPLIES)),
        )

    def _draw(self) -> list[Generation]:
        config, chat = self.config, self._chat
        # No token is shorter than a byte; two more leave room for a space and the end.
        room = max(len(answer.encode(errors="replace")) for answer in config.answers) + 2
        settings = {
            "temperature": 1.0,
            "optional": ("temperature",) if config.temperature is None else (),
            "max_tokens": config.max_tokens or room,
            "stop": ("\n",) if self._is_base else (),
            **self._shaping,
        }
        requests = [
            GenerateRequest(chat, seed=derive_seed(config.seed, "probe", index), **settings)
            for index in range(config.samples or DEFAULT_SAMPLES)
        ]
        progress = Progress(self.on_event, f"Sampling {self.backend.name}", len(requests))
        replies = self.backend.generate(requests, progress.advance)
        progress.end()
        self.lost = [reply for reply in replies if isinstance(reply, Failure)]
        if len(self.lost) == len(replies):
            raise RunError(f"{self.backend.name} gave no sample: {self.lost[0].reason}")
        return [reply for reply in replies if isinstance(reply, Generation)]


def _as_said(reply: Generation, *, strict: bool) -> str:
    """A check has to count the event that was scored, in which nothing follows the answer."""
    text = reply.text.lstrip(" ") if strict else reply.text.strip()
    # The start of a reply that was cut off is no answer, whatever it looks like.
    return f"{text}…" if reply.finish_reason == "length" else text


def _in_full_precision(model: Model, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Half precision moves single probabilities by several percent, which is not exact."""
    is_local = isinstance(model, str) and model.startswith("hf:")
    return {"dtype": "float32", **options} if is_local else options


def _figures(distribution: Distribution) -> dict[str, Any]:
    return {entry.name: getattr(distribution, entry.name) for entry in fields(Distribution)}
