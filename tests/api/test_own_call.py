"""The user's prompt is sent as written, and an export is the request that was evaluated."""

import json
from pathlib import Path

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import ape
from ape.cli.main import app
from ape.core.prompts import Layout
from ape.core.templates import escape
from ape.core.user_prompts import Columns, as_written
from tests.backends.remote.server import Server, chat, error, prompt_of
from tests.helpers import Spy

ROWS = [{"message": f"m{n}", "tier": f"t{n}", "team": f"x{n}"} for n in range(40)]
QUICK = {"propose": {"candidates": 2}, "reflect": {"rounds": 0}, "demos": {"max": 0}}
TURNS = [("system", "Be kind to {{ tier }}."), ("user", "Hi"), ("assistant", "Hello")]


def messages(*turns):
    return [{"role": role, "content": content} for role, content in turns]


CALLS = {
    "no input": (" Route it.\n", [("system", " Route it.\n"), ("user", "message: M\ntier: T")]),
    "every input": ("{message} {{tier}}\n\n{{ TIER }}\n", [("user", "M T\n\nT\n")]),
    "all as one": ("Route {input}", [("user", "Route message: M\ntier: T")]),
    "some inputs": ("For {tier} users.", [("system", "For T users."), ("user", "M")]),
    "messages": (
        messages(*TURNS, ("user", "Route: {message}")),
        [("system", "Be kind to T."), *TURNS[1:], ("user", "Route: M")],
    ),
    "messages with no place for an input": (
        messages(*TURNS),
        [("system", "Be kind to T."), *TURNS[1:], ("user", "M")],
    ),
    "text in braces": (
        r'\{tier} {"a": 1} \boxed{answer} {instruction} {{message}} {{tier}}',
        [("user", r'{tier} {"a": 1} \boxed{answer} {instruction} M T')],
    ),
}


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def bodies_of(turns, server):
    """The requests on the wire that hold these messages, for any row."""
    wanted = [
        messages(
            *((role, t.replace("M", r["message"]).replace("T", r["tier"])) for role, t in turns)
        )
        for r in ROWS
    ]
    return [body for body in server.bodies if body["messages"] in wanted]


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_the_request_on_the_wire_is_the_users_own_call(server, name, prefill):
    prompt, turns = CALLS[name]
    shared = {"model": "openai:m", "model_options": {"prefill": prefill}, "cache": False}
    shared["input"] = ["message", "tier"]
    result = ape.search(ROWS, prompt=prompt, **shared, **QUICK)
    raced = next(candidate.n for candidate in result.candidates if candidate.origin == "user")
    assert len(bodies_of(turns, server)) == raced + result.test.n
    ape.evaluate([prompt], ROWS, **shared)
    bodies = bodies_of(turns, server)
    assert len(bodies) == raced + result.test.n + len(ROWS)
    settings = {"model", "messages", "temperature", "max_tokens", "max_completion_tokens"}
    assert all(body.keys() == settings for body in bodies)


@pytest.mark.parametrize("strategy", ["self_consistency:2", "best_of_n:2", "adaptive:2"])
def test_a_strategy_samples_the_users_own_call(strategy):
    model = Spy()
    result = ape.search(
        ROWS, input="message", output="team", model=model, prompt="Go.", strategy=strategy, **QUICK
    )
    own = [request for request in model.requests if request.prompt[0] == ("system", "Go.")]
    assert len(own) >= result.test.n
    assert sum((len(request.prompt), request.stop) == (2, ()) for request in own) >= result.test.n


def test_a_layout_and_a_call_that_the_user_sets_hold_for_the_baseline():
    model, layout = Spy(), {"system": "For {tier}.", "reply_start": "Team:"}
    settings = {"input": ["message", "tier"], "layout": layout, "call": {"stop": ["."]}}
    ape.evaluate("Route {message}", ROWS[:1], model=model, **settings)
    [request] = model.requests
    assert request.prompt == (("system", "For t0."), ("user", "Route m0"), ("assistant", "Team:"))
    assert request.stop == (".",)


@given(
    st.lists(st.sampled_from(["{input}", "{{a}}", "\\", "{", "}", "\n\n", " ", "x"]), min_size=1)
)
def test_escaped_text_is_sent_unchanged(parts):
    text = "".join(parts)
    prompt = as_written(escape(text), Columns(), Layout("", reply_start=""))
    assert prompt.messages("{input}") == messages(("system", text), ("user", "{input}"))


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("Route {{ mesage }}", r"\{\{ mesage \}\} matches no input column.*message.*tier"),
        ("Route {message} for {teir}", r"\{teir\} matches no input column"),
        ("For {tier} users", "Other columns, for --input: tier"),
        ("run/export/prompt.txt", "--prompt-file"),
        (messages(("user", "{input}"), ("assistant", "Team:")), "begins the model's reply"),
        (messages(("tool", "x")), "role of message 1"),
    ],
)
def test_a_prompt_that_cannot_be_meant_is_refused_before_any_call(prompt, message):
    settings = {"model": Spy(prefill=False), "input": "message", "output": "team"}
    with pytest.raises(ape.InputError, match=message):
        ape.search(ROWS, prompt=prompt, **settings)
    with pytest.raises(ape.InputError, match=message):
        ape.evaluate([prompt], ROWS, **settings)
    assert not settings["model"].requests


