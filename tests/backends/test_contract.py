"""What every backend and wrapper owes its callers."""

import asyncio
import math
from contextlib import ExitStack

import pytest

import ape
from ape.api.run import open_run
from ape.config.common import RunConfig
from tests.backends.hf.tiny import save_tiny_model
from tests.backends.remote.searching import MODELS
from tests.backends.remote.server import Server

KINDS = ["fake", "llama", "lfm2", "t5", "openai", "openai with echo", "cached and metered"]
KINDS += MODELS
PROMPTS = [
    f"Instruction: backwards, exactly.\n\nInput: {word}\nOutput:" for word in ("abcdef", "gh")
]
CHAT = [{"role": "user", "content": "Instruction: capitals, exactly.\n\nInput: tall"}]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folders = {}

    def folder(family):
        if family not in folders:
            folders[family] = save_tiny_model(tmp_path_factory.mktemp(family), family=family)
        return folders[family]

    return folder


@pytest.fixture(params=KINDS)
def backend(request, tiny):
    kind = request.param
    with ExitStack() as stack:
        if kind == "fake":
            yield ape.load_backend("fake:")
        elif kind in MODELS:
            server = stack.enter_context(Server())
            yield ape.load_backend(kind, base_url=server.url)
        elif kind.startswith("openai"):
            server = stack.enter_context(Server(echo="echo" in kind))
            options = {"api": "completions"} if "echo" in kind else {}
            yield ape.load_backend("openai:model", base_url=server.url, **options)
        elif kind.startswith("cached"):
            yield stack.enter_context(open_run("test", RunConfig())).backend("fake:")
        else:
            yield ape.load_backend(f"hf:{tiny(kind)}", dtype="float32")


def requests(**settings):
    return [ape.GenerateRequest(p, max_tokens=6, **settings) for p in (*PROMPTS, CHAT, PROMPTS[0])]


def texts(replies):
    return [reply.text for reply in replies]


def test_empty_batches(backend):
    assert list(backend.generate([])) == list(backend.infill([])) == []


@pytest.mark.parametrize("settings", [{}, {"temperature": 1.0, "seed": 3}], ids=str)
def test_replies_keep_order_whatever_the_batch(backend, settings):
    batch = requests(**settings)
    together = texts(backend.generate(batch))
    assert together == [backend.generate([request])[0].text for request in batch]
    assert together == texts(backend.generate(batch[::-1]))[::-1]
    assert together[0] == together[3]


def test_each_reply_is_delivered_once_with_its_usage(backend):
    delivered = []
    replies = backend.generate(requests(), lambda at, reply: delivered.append((at, reply)))
    assert sorted(delivered, key=lambda pair: pair[0]) == list(enumerate(replies))
    for reply in replies:
        assert (reply.usage.calls, reply.usage.input_tokens > 0) == (1, True)
        assert reply.usage.output_tokens <= 6


def test_a_stop_sequence_ends_the_reply_and_is_left_out(backend):
    settings = {"max_tokens": 12, "temperature": 1.0, "seed": 1}
    whole = backend.generate([ape.GenerateRequest(PROMPTS[0], **settings)])[0].text
    stop = next(character for character in whole[2:] if character.isascii())
    cut = backend.generate([ape.GenerateRequest(PROMPTS[0], stop=[stop], **settings)])[0]
    assert cut.text == whole[: whole.index(stop)]


def test_a_draft_never_changes_the_text(backend):
    assert texts(backend.generate(requests(draft=" fedcba"))) == texts(backend.generate(requests()))


def test_infill_answers_each_gap(backend):
    gaps = [ape.InfillRequest("I told them to ", f". Input: {n}", max_tokens=4) for n in range(2)]
    assert [reply.usage.calls for reply in backend.infill(gaps)] == [1, 1]


def test_scoring_works_or_is_refused(backend):
    batch = [ape.ScoreRequest(PROMPTS[0], answer) for answer in (" fedcba", " something else")]
    if not backend.supports("score"):
        with pytest.raises(ape.InputError, match="scorer=accuracy"):
            backend.score(batch)
        return
    together = [reply.logprob for reply in backend.score(batch)]
    assert all(-math.inf < logprob < 0 for logprob in together)
    assert together == pytest.approx([backend.score([r])[0].logprob for r in batch], abs=1e-3)


def test_inside_a_running_event_loop(backend):
    async def main():
        return backend.generate(requests())

    assert texts(asyncio.run(main())) == texts(backend.generate(requests()))
