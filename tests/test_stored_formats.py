"""What a release stored must open in every later one. The files under stored/ never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from typer.testing import CliRunner

import ape
from ape.backends.store import shared_store_path
from ape.cli.main import app
from ape.runs import plain

V1 = Path(__file__).parent / "stored" / "v1"


def test_a_run_folder_opens_whole():
    shutil.copytree(V1 / "run", "run")
    stored = json.loads(Path("run/result.json").read_text())
    loaded = plain(ape.SearchResult.load("run"))
    assert {key: loaded[key] for key in stored} == stored
    assert ape.export("run") == (V1 / "prompt.txt").read_text()
    assert CliRunner().invoke(app, ["report", "run"]).exit_code == 0


def test_cached_replies_are_not_paid_for_again():
    with closing(sqlite3.connect(shared_store_path().with_name("replies-v1.sqlite"))) as store:
        store.executescript((V1 / "replies.sql").read_text())
    examples = [("stone", "enots"), ("river", "revir")]
    result = ape.evaluate(["Write it backwards."], examples, model="fake:", noise_floor=False)
    assert (result.cached_calls, result.usage.calls) == (2, 0)
