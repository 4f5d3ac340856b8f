import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from ape.backends.loading import load_backend
from ape.backends.remote.faults import Cause, Fault, retry_after
from ape.backends.remote.throttle import Patience, Throttle
from ape.core.errors import InputError, RunError
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest
from tests.backends.remote.server import FAULTS, Action, chat, error, in_turn, prompt_of

KEY = "sk-test-0123456789abcdef"


def ask(*words):
    return [GenerateRequest(f"Write it backwards exactly.\nInput: {word}") for word in words]


def many(count):
    return ask(*(f"w{number:03}" for number in range(count)))


@pytest.mark.parametrize("kind", FAULTS)
def test_a_passing_fault_is_retried_and_stays_charged(server, connect, ledger, kind):
    server.script = in_turn(FAULTS[kind])
    [reply] = connect(timeout=0.5).generate(ask("abc"))
    assert reply.text == "cba"
    assert (server.calls, ledger.spent.calls, ledger.wasted.calls) == (2, 2, 1)
    assert (ledger.wasted.tokens == 0) == (kind == "rate_limit")
    assert ledger.spent.tokens >= server.input_tokens + server.output_tokens


@pytest.mark.parametrize(
    "body", [{"error": {"message": "upstream"}}, {"choices": []}, {"choices": [{}]}, [], b"\xff"]
)
def test_a_success_with_no_answer_in_it_is_retried(server, connect, body):
    server.script = in_turn(Action(body=body), chat("", "error"))
    assert connect().generate(ask("abc"))[0].text == "cba"


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), InputError, "Set model_options.api_key"),
        (error(404, code="model_not_found"), InputError, "does not serve openai:small"),
        (error(404, "model 'small' not found"), InputError, "does not serve"),
        (error(400, "small is not a valid model ID"), InputError, "does not serve"),
        (error(429, type="insufficient_quota"), RunError, "quota"),
        (error(429, code="project_spend_limit_exceeded"), RunError, "quota"),
        (error(402), RunError, "quota"),
        (error(429, headers={"retry-after": "3600"}), RunError, "3,600 s"),
    ],
)
def test_a_permanent_fault_stops_the_batch_after_one_call(server, connect, action, kind, words):
    server.script = lambda body: action
    with pytest.raises(kind, match=words) as caught:
        connect(api_key=KEY).generate(many(50))
    assert server.calls == 1
    assert server.keys == {f"Bearer {KEY}"}
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("action", [error(404, "Not Found"), error(400, "Bad template")])
def test_a_server_that_rejects_everything_stops_the_batch(server, connect, action):
    server.script = lambda body: action
    with pytest.raises(InputError, match="rejects every request"):
        connect().generate(many(50))
    assert server.calls == 2


def test_a_redirect_is_not_followed(server, connect):
    server.script = lambda body: Action(307, b"", {"location": f"{server.url}/elsewhere"})
    with pytest.raises(InputError, match="HTTP 307"):
        connect().generate(ask("abc"))
    assert server.calls == 2


@pytest.mark.parametrize(
    "action", [error(500), error(400, "Bad prompt"), error(400, code="context_length_exceeded")]
)
def test_a_request_that_keeps_failing_fails_alone(server, connect, action):
    server.script = lambda body: action if "poison" in prompt_of(body) else None
    replies = connect(attempts=3).generate(ask("abc", "poison", "xyz"))
    assert [type(reply) for reply in replies] == [Generation, Failure, Generation]
    tries = sum("poison" in prompt_of(body) for body in server.bodies)
    assert tries == (3 if action.status == 500 else 1)


def test_an_outage_ends_the_run_and_hands_over_what_had_arrived(server, connect):
    server.script = lambda body: error(503) if server.calls > 10 else None
    arrived = []
    with pytest.raises(RunError, match="keeps failing"):
        connect(attempts=2, concurrency=4).generate(many(200), lambda _, r: arrived.append(r))
    assert [type(reply) for reply in arrived] == [Generation] * 10
    assert server.calls < 50


