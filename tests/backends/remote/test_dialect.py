import pytest

from ape.backends.remote.dialect import Dialect
from ape.backends.remote.families import family_of
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.providers import PROVIDERS
from ape.core.errors import InputError
from ape.core.requests import GenerateRequest
from tests.backends.remote.server import Action, chat, error, in_turn, prompt_of

PROMPT = "Write it backwards exactly.\nInput: abc"


def reasoning_model(efforts):
    """Rejects what OpenAI's reasoning models do, naming one field at a time."""

    def script(body):
        rejected = [name for name in ("n", "max_tokens", "stop", "top_k") if name in body]
        if body.get("reasoning_effort", efforts[-1]) not in efforts:
            rejected.append("reasoning_effort")
        if body.get("reasoning_effort") != "none":
            rejected += [name for name in ("temperature", "top_p") if name in body]
        return error(400, "Unsupported parameter.", param=rejected[0]) if rejected else None

    return script


@pytest.mark.parametrize("model", ["gpt-6-luna", "my-deployment"])
def test_a_reasoning_model_runs_greedily_with_its_reasoning_off(server, connect, ledger, model):
    server.script = reasoning_model(["none", "low", "medium"])
    backend = connect(model)
    requests = [GenerateRequest(f"{PROMPT}{n}", max_tokens=9, stop=["b"]) for n in range(10)]
    replies = backend.generate(requests)
    assert [(r.text, r.finish_reason) for r in replies] == [(f"{n}c", "stop") for n in range(10)]
    last = server.bodies[-1]
    assert (last["reasoning_effort"], last["temperature"]) == ("none", 0)
    assert last["max_completion_tokens"] == 9
    assert ledger.wasted.calls <= 3


def test_a_model_that_must_reason_gets_room_and_loses_only_defaults(server, connect, notes):
    server.script = reasoning_model(["low", "medium"])
    backend = connect("gpt-6.3-astra", reasoning_tokens=500)
    optional = GenerateRequest(PROMPT, temperature=0.9, seed=1, optional=("temperature",))
    replies = backend.generate([GenerateRequest(PROMPT, max_tokens=9), optional])
    assert [reply.text for reply in replies] == ["cba", "cba"]
    assert server.bodies[-1]["reasoning_effort"] == "low"
    assert server.bodies[-1]["max_completion_tokens"] == 256 + 500
    assert any("rejects temperature" in note for note in notes)
    with pytest.raises(InputError, match="rejects the setting temperature"):
        backend.generate([GenerateRequest(PROMPT, temperature=0.2)])


def test_a_setting_that_the_user_chose_is_never_dropped(server, connect):
    server.script = reasoning_model(["none", "low"])
    with pytest.raises(InputError, match="top_k"):
        connect("gpt-6-luna").generate([GenerateRequest(PROMPT, top_k=5)])
    with pytest.raises(InputError, match="reasoning_effort"):
        connect("gpt-6-luna", reasoning_effort="max").generate([GenerateRequest(PROMPT)])


def test_many_requests_learn_the_same_lesson_at_once(server, connect):
    backend = connect()
    requests = [GenerateRequest(f"{PROMPT}{n}", stop=["\n"]) for n in range(40)]
    backend.generate(requests[:1])
    server.script = reasoning_model(["none", "low"])
    assert [r.text for r in backend.generate(requests)] == [f"{n}"[::-1] + "cba" for n in range(40)]
    assert "temperature" in server.bodies[-1]


def test_a_field_named_only_in_the_message_is_dropped(server, connect):
    def old_server(body):
        if "max_completion_tokens" in body:
            return Action(422, {"detail": "Unexpected keys: {'max_completion_tokens'}"})
        return None

    server.script = old_server
    assert connect().generate([GenerateRequest(PROMPT, max_tokens=7)])[0].text == "cba"
    assert server.bodies[-1]["max_tokens"] == 7


def test_the_token_limit_is_never_dropped(server, connect):
    def script(body):
        name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        return error(400, f"{name} is too large", param=name)

    server.script = script
    with pytest.raises(InputError, match="too large"):
        connect().generate([GenerateRequest(PROMPT)])
    assert server.calls == 2


def test_openai_itself_gets_only_the_new_name_of_the_limit():
    dialect = Dialect(
        "openai:gpt-6-luna",
        family_of("gpt-6-luna", is_native_claude=False),
        RemoteOptions(),
        PROVIDERS["openai"],
        print,
    )
    assert dialect.fields(GenerateRequest(PROMPT, max_tokens=5), chat=True) == {
        "temperature": 0,
        "reasoning_effort": "none",
        "max_completion_tokens": 5,
    }


