"""Getting one request through: every attempt is throttled, charged to the ledger, and retried."""

import threading
import time
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from ape.backends.ledger import Ledger
from ape.backends.remote.dispatch import Cancelled
from ape.backends.remote.endpoint import Endpoint
from ape.backends.remote.faults import Cause, Fault
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.payloads import Payload
from ape.backends.remote.prices import Tariff
from ape.backends.remote.throttle import Patience, Throttle
from ape.backends.remote.wire import Completion, TokenDetails
from ape.core.errors import InputError, RunError
from ape.core.replies import NO_USAGE, Usage

_RESUME = "Replies so far are kept, so the same command goes on from here."
_LONGEST_WAIT_SECONDS = 120
_CHECK_ATTEMPTS = 4


class OverBudget(Exception):
    """A cap has no room for the next attempt."""


class Sender:
    """A reply's spend counts as wasted until the caller redeems it, having stored the reply."""

    def __init__(
        self,
        name: str,
        options: RemoteOptions,
        endpoint: Endpoint,
        tariff: Tariff | None,
        ledger: Ledger,
        note: Callable[[str], None],
    ) -> None:
        self._name, self._options, self._endpoint = name, options, endpoint
        self._tariff, self._ledger, self._note = tariff, ledger, note
        self.throttle = Throttle(options.concurrency)
        self._patience = Patience(options.timeout)
        self._extra_input = self._extra_output = 0
        self._reached = False
        self._last_success = float("-inf")
        self._checking = threading.Lock()

    def send(
        self, payload: Payload, cancelled: threading.Event, attempts: int | None = None
    ) -> tuple[Completion, Usage]:
        """Raises `OverBudget`, the last `Fault`, or an `ApeError` if every request is doomed."""
        stalls = 0

        def attempt() -> tuple[Completion, Usage]:
            nonlocal stalls
            try:
                return self._attempt(payload, stalls, cancelled)
            except Fault as fault:
                stalls += fault.cause is Cause.STALLED
                self._raise_if_doomed(fault)
                raise

        def gives_up(state: RetryCallState) -> bool:
            fault = _fault(state)
            # APE's other requests may have caused this limit, and the throttle is yet to settle.
            crowded_out = fault.cause is Cause.RATE_LIMIT and fault.had_company
            return state.attempt_number >= (attempts or self._options.attempts) and not crowded_out

        def sleep(seconds: float) -> None:
            cancelled.wait(seconds)

        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Fault) and error.passing),
            stop=gives_up,
            wait=self._wait,
            before_sleep=self._raise_if_never_reached,
            sleep=sleep,
            reraise=True,
        )
        return retrying(attempt)

    def worst_case(self, payload: Payload) -> Usage:
        most = payload.most_input + self._extra_input, payload.most_output + self._extra_output
        return Usage(1, *most, self._tariff.most(*most) if self._tariff else None)

    def check_server(self, payload: Payload, cancelled: threading.Event) -> None:
        """After `payload` failed for good, raise unless the server answers a trivial prompt.

        This tells one bad request, which is counted and left out, from an outage or a bad
        setting, which would otherwise turn a whole run into failed requests.
        """
        failed = time.monotonic()
        with self._checking:
            if self._last_success > failed:
                return
            try:
                self.send(payload.trivial(), cancelled, _CHECK_ATTEMPTS)
            except OverBudget:
                return
            except Fault as fault:
                if fault.passing:
                    raise RunError(
                        f"{self._endpoint.url} keeps failing ({fault}). {_RESUME}"
                    ) from None
                url = self._endpoint.url
                lacks = not (self._endpoint.access.provider or url.endswith("/v1"))
                raise InputError(
                    f"{url} rejects every request to {self._name} ({fault}). Check the model's "
                    f"name and options{', and whether the base URL lacks /v1' * lacks}."
                ) from None

    def _attempt(
        self, payload: Payload, stalls: int, cancelled: threading.Event
    ) -> tuple[Completion, Usage]:
        worst = self.worst_case(payload)
        with self.throttle.slot():
            hold = self._ledger.reserve(worst)
            if hold is None:
                raise OverBudget
            charge = NO_USAGE
            try:
                if cancelled.is_set():
                    raise Cancelled
                charge, started = worst, time.monotonic()
                timeout = self._patience.timeout(
                    payload.most_output, stalls, self.throttle.limit - 1
                )
                completion = self._endpoint.post(payload, timeout)
                charge = self._usage(completion, payload, worst)
                self._reached, self._last_success = True, time.monotonic()
                self._patience.record(payload.most_output, self._last_success - started)
                return completion, charge
            except Fault as fault:
                if fault.cause is Cause.UNREACHABLE:
                    charge = NO_USAGE
                else:
                    self._reached = True
                    charge = worst if fault.maybe_billed else Usage(calls=1)
                raise
            finally:
                self._ledger.settle(hold, charge, wasted=True)

    def _usage(self, completion: Completion, payload: Payload, worst: Usage) -> Usage:
        counts = completion.counts
        if counts.prompt_tokens is None or counts.completion_tokens is None:
            self._note(f"{self._name} reports no usage, so each call is charged its worst case.")
            return worst
        read, written = counts.prompt_tokens, counts.output_tokens
        if read > worst.input_tokens or written > worst.output_tokens:
            self._extra_input = max(self._extra_input, 2 * (read - payload.most_input))
            self._extra_output = max(self._extra_output, 2 * (written - payload.most_output))
            self._note(
                f"{self._name} bills more tokens than its requests allow, so later ones reserve "
                "more. Such a server can pass a cap on tokens or dollars by its excess."
            )
        if self._tariff is None:
            return Usage(1, read, written, None)
        cache = counts.prompt_tokens_details or TokenDetails()
        return self._tariff.usage(
            read, written, cache.cached_tokens or 0, cache.cache_write_tokens or 0
        )

    def _wait(self, state: RetryCallState) -> float:
        fault, backoff = _fault(state), self._options.backoff
        # A rate limit that names no time is mostly per minute, so the waits must add up to one.
        patient = fault.cause is Cause.RATE_LIMIT and fault.retry_after is None
        jitter = wait_random_exponential(backoff, max=backoff * (256 if patient else 32))
        return (fault.retry_after or 0.0) + jitter(state)

    def _raise_if_never_reached(self, state: RetryCallState) -> None:
        if not self._reached and state.attempt_number >= _CHECK_ATTEMPTS:
            raise RunError(
                f"Cannot reach {self._endpoint.url} ({_fault(state)}). Start the server, or "
                "correct its address in the environment or in model_options.base_url."
            ) from None

    def _raise_if_doomed(self, fault: Fault) -> None:
        url = self._endpoint.url
        if fault.cause is Cause.BAD_KEY:
            raise InputError(
                f"{url} refused the API key ({fault}). {self._endpoint.access.key_advice}"
            ) from None
        if fault.cause is Cause.NO_MODEL:
            raise InputError(
                f"{url} does not serve {self._name} ({fault}). Name a model that it lists."
            ) from None
        if fault.cause is Cause.NO_QUOTA:
            raise RunError(
                f"The quota at {url} is used up ({fault}). Add credit. {_RESUME}"
            ) from None
        if fault.passing and (fault.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            raise RunError(
                f"{url} asks for a pause of {fault.retry_after:,.0f} s ({fault}). {_RESUME}"
            ) from None


def _fault(state: RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)  # Nothing else is retried.
    return fault