def test_replies_in_flight_are_kept_when_the_quota_ends(server, connect):
    actions = {"w003": error(429, type="insufficient_quota"), "w002": Action(delay=0.2)}
    server.script = lambda body: actions.get(prompt_of(body)[-4:])
    arrived = []
    with pytest.raises(RunError):
        connect().generate(many(4), lambda position, _: arrived.append(position))
    assert 2 in arrived


def test_a_server_that_is_not_there_costs_nothing(connect, ledger):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(RunError, match="Cannot reach"):
            connect(base_url=url).generate(many(5))
    assert ledger.spent.calls == 0


def test_retry_after_is_waited_out(server, connect):
    arrivals = []
    script = in_turn(error(429, headers={"retry-after": "0.2"}))
    server.script = lambda body: arrivals.append(time.monotonic()) or script(body)
    connect().generate(ask("abc"))
    assert arrivals[1] - arrivals[0] >= 0.2


def test_retry_after_in_each_form():
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert retry_after({"retry-after": "-4"}) == 0
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert retry_after({"retry-after": "soon"}) is None
    assert retry_after({}) is None


@pytest.mark.parametrize("attempts", [1, 10])
def test_concurrency_settles_under_a_rate_limit(server, connect, ledger, attempts):
    server.latency = 0.02
    server.script = lambda body: FAULTS["rate_limit"] if server.in_flight > 3 else None
    replies = connect(concurrency=32, backoff=0.01, attempts=attempts).generate(many(150))
    assert {type(reply) for reply in replies} == {Generation}
    assert 0 < ledger.wasted.calls < 150


def test_a_request_that_is_always_rate_limited_fails_alone(server, connect):
    server.latency = 0.02
    server.script = lambda body: FAULTS["rate_limit"] if "w005" in prompt_of(body) else None
    replies = connect(attempts=3).generate(many(20))
    assert [type(reply) for reply in replies] == [Generation] * 5 + [Failure] + [Generation] * 14


def test_a_rate_limit_that_never_lifts_ends_the_run(server, connect):
    server.script = lambda body: FAULTS["rate_limit"] if server.calls > 1 else None
    with pytest.raises(RunError, match="keeps failing"):
        connect(attempts=3).generate(many(200))


def test_requests_overlap_up_to_the_concurrency(server, connect):
    server.latency = 0.2
    connect(concurrency=6).generate(many(13))
    assert server.most_in_flight == 6


def test_the_throttle_falls_once_for_a_burst_and_recovers():
    throttle = Throttle(10)
    with pytest.raises(Fault), throttle.slot(), throttle.slot(), throttle.slot():
        raise Fault(Cause.RATE_LIMIT, "slow down")
    assert throttle.limit == 7
    for _ in range(100):
        with throttle.slot():
            pass
    assert throttle.limit == 10


def test_patience_follows_the_server_and_grows_with_each_stall():
    patience = Patience(180)
    patience.record(16, 0.4)
    assert [patience.timeout(16, stalls) for stalls in range(4)] == [30, 60, 120, 180]
    assert patience.timeout(4096, 0) == 180
    patience.record(16, 9)
    assert patience.timeout(16, 0) == 90


def test_an_interrupt_sends_nothing_more(server, connect):
    def interrupt(position, reply):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        connect().generate(many(50), interrupt)
    for thread in set(threading.enumerate()) - before:
        thread.join(0.1)
    assert server.calls == 1


@pytest.mark.parametrize(
    "url", ["localhost:8000", f"http://me:{KEY}@127.0.0.1/v1", f"http://127.0.0.1/v1?key={KEY}"]
)
def test_a_bad_base_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="base URL") as caught:
        load_backend("openai:small", base_url=url)
    assert KEY not in str(caught.value)


def test_a_key_is_trimmed_and_can_come_from_another_variable(server, connect, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", f"{KEY}\n")
    connect(api_key_env="OTHER_KEY").generate(ask("abc"))
    assert server.keys == {f"Bearer {KEY}"}
    with pytest.raises(InputError, match="Copy it again"):
        connect(api_key="sk-one\ntwo")
