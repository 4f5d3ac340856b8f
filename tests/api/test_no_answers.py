import json
from pathlib import Path

import pytest

import ape
from ape.core.requests import as_text
from tests.backends.remote.server import Server, chat, prompt_of
from tests.simulation import Scripted

QUESTIONS = [f"Where is parcel {chr(97 + n % 26) * (1 + n // 26)}, please?" for n in range(120)]


class Writer(ape.Backend):
    def __init__(self):
        self.requests = []

    def identity(self):
        return "writer"

    def generate(self, requests, on_result=None):
        self.requests += requests
        return [ape.Generation(self.reply(as_text(r.prompt))) for r in requests]

    def reply(self, text):
        return "```\nOn its way.\n```" + " Sorry!" * ("Apologise" in text)


def polite(answer, expected):
    assert expected is None and answer.startswith("```")
    return "Sorry" in answer, "The reply has no apology."


def search(data=QUESTIONS, **more):
    proposer = Scripted(lambda text, _: "Apologise." if "no apology" in text else "Smile.")
    return ape.search(data, **{"model": Writer(), "proposer": proposer, "prompt": "Help.", **more})


def test_a_metric_function_is_enough_and_nothing_is_invented():
    model = Writer()
    result = search(model=model, metric=polite)
    assert (result.best.instruction, result.test.verdict) == ("Help.\nApologise.", "better")
    assert "max_tokens" not in result.call
    assert all(r.max_tokens >= 512 and not (r.draft or r.stop) for r in model.requests)
    assert all(r.prompt[-1].role == "user" for r in model.requests)
    page = ape.write_report(result).read_text()
    assert "<th>Expected</th>" not in page and "from 19 to 26 characters" in page
    assert ape.write_exports(result) and ape.estimate(
        QUESTIONS, model="fake:", prompt="Help.", metric=polite
    )


def test_a_judges_reasons_feed_the_edits_and_a_second_judge_gives_the_verdict():
    def judges(body):
        text = prompt_of(body)
        assert "Reference" not in text
        is_pleased = "Sorry" in text and body["model"] == "first"
        return chat("Grade: 5" if is_pleased else "Grade: 1. The reply has no apology.")

    with Server(judges) as server:
        options = {"base_url": server.url}
        given = {"rubric": "Polite.", "judge": "openai:first", "judge_options": options}
        pleased = search(**given)
        checked = search(**given, verdict_judge="openai:second", verdict_judge_options=options)
    assert pleased.best.instruction == checked.best.instruction == "Help.\nApologise."
    assert (pleased.test.verdict, checked.test.verdict) == ("better", "no_clear_difference")
    assert "also gave the verdict" in ape.write_report(pleased).read_text()
    assert "second judge, openai:second" in ape.write_report(checked).read_text()


def test_a_program_needs_no_answers_either():
    def app(llm, example):
        return llm("reply", example.input, team=llm("route", example.input).count("way"))

    result = search(
        prompt="", program=app, prompts={"route": "Route.", "reply": "Help."}, metric=polite
    )
    assert result.best.prompts == {"route": "Route.", "reply": "Help.\nApologise."}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


THREE = ["Hello, there", "Why; how", "Fine"]


@pytest.mark.parametrize(
    ("name", "content", "more"),
    [
        ("a.csv", "input\n" + "\n".join(THREE), {}),
        ("a.csv", 'Tickets\n\n"Hello, there"\nWhy; how\n\nFine\n', {}),
        ("a.csv", "Our log\nINPUT\n" + "\n".join(THREE), {}),
        ("a.txt", "\n".join(THREE), {"header": False}),
        ("a.csv", "id|Question|day\n" + "".join(f"1|{x}|2\n" for x in THREE), {}),
        ("a.csv", "input|output\n" + "".join(f"{x}|\n" for x in THREE), {}),
        (
            "a.csv",
            "input|output\n" + "".join(f"{x}|old reply\n" for x in THREE),
            {"answers": False},
        ),
        ("a.json", json.dumps(THREE), {}),
        ("a.json", json.dumps({"input": THREE}), {}),
        ("a.jsonl", lines({"ticket": x} for x in THREE), {}),
        ("a.jsonl", lines({"messages": [{"role": "user", "content": x}]} for x in THREE), {}),
    ],
)
def test_files_with_no_answers_are_read(name, content, more):
    Path(name).write_text(content)
    result = ape.evaluate("Apologise.", name, model=Writer(), metric=polite, **more)
    assert [e.input for e in result.examples] == THREE and result.rows[0].score == 1


def test_a_checker_reads_the_rows_other_columns():
    def has_word(answer, expected, example):
        return json.loads(example.column("checks"))["word"] in answer

    rows = [{"input": x, "checks": {"word": x}, "key": 1} for x in ("way", "On", "never", "no")]
    assert ape.evaluate("Go.", rows, model=Writer(), metric=has_word).rows[0].scores == (1, 1, 0, 0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"data": [{"input": x} for x in QUESTIONS]}, "give --rubric or a metric function"),
        ({"answers": False}, "give --rubric or a metric function"),
        ({"metric": polite, "prompt": ""}, "edits a prompt of yours"),
        ({"metric": polite, "verdict_judge": "fake:"}, "Add --rubric"),
        ({"metric": polite, "test": [("a", "b"), ("c", "d")]}, "Make them alike"),
    ],
)
def test_what_cannot_work_without_answers_is_refused(more, message):
    with pytest.raises(ape.InputError, match=message):
        search(**more)


@pytest.mark.parametrize(
    "data",
    [
        "Question\nticket,team\nLost,shipping\nLate,billing\nGone,returns\n",
        "job,tools\nLost,shipping\nLate,billing\n",
        {"question": [{"input": "Lost", "output": "shipping"}]},
        [{"input": "Lost", "output": "shipping", "photo": b"1", "tools": [{"name": "saw"}]}],
    ],
)
def test_a_metric_function_still_gets_the_answers_that_are_there(data):
    if isinstance(data, str):
        Path("a.csv").write_text(data)
    source = "a.csv" if isinstance(data, str) else data
    first = ape.evaluate("Go.", source, model=Writer(), metric=lambda a, b: 1).examples[0]
    assert (first.input, first.output, first.tools) == ("Lost", "shipping", "")
