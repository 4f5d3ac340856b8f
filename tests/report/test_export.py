import csv
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import jinja2
import pytest
import yaml

import ape
from ape.core.requests import as_messages, as_text
from ape.report.export import describe_winner
from ape.report.spreadsheet import to_csv
from tests.backends.remote.server import Server


def fill(text, placeholders, values):
    names = {marker: name for name, marker in placeholders.items()}
    return re.sub("|".join(map(re.escape, names)), lambda found: values[names[found[0]]], text)


@pytest.mark.parametrize("template", [None, "{instruction}\n\n\\{x} {mail body} / {subject}"])
def test_the_exported_prompt_is_one_that_the_model_was_sent(template):
    rows = [{"subject": f"s{n}", "mail body": f"{{b{n}}}", "team": f"t{n}"} for n in range(12)]
    with Server() as server:
        result = ape.search(
            rows,
            input=["subject", "mail body"],
            model="openai:any",
            model_options={"base_url": server.url},
            prompt="Name the team.",
            layout={"system": "Be brief.", "template": template},
        )
    placeholders = describe_winner(result)["placeholders"]
    for outcome in result.outcomes:
        messages = json.loads(ape.export(result.folder, "messages"))
        for message in messages:
            message["content"] = fill(
                message["content"], placeholders, dict(outcome.example.fields)
            )
        assert messages in [body.get("messages") for body in server.bodies]


def test_the_placeholder_differs_from_any_fixed_text(hostile):
    assert describe_winner(hostile)["placeholders"] == {"input": "{input_}"}
    assert ape.export(hostile).replace("{input_}", "new") == hostile.best.render("new")


def test_the_promptfoo_templates_render_the_evaluated_prompt(hostile):
    """Jinja stands in for Nunjucks here; the next test uses promptfoo itself."""
    config = yaml.safe_load(ape.export(hostile, "promptfoo"))
    for test, outcome in zip(config["tests"], hostile.outcomes, strict=True):
        messages = json.loads(config["prompts"][0])
        for message in messages:
            message["content"] = jinja2.Template(message["content"]).render(test["vars"])
        assert messages == as_messages(hostile.best.for_example(outcome.example))
    assert not re.search(r"\{\{ env|: \"file://", ape.export(hostile, "promptfoo"))


@pytest.mark.skipif(not shutil.which("promptfoo"), reason="promptfoo is not on PATH")
@pytest.mark.parametrize("chat", [True, False])
def test_promptfoo_sends_the_evaluated_prompt(hostile, chat):
    best = replace(hostile.best, layout=replace(hostile.best.layout, chat=chat))
    ape.write_exports(
        replace(hostile, best=best, model="openai:any", form="messages" if chat else "text"), "."
    )
    offline = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING")}
    with Server() as server:
        env = {
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "x",
            "PROMPTFOO_CONFIG_DIR": "state",
        }
        command = ["promptfoo", "eval", "--no-cache", "-j", "1", "-o", "out.json"]
        subprocess.run(command, env=os.environ | offline | env, check=False, timeout=60)
    sent = [body["messages" if chat else "prompt"] for body in server.bodies]
    shape = as_messages if chat else as_text
    assert sent == [shape(best.for_example(outcome.example)) for outcome in hostile.outcomes]
    graded = json.loads(Path("out.json").read_text())["results"]["results"]
    for row, outcome in zip(graded, hostile.outcomes, strict=True):
        assert outcome.example.output in row["gradingResult"]["reason"]


def test_no_cell_is_a_formula():
    cells = ["=1+1", " +A1", "-x", "@SUM(1)", "\tx", "a;=1", -1.5, None]
    rows = list(csv.reader(io.StringIO(to_csv(["=h"], [cells]))))
    assert rows == [["'=h"], ["'=1+1", "' +A1", "'-x", "'@SUM(1)", "'\tx", "a;=1", "-1.5", ""]]


def test_exports_never_overwrite_a_users_file(hostile):
    assert ape.write_exports(hostile) == ape.write_exports(hostile)
    assert "'=1+1" in (hostile.folder / "export/examples.csv").read_text(encoding="utf-8-sig")
    Path("examples.csv").write_text("mine")
    with pytest.raises(ape.InputError, match="will not overwrite"):
        ape.write_exports(hostile, ".")
    assert (Path("examples.csv").read_text(), Path("prompt.txt").exists()) == ("mine", False)
