import asyncio
import json
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import ape
from ape.cli.main import app as cli
from tests.backends.remote.searching import examples
from tests.house_rules import TOPICS, Router, house_prompt, rule, rule_writer, tickets
from tests.pipeline import STAGES, Stages, app, mended, prompts
from tests.simulation import Scripted

WORDS = [(f"w{n}", f"W{n}") for n in range(40)]


class Upper(ape.Backend):
    def __init__(self):
        self.batches = []

    def identity(self):
        return "upper"

    def generate(self, requests, on_result=None):
        self.batches.append(requests)
        return [ape.Generation(r.prompt[-1].content.upper()) for r in requests]


def once(llm, example):
    return llm("shout", example.input)


def evaluate(program, data=WORDS, named=None, **more):
    named = named or {"shout": "Shout."}
    return ape.evaluate(named, data, program=program, **{"model": Upper(), **more})


def search(faulty="check", **more):
    usual = {"model": Stages(faulty, 0.01), "proposer": rule_writer(0), "objective": "mean"}
    return ape.search(tickets(400), **{"program": app, "prompts": prompts(), **usual, **more})


@pytest.mark.parametrize("faulty", STAGES)
def test_the_faulty_prompt_is_mended_and_the_others_come_back_unchanged(faulty):
    model = Stages(faulty, 0.01)
    result = search(model=model)
    found, are_alone = mended(result, faulty)
    assert (found >= 3, are_alone, result.test.verdict) == (True, True, "better")
    assert {change.prompt for change in result.changes} == {faulty}
    assert max(Counter(model.asked).values()) == 1  # No step is paid for twice.
    assert [step.name for step in result.outcomes[0].steps] == list(STAGES)
    assert ape.SearchResult.load(result.folder).best.prompts == result.best.prompts


def test_each_prompt_is_exported_and_reported_and_can_be_evaluated_again():
    Path("check.md").write_text(prompts()["check"])
    result = search(prompts=prompts() | {"check": Path("check.md")}, out="run")
    files = {path.name: path.read_text() for path in ape.write_exports(result)}
    assert files["check.md"] == result.best.prompts["check"] != prompts()["check"]
    assert files["read.txt"] == prompts()["read"]
    assert (
        files["prompt.patch"].count("+++ b/") == files["prompt.patch"].count("+++ b/check.md") == 1
    )
    assert json.loads(files["calls.json"])["send"] == {"model": "stages", "temperature": 0}
    page = ape.write_report(result).read_text()
    assert "Unchanged: read, send." in page and "note: Ticket" in page and "spoilt" in page
    with pytest.raises(ape.InputError, match="no promptfoo export"):
        ape.export(result, "promptfoo")
    again = {"examples": tickets(200, 1), "model": Stages(noise=0.01), "runs": "run"}
    old, new = ape.evaluate(prompts(), program=app, **again).rows
    assert new.label == "run" and new.difference.ci[0] > 0 and len(old.steps[0]) == 3
    with pytest.raises(ape.InputError, match="--program"):
        ape.evaluate(**again)


def test_the_proposer_sees_the_failing_steps_own_input_and_what_good_runs_wrote():
    def route(llm, example):
        team = llm("team", ticket=example.input)
        return llm("desk", example.input, team=team).replace("team", "desk")

    def desk(text):
        return text.rpartition("team: ")[2]

    data = [(text, team.replace("team", "desk")) for text, team in tickets(400)]
    named = {"team": house_prompt(), "desk": {"prompt": "Name the desk.", "model": desk}}
    proposer, usual = rule_writer(0), {"model": Router(0), "objective": "mean"}
    result = ape.search(data, program=route, prompts=named, proposer=proposer, **usual)
    assert sum(rule(topic) in result.best.prompts["team"] for topic in TOPICS) >= 10
    assert result.best.prompts["desk"] == "Name the desk."
    assert not any("Name the desk" in text and "mistakes" in text for text in proposer.texts)
    shown = "Correct output: team_a\nThe model wrote: team_g\nFeedback: From this, the program"
    assert any(shown in text for text in proposer.texts)


def test_demos_for_an_inner_step_come_from_runs_that_succeeded():
    def model(text):
        word = text.rpartition("\n")[2]
        return f"<{word}>" if "Output: <" in text or int(word[1:]) % 2 else "?"

    def two_steps(llm, example):
        return llm("wrap", example.input).strip("<>").upper()

    data, idle = [(f"w{n}", f"W{n}") for n in range(200)], lambda text: "Be good."
    result = ape.search(
        data, program=two_steps, prompts={"wrap": "Go."}, model=model, proposer=idle
    )
    demos = [line for line in result.best.prompts["wrap"].splitlines() if "Output" in line]
    assert result.test.score == 1 and demos and all(line.startswith("Output: <w") for line in demos)


