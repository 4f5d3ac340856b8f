"""What a release stored must open in every later one. The files under stored/ never change."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import field, make_dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import ape
from ape.backends.cache_keys import cache_key
from ape.backends.store import shared_store_path
from ape.cli.main import app
from ape.core.requests import GenerateRequest, InfillRequest, Message, ScoreRequest
from ape.core.templates import fill
from ape.propose.writer import FirstSentence
from ape.results.migration import migrated_template
from ape.runs import storable
from ape.score.text_metrics import Settled
from tests.simulation import Simulated, questions, steady

V1 = Path(__file__).parent / "stored" / "v1"
V2 = V1.with_name("v2")


def holds(loaded, stored):
    """Whether all that was stored is still there. A later format may have more."""
    if isinstance(stored, dict):
        return all(holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored, strict=True))
    return loaded == stored


@pytest.mark.parametrize("version", [V1, V2], ids=lambda path: path.name)
def test_a_run_folder_opens_whole(version):
    shutil.copytree(version / "run", "run")
    stored = json.loads(Path("run/result.json").read_text())
    assert holds(storable(ape.SearchResult.load("run")), stored)
    assert ape.export("run") == (version / "prompt.txt").read_text()
    assert CliRunner().invoke(app, ["report", "run"]).exit_code == 0


def test_prompts_of_version_1_render_and_export_as_they_did():
    """There `{{word}}` was text, and nothing in the system message was filled."""
    shutil.copytree(V1 / "braces", "run")
    result, values = ape.SearchResult.load("run"), {"word": "w", "tier": "t"}
    assert result.baseline.render(values) == "Mind the {tier}.\nFlip {word} w"
    assert "\n\n{word} is t.\n\nInput: word: w\ntier: t" in result.best.render(values)
    ape.write_exports("run")  # It would refuse to change a file that is there.


@given(st.lists(st.sampled_from(["{a}", "{{a}}", "{{ a }}", "\\", "{", "}", " "])).map("".join))
def test_any_template_of_version_1_is_filled_as_it_was(template):
    then = re.sub(r"\{\{(a)\}\}|\{a\}", lambda slot: "{a}" if slot[1] else "A", template)
    assert fill(migrated_template(template), {"a": "A"}) == then


def test_a_search_of_version_2_goes_on_under_a_larger_cap():
    shutil.copytree(V2 / "run", "run")
    result = ape.search(questions(30), budget={"calls": 400}, **stored_search())
    assert (result.leg, result.stages[0].usage) == (
        2,
        ape.SearchResult.load(V2 / "run").stages[0].usage,
    )


def stored_search():
    models = {"model": Simulated(), "proposer": steady(), "prompt": "Use skill 500."}
    return {
        **models,
        "propose": {"candidates": 2},
        "demos": {"max": 0},
        "reflect": {"rounds": 0},
        "out": "run",
    }


def test_cached_replies_are_not_paid_for_again():
    with closing(sqlite3.connect(shared_store_path().with_name("replies-v1.sqlite"))) as store:
        store.executescript((V1 / "replies.sql").read_text())
    examples = [("stone", "enots"), ("river", "revir")]
    layout = {"template": "Instruction: {instruction}\n\nInput: {input}", "reply_start": "Output:"}
    settings = {"layout": layout, "call": {"stop": ["\n"]}}
    result = ape.evaluate(["Write it backwards."], examples, model="fake:", **settings)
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
