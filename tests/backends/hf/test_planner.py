"""The tree, the scheduler and the attention blocks, against a model made of tuples."""

import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from ape.backends.hf.blocks import BlockSizing, plan_blocks
from ape.backends.hf.guessing import Odds
from ape.backends.hf.jobs import GenerateJob, ScoreJob, Shape
from ape.backends.hf.scheduler import Scheduler
from ape.backends.hf.tree import PrefixTree
from ape.core.requests import Decoding

END = 3


def tokens(least=1, most=8):
    return st.lists(st.integers(0, END - 1), min_size=least, max_size=most)


def next_token(prefix):
    return hash(tuple(prefix)) % 13 % (END + 1)


def logprob(prefix, token):
    return -float(hash((*prefix, token)) % 100)


def spell(ids):
    return "".join("abc"[token] for token in ids)


class TupleModel:
    """Each slot holds the prefix that attention really saw when the slot was written."""

    def __init__(self, capacity, batch_tokens, fetch_cost=4, most_keys=64, step_cost=8):
        self.tree, self.batch_tokens = PrefixTree(capacity), batch_tokens
        self.sizing = BlockSizing(
            fetch_cost, most_keys, 8 * most_keys, 99, shortest_trunk=1, trunk_cost=-99
        )
        self.odds, self.step_cost = Odds(), step_cost
        self.pool = {}
        self.rows_run = self.steps = self.trunks = 0

    def run(self, jobs):
        scheduler = Scheduler(self.tree, jobs, self.batch_tokens, self.odds, self.step_cost)
        while step := scheduler.next_step():
            assert len(step.tokens) <= self.batch_tokens
            assert len(set(step.slots)) == len(step.slots)
            self.rows_run += len(step.tokens)
            self.steps += 1
            seen = self.attend(step)
            logits = [seen[row] for row in step.logit_rows]
            asks = [job.ask(position) for job, position, _ in step.reads]
            for (job, position, place), ask in zip(step.reads, asks, strict=True):
                assert position == job.cursor
                prefix = logits[place]
                job.observe(sum(logprob(prefix, t) for t in ask.targets), next_token(prefix))

    def attend(self, step):
        seen, plan = [], plan_blocks(step, self.sizing)
        self.trunks += len(plan.trunks)
        for blocks in plan.blocks:
            assert blocks.rows.start == len(seen)
            for slots, block in zip(blocks.slots, blocks.distances, strict=True):
                for distances in block:
                    row = len(seen)
                    keys = sorted((d, s) for d, s in zip(distances, slots, strict=True) if d >= 0)
                    for trunk in plan.trunks:
                        if trunk.rows.start <= row < trunk.rows.stop:
                            keys += enumerate(reversed(trunk.slots), len(keys))
                    assert [d for d, _ in keys] == list(range(step.positions[row] + 1))
                    assert keys[0][1] == step.slots[row]
                    before = [self.pool[slot] for _, slot in reversed(keys[1:])]
                    prefix = (*(entry[-1] for entry in before), step.tokens[row])
                    assert before == [prefix[:n] for n in range(1, len(prefix))]
                    self.pool[step.slots[row]] = prefix
                    seen.append(prefix)
                assert all(slot in self.pool for slot in slots)
        assert len(seen) == len(step.tokens)
        return seen


def plain_score(prompt, continuation):
    whole = prompt + continuation
    return sum(logprob(whole[:at], whole[at]) for at in range(len(prompt), len(whole)))


def plain_greedy(prompt, max_tokens):
    written = []
    while len(written) < max_tokens and (token := next_token(prompt + written)) != END:
        written.append(token)
    return written


def writing(prompt, max_tokens, draft=(), hints=()):
    return GenerateJob(prompt, Decoding(), max_tokens, frozenset({END}), spell, draft, hints=hints)


models = st.builds(
    TupleModel,
    st.integers(16, 80),
    st.integers(1, 40),
    st.integers(0, 40),
    st.integers(1, 200),
    st.integers(1, 200),
)


@given(models, st.lists(st.lists(st.tuples(tokens(), tokens()), max_size=20), max_size=3))
def test_scores_are_right_in_any_memory_and_batch(model, stages):
    for pairs in stages:
        jobs = [ScoreJob(*pair, Shape()) for pair in pairs]
        model.run(jobs)
        assert [job.reply.logprob for job in jobs] == [plain_score(*pair) for pair in pairs]


@given(
    models,
    st.lists(st.tuples(tokens(), st.integers(1, 8), st.integers(0, 4), tokens(0, 4)), max_size=20),
)
def test_text_is_greedy_whatever_the_draft(model, cases):
    jobs, expected = [], []
    for prompt, max_tokens, right, wrong in cases:
        written = plain_greedy(prompt, max_tokens)
        draft = written[:right] + wrong
        draft, hint = (draft, written) if len(wrong) % 2 else ([], draft + written[right + 1 :])
        jobs.append(writing(prompt, max_tokens, draft, [hint]))
        expected.append((spell(written), plain_score(prompt, draft) if draft else None))
    model.run(jobs)
    assert [(job.reply.text, job.reply.draft_logprob) for job in jobs] == expected


@given(st.lists(st.tuples(tokens(), tokens()), max_size=20))
def test_each_distinct_prefix_runs_once(pairs):
    model = TupleModel(capacity=1000, batch_tokens=1000)
    model.run([ScoreJob(*pair, Shape()) for pair in pairs])
    wholes = [prompt + continuation for prompt, continuation in pairs]
    assert model.rows_run == len({tuple(w[:n]) for w in wholes for n in range(1, len(w))})


def test_a_prefix_in_use_outlasts_older_ones():
    model = TupleModel(capacity=32, batch_tokens=32)
    shared = [0] * 10
    model.run([ScoreJob(shared, [1], Shape())])
    for stage in range(3, 30):
        before = model.rows_run
        model.run([ScoreJob([*shared, stage, 0, 0], [1], Shape())])
        assert model.rows_run - before == 3


def test_the_leaders_prompt_outlasts_its_challengers():
    model, leader = TupleModel(capacity=64, batch_tokens=32), [0] * 20
    model.run([ScoreJob([*leader, example], [1], Shape()) for example in range(32)])
    for challenger in range(1, 7):
        model.run([ScoreJob([challenger] * 20 + [example], [1], Shape()) for example in range(2)])
    before = model.rows_run
    model.run([ScoreJob([*leader, 99], [1], Shape())])
    assert model.rows_run - before == 1


def test_jobs_that_go_on_from_kept_tokens_run_before_those_are_evicted():
    model, chains = TupleModel(capacity=200, batch_tokens=32), [[n] * 20 for n in range(16)]
    model.run([ScoreJob(chain, [1], Shape()) for chain in chains])
    kept, before = sum(len(model.tree.match(chain)) == 20 for chain in chains), model.rows_run
    model.run([ScoreJob([*chain, 99], [1], Shape()) for chain in chains])
    saved = 21 * len(chains) - (model.rows_run - before)
    assert saved >= 20 * kept / 2 > 0  # Some have to make way for the new tokens.


def test_rows_under_a_long_prefix_attend_to_it_at_once():
    model = TupleModel(capacity=999, batch_tokens=999)
    model.sizing = BlockSizing(20, 9999, 99999, 999, trunk_cost=100)
    model.run([ScoreJob([0] * 200, [1], Shape())])
    model.run([ScoreJob([0] * 200 + [example] * 9, [1], Shape()) for example in range(1, 40)])
    assert 1 <= model.trunks <= 2


def test_the_planner_needs_no_torch():
    code = "import sys, ape.backends.hf.blocks; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
