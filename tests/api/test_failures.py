"""A failure has an owner, and APE's own token limit decides no score."""

import pytest

import ape
from ape.core.replies import Failure, Generation
from ape.core.requests import as_text
from ape.programs.token_limits import BEGUN_CEILING, CEILING
from ape.report.html import render_report
from ape.report.wording import verdict_remarks
from tests.backends.remote.server import Server, chat, prompt_of
from tests.helpers import Spy, reversed_words
from tests.simulation import luck

DATA = reversed_words(120)
ANSWERS = dict(DATA)
THINK = "Think, then flip {input}"
RIVAL = "Write it backwards, exactly."


def thinker(tokens, context=10**6):
    """Under THINK it writes `tokens` tokens, and is always right."""

    def script(request):
        if not request.prompt[0].content.startswith("Think"):
            return None
        if request.max_tokens > context:
            return Failure("over the context", prompt_at_fault=True)
        answer = ANSWERS[request.prompt[0].content.split()[3]]
        if "Therefore" in as_text(request.prompt):
            return Generation(answer if "done" in as_text(request.prompt) else "?")
        if request.max_tokens < tokens or "\n" in request.stop:
            return Generation("Well, let me see", "length")
        return Generation(f"Well, let me see about that, and now it is done.\n{answer}")

    return script


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize("strategy", ["direct", "cot", "self_consistency:3"])
def test_a_prompt_that_reasons_at_length_scores_1_everywhere(strategy, prefill):
    model = Spy(thinker(3000), prefill=prefill)
    result = ape.search(DATA, model=model, proposer="fake:", prompt=THINK, strategy=strategy)
    assert (result.best.origin, result.best.score, result.test.baseline_score) == ("user", 1, 1)
    assert ape.evaluate(THINK, DATA, model=model, strategies=strategy).rows[0].score == 1


def test_the_room_that_a_prompt_needs_is_learnt_once_and_exported():
    model = Spy(thinker(400))
    row = ape.evaluate(THINK, DATA, model=model).rows[0]
    assert (len(model.requests), row.call["max_tokens"]) == (len(DATA) + 16, 512)
    assert ape.search(DATA, model=model, proposer="fake:", prompt=THINK).call["max_tokens"] == 512


def test_the_room_for_chains_is_learnt_once_though_the_answers_have_a_limit():
    model = Spy(thinker(400))
    row = ape.evaluate(THINK, DATA, model=model, strategies="cot", call={"max_tokens": 32}).rows[0]
    assert (len(model.requests), row.score) == (2 * len(DATA) + 16, 1)


def test_a_limit_that_the_server_cannot_hold_is_not_the_prompts_fault():
    row = ape.evaluate(THINK, DATA, model=Spy(thinker(900, context=2000))).rows[0]
    assert (row.score, row.faults) == (1, {})


def test_the_ceiling_and_the_users_own_limit_are_final_and_shown():
    model = Spy(thinker(CEILING + 1))
    result = ape.evaluate(THINK, DATA[:5], model=model)
    assert (result.rows[0].score, result.rows[0].faults) == (0, {"cut_off": 5})
    assert max(request.max_tokens for request in model.requests) == CEILING
    assert "5 cut off" in result.notes[-1]
    model = Spy(thinker(400))
    assert ape.evaluate(THINK, DATA[:5], model=model, call={"max_tokens": 99}).rows[0].score == 0
    assert [request.max_tokens for request in model.requests] == [99] * 5


def test_a_cut_reply_that_is_already_wrong_is_not_asked_for_again():
    model = Spy(lambda request: Generation("no no no no", "length"))
    ape.evaluate("Go.", DATA[:5], model=model, call={"stop": ["\n"]}, layout={"reply_start": "A:"})
    assert len(model.requests) == 5


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Failure("too long", prompt_at_fault=True), "rejected"),
        (Generation("", "refusal"), "refused"),
        (Generation("I'm sorry, but I can't help with that."), "refused"),
        (Generation("", "thinking"), "endless_thinking"),
    ],
)
def test_what_a_prompt_causes_counts_against_it_and_is_shown(reply, fault):
    unlucky = {word for word, _ in DATA[::4]}

    def script(request):
        text = as_text(request.prompt)
        return reply if RIVAL in text and unlucky & set(text.split()) else None

    model, settings = Spy(script), {"demos": {"max": 0}}
    result = ape.search(DATA, model=model, proposer=lambda _: RIVAL, prompt="Do it.", **settings)
    hit = sum(outcome.example.input in unlucky for outcome in result.outcomes)
    assert (result.test.n, result.test.faults, result.test.baseline_faults) == (
        42,
        {fault: hit},
        {},
    )
    assert result.test.score == pytest.approx(1 - hit / 42)
    assert result.best.score < 0.9
    assert any(f"held-out examples: {hit} " in remark for remark in verdict_remarks(result))
    assert f"held-out examples: {hit} " in render_report(result)
    [row] = ape.evaluate(RIVAL, DATA, model=model).rows
    assert (row.n, row.score, row.faults) == (120, 0.75, {fault: 30})


