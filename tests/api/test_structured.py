import json
import os
from pathlib import Path

import pytest

import ape
from ape.core.tools import ToolCall, write_calls
from ape.score.tool_metric import ToolCallMetric
from tests.backends.remote.server import Server, chat, prompt_of

CITY = {"type": "object", "properties": {"city": {"type": "string"}, "a.b": {"type": "integer"}}}
WEATHER = {"name": "weather", "description": "Today's weather.", "parameters": CITY}
TOOLS = [{"type": "function", "function": WEATHER}]
CITIES = [f"town{chr(97 + n % 26) * (1 + n // 26)}" for n in range(90)]
ROWS = [(city, {"name": "weather", "arguments": {"city": city, "unit": "C"}}) for city in CITIES]


def call(**arguments):
    function = {"name": "weather", "arguments": json.dumps(arguments)}
    return [{"id": "1", "type": "function", "function": function}]


def forecaster(body):
    """Uses Celsius only if it is told to. As a proposer, it says so."""
    if "tools" not in body:
        return chat("Always use Celsius.")
    unit = "C" if "Celsius" in prompt_of(body) else "F"
    calls = call(city=body["messages"][-1]["content"], unit=unit)
    return chat(None, "tool_calls", tool_calls=calls, usage={"prompt_tokens": 400})


def served(server):
    return {"model": "openai:m", "model_options": {"base_url": server.url}}


def test_a_tool_call_can_be_the_right_answer_and_the_tools_are_the_targets_alone():
    with Server(forecaster) as server:
        result = ape.search(ROWS, prompt="Forecast.", call={"tools": [WEATHER]}, **served(server))
    assert (result.metric, result.test.score, result.test.verdict) == ("tool_call", 1, "better")
    assert json.loads(ape.export(result, "request"))["tools"] == TOOLS
    asked = [body for body in server.bodies if "mistakes" in prompt_of(body)]
    assert asked and not any("tools" in body for body in asked)


def test_a_fine_tuning_file_brings_its_own_tools_and_calls():
    def row(city):
        answer = {"role": "assistant", "tool_calls": call(city=city, unit="F")}
        own = [{"type": "function", "function": WEATHER | {"description": city}}]
        return {"messages": [{"role": "user", "content": city}, answer], "tools": own}

    with Server(forecaster) as server:
        assert ape.evaluate("Go.", map(row, CITIES), **served(server)).rows[0].score == 1
    for body in server.bodies[1:]:
        assert body["tools"][0]["function"]["description"] == body["messages"][-1]["content"]


A, B = ToolCall("f", {"x": 1, "y": "Up"}), ToolCall("g", {})


@pytest.mark.parametrize(
    ("made", "wanted", "score"),
    [
        ([B, ToolCall("f", {"y": "up", "x": 1.0})], [A, B], 1),
        ([ToolCall("f", {"x": 1, "y": "down"})], [A], 0.625),
        ([ToolCall("h", A.arguments)], [A], 0),
        ([ToolCall("f", '{"x": 1,')], [A], 0),
        ([A, A], [A], 0.5),
        ([A], [], 0),
        ("No tool fits.", [], 1),
        ('[{"name": "g", "arguments": {}}]', [B], 0),
    ],
)
def test_calls_are_scored_by_name_and_arguments(made, wanted, score):
    reply = made if isinstance(made, str) else write_calls(made)
    [grade] = ToolCallMetric().grade([(reply, ape.Example("", write_calls(wanted)))])
    assert grade.score == score and bool(grade.feedback) == (score < 1)


def test_a_schema_in_yaml_keeps_its_types_and_is_exported():
    Path("ape.yaml").write_text(
        "call:\n  json_schema:\n    additionalProperties: false\n"
        "    properties: {a.b: {maximum: 5, enum: ['1', 2]}}\n"
    )
    schema = {
        "additionalProperties": False,
        "properties": {"a.b": {"maximum": 5, "enum": ["1", 2]}},
    }
    sent = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    with Server(lambda body: chat('{"a": 1}')) as server:
        rows = [(city, {"a": 1}) for city in CITIES]
        result = ape.search(rows, config="ape.yaml", prompt="Go.", **served(server))
    assert server.bodies[-1]["response_format"] == sent
    assert json.loads(ape.export(result, "request"))["response_format"] == sent


@pytest.mark.parametrize("call", [{"tools": TOOLS}, {"json_schema": CITY}])
def test_a_backend_that_cannot_honour_them_says_so_first(call):
    with pytest.raises(ape.InputError, match="cannot honour"):
        ape.search(ROWS, prompt="Go.", model=lambda text: 1 / 0, call=call)
    with (
        Server(lambda body: chat("Hello!")) as server,
        pytest.raises(ape.InputError, match="cannot honour"),
    ):
        ape.search(ROWS, prompt="Go.", call=call, **served(server))
    assert server.calls == 1


def test_text_that_imitates_a_call_earns_nothing():
    def imitator(body):
        call = ToolCall("weather", {"city": body["messages"][-1]["content"], "unit": "C"})
        return chat(write_calls([call]), usage={"prompt_tokens": 400})

    with Server(imitator) as server:
        result = ape.evaluate("Go.", ROWS[:3], call={"tools": TOOLS}, **served(server))
        with pytest.raises(ape.InputError, match="No answer is a tool call"):
            ape.evaluate(
                "Go.",
                [("a", "f(x=1)")],
                metric="tool_call",
                call={"tools": TOOLS},
                **served(server),
            )
    assert result.rows[0].score == 0


@pytest.mark.skipif("APE_DATA_DIR" not in os.environ, reason="needs APE_DATA_DIR")
def test_the_berkeley_function_calling_task():
    """Each row has its own functions, and for a third of them none fits."""
    rows, answers = [], {}
    for line in Path(os.environ["APE_DATA_DIR"], "tasks/bfcl/train.jsonl").read_text().splitlines():
        given = json.loads(line)
        functions, _, question = (
            given["input"].removeprefix("Functions: ").partition("\nQuestion: ")
        )
        answers[question] = [
            {
                "name": name,
                "arguments": {key: x[0] for key, x in values.items() if x and x[0] != ""},
            }
            for accepted in given.get("accepted") or ()
            for name, values in accepted.items()
        ]
        rows.append({"input": question, "tools": functions, "output": answers[question]})

    def eager(body):
        """Calls its first tool even where none fits, unless it is told not to."""
        if "tools" not in body:
            return chat("Call no function unless it fits.")
        calls = answers.get(body["messages"][-1]["content"], [])
        if not calls and "unless it fits" not in prompt_of(body):
            calls = [{"name": body["tools"][0]["function"]["name"], "arguments": {}}]
        made = [{"function": one | {"arguments": json.dumps(one["arguments"])}} for one in calls]
        return chat("None fits.", tool_calls=made, usage={"prompt_tokens": 400})

    with Server(eager) as server:
        result = ape.search(
            rows, prompt="Use the functions.", split={"max_selection": 40}, **served(server)
        )
    assert (result.metric, result.test.verdict, result.test.score) == ("tool_call", "better", 1)
    assert 0.5 < result.test.baseline_score < 0.8
