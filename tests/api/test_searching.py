import asyncio
from collections import Counter

import pytest

import ape
from ape.core.replies import Failure, Generation
from ape.core.requests import as_text
from tests.backends.remote.server import Server
from tests.helpers import Spy, failing_on, reversed_words

DATA = reversed_words()
PLAIN = {"reflect": {"rounds": 0}, "demos": {"max": 0}}


def writes(*texts):
    """A proposer that takes its replies from `texts`, by the request's seed."""
    return Spy(lambda request: Generation(texts[request.seed % len(texts)]))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preset": "paper"},
        {"propose": {"mode": "reverse"}},
        {"scorer": "logprob"},
        {"resample": {"rounds": 2}},
        {"race": {"threshold": 0.5}},
        {"model_options": {"prefill": False}},
        {"propose": {"templates": ["Guess:\n{demos}", "Told to {instruction}:\n{demos}"]}},
    ],
    ids=str,
)
def test_finds_the_right_instruction(settings):
    result = ape.search(DATA, model="fake:", **settings)
    assert "backwards" in result.best.instruction
    assert result.test.score > 0.7
    assert (result.status, result.test.verdict) == ("complete", "better")
    assert result.best.n == max(candidate.n for candidate in result.candidates)
    assert result.best.instruction in result.best.render("tall")


def test_the_same_seed_gives_the_same_result():
    first, again, other = (ape.search(DATA, model=Spy(), seed=seed) for seed in (1, 1, 2))
    assert (first.candidates, first.test) == (again.candidates, again.test)
    assert first.candidates != other.candidates


def test_held_out_examples_reach_neither_proposal_nor_selection():
    target, proposer = Spy(), writes("Write it backwards.", "Go backwards.", "Use capitals.")
    result = ape.search(DATA, model=target, proposer=proposer)
    searched = "\n".join(proposer.prompts + target.prompts[: -3 * result.test.n])
    assert result.test.n == 70
    assert not [o for o in result.outcomes if o.example.input in searched]


def test_no_rollout_is_paid_for_twice():
    target = Spy()
    result = ape.search(DATA, model=target, proposer="fake:", resample={"rounds": 2}, **PLAIN)
    assert max(Counter(target.prompts).values()) == 1
    assert sum(c.n for c in result.candidates) < 0.3 * len(result.candidates) * result.best.n
    assert "resample" in {candidate.origin for candidate in result.candidates}


def test_meta_prompts_are_mixed_on_different_demos():
    proposer = Spy()
    result = ape.search(DATA, model="fake:", proposer=proposer, **PLAIN)
    assert len({candidate.origin for candidate in result.candidates}) == 4
    demos = {prompt[prompt.index("Input:") :][:60] for prompt in set(proposer.prompts)}
    assert len(demos) == len(set(proposer.prompts)) >= 8


def test_a_users_prompt_that_cannot_be_beaten_is_kept():
    prompt = "Write it backwards, exactly."
    result = ape.search(DATA, model="fake:", proposer=writes("Use capitals."), prompt=prompt)
    assert (result.best.instruction, result.best.origin) == (prompt, "user")
    assert (result.test.gain, result.test.verdict) == (0, "no_clear_difference")
    assert "Keep your prompt" in result.test.advice


def test_a_users_prompt_may_place_the_input_itself():
    result = ape.search(DATA, model="fake:", prompt="Flip {input} for me")
    assert result.baseline.render("abc") == "Flip abc for me"


def test_reflection_sees_mistakes_and_its_proposal_can_win():
    def script(request):
        reflecting = "The model wrote: I am not sure" in request.prompt[0].content
        return Generation("Write it backwards, exactly." if reflecting else "Go backwards.")

    result = ape.search(DATA, model="fake:", proposer=Spy(script))
    assert (result.best.origin, result.test.score) == ("reflect", 1)


def test_demos_can_win_and_are_never_scored_on():
    target = Spy()
    result = ape.search(DATA, model=target, proposer=writes("Do the usual thing."))
    assert result.best.demos
    for demo in result.best.demos:
        assert not [p for p in target.prompts if p.endswith(f"Input: {demo.input}\nOutput:")]
    off = ape.search(DATA, model="fake:", proposer=writes("Do the usual thing."), demos={"max": 0})
    assert not any(candidate.demos for candidate in off.candidates)