def test_no_demo_has_an_input_that_an_earlier_step_may_have_spoilt():
    class Spoiling(Upper):
        def generate(self, requests, on_result=None):
            self.batches += requests
            texts = [r.prompt[-1].content for r in requests]
            return [ape.Generation(text.upper() if text[1] < "5" else "junk") for text in texts]

    model, rows = Spoiling(), [(f"w{n}", f"W{n}") for n in range(10, 99)]
    ape.search(
        rows,
        program=lambda llm, example: llm("last", llm("first", example.input)),
        prompts={"first": "Shout.", "last": "Repeat."},
        model=model,
        reflect={"rounds": 0},
    )
    sent = {request.prompt[0].content for request in model.batches}
    assert any("Input: W" in prompt for prompt in sent)
    assert not any("Input: junk" in prompt for prompt in sent)


def test_a_first_step_that_ends_most_runs_is_not_taught_the_final_answers():
    class Gate(Upper):
        def generate(self, requests, on_result=None):
            self.batches += requests
            return [ape.Generation(self.reply(*(m.content for m in r.prompt))) for r in requests]

        def reply(self, prompt, word):
            return word.upper() if "Shout" in prompt else "go" if word.endswith("7") else "none"

    def gated(llm, example):
        return "none" if llm("gate", example.input) != "go" else llm("shout", example.input)

    model, rows = Gate(), [(f"w{n}", f"W{n}") for n in range(200)]
    named = {"gate": "Let it in?", "shout": "Shout."}
    ape.search(rows, program=gated, prompts=named, model=model, reflect={"rounds": 0})
    gates = {r.prompt[0].content for r in model.batches if "Let it in?" in r.prompt[0].content}
    assert any("Output: go" in prompt for prompt in gates)
    assert not any("Output: W" in prompt for prompt in gates)


def test_a_program_that_seldom_succeeds_runs_on_until_its_demos_vary():
    teams, sent = [f"team{n}" for n in range(8)], set()
    rows = [
        (f"{teams[n % 8]} {word} {n}", f"{teams[n % 8]} {word}")
        for n, (word, _) in enumerate(examples(count=600))
    ]

    class Shy(Upper):
        """Without a demo of a team it names only the first, and any other one time in five."""

        def generate(self, requests, on_result=None):
            return [ape.Generation(self.reply(*(m.content for m in r.prompt))) for r in requests]

        def reply(self, prompt, ticket):
            sent.add(prompt)
            team, _, number = ticket.split()
            return team if team in prompt or int(number) % 5 == 0 else teams[0]

    ape.search(
        rows,
        program=lambda llm, example: f"{llm('team', example.input)} {example.input.split()[1]}",
        prompts={"team": "Name the team."},
        metric="exact_match",
        model=Shy(),
        reflect={"rounds": 0},
        split={"max_selection": 30},
    )
    assert max(sum(team in prompt for team in teams) for prompt in sent) >= 7


@pytest.mark.parametrize(
    ("prompt", "variables", "sent"),
    [
        ("Say {a}.", {"a": "x"}, [("user", "Say x.")]),
        ("Say it.", {"a": "{b}"}, [("system", "Say it."), ("user", "{b}")]),
        ("Say {{ a }}.", {"a": [1], "b": 2}, [("system", "Say [1]."), ("user", "2")]),
        ("Say it.", {"a": "x", "name": "y"}, [("system", "Say it."), ("user", "a: x\nname: y")]),
        ("<!-- keep -->Hi \\{a}<!-- /keep -->", {}, [("user", "Hi {a}")]),
        ([{"role": "user", "content": "{a}!"}], {"a": "x"}, [("user", "x!")]),
    ],
)
def test_a_named_prompt_is_sent_as_written(prompt, variables, sent):
    model = Upper()
    evaluate(lambda llm, _: llm("p.q", **variables), named={"p.q": prompt}, model=model)
    assert list(model.batches[0][0].prompt) == sent


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(1, 6), st.booleans())
def test_every_run_gets_its_own_replies(depths, concurrency, is_async):
    def plain(llm, example):
        return [llm("shout", f"{example.input}-{n}") for n in range(depths[int(example.input[1:])])]

    async def coroutine(llm, example):
        return await asyncio.gather(*plain(llm, example))

    data = [(f"w{n}", "-") for n in range(len(depths))]
    more = {"program_options": {"concurrency": concurrency}, "cache": False}
    [row] = evaluate(coroutine if is_async else plain, data, **more).rows
    assert [json.loads(output) for output in row.outputs] == [
        [f"W{n}-{step}" for step in range(depth)] for n, depth in enumerate(depths)
    ]