def test_a_refusal_earns_nothing_from_a_metric_that_likes_silence():
    model = Spy(lambda request: Generation("", "refusal"))
    assert ape.evaluate("Go.", DATA[:5], model=model, metric=lambda a, b: 1).rows[0].score == 0


def test_a_judge_that_cannot_read_a_reply_is_not_the_prompts_fault():
    def script(request):
        text = as_text(request.prompt)
        if text.startswith("Grade"):
            return (
                Failure("too long", prompt_at_fault=True) if DATA[0][0] in text else Generation("5")
            )
        return None

    [row] = ape.evaluate(RIVAL, DATA[:5], model=Spy(script), metric="judge").rows
    assert (row.n, row.score) == (4, 1)


def test_endless_thinking_on_a_server_is_paid_for_once():
    def script(body):
        return chat("<think>On and on", "length") if DATA[0][0] in prompt_of(body) else None

    with Server(script) as server:
        settings = {"model": "openai:m", "model_options": {"base_url": server.url}}
        [row] = ape.evaluate(RIVAL, DATA[:4], **settings).rows
        assert (row.score, row.faults) == (0.75, {"endless_thinking": 1})
        assert ape.evaluate(RIVAL, DATA[:4], **settings).usage.calls == 0


def test_a_proposal_that_was_cut_off_never_races():
    def script(request):
        cut = request.seed % 2
        return Generation(f"{RIVAL} Rule two is", "length") if cut else Generation("Use capitals.")

    result = ape.search(DATA, model="fake:", proposer=Spy(script, prefill=False), demos={"max": 0})
    assert [candidate.instruction for candidate in result.candidates] == ["Use capitals."]


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("I can help you" + " to help you" * 200, True),
        ("".join(f"{n}: {word} gives {answer}. " for n, (word, answer) in enumerate(DATA)), False),
        (" ".join(ANSWERS) * 2, False),
    ],
    ids=["loop", "long working", "a draft and its copy"],
)
def test_a_local_model_may_give_up_a_reply_that_loops(text, loops):
    def script(request):
        if request.max_tokens < 512:
            return Generation(text[:50], "length")
        return Generation(text, "settled" if request.stop_rule.settled(text) else "end")

    model = Spy(script)
    [row] = ape.evaluate("Go.", DATA[:1], model=model).rows
    assert (row.faults, len(model.requests)) == ({"cut_off": 1} if loops else {}, 2)


def test_a_reply_that_ape_begins_has_a_low_ceiling_and_one_that_the_user_begins_has_not():
    for layout, ceiling in (({}, BEGUN_CEILING), ({"reply_start": "So:"}, CEILING)):
        model = Spy(lambda request: Generation("<think>", "length"))
        ape.search(DATA[:8], model=model, proposer="fake:", layout=layout)
        assert max(request.max_tokens for request in model.requests) == ceiling


def test_a_prompt_of_the_users_that_never_runs_is_an_error_not_a_zero():
    def script(request):
        return (
            Failure("Bad role.", prompt_at_fault=True)
            if request.prompt[0].role == "developer"
            else None
        )

    with pytest.raises(ape.InputError, match=r"rejects your prompt.*Bad role"):
        ape.search(DATA, model=Spy(script), prompt=[{"role": "developer", "content": "Go."}])


@pytest.mark.parametrize("seed", range(4))
def test_scattered_failures_do_not_end_a_search(seed):
    model = Spy(lambda r: Failure("Down.") if luck(as_text(r.prompt)) < 0.05 else None)
    assert ape.search(DATA, model=model, proposer="fake:", seed=seed).test.n > 30
