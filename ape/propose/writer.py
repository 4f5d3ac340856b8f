"""Having the proposing model write instructions: its requests, and what its replies are worth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ape.backends.base import Backend
from ape.backends.ledger import Ledger
from ape.core.amounts import Amount
from ape.core.events import OnEvent, Progress, ignore_event
from ape.core.examples import Example
from ape.core.keeping import MARKER
from ape.core.prompts import Prompt
from ape.core.replies import Failure, Generation, total_usage
from ape.core.requests import GenerateRequest, InfillRequest, Message
from ape.core.seeds import derive_seed
from ape.core.templates import fill, slots
from ape.core.text import counted, split_sentences
from ape.core.user_prompts import Columns, as_written
from ape.propose.base import Proposal
from ape.propose.cleaning import (
    before_the_story,
    clean_proposal,
    duplicate_key,
    variables_in,
    without_wrapping,
)
from ape.propose.meta_prompts import Wording
from ape.propose.options import ProposeOptions
from ape.table import check_for_outage

_ASK_FOR_INSTRUCTION = (
    "Reply with the instruction only, worded as an order to someone who will see just one new "
    "input and must answer in the same form."
)
_BEGUN_TOKENS, _FREE_TOKENS, _EDITS_TOKENS = 48, 400, 1200
_GAP = "\0gap\0"
_MOST_OF_THE_BUDGET = 0.3


@dataclass(frozen=True)
class Brief:
    """One sample to draw from the proposer."""

    wording: Wording
    values: Mapping[str, str]
    """For the template's slots. If {instruction} is left without a value, it is the gap."""
    shown: Sequence[Example]
    origin: str
    stream: str = ""
    """Names the sample's random stream within the search."""
    variables: frozenset[str] = frozenset()
    """Those that the new instruction has to keep."""
    ask: str = _ASK_FOR_INSTRUCTION
    """Ends the request if the reply is not begun."""
    is_edit: bool = False
    """Its template says all that is needed, and its reply may hold several edits."""

    def sample(self, stream: str) -> Brief:
        return replace(self, stream=stream)

    @property
    def has_gap(self) -> bool:
        return "instruction" in slots(self.wording.template) and "instruction" not in self.values


@dataclass(frozen=True)
class FirstSentence:
    """The stop rule of a one-sentence proposal."""

    def settled(self, text: str) -> bool:
        # A full stop at the very end may yet turn out to be part of "e.g." or "3.14".
        return bool(split_sentences(f"{text}x")[0])


