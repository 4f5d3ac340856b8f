"""`ape init`, the search that it suggests, `ape report` and `ape export`."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from ape.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run("--version").stdout == f"ape {project['version']}\n"


def test_from_an_empty_folder_to_an_exported_prompt():
    started = json.loads(run("init", "--model", "fake:", "--out", "my task", "--json").stdout)
    found = json.loads(run(*shlex.split(started["command"])[1:], "--json").stdout)
    folder = found["folder"]
    assert Path(run("report", folder).stdout.strip()) == Path(folder, "report.html")
    assert json.loads(run("report", folder, "--out", "a/b.html", "--json").stdout) == {
        "report": "a/b.html"
    }
    text = run("export", folder).stdout
    assert found["best"]["instruction"] in text
    assert Path(folder, "export/prompt.txt").read_text() == text
    exported = json.loads(run("export", folder, "--json").stdout)
    assert exported["messages"] == json.loads(run("export", folder, "--format", "messages").stdout)
    assert exported["call"]["temperature"] == 0
    assert 'Did you mean "promptfoo"' in run("export", folder, "--format", "promptfo").stderr


def test_init_keeps_a_users_files():
    Path("examples.csv").write_text("mine")
    assert run("init").exit_code == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [
        ("examples.csv", "mine")
    ]


@pytest.mark.parametrize("command", ["report", "export"])
def test_a_folder_that_is_no_run_is_bad_input(command):
    outcome = run(command, "absent")
    assert outcome.exit_code == 2
    assert "absent is not the folder of" in outcome.stderr


def test_the_schema_checks_a_config():
    run("init")
    schema = json.loads(Path("ape.schema.json").read_text())
    config = yaml.safe_load(Path("ape.yaml").read_text())
    jsonschema.validate(
        config | {"input": "one column", "prompt": [{"role": "user", "content": "Go."}]}, schema
    )
    with pytest.raises(jsonschema.ValidationError, match="modle"):
        jsonschema.validate(config | {"modle": "fake:"}, schema)


def test_a_terminal_that_cannot_show_the_prompt_gets_escapes():
    run("init", "--model", "fake:")
    command = [sys.executable, "-c", "from ape.cli.main import main; main()", "search"]
    command += ["--config", "ape.yaml", "--set", "layout.system=日本"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u65e5\u672c" in subprocess.run(command, env=env, capture_output=True).stdout
