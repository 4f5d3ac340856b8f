"""Against a real server. `llama_cpp.sh` sets it up and runs these."""

import os
import shutil
from pathlib import Path

import pytest

import ape
from tests.backends.remote.llama_server import llama_server

GGUF = os.environ.get("APE_TEST_GGUF")
pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(
        not (GGUF and shutil.which("llama-server")),
        reason="needs llama.cpp and a model file: run tests/backends/remote/llama_cpp.sh",
    ),
]

NOUNS = """cat dog book car tree house chair table river road apple bird horse shoe door window
pen cup ship train garden school king girl boy star cloud flower lamp bed hat ball stone wall
farm song game letter friend island"""
QUESTION = {"role": "user", "content": "What is the capital of France?"}


@pytest.fixture(scope="module")
def url():
    with llama_server(Path(GGUF).absolute()) as url:
        yield url


def test_limits_stops_and_seeds(url):
    backend = ape.load_backend("openai:smol", base_url=url, concurrency=1)
    story = {"prompt": "Tell me a story.", "max_tokens": 12, "temperature": 1.5}
    whole, stopped, cut, first, again, other = backend.generate(
        [
            ape.GenerateRequest([QUESTION], max_tokens=16),
            ape.GenerateRequest([QUESTION], max_tokens=16, stop=["Paris"]),
            ape.GenerateRequest([QUESTION], max_tokens=2),
            *(ape.GenerateRequest(**story, seed=seed) for seed in (1, 1, 2)),
        ]
    )
    assert stopped.text == whole.text[: whole.text.index("Paris")]
    assert (cut.finish_reason, cut.usage.output_tokens) == ("length", 2)
    assert first.text == again.text != other.text


def test_a_begun_reply_is_continued_and_not_repeated(url):
    backend = ape.load_backend("openai:smol", base_url=url, prefill=True)
    begun = [QUESTION, {"role": "assistant", "content": "The capital is"}]
    assert backend.generate([ape.GenerateRequest(begun, max_tokens=1)])[0].text == " Paris"


def test_ignored_echo_and_suffix_are_found_out(url):
    backend = ape.load_backend("openai:smol", base_url=url)
    assert not backend.supports("score")
    assert not backend.supports("native_infill")
    assert backend.infill([ape.InfillRequest("The sky is", " today.", max_tokens=4)])[0].text


def test_a_prompt_past_the_context_fails_alone(url):
    backend = ape.load_backend("openai:smol", base_url=url)
    prompts = ["word " * 3000, "Hi"]
    long, short = backend.generate([ape.GenerateRequest(p, max_tokens=2) for p in prompts])
    assert "context" in long.reason
    assert short.text


@pytest.mark.parametrize("prefill", [False, True])
def test_a_whole_search_keeps_its_cap_and_reruns_for_free(url, prefill):
    settings = {
        "model": "openai:smol",
        "model_options": {"base_url": url, "prefill": prefill, "concurrency": 8},
        "propose": {"candidates": 4, "max_tokens": 40},
        "call": {"max_tokens": 4},
        "reflect": {"rounds": 0},
        "demos": {"candidates": 1},
        "budget": {"calls": 130},
    }
    examples = [(noun, f"{noun}s") for noun in NOUNS.split()]
    result = ape.search(examples, **settings)
    assert len(result.candidates) > 1
    assert result.test.n >= 10
    assert result.failed_calls == 0
    assert 30 < result.usage.calls <= 130
    if prefill:  # Unless its reply is begun, a model this small answers in sentences.
        assert result.test.score > result.test.baseline_score
    rerun = ape.search(examples, **settings)
    assert (rerun.best, rerun.test, rerun.usage.calls) == (result.best, result.test, 0)
