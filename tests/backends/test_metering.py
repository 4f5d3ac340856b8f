import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.backends.base import Backend
from ape.backends.fake import FakeBackend
from ape.backends.function import FunctionBackend
from ape.backends.ledger import BudgetOptions, Ledger
from ape.backends.metering import RunServices, metered
from ape.core.errors import InputError
from ape.core.replies import NO_USAGE, Failure, Generation, Usage
from ape.core.requests import GenerateRequest, InfillRequest, ScoreRequest

REQUESTS = [GenerateRequest(f"Input: word {n}", max_tokens=8) for n in range(20)]


class Plain(Backend):
    """The least that a user writes: no usage, and no calling back."""

    def __init__(self, reply=lambda request: Generation("four")):
        self.reply, self.batches = reply, []

    def generate(self, requests, on_result=None):
        self.batches.append(len(requests))
        return [self.reply(request) for request in requests]


def meter(backend, **caps):
    ledger = Ledger(BudgetOptions(**caps))
    return metered(backend, RunServices(ledger)), ledger


def test_a_batch_stays_whole_and_missing_usage_is_filled_in():
    inner = Plain()
    backend, ledger = meter(inner, calls=20)
    seen = []
    replies = backend.generate(REQUESTS, lambda position, reply: seen.append(position))
    assert inner.batches == [20]
    assert seen == list(range(20))
    assert replies[0].usage == Usage(1, 4, 1, None)
    assert ledger.spent == Usage(20, 80, 20, None)


def test_a_batch_is_split_when_only_its_real_cost_fits():
    inner = Plain()
    backend, _ = meter(inner, tokens=1000)
    assert all(isinstance(reply, Generation) for reply in backend.generate(REQUESTS))
    assert 1 < len(inner.batches) < 6


@given(st.none() | st.integers(1, 70), st.none() | st.integers(1, 1500))
def test_no_kind_of_call_passes_a_cap(calls, tokens):
    backend, ledger = meter(FakeBackend(), calls=calls, tokens=tokens)
    replies = [
        *backend.score([ScoreRequest("Input: a", " b" * n) for n in range(1, 20)]),
        *backend.infill([InfillRequest("a " * n, "b", max_tokens=8) for n in range(20)]),
        *backend.generate(REQUESTS),
    ]
    paid = [reply.usage for reply in replies if not isinstance(reply, Failure)]
    assert all(reply.over_budget for reply in replies if isinstance(reply, Failure))
    assert len(paid) == ledger.spent.calls <= (calls or 99)
    assert sum(usage.tokens for usage in paid) == ledger.spent.tokens <= (tokens or 10**6)


@pytest.mark.parametrize(("price", "charged"), [(0.0, 0), (None, 20)])
def test_an_interrupted_batch_stays_charged_unless_the_model_is_free(price, charged):
    def interrupt(request):
        raise KeyboardInterrupt

    inner = Plain(interrupt)
    inner.cost_usd = lambda *_: price
    backend, ledger = meter(inner)
    with pytest.raises(KeyboardInterrupt):
        backend.generate(REQUESTS)
    assert ledger.spent.calls == ledger.wasted.calls == charged


def test_a_backend_that_returns_bare_text_is_told_what_to_return():
    with pytest.raises(InputError, match="Generation"):
        meter(Plain(lambda request: "text"))[0].generate(REQUESTS)


def test_a_function_is_a_model():
    backend, ledger = meter(FunctionBackend(str.upper), calls=2)
    chat = [{"role": "system", "content": "a"}, {"role": "user", "content": "b"}]
    replies = backend.generate([GenerateRequest(chat), GenerateRequest("x.y", stop=".")] * 2)
    assert [reply.text for reply in replies[:2]] == ["A\nB", "X"]
    assert all(reply.over_budget for reply in replies[2:])
    assert ledger.wasted == NO_USAGE


def test_a_function_that_raises_is_charged_for_that_call_alone():
    backend, ledger = meter(FunctionBackend(lambda prompt: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        backend.generate(REQUESTS)
    assert ledger.spent.calls == 1


def test_what_a_function_cannot_do_is_refused():
    with pytest.raises(InputError, match="token cap"):
        meter(FunctionBackend(str.upper), tokens=1000)
    with pytest.raises(InputError, match="returned a NoneType"):
        FunctionBackend(lambda prompt: None).generate(REQUESTS)
