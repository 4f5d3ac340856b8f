"""Guesses save steps where they are right, and cost little where they are wrong."""

import random
from contextlib import closing

import ape
from ape.backends.cache import CachedBackend
from ape.backends.cache_keys import cache_key
from ape.backends.fake import FakeBackend
from ape.backends.hf.guessing import Guesser, Odds
from ape.backends.hf.jobs import GenerateJob
from ape.backends.hf.scheduler import Scheduler
from ape.backends.hf.tree import PrefixTree
from ape.backends.store import ReplyStore
from ape.core.requests import Decoding
from ape.programs.precedents import Precedents

REPLY = list(range(100, 140))


def write(hints, count=1, odds=None):
    """The steps and rows that it takes for a model that always writes `REPLY`."""
    jobs = [
        GenerateJob([n], Decoding(), len(REPLY), frozenset(), lambda _: "", hints=hints)
        for n in range(count)
    ]
    scheduler, steps, rows = Scheduler(PrefixTree(9999), jobs, 9999, odds or Odds(), 8), 0, 0
    while step := scheduler.next_step():
        steps, rows = steps + 1, rows + len(step.tokens)
        for job, position, _ in step.reads:
            job.observe(0.0, REPLY[position])
    assert all(job.tokens[1:].tolist() == REPLY for job in jobs)
    return steps, rows


def test_a_right_hint_saves_most_steps_and_wastes_no_row():
    assert write([]) == (40, 40)
    steps, rows = write([REPLY])
    assert steps <= 4 and rows == 40


def test_a_hint_is_picked_up_again_after_a_mismatch():
    assert write([[*REPLY[:5], 1, 2, 3, *REPLY[6:]]])[0] <= 12


def test_hints_that_mislead_are_soon_left_alone():
    odds, hint = Odds(), random.Random(0).sample(REPLY, len(REPLY))
    write([hint], odds=odds)
    assert write([hint], odds=odds)[1] <= 44


def test_a_full_step_risks_no_rows_on_a_doubtful_hint():
    doubtful = [[REPLY[4], *range(30)]]
    assert write(doubtful)[1] > 40
    assert write(doubtful, count=100)[1] == 4000


def test_the_prompt_is_looked_up_too():
    guesser = Guesser(Odds(), [1, 2, 3, 4, 5, 2, 9], [], is_sampled=False)
    for token in (1, 2):
        guesser.note(token)
    assert guesser.guess(0.0, 3) == [3, 4, 5]


def test_hints_are_no_part_of_a_cache_key():
    hinted = ape.GenerateRequest("a", draft="b", hints=("c",), scores_draft=False)
    assert cache_key("model", hinted) == cache_key("model", ape.GenerateRequest("a", draft="b"))


def test_a_reply_with_its_drafts_score_serves_both_kinds_of_request(backend, tmp_path):
    with closing(ReplyStore(tmp_path / "replies.sqlite")) as store:
        cached = CachedBackend(backend, store)

        def logprob(prompt, scores_draft):
            request = ape.GenerateRequest(prompt, " cat", max_tokens=2, scores_draft=scores_draft)
            return cached.generate([request])[0].draft_logprob

        assert logprob("the", False) is None
        assert logprob("the", True) < 0
        assert logprob("up", True) == logprob("up", False)
        assert cached.paid_calls == 3


def test_a_new_leaders_reply_takes_the_place_of_the_old_ones():
    precedents = Precedents()
    for text in ["old"] * 20 + [text for n in range(8) for text in ("new", "new", f"odd {n}")]:
        precedents.note("input", ape.Generation(text))
    assert precedents.hints("input")[0] == "new"


def test_a_search_hints_at_what_the_leader_wrote_for_the_same_example(monkeypatch):
    asked, generate = [], FakeBackend.generate

    def recorded(self, requests, on_result=None):
        replies = generate(self, requests, on_result)
        asked.extend(zip(requests, replies, strict=True))
        return replies

    monkeypatch.setattr(FakeBackend, "generate", recorded)
    rows = [(f"word {n}", f"answer {n}") for n in range(40)]
    ape.search(rows, model="fake:", prompt="Answer.", budget={"calls": 400}, cache=False)
    written = {}
    for request, reply in asked:
        if request.draft:
            earlier = written.setdefault(request.draft.strip(), [])
            assert set(request.hints) <= set(earlier)
            earlier.append(reply.text)
    assert sum(bool(request.hints) for request, _ in asked) > 20
