import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.api.run import open_run
from ape.backends.remote.reading import read_likelihood
from ape.backends.remote.wire import Completion
from ape.config.common import RunConfig
from ape.core.errors import InputError
from ape.core.replies import NO_USAGE, Failure
from ape.core.requests import InfillRequest, Message, ScoreRequest
from tests.backends.remote.server import Action, error, tokenize


def echo(tokens, logprobs):
    choice = {"text": "", "logprobs": {"tokens": tokens, "token_logprobs": logprobs}}
    return {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}


def read(context_tokens, continuation_tokens, context, continuation):
    tokens = [*context_tokens, *continuation_tokens, "new"]
    logprobs = [None, *[-100.0] * (len(context_tokens) - 1), *[-1.0] * len(continuation_tokens), -9]
    return read_likelihood(Completion(**echo(tokens, logprobs)), NO_USAGE, context, continuation)


def test_scoring_sums_the_continuation_alone(server, connect):
    server.echo = True
    chat = (Message("user", "Input: hot"),)
    plain, ended = connect().score(
        [ScoreRequest("Output:", " very cold"), ScoreRequest(chat, "cold", end_of_turn=True)]
    )
    assert (plain.logprob, plain.tokens) == (-2.5, 2)
    assert (ended.logprob, ended.tokens) == (-1.25, 2)
    assert "Input: hot\ncold\n" in [body["prompt"] for body in server.bodies]


@pytest.mark.parametrize(
    "script",
    [
        None,
        lambda body: error(400, "echo is not supported"),
        lambda body: error(404, "This is a chat model, not for the v1/completions endpoint."),
        lambda body: Action(body=echo(t := [*tokenize(body["prompt"]), "x"], [-12.0] * len(t))),
    ],
    ids=["ignored", "rejected", "no route", "misaligned"],
)
def test_a_server_that_cannot_score_is_found_out_in_one_call(server, connect, script):
    server.script = script
    with pytest.raises(InputError, match="scorer=accuracy"):
        connect().score([ScoreRequest("a", f" b{n}") for n in range(20)])
    assert server.calls == 1


def test_shaped_scoring_is_refused(server, connect):
    with pytest.raises(InputError, match="temperature"):
        connect().score([ScoreRequest("a", " b", temperature=0.5)])
    assert server.calls == 0


@pytest.mark.parametrize("native", [True, False])
def test_infill_is_native_only_where_the_suffix_reaches_the_model(server, connect, native):
    server.suffix = native
    connect(prefill=False).infill([InfillRequest("I told them to", " and they did.")])
    assert server.calls == 2
    assert ("suffix" in server.bodies[1]) == native
    assert ("messages" in server.bodies[1]) != native


def test_a_suffix_that_is_only_joined_to_the_prompt_is_no_infill(server, connect):
    usage = {"prompt_tokens": 102, "completion_tokens": 1}
    server.script = lambda body: Action(body={"choices": [{"text": " green"}], "usage": usage})
    assert not connect().supports("native_infill")


def test_a_probe_is_charged_once_and_never_made_in_a_dry_run(server):
    server.echo = True
    for dry, calls in [(True, 0), (False, 1), (False, 0)]:
        with open_run("test", RunConfig(), dry=dry) as run:
            assert run.backend("openai:small").supports("score")
            assert run.ledger.spent.calls == run.ledger.wasted.calls == calls
    assert server.calls == 1


@pytest.mark.parametrize(
    ("context_tokens", "continuation_tokens", "context", "continuation"),
    [
        (["<s>", "Say", ":"], [" ca", "f", "\ufffd", "\ufffd"], "Say:", " café"),
        (["Say", ":"], ["", "冷", "\ufffd", "\ufffd"], "Say:", "冷た"),
        (["Say", "熱", "い"], ["冷", "たい"], "Say熱い", "冷たい"),
        (["Say", ":"], [" \ufffd", "\ufffd", "a"], "Say: ", "éa"),
        (["Say", ":"], ["", "", " 猫"], "Say:", " 猫"),
        (["Say", "", "熱"], ["", "", "😀", "", "猫"], "Say熱", "😀猫"),
        (["Say", ":"], [" cold"], "Say: ", "cold"),
    ],
)
def test_the_boundary_survives_split_characters(
    context_tokens, continuation_tokens, context, continuation
):
    reply = read(context_tokens, continuation_tokens, context, continuation)
    assert reply.logprob == -len(continuation_tokens)


def test_a_boundary_that_cannot_be_found_is_a_failure_not_a_guess():
    assert isinstance(read(["a", "\ufffd"], ["\ufffd", "\ufffd"], "a熱", "冷"), Failure)
    assert isinstance(read(["\ufffd", ""], ["", "", "猫"], "小", "猫"), Failure)
    assert isinstance(read(["a", "b"], [" warm"], "ab", " cold"), Failure)


pieces = st.lists(st.text("ab é冷\n", min_size=1, max_size=3), min_size=1, max_size=6)


@given(pieces, pieces)
def test_whole_characters_always_give_the_exact_boundary(context, continuation):
    reply = read(context, continuation, "".join(context), "".join(continuation))
    assert reply.logprob == -len(continuation)
