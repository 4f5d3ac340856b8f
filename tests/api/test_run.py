import json
import math
from contextlib import suppress
from pathlib import Path

import pytest

from ape.api.run import DEFAULT_CAP_USD, open_run
from ape.backends.store import shared_store_path
from ape.config.common import RunConfig
from ape.core.errors import InputError, RunError
from ape.core.replies import Likelihood
from ape.core.requests import GenerateRequest

REQUESTS = [GenerateRequest(f"Input: {n}") for n in range(5)]


def start(count=5, *, interrupted=False, model="fake:", inputs=None, **settings):
    """Run the first `count` requests, and then finish or meet Ctrl-C."""
    with suppress(KeyboardInterrupt), open_run("test", RunConfig(**settings), inputs) as run:
        run.backend(model).generate(REQUESTS[:count])
        if interrupted:
            raise KeyboardInterrupt
    return run


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("out", [None, "out"])
def test_the_same_command_resumes_and_continues_the_ledger(cache, out):
    first = start(3, interrupted=True, cache=cache, out=out, budget={"calls": 3})
    second = start(cache=cache, out=out, budget={"calls": 4})
    assert second.folder == first.folder
    assert (second.cached_calls, second.paid_calls, second.ledger.spent.calls) == (3, 1, 4)
    assert shared_store_path().exists() == cache
    assert not list(second.folder.glob("replies*"))


def test_without_the_cache_a_finished_run_is_repeated_from_scratch():
    start()
    for _ in range(2):
        run = start(cache=False, out="out", budget={"calls": 5})
        assert (run.cached_calls, run.paid_calls) == (0, 5)


def test_a_finished_or_live_run_keeps_its_folder():
    finished = start()
    with open_run("test", RunConfig()) as live:
        third = start()
        with pytest.raises(InputError, match="Another run is working"):
            start(out=live.folder)
    assert len({finished.folder, live.folder, third.folder}) == 3
    assert third.ledger.spent.calls == 0


@pytest.mark.parametrize("change", [{"seed": 1}, {"inputs": ["other"]}])
def test_another_runs_folder_is_refused_and_left_as_it_was(change):
    folder = start(out="out").folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="another run"):
        start(out="out", **change)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_foreign_folder_or_file_is_refused():
    Path("mine").mkdir()
    Path("mine/run.json").write_text("{}")
    for out in ("mine", "mine/run.json", "mine/run.json/below"):
        with pytest.raises(InputError, match="--out"):
            start(out=out)
    assert [path.name for path in Path("mine").iterdir()] == ["run.json"]


@pytest.mark.parametrize("out", [None, "runs/first"])
def test_a_run_refused_at_the_start_leaves_nothing_behind(out):
    with pytest.raises(InputError, match="Unknown model"):
        start(model="typo", out=out)
    assert not list(Path().iterdir())


def test_replies_of_a_function_are_not_replayed():
    first = start(3, interrupted=True, model=str.upper)
    assert start(model=str.lower).folder != first.folder
    resumed = start(model=str.upper, out=first.folder)
    assert (resumed.ledger.spent.calls, resumed.ledger.wasted.calls) == (8, 3)


def test_a_dry_run_writes_nothing_and_cannot_call():
    with open_run("test", RunConfig(out="out"), dry=True) as run:
        run.write_json("result.json", {})
        assert run.backend("fake:").count_tokens("four") == 1
        with pytest.raises(RunError, match="dry run"):
            run.backend("fake:").generate(REQUESTS)
    assert run.folder is None
    assert not [*Path().iterdir(), *shared_store_path().parent.iterdir()]


def test_a_priced_model_gets_a_default_cap_and_says_so_once():
    events = []
    with open_run("test", RunConfig(), on_event=events.append) as run:
        assert run.backend("fake:") is run.backend("fake:", {})
        assert run.ledger.caps.usd is None
        for model in ("openai:gpt-6-luna", "openai:gpt-6.2-sol", "openai:unpriced"):
            run.backend(model)
    assert run.ledger.caps.usd == DEFAULT_CAP_USD
    assert sum("$2.00" in event.text for event in events) == 1


@pytest.mark.parametrize("model", ["openai:unpriced", str.upper])
def test_a_dollar_cap_needs_a_price(model):
    with pytest.raises(InputError, match="no known price"):
        start(model=model, budget={"usd": 1})


def test_files_are_strict_json_without_the_key():
    options = {"api_key": "sk-secret", "base_url": "http://me:secret@127.0.0.1/v1?k=secret"}
    with open_run("test", RunConfig(model_options=options)) as run:
        run.write_json("deep/value.json", [Likelihood(-math.inf), Path("a"), "\ud83d"])
    value = json.loads((run.folder / "deep/value.json").read_text(), parse_constant=pytest.fail)
    assert [float(value[0]["logprob"]), *value[1:]] == [-math.inf, "a", "\ud83d"]
    assert "secret" not in (run.folder / "config.json").read_text()
    assert json.loads((run.folder / "run.json").read_text())["version"] == 1