@pytest.mark.parametrize(
    "emptied",
    [
        chat("", "length", usage={"completion_tokens_details": {"reasoning_tokens": 1}}),
        chat(None, "length", reasoning_content="Let me see"),
        chat("<think>Let me see", "length"),
        chat("<think>", "stop"),
        chat("[THINK]Let me see", "length"),
        chat("", "length", usage={"completion_tokens": 8}),
        chat("c", "length", usage={"completion_tokens": 8}),
        chat(None, "stop", usage={"completion_tokens": 0, "total_tokens": 18}),
        chat("Let me see.</think>", "length"),
        chat("", "stop", usage={"completion_tokens": 12}),
    ],
)
def test_a_reply_emptied_by_reasoning_is_asked_again_with_room(server, connect, emptied):
    server.script = in_turn(emptied, chat("<think>\nHm.\n</think>\n\ncba\nDone."))
    [reply] = connect().generate([GenerateRequest(PROMPT, max_tokens=8, stop=["\n"])])
    assert reply.text == "cba"
    assert server.bodies[1]["max_tokens"] == 8 + 4096
    assert "stop" not in server.bodies[1]


def test_reasoning_that_never_ends_is_marked_as_that(server, connect):
    server.script = lambda body: chat("<think>On and on", "length")
    [reply] = connect().generate([GenerateRequest(PROMPT)])
    assert (reply.text, reply.finish_reason) == ("", "thinking")
    assert server.calls == 2


@pytest.mark.parametrize(
    "action",
    [
        chat(None, refusal="I cannot."),
        chat("par", "content_filter"),
        error(400, code="content_filter"),
    ],
)
def test_a_refusal_is_marked_as_one(server, connect, action):
    server.script = in_turn(action)
    [reply] = connect().generate([GenerateRequest(PROMPT)])
    assert (reply.text, reply.finish_reason, server.calls) == ("", "refusal", 1)


def test_a_prompt_that_the_server_silently_cut_is_a_failure(server, connect):
    server.script = in_turn(chat("wrong", usage={"prompt_tokens": 2048}))
    [reply] = connect().generate([GenerateRequest("word " * 3000)])
    assert "cut the prompt" in reply.reason


def test_half_a_surrogate_pair_does_no_harm(server, connect):
    server.script = in_turn(chat("a\ud83db"))
    reply, unsendable = connect().generate([GenerateRequest(PROMPT), GenerateRequest("x\ud83d")])
    assert reply.text == "a?b"
    assert "Unicode" in unsendable.reason


def test_a_begun_reply_needs_a_server_that_continues_it(server, connect):
    begun = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": "Output:"}]
    with pytest.raises(InputError, match="prefill"):
        connect().generate([GenerateRequest(begun)])
    server.script = in_turn(chat("Output: cba"))
    assert connect(prefill=True).generate([GenerateRequest(begun)])[0].text == " cba"
    assert server.bodies[-1]["continue_final_message"] is True
    server.script = in_turn(chat(" tree,"), chat(None, reasoning=" cba\nSo"))
    assert connect().generate([GenerateRequest(begun, stop="\n")])[0].text == " cba"
    assert server.calls == 4


def test_a_base_model_gets_plain_text(server, connect):
    backend = connect(api="completions")
    assert backend.generate([GenerateRequest(PROMPT)])[0].text == "cba"
    assert server.bodies[0]["prompt"] == PROMPT
    assert backend.supports("prefill")


def test_extra_fields_are_typed_and_cannot_lift_the_limit(server, connect):
    extra = {"min_p": "0.1", "chat_template_kwargs": {"enable_thinking": "false"}, "user": "007"}
    connect(extra_body=extra).generate([GenerateRequest(PROMPT)])
    sent = {name: server.bodies[0][name] for name in extra}
    assert sent == {"min_p": 0.1, "chat_template_kwargs": {"enable_thinking": False}, "user": "007"}
    with pytest.raises(InputError, match="APE sets n itself"):
        connect(extra_body={"n": 8})


def test_requests_leave_in_prefix_order_and_come_back_in_the_callers(server, connect):
    prompts = [
        f"Write {how} exactly.\nInput: {x}b" for x in "ca" for how in ("capitals", "backwards")
    ]
    replies = connect(concurrency=1).generate([GenerateRequest(prompt) for prompt in prompts])
    assert [prompt_of(body) for body in server.bodies] == sorted(prompts)
    assert [reply.text for reply in replies] == ["CB", "bc", "AB", "ba"]


def test_a_model_with_no_system_role_gets_the_text_before_the_input(server, connect):
    refusal = error(400, "System role not supported")
    server.script = lambda body: refusal if body["messages"][0]["role"] == "system" else None
    chat = [{"role": "system", "content": "Do."}, {"role": "user", "content": "x"}]
    backend, request = connect(), GenerateRequest(chat)
    backend.generate([request])
    assert server.bodies[-1]["messages"] == [{"role": "user", "content": "Do.\n\nx"}]
    assert {"model": "small", **backend.describe(request)} == server.bodies[-1]
