"""Against real servers. `real_servers.sh` sets them up and runs these."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

import ape
from tests.backends.remote.real_servers import llama_server, ollama_server, vllm_server

pytestmark = pytest.mark.real_model

WORK = Path(os.environ.get("APE_SERVERS_DIR", "nowhere")).absolute()
SERVERS = {
    "llama-server": lambda: llama_server(WORK / "smol.gguf"),
    "ollama": lambda: ollama_server(WORK / "smol.gguf"),
    "vllm": lambda: vllm_server(WORK / "smol"),
}
LOCAL = {"model": f"hf:{WORK / 'smol'}", "model_options": {"dtype": "float32"}}
NOUNS = """cat dog book car tree house chair table river road apple bird horse shoe door window
pen cup ship train garden school king girl boy star cloud flower lamp bed hat ball stone wall
farm song game letter friend island"""
HELD_OUT = """desk field hill lake market nest orange pencil queen rabbit shirt tiger uncle village
whale year zebra bridge candle doctor engine forest guitar hammer insect jacket kitten lemon mirror
needle onion pillow rocket spoon ticket umbrella violin wallet bottle camera"""
QUESTION = {"role": "user", "content": "What is the capital of France?"}


def require(program):
    if not (WORK.exists() and shutil.which(program)):
        pytest.skip(f"needs {program}: run tests/backends/remote/real_servers.sh")


@pytest.fixture(scope="module", params=SERVERS)
def kind(request):
    require(request.param)
    return request.param


@pytest.fixture(scope="module")
def url(kind):
    with SERVERS[kind]() as url:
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


def test_a_begun_reply_is_found_to_work_and_is_not_repeated(url):
    backend = ape.load_backend("openai:smol", base_url=url)
    begun = [QUESTION, {"role": "assistant", "content": "The capital is"}]
    assert backend.generate([ape.GenerateRequest(begun, max_tokens=1)])[0].text == " Paris"


def test_a_template_that_closes_a_begun_reply_is_found_out():
    require("ollama")
    with ollama_server(WORK / "smol.gguf", continues=False) as url:
        assert not ape.load_backend("openai:smol", base_url=url).supports("prefill")


def test_log_probabilities_are_ours_or_are_refused(kind, url):
    backend = ape.load_backend("openai:smol", base_url=url)
    assert not backend.supports("native_infill")
    assert backend.supports("score") == (kind == "vllm")
    if kind == "vllm":
        pairs = [
            ("Cat:", " 猫"),
            ("Cat:", " 🐱"),
            ("Hot: 热\nCold:", " 冷的 ❄️"),
            ("Say 小", "猫"),
            ("A", " cat"),
        ]
        requests = [ape.ScoreRequest(*pair) for pair in pairs]
        ours = ape.load_backend(LOCAL["model"], dtype="float32").score(requests)
        theirs = [reply.logprob for reply in backend.score(requests)]
        assert theirs == pytest.approx([reply.logprob for reply in ours], abs=0.02)


def test_a_prompt_past_the_context_fails_alone(url):
    backend = ape.load_backend("openai:smol", base_url=url)
    prompts = ["word " * 4200, "Hi"]
    long, short = backend.generate([ape.GenerateRequest(p, max_tokens=2) for p in prompts])
    assert "context" in long.reason
    assert short.text


def search(**model):
    """The limit is set, or the bare input's replies would take most of the time."""
    train, test = ([(noun, f"{noun}s") for noun in nouns.split()] for nouns in (NOUNS, HELD_OUT))
    return ape.search(train, test=test, call={"max_tokens": 8}, **model)


@cache
def local_score():
    return search(**LOCAL).test.score


def test_a_search_does_as_well_as_on_the_local_engine_and_reruns_for_free(kind, url):
    served = {"model": "openai:smol", "model_options": {"base_url": url}}
    result = search(**served)
    print(f"{kind}: {result.test.score:.2f}; hf: {local_score():.2f}; {result.best.instruction}")
    assert result.test.score >= local_score() - 0.1 and result.failed_calls == 0
    rerun = search(**served)
    assert (rerun.best, rerun.test, rerun.usage.calls) == (result.best, result.test, 0)
