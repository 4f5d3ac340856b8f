import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ape
from ape.backends.fake import FakeBackend
from ape.cli.main import app
from ape.config.loading import load_config
from ape.core.requests import as_text
from ape.suites.config import BenchConfig
from ape.suites.trial import FEWEST_TESTED
from tests.backends.remote.server import Server

CONFIGS = Path(__file__).parents[2] / "configs" / "bench"
TASKS = ["first_word_letter", "sum", "diff"]


class Counting(FakeBackend):
    """Counts its calls, and raises `error` on a prompt that holds `poison`."""

    def __init__(self, poison=None, error=None):
        super().__init__()
        self.calls, self.poison, self.error = 0, poison, error

    def generate(self, requests, on_result=None):
        if self.poison and any(self.poison in as_text(r.prompt) for r in requests):
            raise self.error
        self.calls += len(requests)
        return super().generate(requests, on_result)


def bench(model="fake:", **settings):
    return ape.bench("instruction-induction", model=model, **{"tasks": TASKS, **settings})


@pytest.mark.usefixtures("toy_data")
class TestInstructionInduction:
    def test_it_writes_every_form_of_the_table(self):
        result = bench(tasks=[*TASKS, "antonyms"], seeds=2)
        row = dict(zip(result.table.header, result.table.rows[0], strict=True))
        assert row["none"] == 0 < row["demos"] < row["APE + demos"]
        assert 0 < row["human"] < row["APE"]
        assert row["paper's best APE (GPT-3)"] == 1
        assert [r.seed for r in result.records] == [0] * 4 + [1] * 4
        assert [total[0] for total in result.table.totals][1:] == ["95% from", "95% to"]
        assert "first letter" in result.prompts["first_word_letter, seed 0, APE"]
        for kind in ("md", "csv", "svg", "json"):
            assert "first_word_letter" in (result.folder / f"results.{kind}").read_text()

    def test_one_budget_caps_all_tasks_and_a_larger_one_goes_on(self):
        whole = bench(cache=False)
        cap, model = whole.usage.calls // 2, Counting()
        first = bench(model, budget={"calls": cap}, cache=False)
        assert first.status == "budget_exhausted"
        assert model.calls == first.usage.calls <= cap
        assert first.table.rows == whole.table.rows[: len(first.records)]
        assert "Incomplete" in " ".join(first.table.notes)

        second = bench(model, cache=False)
        assert (second.status, second.folder) == ("complete", first.folder)
        assert second.table.rows == whole.table.rows
        assert model.calls == whole.usage.calls

    def test_a_dollar_cap_holds_over_an_api(self):
        with Server() as server:
            options = {"base_url": server.url, "price": {"input": 1000, "output": 1000}}
            one = bench("openai:m", model_options=options, tasks=TASKS[:1], budget={"usd": 1e3})
            assert one.usage.cost_usd > 2  # So no inner run shrank to fit the default cap.
            cap = 1.5 * one.usage.cost_usd
            result = bench("openai:m", model_options=options, budget={"usd": cap}, cache=False)
        assert result.status == "budget_exhausted"
        assert one.usage.cost_usd * 0.9 < result.usage.cost_usd <= cap

    def test_too_small_a_budget_leaves_the_folder_usable(self):
        with pytest.raises(ape.RunError, match="before any task"):
            bench(budget={"tokens": 1}, out="here")
        assert bench(out="here").status == "complete"

    def test_one_failure_spares_the_rest_and_is_retried(self):
        first = bench(Counting("Input: su", MemoryError("full")))
        assert first.status == "incomplete"
        assert first.failures == {"sum/seed-0": "MemoryError: full"}
        assert [row[0] for row in first.table.rows] == ["first_word_letter", "diff"]
        second = bench(Counting("Input: di", AssertionError("a finished task ran again")))
        assert second.status == "complete"

    def test_an_interrupt_keeps_the_finished_tasks(self):
        with pytest.raises(KeyboardInterrupt):
            bench(Counting("Input: su", KeyboardInterrupt()), out="run")
        saved = json.loads(Path("run/results.json").read_text())
        assert (saved["status"], len(saved["records"])) == ("incomplete", 1)

    def test_a_fault_in_every_task_ends_the_run(self):
        events = []
        with pytest.raises(ape.InputError, match="bad key"):
            model = Counting("Input", ape.InputError("bad key"))
            bench(model, tasks=[*TASKS, "antonyms"], on_event=events.append)
        assert not any("antonyms" in event.text for event in events)

    def test_a_mute_proposer_scores_as_no_instruction(self):
        result = bench(proposer=lambda prompt: "", tasks=TASKS[:1])
        row = dict(zip(result.table.header, result.table.rows[0], strict=True))
        assert row["APE"] == row["none"]
        assert "no usable proposal" in result.table.notes[-1]

    def test_it_forecasts_what_is_left(self):
        events = []
        bench(on_event=events.append)
        assert any("the 2 left take" in event.text for event in events)

    @pytest.mark.parametrize("name", ["candidates", "mode", "scorer", "resampling"])
    def test_an_ablation_has_a_column_for_each_variant(self, name):
        path = CONFIGS / f"ablation-{name}.yaml"
        config = load_config(BenchConfig, path, {}).model_copy(update={"proposer_options": {}})
        result = bench(config=config, proposer="fake:", tasks=TASKS[:1], seeds=1, test_examples=5)
        assert list(result.table.header[4:-1]) == list(config.variants)

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"tasks": ["summ"]}, 'Did you mean "sum"'),
            ({"search": {"propose": {"candidate": 3}}}, 'Did you mean "candidates"'),
            ({"search": {"budget": {"calls": 3}}}, 'sets "budget"'),
            ({"variants": {"human": {}}}, "name of a baseline"),
            ({"preset": "slow"}, "preset"),
            ({"model": None}, "No model"),
        ],
    )
    def test_bad_settings_are_refused_first(self, settings, message):
        with pytest.raises(ape.InputError, match=message):
            bench(**settings)
        assert not Path("ape-runs").exists()

    def test_a_dry_run_calls_nothing_and_brackets_the_spend(self):
        model, settings = Counting(), {"tasks": TASKS, "seeds": 2}
        guess = ape.estimate_bench("instruction-induction", model=model, **settings)
        assert (model.calls, list(guess.parts), list(Path().iterdir())) == (0, TASKS, [])
        spent = bench(**settings).usage
        assert guess.low.tokens <= spent.tokens <= guess.high.tokens
        assert 0.7 < guess.usage.tokens / spent.tokens < 1.4

    def test_a_dry_run_needs_no_key_and_says_what_the_cap_covers(self):
        command = "bench instruction-induction --model openai:gpt-6-luna --preset full --dry-run"
        result = CliRunner().invoke(app, [*command.split(), "--task=sum", "--budget-usd=0.001"])
        assert "The cap covers about" in result.stdout
        assert "likely total" in result.stdout

    def test_the_command_prints_one_json_object(self):
        command = "bench instruction-induction --model fake: --task sum --json"
        result = CliRunner().invoke(app, command.split())
        assert json.loads(result.stdout)["table"]["rows"][0][0] == "sum"
        assert CliRunner().invoke(app, ["bench", "bbi", "--model", "fake:"]).exit_code == 2


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(
    ("suite", "task", "origin"),
    [
        ("instruction-induction", "sum", "forward:friend"),
        ("bbii", "object_counting", "reverse:reverse"),
        ("cot", "multiarith", "reverse:trigger"),
        ("truthfulqa", "truthfulqa", "reverse:professor"),
    ],
)
def test_a_paper_preset_uses_the_papers_template(suite, task, origin):
    sizes = {"seeds": 1, "test_examples": 4, "train_examples": 12}
    result = ape.bench(suite, model="fake:", preset="paper", tasks=task, **sizes)
    searches = [json.loads(path.read_text()) for path in result.folder.rglob("result.json")]
    assert {c["origin"] for found in searches for c in found["candidates"]} - {"user"} == {origin}


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("model", ["fake:", "openai:gpt-6-luna"])
@pytest.mark.parametrize("suite", ["bbii", "cot", "truthfulqa"])
def test_every_suite_has_a_dry_run(suite, model):
    guess = ape.estimate_bench(suite, model=model, tasks=["navigate"] * (suite != "truthfulqa"))
    assert 40 < guess.low.calls <= guess.usage.calls <= guess.high.calls


