import math
import subprocess
import sys
from dataclasses import dataclass, fields, replace

import pytest

from ape.backends.base import Backend
from ape.backends.cache import CachedBackend
from ape.backends.cache_keys import cache_key
from ape.backends.loading import load_backend
from ape.backends.store import ReplyStore
from ape.core.errors import InputError
from ape.core.replies import Failure, Generation, Likelihood, Usage
from ape.core.requests import GenerateRequest, ScoreRequest


@dataclass(frozen=True)
class Rule:
    gold: str


class Counting(Backend):
    """Numbers its replies, so a repeated one must have come from the cache."""

    def __init__(self, identity="v1", price=None):
        self.calls, self._identity, self._price = 0, identity, price

    def generate(self, requests, on_result=None):
        replies = []
        for position, request in enumerate(requests):
            if request.prompt == "interrupt":
                raise KeyboardInterrupt
            self.calls += 1
            usage = Usage(1, 7, 2, self._price)
            reply = Generation(f"{self.calls}\ud83d", "settled", usage, -0.1)
            replies.append(Failure("down") if request.prompt == "fail" else reply)
            on_result(position, replies[-1])
        return replies

    def score(self, requests, on_result=None):
        self.calls += len(requests)
        return [Likelihood(-math.inf, 3, Usage(1, 5, 0)) for _ in requests]

    def identity(self):
        return self._identity

    def cost_usd(self, input_tokens, output_tokens):
        return self._price


@pytest.fixture
def store(tmp_path):
    store = ReplyStore(tmp_path / "replies.sqlite")
    yield store
    store.close()


def ask(*prompts, **settings):
    return [GenerateRequest(prompt, **settings) for prompt in prompts]


def test_a_stored_reply_comes_back_whole_with_its_usage(store):
    first, second = CachedBackend(Counting(), store), CachedBackend(Counting(), store)
    scoring = [ScoreRequest("a", "b")]
    paid = [*first.generate(ask("a", "b")), *first.score(scoring)]
    assert [*reversed(second.generate(ask("b", "a"))), *second.score(scoring)] == paid
    assert (second.inner.calls, second.cached_calls) == (0, 3)


def test_duplicates_in_a_batch_are_paid_once(store):
    backend, seen = CachedBackend(Counting(), store), []
    replies = backend.generate(ask("a", "b", "a"), lambda position, _: seen.append(position))
    assert replies[0] == replies[2] != replies[1]
    assert (backend.inner.calls, sorted(seen)) == (2, [0, 1, 2])


def test_samples_stay_distinct(store):
    backend = CachedBackend(Counting(), store)
    seeded = [GenerateRequest("a", temperature=1, seed=seed) for seed in (1, 2)]
    batch = [*seeded, *ask("a", "a", temperature=1)]
    first, second = backend.generate(batch), backend.generate(batch)
    assert first[:2] == second[:2]
    assert len({reply.text for reply in [*first, *second]}) == 6


def test_a_failure_is_counted_and_never_stored(store):
    backend = CachedBackend(Counting(), store)
    for _ in range(2):
        assert backend.generate(ask("fail")) == [Failure("down")]
    assert (backend.inner.calls, backend.failed_calls, store.counts()) == (2, 2, {})


def test_replies_are_stored_as_they_arrive(store):
    with pytest.raises(KeyboardInterrupt):
        CachedBackend(Counting(), store).generate(ask("a", "b", "interrupt"))
    assert store.counts() == {"custom": 2}


@pytest.mark.parametrize("identities", [("v1", "v2"), (None, None)])
def test_another_or_an_unknown_model_misses(store, identities):
    for identity in identities:
        backend = CachedBackend(Counting(identity), store)
        backend.generate(ask("a"))
        assert backend.inner.calls == 1


def test_a_price_given_later_applies_to_stored_replies(store):
    CachedBackend(Counting(), store).generate(ask("a"))
    assert CachedBackend(Counting(price=0.5), store).generate(ask("a"))[0].usage.cost_usd == 0.5


def test_every_field_of_a_request_changes_the_key():
    base = GenerateRequest("a", stop_rule=Rule("x"))
    changes = {
        "prompt": [{"role": "user", "content": "a"}],
        "draft": "b",
        "stop_rule": Rule("y"),
        "stop": ["\n"],
        "optional": ("temperature",),
    }
    variants = [
        replace(base, **{f.name: changes.get(f.name, 0.5 if f.name == "top_p" else 3)})
        for f in fields(base)
        if f.name not in ("hints", "scores_draft")  # They change no text.
    ]
    assert len({cache_key("model", request) for request in [base, *variants]}) == len(variants) + 1


def test_a_servers_identity_covers_what_changes_replies_and_nothing_else():
    def identity(model="small", **options):
        return load_backend(f"openai:{model}", **options).identity()

    changing = [
        {"model": "large"},
        {"base_url": "http://127.0.0.1:10/v1"},
        {"revision": "2"},
        {"reasoning_effort": "high"},
        {"extra_body": {"min_p": 0}},
        {"api": "completions"},
    ]
    assert len({identity(), *(identity(**options) for options in changing)}) == 7
    assert identity(api_key="sk-secret", concurrency=3, timeout=9) == identity()


def test_processes_can_create_and_fill_one_store_together(tmp_path):
    code = (
        "import sys, pathlib; from ape.backends.store import ReplyStore\n"
        "store = ReplyStore(pathlib.Path(sys.argv[1]))\n"
        "for n in range(500):\n"
        "    store.put(f'{sys.argv[2]}{n}'.encode(), 'own', 'x'); store.put(b'%d' % n, 'same', 'x')"
    )
    path = tmp_path / "new" / "replies.sqlite"
    writers = [subprocess.Popen([sys.executable, "-c", code, path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert ReplyStore(path).counts() == {"own": 1500, "same": 500}


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "replies.sqlite").write_text("not a database " * 100)
    with pytest.raises(InputError, match="delete the file"):
        ReplyStore(tmp_path / "replies.sqlite")


@pytest.mark.parametrize(
    "damage", ['\'{"text": "cu\'', "'[]'", "'{\"text\": 1}'", "CAST(X'FF' AS TEXT)"]
)
def test_a_damaged_reply_is_asked_for_again_once(store, damage):
    CachedBackend(Counting(), store).generate(ask("a", "b"))
    store._execute(f"UPDATE replies SET value = {damage} WHERE rowid = 1")
    backend = CachedBackend(Counting(), store)
    assert backend.generate(ask("a", "b")) == backend.generate(ask("a", "b"))
    assert backend.inner.calls == 1
