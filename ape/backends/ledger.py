"""One account of a run's spend, which no attempt can push past its caps."""

import json
import math
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from ape.core.amounts import NOTHING, Amount
from ape.core.errors import InputError
from ape.core.options import Options
from ape.core.replies import NO_USAGE, Failure, Usage, field_values
from ape.core.requests import PromptText, as_messages

OVER_BUDGET = Failure("the budget has no room for this request", over_budget=True)

_VERSION = 1
_RECORD_BYTES = 512
_TEMPLATE_TOKENS = 96
_TOKENS_PER_MESSAGE = 8
_MARGIN = 0.05
"""The share of a cap that is never planned for. It absorbs retries, probes and kills."""
_LEAST_MARGIN_CALLS, _MOST_MARGIN = 25, 0.12


class BudgetOptions(Options):
    """Hard caps over all models of a run."""

    usd: float | None = Field(default=None, gt=0)
    """US dollars. Unset, a run on a priced model is capped at $2."""
    calls: int | None = Field(default=None, gt=0)
    """Requests sent, retries included."""
    tokens: int | None = Field(default=None, gt=0)
    """Input and output tokens together."""

    @property
    def amount(self) -> Amount:
        return Amount(self.calls or math.inf, self.tokens or math.inf, self.usd or math.inf)

    @property
    def is_set(self) -> bool:
        return bool(self.calls or self.tokens or self.usd)

    def admit(self, total: Usage) -> bool:
        return (
            (self.calls is None or total.calls <= self.calls)
            and (self.tokens is None or total.tokens <= self.tokens)
            and (self.usd is None or (total.cost_usd or 0.0) <= self.usd)
        )


def most_prompt_tokens(prompt: PromptText) -> int:
    """An upper bound: a token holds at least a byte, and a chat template adds a header."""
    return _TEMPLATE_TOKENS + sum(
        len(message["content"].encode(errors="replace")) + _TOKENS_PER_MESSAGE
        for message in as_messages(prompt)
    )


@dataclass(eq=False, slots=True)
class Hold:
    """Room set aside for one attempt."""

    worst: Usage
    billable: bool