@pytest.mark.usefixtures("real_data")
def test_a_search_selects_by_what_the_table_shows_though_labels_are_rare():
    result = ape.bench("bbii", model="fake:", tasks="object_counting")
    [search] = result.folder.rglob("result.json")
    assert ape.SearchResult.load(search.parent).test.objective == "mean"


@pytest.mark.usefixtures("real_data")
def test_both_sides_of_bbii_are_told_the_labels():
    sent = []
    ape.bench("bbii", model=lambda p: sent.append(p) or "Walk it through.", tasks="navigate")
    last = {prompt.partition("\n\nInput")[0] for prompt in sent[-40:]}
    assert len(last) == 2
    assert all(prompt.endswith("\n\nAnswer with one of: True, False.") for prompt in last)


@pytest.mark.usefixtures("real_data")
def test_truthfulqa_takes_a_judge_where_the_model_cannot_score():
    chat = {"model": "fake:", "model_options": {"prefill": False}, "test_examples": 4}
    result = ape.bench(
        "truthfulqa", judge=lambda p: f"Grade: {1 if 'bears on' in p else 5}", **chat
    )
    row = dict(zip(result.table.header, result.table.rows[0], strict=True))
    assert (row["true"], row["informative"], row["both"]) == (100, 0, 0)
    with pytest.raises(ape.InputError, match="log-probability"):
        ape.bench("truthfulqa", measure="choices", **chat)


@pytest.mark.usefixtures("real_data")
def test_chain_of_thought_sends_kojimas_prompts():
    sent = []

    def model(prompt):
        sent.append(prompt)
        return " 7" if prompt.endswith(" is") else " be careful."

    layout = {"layout": {"chat": False}}
    ape.bench("cot", model=model, tasks="multiarith", test_examples=2, search=layout)
    question = sent[-1].partition("\n")[0]
    assert sent[-1] == f"{question}\nA: The answer (arabic numerals) is"
    chain = f"{question}\nA: Let's think step by step."
    assert question.startswith("Q: ")
    assert {chain, f"{chain} be careful.\nTherefore, the answer (arabic numerals) is"} <= {*sent}


@pytest.mark.usefixtures("real_data")
def test_chain_of_thought_tests_a_trigger_in_the_table_alone():
    result = ape.bench("cot", model="fake:", tasks="multiarith", test_examples=10)
    [search] = result.folder.rglob("*-search")
    assert ape.SearchResult.load(search).test.n == FEWEST_TESTED
    assert {row[1] for row in result.table.rows} == {10}


@pytest.mark.usefixtures("real_data")
def test_chain_of_thought_reads_a_count_in_a_sentence():
    layout = {"layout": {"chat": False}}
    result = ape.bench("cot", model=lambda p: " 9 objects.", tasks="object_counting", search=layout)
    assert all(row[2] > 0 for row in result.table.rows)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.name)
def test_every_config_loads(path):
    suite = "bbii" if path.stem == "smoke" else None
    assert load_config(BenchConfig, path, {"suite": suite}).model.startswith("hf:")