def test_calls_are_batched_also_inside_a_running_event_loop():
    async def twice(llm, example):
        return await llm("shout", await llm("shout", example.input) + " ")

    async def notebook():
        return evaluate(twice, model=model)

    model = Upper()
    assert asyncio.run(notebook()).rows[0].score == 1
    assert len(model.batches) < 10 and sum(map(len, model.batches)) == 80


def test_a_lock_around_a_call_does_not_stall_the_batch():
    def locked(llm, example):
        with lock:
            return once(llm, example)

    lock = threading.Lock()
    assert evaluate(locked, WORDS[:4]).rows[0].score == 1


def test_the_program_sees_other_columns_but_not_the_answer():
    rows = [{"input": f"w{n}", "output": f"a{n}", "Plan": f"a{n}"} for n in range(5)]
    result = evaluate(lambda llm, example: example.output or example.column("plan"), rows)
    assert result.rows[0].score == 1 and evaluate(lambda _, e: e.output, rows).rows[0].score == 0
    assert '"Plan"' not in (result.folder / "eval.json").read_text()


def test_an_exception_that_a_prompt_provokes_counts_against_it_and_becomes_feedback():
    def model(text):
        word = text.rpartition("\n")[2]
        return json.dumps(word.upper()) if "Quote" in text or int(word[1:]) % 2 else word

    def parse(llm, example):
        return json.loads(llm("shout", example.input))

    proposer = Scripted(lambda text, _: "Quote it." if "JSONDecodeError" in text else "Smile.")
    data = [(f"w{n}", f"W{n}") for n in range(120)]
    result = ape.search(
        data, program=parse, prompts={"shout": "Go."}, model=model, proposer=proposer
    )
    assert (result.test.score, result.test.verdict) == (1, "better")
    assert result.test.baseline_faults["crashed"] > 10


@pytest.mark.parametrize("command", ["search", "evaluate"])
def test_a_broken_program_stops_the_run_with_its_traceback(command, monkeypatch):
    def broken(llm, example):
        return {}[llm("shout", example.input) + "sk-0123456789"]

    monkeypatch.setenv("MY_KEY", "sk-0123456789")
    given = {"examples": WORDS, "prompts": {"shout": "Go."}, "program": broken, "model": Upper()}
    with pytest.raises(ape.RunError, match=r"(?s)first examples.*in broken.*KeyError") as caught:
        getattr(ape, command)(**given)
    assert "KeyError: 'W" in str(caught.value) and "[key]" in str(caught.value)
    assert "threads.py" not in str(caught.value)


def test_an_outage_of_the_programs_own_service_is_no_zero():
    def flaky(llm, example):
        reply = once(llm, example)
        if example.input.endswith("7"):
            raise RuntimeError from ConnectionResetError()
        return reply

    [row] = evaluate(flaky).rows
    assert (row.score, row.n) == (1, 36)

    def breaks_down(llm, example):
        reply = once(llm, example)
        runs.append(example)
        return reply if len(runs) <= 20 else 1 / 0

    runs = []
    with pytest.raises(ape.RunError, match="passed before"):
        evaluate(breaks_down)


@pytest.mark.parametrize("kind", ["sleeps", "spins", "awaits", "loops"])
def test_a_run_that_never_ends_meets_a_limit(kind):
    def stuck(llm, example):
        reply = once(llm, example)
        while example.input == "w3":
            if kind == "awaits":
                return asyncio.sleep(60)
            time.sleep(60) if kind == "sleeps" else kind == "loops" and llm("shout", "again")
        return reply

    [row] = evaluate(stuck, WORDS[:10], program_options={"timeout": 0.5}).rows
    assert (row.score, row.faults) == (0.9, {"crashed": 1})


def test_a_prompt_has_its_own_model_and_settings():
    main, other = Upper(), Upper()
    named = {"a": "A.", "b": {"prompt": "B.", "model": other, "call": {"max_tokens": 7}}}
    more = {"named": named, "model": main, "call": {"temperature": 0.5}}
    evaluate(lambda llm, example: llm("b", llm("a", example.input)), **more)
    sent = [{(r.max_tokens == 7, r.temperature) for r in m.batches[0]} for m in (main, other)]
    assert sent == [{(False, 0.5)}, {(True, 0.5)}]


def test_a_client_of_the_users_own_is_held_by_a_cap_on_runs():
    def own(llm, example):
        prompt = llm.text("route")
        runs.append(example)
        return Router(0).reply(f"{prompt}\n{example.input}")

    runs, proposer = [], rule_writer(0)
    given = {"program": own, "prompts": {"route": house_prompt()}, "model": proposer}
    result = ape.search(tickets(400), budget={"calls": 1500}, objective="mean", **given)
    assert result.test.verdict == "better" and 1000 < len(runs) + proposer.calls <= 1500
    assert any("Only --budget-calls can hold it" in note for note in result.notes)
    with pytest.raises(ape.InputError, match="Set that cap too"):
        ape.search(tickets(400), budget={"tokens": 10**6}, **given)