@pytest.mark.parametrize("tokens", range(14_000, 44_000, 6_000))
def test_no_challenge_starts_that_the_budget_cannot_finish(tokens):
    proposer = writes(*(f"Do the usual thing, take {n}." for n in range(500)))
    result = ape.search(
        DATA, model="fake:", proposer=proposer, prompt="Do it.", budget={"tokens": tokens}
    )
    assert result.status == "complete"


def test_labels_reach_the_proposer_and_the_instruction():
    data = [(letter + word, letter) for (word, _), letter in zip(DATA, "xyz" * 20, strict=False)]
    proposer = writes("Give the first letter")
    result = ape.search(data, model="fake:", proposer=proposer)
    assert all("one of: x, y, z" in prompt for prompt in proposer.prompts)
    instructions = {candidate.instruction for candidate in result.candidates}
    assert instructions >= {
        "Give the first letter. Answer with one of: x, y, z.",
        "Give the first letter",
    }


def test_empty_inputs():
    def model(prompt):
        return "hello" if "Greet" in prompt and "Input" not in prompt else "what?"

    result = ape.search([("", "hello")] * 12, model=model, proposer=writes("Greet me.", "Sing."))
    assert (result.best.instruction.endswith("Greet me."), result.test.score) == (True, 1)


def test_no_usable_proposal_fails_after_bounded_tries():
    proposer = writes("<think>and on")
    with pytest.raises(ape.RunError, match="no usable instruction in 120 tries"):
        ape.search(DATA, model="fake:", proposer=proposer)
    assert len(proposer.requests) == 120


def test_a_failing_example_is_left_out_not_scored_zero():
    proposer = writes("Write it backwards, exactly.", "Use capitals.")
    result = ape.search(DATA, model=Spy(failing_on("Input: a")), proposer=proposer)
    assert result.failed_calls > 0
    assert (result.best.score, result.test.score) == (1, 1)
    assert any("kept failing" in note for note in result.notes)


def test_a_prompt_that_always_fails_withdraws():
    proposer = writes("Go backwards.", "Use capitals.", "Forbidden.", "Give the length.")
    result = ape.search(DATA, model=Spy(failing_on("Forbidden")), proposer=proposer, **PLAIN)
    assert "Go backwards." in result.best.instruction
    assert not any("Forbidden" in candidate.instruction for candidate in result.candidates)


def test_an_outage_is_an_error():
    with pytest.raises(ape.RunError, match="requests failed: Down"):
        ape.search(DATA, model=Spy(lambda request: Failure("Down.")), proposer="fake:")


@pytest.mark.parametrize(
    ("data", "options", "settings", "message"),
    [
        (DATA[:3], {}, {}, "Too few examples"),
        (DATA, {"prefill": False}, {"scorer": "logprob"}, "cannot give the log-probability"),
        (DATA, {"context_tokens": 200}, {"prompt": "word " * 300}, "longer than the context"),
        (DATA, {"context_tokens": 60}, {}, "longer than the context"),
        (DATA, {}, {"budget": {"calls": 20}}, "budget is too small"),
        (DATA, {}, {"layout": {"template": "{input}"}}, r"needs the slot \{instruction\}"),
        (DATA, {}, {"metric": "exact"}, "Unknown metric"),
    ],
)
def test_impossible_searches_fail_before_any_call(data, options, settings, message):
    model = Spy(**options)
    with pytest.raises(ape.InputError, match=message):
        ape.search(data, model=model, **settings)
    assert not model.requests


@pytest.mark.parametrize("budget", [{"calls": 120}, {"calls": 500}, {"tokens": 12_000}], ids=str)
def test_a_search_fits_its_budget_and_still_tests(budget):
    result = ape.search(DATA, model=Spy(), budget=budget)
    [(unit, cap)] = budget.items()
    assert getattr(result.usage, unit) <= cap
    assert (result.status, "backwards" in result.best.instruction) == ("complete", True)
    assert result.test.n >= 10