class Ledger:
    """Reserves the worst case before each attempt, and settles it afterwards. Thread-safe.

    With a `path`, every change is written before it takes effect, and a later ledger on that
    path goes on from there, charging in full whatever was in flight.
    """

    def __init__(self, caps: BudgetOptions | None = None, path: Path | None = None) -> None:
        self.caps = self.given_caps = caps or BudgetOptions()
        """`caps` may gain a default one."""
        # Costs here sum the known prices, so a cap still guards them beside an unpriced model.
        self._spent = self._wasted = self._held = self._held_billable = NO_USAGE
        self._unpriced = False
        self.used = NO_USAGE
        """What the replies so far cost when they were new. A search steers by this and not by
        `spent`, so that it takes the same path when it is resumed from the cache."""
        self._holds: set[Hold] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._file: BinaryIO | None = None
        if path is not None:
            path.touch()
            self._load(path)
            self._file = path.open("r+b", buffering=0)
            self._save()

    @property
    def spent(self) -> Usage:
        """All that was paid, over every start of the run."""
        return replace(self._spent, cost_usd=None) if self._unpriced else self._spent

    @property
    def wasted(self) -> Usage:
        """The part of `spent` that gave no reply: failed attempts, probes and lost requests."""
        return self._wasted

    @property
    def useful(self) -> Usage:
        """The rest of `spent`."""
        return self._spent + self._wasted * -1

    @property
    def is_capped(self) -> bool:
        return self.caps.is_set

    def use(self, usage: Usage) -> None:
        self.used += _known(usage)

    def room(self, kept: Amount = NOTHING, *, after_waste: bool = False) -> Amount:
        """What may still be planned for, if `kept` is set aside.

        Waste differs from start to start, so only a check of the very next step should count it.
        """
        caps, used = self.caps.amount, Amount.of(self.used)
        least_calls = min(_LEAST_MARGIN_CALLS, _MOST_MARGIN * caps.calls)
        margin = Amount(*(_MARGIN * cap if cap < math.inf else 0 for cap in caps.units))
        margin = margin.at_least(Amount(least_calls))
        if after_waste:
            wasted = Amount.of(self._wasted)
            # What is set aside will meet faults too, at about the rate so far.
            parts = zip(wasted.units, used.units, kept.units, strict=True)
            ahead = (later * min(lost / (useful or 1), 1) for lost, useful, later in parts)
            margin = margin.at_least(wasted + Amount(*ahead))
        return caps - used - kept - margin

    def has_room(self, usage: Usage) -> bool:
        return self.caps.admit(self._spent + self._held + _known(usage))

    def reserve(self, worst: Usage, *, wait: bool = True, billable: bool = True) -> Hold | None:
        """Set `worst` aside, or give None if a cap has no room for it.

        If `wait`, attempts in flight may settle first, since they mostly cost less than they
        hold. Work that is not `billable` costs nothing if it is interrupted.
        """
        hold = Hold(_known(worst), billable)
        with self._changed:
            while not self._closed and self.caps.admit(self._spent + hold.worst):
                if self.has_room(hold.worst):
                    self._unpriced |= worst.cost_usd is None
                    self._holds.add(hold)
                    self._held += hold.worst
                    if billable:
                        self._held_billable += hold.worst
                        self._save()
                    return hold
                if not wait:
                    break
                self._changed.wait()
        return None

    def settle(self, hold: Hold, actual: Usage, *, wasted: bool = False) -> None:
        """Replace a hold by what the attempt cost. A hold settles once; repeats are ignored."""
        with self._changed:
            if hold not in self._holds:
                return
            self._holds.remove(hold)
            released = hold.worst * -1
            self._held += released
            if hold.billable:
                self._held_billable += released
            if not self._holds:  # Rounding must not leave a sliver held for ever.
                self._held = self._held_billable = NO_USAGE
            self._unpriced |= actual.cost_usd is None
            self._spent += _known(actual)
            if wasted:
                self._wasted += _known(actual)
            self._save()
            self._changed.notify_all()

    def forfeit(self, hold: Hold) -> None:
        """Settle an attempt whose outcome is unknown: it may have cost its worst case."""
        self.settle(hold, hold.worst if hold.billable else NO_USAGE, wasted=True)

    def redeem(self, usage: Usage) -> None:
        """Take spend out of `wasted`, now that its reply is safely stored."""
        with self._changed:
            rest = self._wasted + _known(usage) * -1
            self._wasted = rest if rest.tokens else Usage(rest.calls)  # No rounding residue.
            self._save()

    def write_off(self) -> None:
        """Count all spend so far as wasted, because its replies were not kept."""
        with self._changed:
            self._wasted = self._spent
            self._save()

    def close(self) -> None:
        """Forfeit what is still in flight, and refuse all further attempts."""
        with self._changed:
            self._closed = True
            for hold in list(self._holds):
                self.forfeit(hold)
            if self._file is not None:
                self._file.close()
                self._file = None

    def _save(self) -> None:
        if self._file is None:
            return
        record = {
            "version": _VERSION,
            "spent": field_values(self._spent),
            "wasted": field_values(self._wasted),
            "in_flight": field_values(self._held_billable),
            "unpriced": self._unpriced,
        }
        # One write of one disk sector, in place: a kill leaves the old record or the new one.
        self._file.seek(0)
        self._file.write(json.dumps(record, separators=(",", ":")).ljust(_RECORD_BYTES).encode())

    def _load(self, path: Path) -> None:
        if not path.stat().st_size:
            return
        try:
            record = json.loads(path.read_bytes())
            if record["version"] != _VERSION:
                raise ValueError("another version")
            lost = Usage(**record["in_flight"])
            self._spent = Usage(**record["spent"]) + lost
            self._wasted = Usage(**record["wasted"]) + lost
            self._unpriced = record["unpriced"]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is damaged or from another version of APE, so the run's spend is "
                "unknown. Delete that file to go on with a fresh budget."
            ) from None


def _known(usage: Usage) -> Usage:
    return replace(usage, cost_usd=0.0) if usage.cost_usd is None else usage
