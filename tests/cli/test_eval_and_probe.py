import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from ape.cli.main import app
from tests.helpers import reversed_words

CONFIGS = Path(__file__).parents[2] / "configs"
GOOD = ["eval", "words.csv", "--model", "fake:", "--prompt", "write it backwards exactly"]
HOSTILE = "=[/red]\x1b[2J<script>"


@pytest.fixture
def ape():
    with Path("words.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("input", "output"), *reversed_words(20)])
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_eval_prints_one_json_object(ape):
    rows = json.loads(ape(*GOOD, "--prompt", "say hello", "--json").stdout)["rows"]
    assert [(row["prompt"], row["score"], row["n"]) for row in rows] == [
        ("write it backwards exactly", 1, 20),
        ("say hello", 0, 20),
    ]
    assert rows[0]["ci"][1] == 1
    assert rows[0]["usage"]["calls"] == 20


def test_fail_under_sets_the_exit_status(ape):
    assert ape(*GOOD, "--fail-under", "1").exit_code == 0
    failed = ape(*GOOD, "--prompt", "say hello", "--fail-under", "0.5")
    assert failed.exit_code == 1
    assert "Row 2 scores 0, under 0.5" in failed.stdout
    assert ape(*GOOD, "--fail-under", "50").exit_code == 2


def test_a_prompt_stays_text_in_the_table_the_charts_and_the_spreadsheets(ape):
    shown = ape(*GOOD, "--prompt", HOSTILE, "--strategy", "self_consistency:3", "--out", "run")
    assert "=[/red]\\x1b" in shown.stdout
    assert "pass@n" in shown.stdout
    for chart in ("frontier.svg", "samples.svg"):
        assert not ElementTree.parse(Path("run", chart)).findall(".//{*}script")
    with Path("run/rows.csv").open(newline="") as file:
        assert list(csv.DictReader(file))[1]["prompt"] == f"'{HOSTILE}"
    assert len(Path("run/outputs.csv").read_text().splitlines()) == 41


def test_probe_prints_json_or_bars(ape):
    command = ("probe", "--prompt", "the sum\nInput: 3 4", "--answers", "1..60", "--model", "fake:")
    result = json.loads(ape(*command, "--json").stdout)
    assert result["mass"] == pytest.approx(sum(result["probabilities"].values()))
    assert 0 < result["tv_from_uniform"] < 1
    shown = ape(*command, "--samples", "50", "--temperature", "0.5", "--out", "run").stdout
    for text in ("Most likely: 7", "40 likeliest of 60", "On odd numbers", "50 samples", "####"):
        assert text in shown
    assert ElementTree.parse("run/probe-1.svg").findall(".//{*}rect")


@pytest.mark.parametrize(
    "config", [*CONFIGS.glob("eval/*"), *CONFIGS.glob("probe/*")], ids=lambda p: p.name
)
def test_the_shipped_configs_run(ape, config):
    result = ape(config.parent.name, "--config", str(config), "--model", "fake:", "--json")
    assert json.loads(result.stdout)["status"] == "complete"
