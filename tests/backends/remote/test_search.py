"""Whole searches through the real client."""

import asyncio
import json
import signal
from dataclasses import replace

import pytest

import ape
from ape.runs import storable
from tests.backends.remote.searching import (
    MODELS,
    examples,
    outcome,
    signalled_search,
    start_search,
)
from tests.backends.remote.server import FAULTS, Server, chat, error, faulty, in_turn, prompt_of

KEY = "sk-test-0123456789abcdef"


def search(rows=60, **settings):
    options = {"backoff": 0.001, "timeout": 0.9, "reasoning_tokens": 16}
    options["price"] = {"input": 0.1, "output": 0.5}
    defaults = {"model": "openai:gpt-6-luna", "propose": {"candidates": 8}}
    return ape.search(examples(count=rows), model_options=options, **defaults | settings)


@pytest.mark.parametrize("model", MODELS)
def test_faults_in_three_of_ten_requests_change_nothing(server, model):
    given = {"cache": False, "model": model}
    calm = search(**given)
    server.script = faulty(
        0.3, kinds=[kind for kind in FAULTS if kind != "stall" or model == MODELS[0]]
    )
    stormy = search(**given)
    assert outcome(storable(stormy)) == outcome(storable(calm))
    assert stormy.usage.calls > 1.25 * calm.usage.calls
    assert (stormy.failed_calls, calm.test.verdict) == (0, "better")


def test_an_example_that_always_fails_is_counted_and_never_a_zero(server):
    calm = search(cache=False)
    poison = f"Input: {calm.outcomes[0].example.input}\n"
    server.script = lambda body: error(500) if poison in prompt_of(body) else None
    result = search()
    assert result.outcomes == calm.outcomes[1:]
    assert result.failed_calls == 3  # The winner, the baseline and the random demos.
    server.script, before = None, server.calls
    assert search().outcomes == calm.outcomes
    assert server.calls - before == 3


def test_an_outage_is_resumed_without_paying_twice(server):
    calm = search(cache=False)
    server.bodies.clear()
    server.script = lambda body: error(503) if server.calls > 50 else None
    with pytest.raises(ape.RunError, match="keeps failing"):
        search()
    server.script, before = None, server.calls
    resumed = search()
    assert outcome(storable(resumed)) == outcome(storable(calm))
    assert server.calls - before == calm.usage.calls - 50


@pytest.mark.parametrize("budget", [{"calls": 150}, {"tokens": 9000}, {"usd": 0.0015}])
def test_a_capped_search_keeps_enough_for_its_test_and_reruns_for_free(server, budget):
    result = search(200, budget=budget)
    used = {
        "calls": server.calls,
        "tokens": server.input_tokens + server.output_tokens,
        "usd": (0.1 * server.input_tokens + 0.5 * server.output_tokens) / 1e6,
    }
    assert all(used[name] <= cap for name, cap in budget.items())
    assert result.usage.cost_usd == pytest.approx(used["usd"])
    assert result.test.n >= 10
    assert outcome(storable(search(200, budget=budget))) == outcome(storable(result))
    assert server.calls == used["calls"]


def test_retries_under_a_cap_do_not_eat_the_held_out_test(server):
    calm = search(200, budget={"calls": 250}, cache=False)
    server.bodies.clear()
    server.script = faulty(0.3, kinds=("rate_limit", "dropped"))
    stormy = search(200, budget={"calls": 250}, cache=False)
    assert server.calls <= 250
    assert stormy.test.n >= 0.9 * calm.test.n


def test_what_cannot_work_is_refused_before_spending(server):
    with pytest.raises(ape.InputError, match="too small"):
        search(budget={"calls": 10})
    assert ape.estimate(examples(), model="openai:gpt-6-luna").usage.cost_usd > 0
    assert server.calls == 0
    with pytest.raises(ape.InputError, match="scorer=accuracy"):
        search(scorer="logprob")
    assert server.calls == 0


