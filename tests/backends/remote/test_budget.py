import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ape.backends.ledger import BudgetOptions, Ledger
from ape.backends.loading import load_backend
from ape.backends.metering import RunServices
from ape.backends.remote.families import family_of
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.prices import find_tariff
from ape.core.errors import RunError
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest
from tests.backends.remote.searching import MODELS
from tests.backends.remote.server import Action, Server, chat, faulty, in_turn

PRICE = {"input": 100, "output": 400}


def requests(count, padding=""):
    prompts = (f"Write it backwards exactly.{padding}\nInput: w{n}" for n in range(count))
    return [GenerateRequest(prompt, max_tokens=8) for prompt in prompts]


@settings(max_examples=40)
@given(
    caps=st.builds(
        BudgetOptions,
        calls=st.none() | st.integers(1, 40),
        tokens=st.none() | st.integers(1, 3000),
        usd=st.none() | st.floats(0.001, 0.3),
    ),
    concurrency=st.integers(1, 32),
    rate=st.floats(0, 0.6),
    seed=st.integers(0, 999),
    padding=st.sampled_from(["", "冷" * 40, " word" * 30]),
    spec=st.sampled_from(["openai:small", *MODELS]),
)
def test_the_servers_own_count_never_passes_a_cap(caps, concurrency, rate, seed, padding, spec):
    ledger = Ledger(caps)
    with Server(faulty(rate, seed), latency=0.002) as server:
        options = {"concurrency": concurrency, "price": PRICE, "backoff": 0, "timeout": 0.05}
        for model in ("openai:proposer", spec):
            backend = load_backend(model, base_url=server.url, reasoning_tokens=16, **options)
            try:
                backend.metered(RunServices(ledger)).generate(requests(15, padding))
            except RunError as outage:
                assert "keeps failing" in str(outage)
    ledger.close()
    tokens = server.input_tokens + server.output_tokens
    usd = (server.input_tokens * PRICE["input"] + server.output_tokens * PRICE["output"]) / 1e6
    assert server.calls <= ledger.spent.calls <= (caps.calls or 10**9)
    assert tokens <= ledger.spent.tokens <= (caps.tokens or 10**9)
    assert usd - 1e-9 <= ledger.spent.cost_usd <= (caps.usd or 10**9)


def test_a_request_waits_for_room_rather_than_being_refused(server, connect, ledger):
    ledger.caps = BudgetOptions(tokens=900)  # Five worst cases, but all thirty real ones.
    replies = connect().generate(requests(30))
    assert all(isinstance(reply, Generation) for reply in replies)
    assert ledger.spent.tokens == server.input_tokens + server.output_tokens
    assert ledger.wasted.calls == 0


def test_requests_past_the_cap_are_marked_and_not_sent(server, connect, ledger):
    ledger.caps = BudgetOptions(calls=7)
    refused = [r for r in connect().generate(requests(20)) if isinstance(r, Failure)]
    assert server.calls == 7
    assert [failure.over_budget for failure in refused] == [True] * 13


def test_cached_and_cache_written_tokens_have_their_own_prices(server, connect):
    details = {"cached_tokens": 600, "cache_write_tokens": 200}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
    server.script = in_turn(chat("x", usage=usage))
    [reply] = connect("gpt-6-luna").generate(requests(1, "x" * 1000))
    assert reply.usage.cost_usd == pytest.approx((200 * 0.1 + 600 * 0.01 + 200 * 0.125 + 5) / 1e6)


def test_the_worst_case_allows_for_the_dearer_cache_write():
    tariff = find_tariff(
        "gpt-6-luna",
        family_of("gpt-6-luna", is_native_claude=False),
        "http://127.0.0.1:1/v1",
        RemoteOptions(),
    )
    assert tariff.most(1000, 0) == pytest.approx(1.25 * tariff.cost(1000, 0))


@pytest.mark.parametrize("model", ["gpt-oss-120b", "openai/gpt-oss-20b", "llama-3.1-8b", "smol"])
def test_a_model_that_can_be_self_hosted_has_no_price_at_an_unknown_address(connect, model):
    assert connect(model).cost_usd(1000, 1000) is None
    assert connect(model, price=PRICE).cost_usd(1000, 1000) == pytest.approx(0.5)


def test_a_reply_without_usage_is_charged_its_worst_case(server, connect, ledger, notes):
    server.script = in_turn(Action(body={"choices": [{"message": {"content": "x"}}]}))
    [reply] = connect().generate(requests(1))
    assert reply.usage.output_tokens == ledger.spent.output_tokens == 8
    assert "reports no usage" in notes[0]


def test_a_hidden_system_prompt_raises_later_reservations(server, connect, ledger, notes):
    ledger.caps = BudgetOptions(tokens=2200)
    server.script = lambda body: chat("x", usage={"prompt_tokens": 500})
    connect().generate(requests(20))
    assert 0 < ledger.spent.tokens <= 2200
    assert "bills more tokens" in notes[0]


def test_a_batch_that_a_cap_cuts_short_keeps_its_pairs(server, connect, ledger):
    ledger.caps = BudgetOptions(calls=6)
    pairs = [GenerateRequest(f"{side}\nInput: {n}") for n in range(8) for side in "AB"]
    replies = connect(concurrency=1).generate(pairs)
    assert [isinstance(reply, Generation) for reply in replies] == [True] * 6 + [False] * 10