@dataclass
class Writer:
    backend: Backend
    options: ProposeOptions
    seed: int = 0
    description: str = ""
    labels: Sequence[str] = ()
    """These and the description go before every meta-prompt."""
    columns: Columns = field(default_factory=Columns)
    context: str = ""
    """The user's prompt, for requests that would not show it."""
    blank: Prompt = field(default_factory=lambda: Prompt(""))
    """What each instruction is put into."""
    ledger: Ledger = field(default_factory=Ledger)
    on_event: OnEvent = ignore_event

    def __post_init__(self) -> None:
        self._labels = self.labels if self.options.list_labels else ()
        known = f"The output is always one of: {', '.join(self.labels)}." if self._labels else ""
        self._about = "\n".join(filter(None, (self.description, self.context, known)))
        # A model that is paid for can do more than finish a sentence.
        self._begins_replies = not self.backend.cost_usd(1000, 1000) and self.backend.supports(
            "prefill"
        )
        self.max_tokens = self.options.max_tokens or (
            _BEGUN_TOKENS if self._begins_replies else _FREE_TOKENS
        )
        # What a model adds to a sentence that was begun for it is mostly commentary.
        self.one_sentence = self._begins_replies and self.options.max_tokens is None
        self._seen: set[str] = set()
        self.cost: Amount | None = None
        """Of a proposal in the latest batch."""
        self.rejection = ""
        """Why the server turned down a request of the latest batch, if it did."""
        self.ran_out = False
        """Whether the budget kept a request of the latest batch from being sent."""

    def remember(self, instruction: str) -> bool:
        """Whether the instruction is new. It will not be proposed again."""
        key = duplicate_key(instruction)
        is_new = bool(key) and key not in self._seen
        self._seen.add(key)
        return is_new

    def write(self, name: str, briefs: Sequence[Brief]) -> list[Proposal]:
        """The instructions that are usable and new."""
        return self.collect(name, briefs, self._proposals)

    def _proposals(self, brief: Brief, reply: Generation) -> list[Proposal]:
        text = self.read(brief, reply)
        if not text or MARKER.search(text):
            return []
        placed = self.columns.placed(text)
        if not brief.variables <= placed == variables_in(text, self.columns):
            return []
        prompt = replace(self.blank, instruction=text)
        if placed:
            prompt = as_written(text, self.columns, self.blank.layout)
        return [Proposal(prompt, brief.origin)] if self.remember(text) else []

    def collect[FoundT](
        self, name: str, briefs: Sequence[Brief], read: Callable[[Brief, Generation], list[FoundT]]
    ) -> list[FoundT]:
        """Send as many of the briefs as the budget allows, and gather what is read from each."""
        briefs = [brief for brief in briefs if self.fits(brief)]
        title = f"{name}: {counted(len(briefs), 'proposal')}"
        progress = Progress(self.on_event, title, len(briefs))
        # A model that reasons can cost a hundred times the guess, so one request shows the price.
        replies = self._ask(briefs[: self.ledger.is_capped and not self.cost], progress)
        fit = self.ledger.room().holds(self.cost or Amount()) * _MOST_OF_THE_BUDGET
        replies += self._ask(briefs[len(replies) : int(min(len(briefs), 1 + fit))], progress)
        check_for_outage(replies)
        failures = [reply for reply in replies if isinstance(reply, Failure)]
        self.rejection = next((f.reason for f in failures if f.prompt_at_fault), "")
        self.ran_out = len(replies) < len(briefs) or any(f.over_budget for f in failures)
        answered = zip(briefs, replies, strict=False)
        fresh = [one for b, r in answered if isinstance(r, Generation) for one in read(b, r)]
        progress.end(usable=len(fresh))
        return fresh

    def _ask(self, briefs: Sequence[Brief], progress: Progress) -> list[Generation | Failure]:
        gaps = [self._infill_request(brief) for brief in briefs if brief.has_gap]
        prompts = [self._generate_request(brief) for brief in briefs if not brief.has_gap]
        filled = iter(self.backend.infill(gaps, progress.advance) if gaps else ())
        completed = iter(self.backend.generate(prompts, progress.advance) if prompts else ())
        replies = [next(filled if brief.has_gap else completed) for brief in briefs]
        if usages := [reply.usage for reply in replies if isinstance(reply, Generation)]:
            self.cost = Amount.of(total_usage(usages)) * (1 / len(usages))
        return replies

    def read(self, brief: Brief, reply: Generation) -> str | None:
        """The instruction in the reply."""
        lead = brief.wording.lead if brief.has_gap or self._begins(brief) else ""
        text = self.whole_text(brief, reply)
        if brief.has_gap:
            text = before_the_story(without_wrapping(text), brief.wording.story, brief.shown)
        instruction = clean_proposal(text, shown=brief.shown, lead=lead)
        # The list helps where labels are arbitrary and distracts where they are not, so both race.
        lists_labels = not brief.is_edit and derive_seed(brief.origin, brief.stream) % 3 > 0
        return self.with_labels(instruction) if instruction and lists_labels else instruction

    def whole_text(self, brief: Brief, reply: Generation) -> str:
        """Nothing of a reply that was cut off, since it may lack a rule."""
        text, is_whole = reply.text, reply.finish_reason not in ("length", "refusal", "thinking")
        if self.one_sentence and (sentences := split_sentences(text)[0]):
            text, is_whole = sentences[0], True
        if self._begins(brief) and brief.wording.reply_start.endswith('"') and text.count('"') % 2:
            text, is_whole = text.rpartition('"')[0], True  # The begun quotation ends here.
        return text if is_whole else ""

    def with_labels(self, instruction: str) -> str:
        """The target sees no examples, so only the instruction can tell it the labels."""
        named = f" {duplicate_key(instruction)} "
        if all(f" {duplicate_key(label)} " in named for label in self._labels):
            return instruction
        stop = "." if instruction[-1].isalnum() else ""
        return f"{instruction}{stop} Answer with one of: {', '.join(self._labels)}."

    def _begins(self, brief: Brief) -> bool:
        return self.one_sentence if brief.is_edit else self._begins_replies

    def count_tokens(self, brief: Brief) -> int:
        return self.backend.count_tokens(self._generate_request(brief).prompt)

    def fits(self, brief: Brief) -> bool:
        limit = self.backend.context_tokens
        # A gap that is asked for through a prompt brings a few more words with it.
        reply = self._room(brief) + (64 if brief.has_gap else 0)
        return limit is None or self.count_tokens(brief) + reply <= limit

    def _text(self, brief: Brief) -> str:
        text = fill(brief.wording.template, {"instruction": _GAP, **brief.values})
        about = self.description if brief.is_edit else self._about
        return f"{about}\n\n{text}" if about else text

    def _room(self, brief: Brief) -> int:
        is_free = brief.is_edit and not self.one_sentence
        return self.options.max_tokens or (_EDITS_TOKENS if is_free else self.max_tokens)

    def _generate_request(self, brief: Brief) -> GenerateRequest:
        text, start = self._text(brief), brief.wording.reply_start
        if not self._begins(brief):
            chat = [Message("user", f"{text}\n\n{brief.ask}")]
        else:
            chat = [Message("user", text), Message("assistant", start.rstrip() or "Instruction:")]
        rule = FirstSentence() if self.one_sentence else None
        return GenerateRequest(tuple(chat), stop_rule=rule, **self._decoding(brief))

    def _infill_request(self, brief: Brief) -> InfillRequest:
        prefix, _, suffix = self._text(brief).partition(_GAP)
        # After a colon a chat model often starts a new line, so a line break cannot end the gap.
        unstopped: dict[str, Any] = {"stop": ()} if prefix.rstrip().endswith(":") else {}
        return InfillRequest(prefix, suffix, **self._decoding(brief) | unstopped)

    def _decoding(self, brief: Brief) -> dict[str, Any]:
        sampling = {"temperature": self.options.temperature, "top_p": self.options.top_p}
        return {
            **sampling,
            "optional": tuple(sorted(sampling.keys() - self.options.model_fields_set)),
            "max_tokens": self._room(brief),
            "stop": ("\n",) if self.one_sentence else (),
            "seed": derive_seed(self.seed, brief.origin, brief.stream),
        }