WORDY = [f"Go backwards{' and so on' * 14}, take {n}." for n in range(50)]


def test_proposals_longer_than_planned_thin_the_field():
    result = ape.search(DATA, model="fake:", proposer=writes(*WORDY), budget={"tokens": 20_000})
    assert result.usage.tokens <= 20_000
    assert result.best.n > result.stages[0].examples
    assert result.test.n >= 10


def test_calls_that_cost_more_than_guessed_still_leave_room_for_the_test():
    talker = Spy(lambda request: Generation("no idea " * 5, usage=ape.Usage(1, 130, 10)))
    result = ape.search(DATA, model=talker, proposer="fake:", budget={"tokens": 60_000})
    assert (result.status, result.ending) == ("complete", "budget_spent")
    assert 54_000 <= result.usage.tokens <= 60_000
    assert min(result.best.n, result.test.n) >= 20


def test_prompts_too_long_for_a_server_give_way_to_shorter_ones():
    def script(request):
        if as_text(request.prompt).count("Input:") > 3:
            return Failure("too long", prompt_at_fault=True)
        return None

    result = ape.search(DATA, model=Spy(script), propose={"candidates": 4})
    assert "backwards" in result.best.instruction
    assert len(result.best.demos) <= 2


def test_a_users_prompt_that_reasons_first_is_not_beaten_by_the_token_limit():
    def script(request):
        text = as_text(request.prompt)
        if not text.startswith("Think"):
            return None
        if request.max_tokens < 200:
            return Generation("Well, let me see", "length")
        return Generation(f"Well, let me see about that.\n{text.split()[-1][::-1]}")

    result = ape.search(DATA, model=Spy(script, prefill=False), prompt="Think, then flip {input}")
    assert result.test.baseline_score == 1
    assert result.test.verdict != "better"


def test_a_prompt_may_name_the_inferred_column_and_proposals_may_repeat_it():
    rows = [{"Text": text, "label": label} for text, label in DATA]
    result = ape.search(
        rows, model="fake:", prompt="Flip: {text}", proposer=writes("Go backwards: {input}")
    )
    assert result.baseline.render("abc") == "Flip: abc"
    assert {c.render("abc") for c in result.candidates} >= {"Go backwards: abc"}


@pytest.mark.parametrize(
    "proposer", [{"proposer": "openai:big"}, {"proposer_options": {"concurrency": 2}}], ids=str
)
def test_the_proposer_stays_on_the_models_server(proposer, monkeypatch):
    with Server() as mine, Server() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        options = {"base_url": mine.url}
        ape.search(DATA[:12], model="openai:small", model_options=options, **proposer)
        assert (bool(mine.calls), bool(other.calls)) == (True, False)


def test_a_finished_search_of_a_function_is_not_overwritten():
    ape.search(DATA[:12], model=lambda prompt: "Flip it.", out="run")
    with pytest.raises(ape.InputError, match="holds a finished search"):
        ape.search(DATA[:12], model=lambda prompt: "Turn it.", out="run")


def test_a_winner_that_gets_nothing_right_is_shown_with_a_reply():
    result = ape.search(DATA[:30], model=lambda prompt: "Flip it.")
    assert any("it wrote 'Flip it.'" in note for note in result.notes)


def test_cut_off_replies_are_reported():
    result = ape.search(DATA, model="fake:", call={"max_tokens": 1}, **PLAIN)
    assert result.test.faults == {"cut_off": result.test.n}
    assert any("cut off at the token limit" in note for note in result.notes)


def test_the_dry_run_calls_nothing(tmp_path):
    model = Spy()
    assert ape.estimate(DATA, model=model, out=tmp_path / "run").usage.calls > 500
    assert not model.requests
    assert not (tmp_path / "run").exists()


def test_inside_an_event_loop_with_events():
    events = []

    async def main():
        return ape.search(DATA, model="fake:", on_event=events.append)

    result = asyncio.run(main())
    kinds = Counter(event.kind for event in events)
    assert kinds["start"] == kinds["end"] > len(result.stages)
    assert events[-1].metrics["test_score"] == result.test.score