@pytest.mark.parametrize("calls", [3000])
def test_an_interrupted_search_resumes_to_the_same_result_within_its_cap(calls):
    class Killed(Stages):
        def generate(self, requests, on_result=None):
            if len(self.asked) > calls / 3:
                raise KeyboardInterrupt
            return super().generate(requests, on_result)

    whole = search(budget={"calls": calls}, cache=False)
    first, second = Killed(noise=0.01), Stages(noise=0.01)
    with pytest.raises(KeyboardInterrupt):
        search(model=first, budget={"calls": calls}, out="run")
    resumed = search(model=second, budget={"calls": calls}, out="run")
    assert (resumed.best, resumed.test.ci) == (whole.best, whole.test.ci)
    assert not set(first.asked) & set(second.asked) and resumed.usage.calls <= calls


def test_a_larger_budget_takes_a_programs_search_further():
    more = {"program": "tests.pipeline:app", "out": "run"}
    first, later = (search(budget={"calls": calls}, **more) for calls in (2500, 7000))
    assert later.leg == 2 and mended(later, "check")[0] > mended(first, "check")[0]
    assert first.usage.calls < later.usage.calls <= 7000


def test_a_programs_prompts_can_be_shortened():
    own = {name: f"{text}- Be exact.\n" for name, text in prompts().items()}
    result = search(prompts=own, model=Stages("none", 0), shorten=True)
    assert result.test.verdict == "as_good"
    assert all(len(result.best.prompts[name]) < len(own[name]) for name in STAGES)


def test_the_commands_run_a_program_from_yaml():
    Path("flow").mkdir()
    Path("flow/back.md").write_text("Write the input backwards.\n")
    Path("flow/words.csv").write_text(
        "input,output\n" + "".join(f"w{n}x,x{str(n)[::-1]}w\n" for n in range(60))
    )
    Path("my_flow.py").write_text("def app(llm, example):\n    return llm('back', example.input)\n")
    Path("flow/ape.yaml").write_text(
        "data: words.csv\nmodel: 'fake:'\nprogram: my_flow:app\n"
        "prompts:\n  back: {prompt_file: back.md, call: {max_tokens: 9}}\n"
    )

    def run(*arguments):
        result = CliRunner().invoke(cli, arguments)
        assert result.exit_code == 0, result.output
        return result.output

    assert "likely total" in run("search", "--config", "flow/ape.yaml", "--dry-run")
    assert "Verdict" in run("search", "--config", "flow/ape.yaml", "--out", "run")
    assert "edited/back.md" in run("export", "run")
    assert "prompts 1" in run("eval", "--config", "flow/ape.yaml")
    assert "9 tokens" in run("eval", "flow/words.csv", "--run", "run", "--program", "my_flow:app")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompts": {"shout": "Say {word}."}}, "passes only: input"),
        ({"prompts": {"../shout": "Go."}}, "a name is"),
        ({"prompts": {}}, "by name"),
        ({"program": None}, "need --program"),
        ({"program": lambda example: 1}, "wrong parameters"),
        ({"program": "nowhere:app"}, "Cannot load the program"),
        ({"strategy": "cot"}, "no use for a strategy"),
        ({"prompts": {"other": "Go."}}, 'No prompt is named "shout"'),
    ],
)
def test_a_mistake_in_the_set_up_is_named(changes, message):
    given = {"program": once, "prompts": {"shout": "Go."}, "model": Upper(), **changes}
    with pytest.raises(ape.ApeError, match=message):
        ape.search(WORDS, **given)


def test_a_failure_of_a_service_that_only_a_candidate_meets_counts_against_it():
    def query(llm, example):
        reply = once(llm, example)
        if "Slow" in llm.text("shout") and example.input.endswith("7"):
            raise TimeoutError
        return reply

    old, new = evaluate(query, named=[{"shout": "Go."}, {"shout": "Slow."}]).rows
    assert (old.score, new.score, new.n) == (1, 0.9, 40)


def test_a_coroutine_that_blocks_its_loop_is_no_fault_of_the_other_runs():
    async def blocking(llm, example):
        reply = await once(llm, example)
        time.sleep(2 * (example.input == "w3"))
        return reply

    with pytest.raises(ape.RunError, match="blocked its event loop"):
        evaluate(blocking, program_options={"timeout": 0.2})


def test_a_winner_is_evaluated_with_its_prompts_own_settings():
    named = {"shout": {"prompt": "Go.", "model": Upper()}}
    best = ape.search(WORDS, program=once, prompts=named, model="fake:").best
    assert [row.score for row in evaluate(once, named=[named, best], model="fake:").rows] == [1, 1]
    with pytest.raises(ape.InputError, match="settings of its own"):
        evaluate(once, named=best, model="fake:")