def test_braces_that_are_sent_as_text_are_pointed_out():
    result = ape.evaluate("Say {colour}.", [("a", "b")], model="fake:")
    assert any("{colour}" in note for note in result.notes)


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("p.md", "\ufeff# Go\r\n\r\nNow.\r\n", ("system", "# Go\n\nNow.\n")),
        ("p.json", '[{"role": "System", "content": "Go."}]', ("system", "Go.")),
        ("p.YML", "- role: user\n  content: 'Go: {input}'\n", ("user", "Go: a0")),
    ],
)
@pytest.mark.parametrize("command", ["search", "eval"])
def test_a_prompt_file(server, command, name, content, first):
    Path(name).write_bytes(content.encode())
    Path("data.csv").write_text("input,output\n" + "".join(f"a{n},b{n}\n" for n in range(6)))
    Path("ape.yaml").write_text("prompt: Old." if command == "search" else "prompts: Old.")
    flags = ["data.csv", "--model", "openai:m", "--prompt-file", name, "--config", "ape.yaml"]
    outcome = CliRunner().invoke(app, [command, *flags])
    assert "runs every prompt with temperature=0" in outcome.stderr
    sent = [body["messages"][0] for body in server.bodies]
    assert any(
        m["role"] == first[0] and m["content"].startswith(first[1].rstrip("0")) for m in sent
    )
    assert not any("Old." in message["content"] for message in sent)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", b" \n", "is empty"),
        ("p.txt", "Go".encode("utf-16"), "not UTF-8"),
        ("p.txt", b"x" * 1_000_001, "limit for a prompt"),
        ("p.json", b'{"answer": "..."}', r"expected a list.*name it \.txt"),
        ("p.json", b"[" * 100_000, "Cannot read messages"),
        ("p.yaml", b"- role: user\n  content: [{type: image}]", "content of text"),
    ],
    ids=range(6),
)
def test_a_bad_prompt_file_is_explained(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(ape.InputError, match=message):
        ape.search(ROWS, model="fake:", prompt_file=name)


def strict_reasoner(body):
    """Rejects what OpenAI's first reasoning models did, and is right only if it may think."""
    for name in ("max_tokens", "temperature", "top_p", "stop"):
        if name in body:
            return error(400, "Unsupported parameter.", param=name)
    if body["messages"][0]["role"] == "system":
        return error(400, "'messages[0].role' does not support 'system' with this model.")
    thinking = {"completion_tokens": 900, "completion_tokens_details": {"reasoning_tokens": 899}}
    if body["max_completion_tokens"] < 900:
        return chat("", "length", usage=thinking)
    return chat(prompt_of(body).split()[-1].replace("m", "x"), usage=thinking)


@pytest.mark.parametrize("reasons", [False, True])
def test_replaying_an_export_sends_the_request_that_was_evaluated(server, reasons):
    options = {"extra_body": {"response_format": {"type": "text"}, "store": False}}
    if reasons:
        server.script, options["reasoning_effort"] = strict_reasoner, "high"
    settings = {"input": "message", "output": "team", "prompt": "Go.", **QUICK}
    first = ape.search(ROWS, model="openai:m", model_options=options, **settings)
    evaluated = list(server.bodies)
    cached = ape.search(ROWS, model="openai:m", model_options=options, **settings)
    assert (server.bodies, cached.call) == (evaluated, first.call)

    for outcome in first.outcomes:
        body = json.loads(
            ape.export(cached.folder, "request").replace("{input}", outcome.example.input)
        )
        with openai.OpenAI(api_key="none") as client:
            named = {key: body.pop(key) for key in ("model", "messages")}
            reply = client.chat.completions.create(**named, extra_body=body)
        assert server.bodies[-1] in evaluated
        assert reply.choices[0].message.content == outcome.output
    assert first.test.score == 1 or not reasons
    assert reasons == any('reasoning_effort="high"' in note for note in first.notes)


def test_a_reply_format_is_for_the_target_alone(server):
    server.script = lambda body: chat("Grade: 3") if "Grade an" in prompt_of(body) else None
    options = {"extra_body": {"response_format": {"type": "json_object"}, "store": False}}
    settings = {"input": "message", "output": "team", "metric": "judge", **QUICK}
    ape.search(ROWS, model="openai:m", model_options=options | {"prefill": False}, **settings)
    for body in server.bodies:
        is_target = prompt_of(body).endswith("Reply with the output only.")
        assert ("response_format" in body, body["store"]) == (is_target, False)


def test_a_template_that_the_user_sets_holds_around_a_prompt_with_a_variable():
    model, layout = Spy(), {"template": "<i>{instruction}</i>\n\n{demos}\n\n<m>{message}</m>"}
    ape.evaluate("For {tier}.", ROWS[:1], model=model, input=["message", "tier"], layout=layout)
    assert model.requests[0].prompt == (("user", "<i>For t0.</i>\n\n<m>m0</m>"),)


def test_no_input_is_dropped_from_a_new_call():
    prompt = as_written("For {tier}.", Columns(("message", "tier")), Layout("", reply_start=""))
    with pytest.raises(ape.InputError, match="other inputs"):
        prompt.messages({"tier": "gold"})


@pytest.mark.real_model
def test_a_small_model_answers_the_users_own_question():
    pytest.importorskip("torch")
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid"}
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = "What is the capital of {input}?"
    assert (
        ape.evaluate(prompt, [*capitals.items()], model=model, metric="contains").rows[0].score == 1
    )
