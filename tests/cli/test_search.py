import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ape.cli.main import app
from tests.helpers import reversed_words


@pytest.fixture
def run():
    rows = [("input", "output"), *reversed_words(100)]
    Path("words.csv").write_text("".join(f"{a},{b}\n" for a, b in rows))
    return lambda *arguments: CliRunner().invoke(app, ["search", *arguments])


def test_json_is_alone_on_stdout(run):
    done = run("words.csv", "--model", "fake:", "--json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["status"]) == (0, "complete")
    assert {"instruction", "demos"} <= result["best"].keys()
    assert {"instruction", "score", "n", "origin"} <= result["candidates"][0].keys()
    assert {"n", "score", "baseline_score", "gain", "ci", "verdict"} <= result["test"].keys()
    assert {"calls", "input_tokens", "output_tokens", "cost_usd", "saved_usd"} == result[
        "usage"
    ].keys()
    assert "Race:" in done.stderr


def test_the_prompt_is_printed_whole_and_as_text(run):
    prompt = f"[bold]Backwards[/bold], exactly \x1b[2J{' please' * 30}"
    done = run("words.csv", "--model", "fake:", "--prompt", prompt, "--set", "propose.candidates=1")
    assert prompt.replace("\x1b", "\\x1b") in done.stdout
    assert "\x1b" not in done.output


def test_dry_run(run):
    estimate = json.loads(run("words.csv", "--model", "fake:", "--dry-run", "--json").stdout)
    assert estimate["usage"]["calls"] == sum(p["calls"] for p in estimate["parts"].values())
    assert not Path("ape-runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["words.csv"], "No model was given"),
        (["--model", "fake:"], "No examples were given"),
        (["missing.csv", "--model", "fake:"], "missing.csv"),
        (["--config", "missing.yaml"], "missing.yaml"),
        (["words.csv", "--model", "gpt"], 'Unknown model "gpt"'),
        (["words.csv", "--model", "fake:", "--set", "sed=1"], 'Did you mean "seed"'),
        (["words.csv", "--model", "fake:", "--set", "seed"], "KEY=VALUE"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_starting_up_imports_no_model_library():
    code = "import sys, ape, ape.cli.main; ape.search; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "ape.api.searching" in loaded.split()
    assert not {"torch", "transformers", "openai", "pandas"} & set(loaded.split())