def test_a_search_works_inside_a_running_event_loop(server):
    async def cell():
        return search()

    assert "backwards" in asyncio.run(cell()).best.instruction


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]])
def test_killed_and_interrupted_runs_resume_to_the_same_result(tmp_path, model):
    flags = ("--set", "propose.candidates=8", "--set", "model_options.concurrency=8")
    flags += (
        "--model",
        model,
        "--budget-calls",
        "250",
    )  # Lost requests must not change the plan made for it.
    with Server() as server:
        whole = json.loads(start_search(tmp_path / "whole", server, *flags).communicate()[0])
        needed, folder = server.calls, tmp_path / "broken"
        assert signalled_search(folder, server, 30, signal.SIGKILL, *flags) == -signal.SIGKILL
        assert signalled_search(folder, server, 40, signal.SIGINT, *flags) == 130
        resumed = json.loads(start_search(folder, server, *flags).communicate()[0])
        assert outcome(resumed) == outcome(whole)
        assert server.calls - needed <= resumed["usage"]["calls"] <= needed + 2 * 8
    assert len(list((folder / "ape-runs").iterdir())) == 1


def test_a_killed_program_search_resumes_to_the_same_result_within_its_cap(tmp_path):
    flags = ("--program", "steps:app", "--budget-calls", "600")
    flags += ("--set", "prompts.gist=Repeat the word.")
    flags += ("--set", "prompts.turn=Write it backwards. It means {gist}.\n\nInput: {word}")
    flags += ("--set", "model_options.concurrency=8")
    whole_folder, folder = tmp_path / "whole", tmp_path / "broken"
    for place in (whole_folder, folder):
        place.mkdir()
        (place / "steps.py").write_text(
            "def app(llm, example):\n"
            "    return llm('turn', gist=llm('gist', example.input), word=example.input)\n"
        )
    with Server() as server:
        whole = json.loads(start_search(whole_folder, server, *flags).communicate()[0])
        needed = server.calls
        for _ in range(2):
            killed = signalled_search(folder, server, needed // 3, signal.SIGKILL, *flags)
            assert killed == -signal.SIGKILL
        resumed = json.loads(start_search(folder, server, *flags).communicate()[0])
        assert outcome(resumed) == outcome(whole)
        assert len(whole["candidates"]) > 1
        assert server.calls - needed <= resumed["usage"]["calls"] <= min(needed + 2 * 8, 600)


def test_the_key_is_in_no_output_and_no_file(tmp_path):
    def quote_the_key(body):
        return error(400, f"Bad request from {KEY}") if server.calls % 40 == 0 else None

    with Server(quote_the_key) as server:
        flags = ("--set", "propose.candidates=8", "--set", f"model_options.api_key={KEY}")
        printed = start_search(tmp_path, server, *flags).communicate()
        server.script = lambda body: error(401, f"Incorrect API key provided: {KEY}")
        printed += start_search(tmp_path, server, "--no-cache", key=KEY).communicate()
    assert json.loads(printed[0])["failed_calls"] > 0
    assert "refused the API key" in printed[3]
    assert server.keys == {f"Bearer {KEY}"}
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in [*files, "".join(printed).encode()])


def test_early_server_errors_under_a_token_cap_do_not_end_the_search(server):
    server.script = in_turn(*[error(500)] * 7)
    result = search(200, budget={"tokens": 30_000})
    assert (result.status, result.test.verdict) == ("complete", "better")


def test_a_model_that_reasons_is_priced_before_the_first_round(server):
    thinking = {"completion_tokens": 1500, "completion_tokens_details": {"reasoning_tokens": 1490}}
    server.script = lambda body: chat(f"Use method {body.get('seed')}.", usage=thinking)
    result = search(200, budget={"tokens": 250_000}, propose={"candidates": 200})
    assert (result.status, result.test.n >= 10) == ("complete", True)


@pytest.mark.parametrize(
    "settings", [{}, {"prompt": "Mind rule number one. " * 250}, {"budget": {"calls": 400}}]
)
def test_the_dry_run_holds_the_real_cost(server, settings):
    expected = ape.estimate(examples(count=100), model="openai:gpt-6-luna", **settings)
    real = ape.search(examples(count=100), model="openai:gpt-6-luna", **settings).usage
    expected = replace(expected, usage=expected.usage.at_list_price)  # This server has no cache.
    for unit in ("calls", "tokens", "cost_usd"):
        low, likely, high = (
            getattr(u, unit) for u in (expected.low, expected.usage, expected.high)
        )
        assert low <= min(likely, getattr(real, unit))
        assert max(likely, getattr(real, unit)) <= high
        assert settings or high < 25 * low
        assert "prompt" not in settings or 0.5 < likely / getattr(real, unit) < 2
