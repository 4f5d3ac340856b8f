"""What a release stored must open in every later one. The files under stored/ never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import field, make_dataclass
from pathlib import Path

from typer.testing import CliRunner

import ape
from ape.backends.cache_keys import cache_key
from ape.backends.store import shared_store_path
from ape.cli.main import app
from ape.core.requests import GenerateRequest, InfillRequest, Message, ScoreRequest
from ape.propose.asking import FirstSentence
from ape.runs import plain
from ape.score.text_metrics import Settled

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


def test_every_kind_of_request_keeps_its_cache_key():
    chat = (Message("user", "é q"), Message("assistant", "Output:"))
    rule = Settled("choice", ("b",), ("a", "b"))
    sampling = {"temperature": 0.9, "top_p": 0.9, "seed": 7, "optional": ("top_p",)}
    requests = {
        "898d197dbd24dad7": GenerateRequest("a"),
        "7fcb0d1d9392a939": GenerateRequest(chat, " b", rule, max_tokens=9, stop=("\n",)),
        "d1271dc8db3fd223": GenerateRequest(chat, stop_rule=FirstSentence(), **sampling),
        "3f0969b5b9205521": InfillRequest("a", "b", seed=1),
        "78f68522d0406c34": ScoreRequest(chat, " b", True, top_k=3),
        "a962bc811309122a": "score",
    }
    assert [cache_key("model", r).hex()[:16] for r in requests.values()] == list(requests)


def test_a_moved_request_with_a_new_field_keeps_its_key_until_the_field_is_set():
    added = [("schema", str, field(default=""))]
    later = make_dataclass("GenerateRequest", added, bases=(GenerateRequest,), frozen=True)
    later.__module__ = "ape.elsewhere"
    keys = [cache_key("m", r) for r in (GenerateRequest("a"), later("a"), later("a", schema="x"))]
    assert keys[0] == keys[1] != keys[2]
