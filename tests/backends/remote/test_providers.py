import json
import time

import pytest

import ape
from ape.api import run
from ape.backends.remote import throttle
from ape.core.requests import GenerateRequest
from ape.core.tools import ToolCall, write_calls
from tests.backends.remote.searching import MODELS, examples
from tests.backends.remote.server import Action, chat, error, in_turn, prompt_of

CHAT = [
    {"role": "system", "content": "Write it backwards exactly."},
    {"role": "user", "content": "abc"},
]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "weather", "description": "Today's.", "parameters": SCHEMA}


@pytest.mark.parametrize("model", MODELS)
def test_schemas_and_tools_reach_every_provider_and_the_export_replays(server, model):
    calls = [{"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}]
    server.script = lambda body: chat(None, tool_calls=calls)
    rows = [(f"q{n}", write_calls([ToolCall("weather", {"city": "Oslo"})])) for n in range(30)]
    call = {"tools": [TOOL], "json_schema": SCHEMA}
    result = ape.search(rows, model=model, prompt="Go.", call=call)
    path, sent = server.sent[-1]
    tool, schema = {
        "completions": lambda: (
            sent["tools"][0]["function"]["parameters"],
            sent["response_format"]["json_schema"],
        ),
        "responses": lambda: (sent["tools"][0]["parameters"], sent["text"]["format"]),
        "messages": lambda: (sent["tools"][0]["input_schema"], sent["output_config"]["format"]),
    }[path.rpartition("/")[2]]()
    assert (result.test.score, tool, schema["schema"]) == (1, SCHEMA, SCHEMA)
    exported = json.loads(
        ape.export(result, "request").replace(
            "{input}", server.bodies[-1]["messages"][-1]["content"]
        )
    )
    assert exported.items() <= sent.items() and all(
        "tokens" in name for name in sent.keys() - exported.keys() - {"prompt_cache_options"}
    )
    assert ("max_tokens" in exported) == path.endswith("messages")  # There it is required.


@pytest.mark.parametrize(
    ("model", "settings", "sent"),
    [
        ("claude-haiku-4-5", {"temperature": 0.7}, {"temperature": 0.7, "max_tokens": 9}),
        (
            "claude-sonnet-4-6",
            {"temperature": 0.9, "top_p": 0.9, "optional": ("temperature", "top_p")},
            {"temperature": 0.9, "max_tokens": 9},
        ),
        (
            "claude-opus-4-7",
            {"stop": ["\n", "END"], "seed": 1},
            {"max_tokens": 9, "stop_sequences": ["END"]},
        ),
        ("claude-sonnet-5", {}, {"max_tokens": 9, "thinking": {"type": "disabled"}}),
        ("claude-opus-5-5", {}, {"max_tokens": 4105, "output_config": {"effort": "low"}}),
    ],
)
def test_claude_gets_only_what_it_accepts_at_the_first_try(server, connect, model, settings, sent):
    [reply] = connect(f"anthropic:{model}").generate(
        [GenerateRequest(CHAT, max_tokens=9, **settings)]
    )
    usual = {"model": model, "system": CHAT[0]["content"], "messages": CHAT[1:]}
    assert (reply.text, server.sent) == ("cba", [("/v1/messages", usual | sent)])


def test_claude_continues_a_reply_up_to_4_5(server, connect):
    begun = [*CHAT, {"role": "assistant", "content": "Output:"}]
    connect("anthropic:claude-haiku-4-5").generate([GenerateRequest(begun)])
    assert server.sent[0][1]["messages"] == begun[1:]
    assert not connect("anthropic:claude-sonnet-4-6").supports("prefill") and server.calls == 1


@pytest.mark.parametrize("model", ["gemini:gemini-3.5-flash", "openai:anthropic/claude-sonnet-5"])
def test_a_model_that_thinks_unseen_has_room_from_the_start(server, connect, model):
    connect(model).generate([GenerateRequest(CHAT, max_tokens=9, seed=1, stop="\n")])
    [body] = server.bodies
    assert body["max_tokens"] == 4105 and "stop" not in body
    assert "gemini" not in model or body.keys().isdisjoint(("seed", "max_completion_tokens"))


@pytest.mark.parametrize(
    "reply",
    [
        chat("Hm.\n</think>\n\ncba"),
        chat("[THINK]Hm.[/THINK]cba"),
        chat(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
                {"type": "text", "text": "cba"},
            ]
        ),
        chat("cba", usage={"total_tokens": 60}),
    ],
)
def test_thinking_comes_off_and_its_tokens_count(server, connect, reply):
    server.script = in_turn(reply)
    [answer] = connect().generate([GenerateRequest(CHAT)])
    assert (answer.text, server.calls) == ("cba", 1)
    assert answer.usage.tokens == reply.body["usage"].get("total_tokens", 11)


def test_an_empty_reply_that_an_earlier_version_cached_is_asked_again():
    class Thinker(ape.Backend):
        replies = iter([ape.Generation("", "length"), ape.Generation("b")])

        def identity(self):
            return "thinker"

        def generate(self, requests, on_result=None):
            return [next(self.replies)]

    given = {"model": Thinker(), "call": {"max_tokens": 5}}
    assert [ape.evaluate("Go.", [("a", "b")], **given).rows[0].score for _ in "123"] == [0, 1, 1]


def test_room_to_reason_shrinks_to_a_small_context(server, connect):
    too_much = error(
        400, "max_tokens=4105 cannot be greater than max_model_len=4096", param="max_tokens"
    )
    server.script = lambda body: too_much if body["max_tokens"] > 4000 else None
    replies = connect(reasoning_effort="low").generate([GenerateRequest(CHAT, max_tokens=9)] * 5)
    assert ([reply.text for reply in replies], server.calls) == (["cba"] * 5, 6)


def test_a_model_that_needs_the_responses_api_gets_it(server, connect):
    server.script = in_turn(
        error(404, "This model is only supported in v1/responses and not here.")
    )
    assert connect("azure:ours").generate([GenerateRequest(CHAT, max_tokens=3)])[0].text == "cba"
    assert [path for path, _ in server.sent] == [
        "/openai/v1/chat/completions",
        "/openai/v1/responses",
    ]
    assert server.sent[1][1]["store"] is False


@pytest.mark.parametrize(
    ("model", "action", "words"),
    [
        (MODELS[2], error(400, "Your credit balance is too low to access the API."), "Add credit"),
        (MODELS[2], error(404, "model: claude-x", type="not_found_error"), "does not serve"),
        (
            MODELS[3],
            Action(400, [error(400, "API key not valid. Pass another.").body]),
            "GEMINI_API_KEY",
        ),
    ],
)
def test_each_providers_errors_are_told_for_what_they_are(server, connect, model, action, words):
    server.script = lambda body: action
    with pytest.raises(ape.ApeError, match=words):
        connect(model).generate([GenerateRequest(CHAT)] * 5)
    assert server.calls == 1


def test_one_moderated_input_is_a_refusal_and_no_bad_key(server, connect):
    flagged = error(403, 'The model requires moderation. Your input was flagged for "x".')
    server.script = lambda body: flagged if "bad" in prompt_of(body) else None
    replies = connect().generate([GenerateRequest("bad"), GenerateRequest(CHAT)])
    assert [reply.finish_reason for reply in replies] == ["refusal", "end"]


def test_a_server_that_ignores_the_temperature_is_noticed(server, connect, notes):
    requests = [GenerateRequest("Go.", temperature=0.9, seed=n) for n in range(20)]
    server.script = lambda body: chat(f"Write the word {body['seed'] % 2} again.")
    connect().generate(requests)
    assert not notes
    server.script = lambda body: chat("Write the word again.")
    connect().generate(requests)
    assert "ignore the temperature" in notes[0]


def test_the_queue_of_a_serial_server_is_no_stall(server, connect, monkeypatch):
    monkeypatch.setattr(throttle, "_LEAST_PATIENCE_SECONDS", 0.8)
    server.script = lambda body: time.sleep(0.05)  # Under the server's lock.
    connect().generate([GenerateRequest(f"{n}") for n in range(40)])
    assert server.calls == 40


@pytest.mark.parametrize(
    "model",
    [
        "gemini:models/gemini-3.5-flash",
        "openai:anthropic/claude-sonnet-4.6",
        "openai:chatgpt-4o-latest",
        "openai:ft:gpt-4o-mini-2024-07-18:acme::x1",
        *MODELS,
    ],
)
def test_a_closed_model_is_priced_behind_any_gateway(connect, model):
    assert connect(model).cost_usd(1000, 1000) > 0


def test_a_server_with_no_known_price_is_capped_in_tokens(server, monkeypatch):
    def evaluate(**more):
        notes, rows = [], examples(count=50)
        result = ape.evaluate(
            "Go.", rows, model="azure:ours", on_event=notes.append, cache=False, **more
        )
        return result.status, any("capped at 800 tokens" in note.text for note in notes)

    monkeypatch.setattr(run, "DEFAULT_CAP_TOKENS", 800)
    assert evaluate() == ("budget_exhausted", True)
    assert server.input_tokens + server.output_tokens <= 800
    free = {"price": {"input": 0, "output": 0}}
    assert evaluate(model_options=free) == evaluate(budget={"calls": 99}) == ("complete", False)


@pytest.mark.parametrize(
    "reply",
    [
        chat("<answer>a</answer><reasoning>So.</reasoning>"),
        chat('{"why": "<think>y</think>"}'),
        chat("猫狗鸟鱼马", "length", usage={"completion_tokens": 15}),
    ],
)
def test_an_ordinary_reply_is_not_taken_for_thinking(server, connect, notes, reply):
    server.script = in_turn(reply)
    [answer] = connect().generate([GenerateRequest(CHAT)])
    assert (answer.text, notes) == (reply.body["choices"][0]["message"]["content"], [])


def test_an_open_model_that_is_named_after_a_closed_one_is_not_taken_for_it(server, connect):
    server.echo = True
    backend = connect("me/Qwen-27B-Claude-4.7-Distilled")
    assert backend.supports("score") and backend.cost_usd(1, 1) is None


def test_a_probe_adapts_to_the_model_and_learns_whether_a_begun_reply_is_repeated(server, connect):
    def gateway(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter.", param="max_tokens")
        return chat("[1]]" if prompt_of(body).endswith("[") else " tree")

    server.script = gateway
    [reply] = connect().generate([GenerateRequest([*CHAT, {"role": "assistant", "content": "["}])])
    assert reply.text == "[1]]"
