import json
import math
import shutil

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from ape.backends.hf import attention, checkpoint, readout
from ape.backends.hf.hardware import choose_device
from ape.core.errors import InputError, RunError
from ape.core.replies import Failure, Usage
from ape.core.requests import GenerateRequest, InfillRequest, Message, ScoreRequest
from tests.backends.hf.reference import Reference, open_backend
from tests.backends.hf.test_jobs import Contains
from tests.backends.hf.tiny import save_tiny_model

PROMPT = "Instruction: Write the opposite of the given word.\n\nInput: hot\nOutput:"
CHAT = (Message("user", "the cat"), Message("assistant", "Output:"))
CHAT_TEXT = "<|start|>user\nthe cat<|end|>\n<|start|>assistant\nOutput:"
GRID = [ScoreRequest(f"{PROMPT} {word}", " cold mat") for word in ("up", "down", "the cat", "no")]


def logprobs(backend, requests):
    return [reply.logprob for reply in backend.score(requests)]


def plain_logprobs(reference, requests):
    return pytest.approx([reference.score(r.prompt, r.continuation) for r in requests], abs=1e-3)


@pytest.fixture
def copy(llama_folder, tmp_path):
    return shutil.copytree(llama_folder, tmp_path / "model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(scope="module")
def cramped(llama_folder):
    """Keeps its tree from one example to the next."""
    return open_backend(llama_folder, batch_tokens=7)


phrases = st.lists(st.sampled_from(["the", " cat", " ", "\n", "Output:", "s"]), min_size=1).map(
    "".join
)


@settings(max_examples=40)
@given(st.lists(st.tuples(phrases, phrases), min_size=1, max_size=6))
def test_any_batch_scores_as_plain_passes_do(cramped, reference, pairs):
    requests = [ScoreRequest(f"Input:{prompt}", more) for prompt, more in pairs + pairs[:1]]
    assert logprobs(cramped, requests) == plain_logprobs(reference, requests)


def test_a_continuation_that_merges_with_the_prompt_scores_the_merged_token(backend, reference):
    assert len(reference.ids("Answer: ")) == len(reference.ids("Answer: yes"))
    merged, apart = backend.score(
        [ScoreRequest("Answer: ", "yes"), ScoreRequest("Answer:", " yes")]
    )
    assert merged == apart
    assert merged.tokens == 1


def test_empty_prompt_and_empty_continuation(backend, reference):
    from_nothing, nothing = backend.score([ScoreRequest("", "the cat"), ScoreRequest("the", "")])
    assert from_nothing.logprob == pytest.approx(reference.score("<|end|>", "the cat"), abs=1e-3)
    assert (nothing.logprob, nothing.tokens) == (0, 0)
    assert backend.generate([GenerateRequest("", max_tokens=3)])[0].usage.output_tokens == 3


def test_a_chat_is_read_through_its_template_with_the_reply_begun(backend, reference):
    assert backend.count_tokens(CHAT) == len(reference.ids(CHAT_TEXT))
    reply = backend.generate([GenerateRequest(CHAT, max_tokens=5)])[0]
    assert reply.text == reference.greedy(CHAT_TEXT, 5)
    assert reply.usage == Usage(1, len(reference.ids(CHAT_TEXT)), 5, 0.0)


def test_without_a_template_a_chat_is_plain_text(copy, backend):
    (copy / "chat_template.jinja").unlink()
    base = open_backend(copy)
    assert base.supports("raw_text")
    assert not backend.supports("raw_text")
    chat, text = base.score([ScoreRequest(p, " cold") for p in (CHAT, "the cat\nOutput:")])
    assert chat == text


def test_thinking_is_turned_off_and_a_refusing_template_is_explained(copy):
    (copy / "chat_template.jinja").write_text(
        "{% if messages[0].role == 'tool' %}{{ raise_exception('no tool role') }}{% endif %}"
        "{% if enable_thinking is not false %}think think think{% endif %}the"
    )
    backend = open_backend(copy)
    assert backend.count_tokens(CHAT[:1]) == backend.count_tokens("the")
    with pytest.raises(InputError, match="no tool role"):
        backend.count_tokens((Message("tool", "x"), *CHAT))


def test_a_special_token_spelt_in_a_message_stays_text(backend, reference):
    spelt = reference.tokenizer("a<|end|>", split_special_tokens=True).input_ids
    ids = reference.ids("<|start|>user\n") + spelt + reference.ids("<|end|>\n<|start|>assistant\n")
    expected = reference.logits(ids)[-1].log_softmax(-1)[reference.ids(" cat")[0]].item()
    reply = backend.score([ScoreRequest((Message("user", "a<|end|>"),), " cat")])[0]
    assert reply.usage.input_tokens == len(ids) + 1
    assert reply.logprob == pytest.approx(expected, abs=1e-3)
    assert backend.count_tokens("a<|end|>") == 2


def test_end_of_turn_sums_the_end_tokens_and_in_raw_text_the_line_breaks(copy, reference):
    edit_json(copy / "generation_config.json", eos_token_id=[1, 2])
    decode = reference.tokenizer.decode
    breaks = [t for t in range(len(reference.tokenizer)) if decode([t]).startswith("\n")]
    after = reference.logits(reference.ids(f"{CHAT_TEXT} cold"))[-1].softmax(-1)
    before = reference.score(CHAT_TEXT, " cold")
    expected = [before + after[ends].sum().log().item() for ends in ([1, 2], [1, 2, *breaks])]
    requests = [ScoreRequest(prompt, " cold", end_of_turn=True) for prompt in (CHAT, CHAT_TEXT)]
    assert logprobs(open_backend(copy), requests) == pytest.approx(expected, abs=1e-3)


def test_shaping_applies_to_scores(backend, reference):
    logits = reference.logits(reference.ids(PROMPT))[-1]
    cold = reference.ids(" cold")[0]
    rank = int((logits > logits[cold]).sum())
    shapes = [{"temperature": 2}, {"top_k": rank + 1}, {"top_k": rank}, {"temperature": 0}]
    expected = [
        (logits / 2).log_softmax(-1)[cold].item(),
        logits.topk(rank + 1).values.log_softmax(-1)[-1].item(),
        -math.inf,
        -math.inf,
    ]
    requests = [ScoreRequest(PROMPT, " cold", **shape) for shape in shapes]
    assert logprobs(backend, requests) == pytest.approx(expected, abs=1e-3)


def test_prefixes_are_kept_across_calls(backend):
    backend.score(GRID[:1])
    before = backend.engine.tokens_run
    reply = backend.score(GRID[1:2])[0]
    assert (
        backend.engine.tokens_run - before == reply.usage.tokens - backend.count_tokens(PROMPT) - 1
    )


def test_samples_of_one_prompt_run_it_once(backend):
    backend.generate([GenerateRequest(PROMPT, max_tokens=1, temperature=1)] * 200)
    assert backend.engine.tokens_run == backend.count_tokens(PROMPT)
    assert backend.engine.logits_run == 1


def test_a_settled_cell_needs_no_decoding(backend, reference):
    request = GenerateRequest(PROMPT, draft=" cold", stop_rule=Contains(""))
    reply = backend.generate([request])[0]
    assert reply.finish_reason == "settled"
    assert reference.greedy(PROMPT, 9).startswith(reply.text)
    assert reply.draft_logprob == pytest.approx(reference.score(PROMPT, " cold"), abs=1e-3)
    assert backend.engine.tokens_run == backend.count_tokens(PROMPT) + reply.usage.output_tokens - 1


def test_a_seed_gives_the_same_text_in_any_batch_and_with_any_draft(backend, cramped):
    settings = {"max_tokens": 12, "temperature": 1.2, "top_p": 0.9, "frequency_penalty": 2}
    requests = [GenerateRequest(PROMPT, seed=seed, **settings) for seed in range(-1, 9)]
    state = torch.get_rng_state()
    together = [reply.text for reply in backend.generate(requests)]
    drafted = [GenerateRequest(PROMPT, seed=r.seed, draft=" the cat", **settings) for r in requests]
    assert together == [cramped.generate([request])[0].text for request in drafted]
    assert len(set(together)) == len(together)
    unseeded = backend.generate([GenerateRequest(PROMPT, **settings)] * 2)
    assert unseeded[0].text != unseeded[1].text
    assert torch.equal(state, torch.get_rng_state())


def test_a_penalty_applies_only_when_asked_for(copy, reference):
    edit_json(copy / "generation_config.json", repetition_penalty=5.0, do_sample=True)
    requests = [GenerateRequest(PROMPT, max_tokens=40, repetition_penalty=p) for p in (1.0, 5.0)]
    plain, penalised = (reply.text for reply in open_backend(copy).generate(requests))
    assert plain == reference.greedy(PROMPT, 40)
    assert penalised == reference.greedy(PROMPT, 40, repetition_penalty=5.0) != plain


def test_results_are_reported_as_they_finish(backend):
    requests = [GenerateRequest(PROMPT, max_tokens=n) for n in (9, 1, 5)]
    seen = {}
    backend.generate(requests, lambda index, _: seen.update({index: backend.engine.tokens_run}))
    assert list(seen) == [1, 2, 0]
    assert backend.count_tokens(PROMPT) == seen[1] < seen[2] < seen[0]


def test_a_callback_may_call_the_backend(backend, reference):
    request = GenerateRequest(PROMPT, max_tokens=8)
    replies = backend.generate(
        [GenerateRequest("up", max_tokens=1), request],
        lambda *_: backend.score([ScoreRequest("the cat sat on the mat " * 5, "up")]),
    )
    assert replies[1].text == reference.greedy(PROMPT, 8)


def test_a_lone_surrogate_is_bad_input(backend):
    with pytest.raises(InputError, match="surrogate"):
        backend.generate([GenerateRequest("a\ud800")])


def test_the_context_bounds_prompt_and_reply(copy):
    edit_json(copy / "config.json", max_position_embeddings=20)
    backend = open_backend(copy)
    for prompt in (" cat" * 20, "x" * 10**7):
        fits, failure = backend.generate([GenerateRequest("the"), GenerateRequest(prompt)])
        assert fits.usage.calls == 1
        assert failure.prompt_at_fault and "holds 20 tokens" in failure.reason
        assert backend.score([ScoreRequest(prompt, " cat")])[0].prompt_at_fault
    reply = backend.generate([GenerateRequest(" cat" * 17, draft=" cat" * 9)])[0]
    assert (reply.finish_reason, reply.usage.tokens) == ("length", 20)


def test_memory_is_bounded_by_its_setting(tmp_path):
    folder = save_tiny_model(tmp_path, head_dim=1024)  # 32 KiB a token
    backend = open_backend(folder, memory_mb=1)
    requests = [ScoreRequest(f"{n} the cat sat on the mat {n}", " cold") for n in range(12)]
    assert logprobs(backend, requests) == plain_logprobs(Reference(folder), requests)
    assert backend.engine._pool.nbytes == 1 << 20
    with pytest.raises(InputError, match="Raise it to 2 or more"):
        backend.score([ScoreRequest(" cat" * 40, " cold")])


def fail_attention(monkeypatch, error, when):
    attend = attention.TreeAttention.attend

    def failing(self, layer, query, *rest):
        if layer == 1 and when(len(query)):
            raise error
        return attend(self, layer, query, *rest)

    monkeypatch.setattr(attention.TreeAttention, "attend", failing)


def test_running_out_of_memory_shrinks_the_batch(backend, reference, monkeypatch):
    fail_attention(monkeypatch, torch.OutOfMemoryError(), lambda rows: rows > 8)
    assert logprobs(backend, GRID) == plain_logprobs(reference, GRID)
    assert backend.engine.batch_tokens == 8
    fail_attention(monkeypatch, RuntimeError("MPS backend out of memory"), bool)
    with pytest.raises(RunError, match="smallest batch"):
        backend.score(GRID)


def test_a_seed_gives_the_same_text_after_running_out_of_memory(backend, monkeypatch):
    requests = [GenerateRequest(PROMPT, max_tokens=6, temperature=1, seed=n) for n in range(3)]
    expected = backend.generate(requests)
    draw, calls = readout.draw, iter(range(99))

    def failing(*arguments):
        tokens = draw(*arguments)
        if next(calls) == 2:
            raise torch.OutOfMemoryError
        return tokens

    monkeypatch.setattr(readout, "draw", failing)
    assert backend.generate(requests) == expected


def test_an_interrupted_step_leaves_nothing_stale(backend, reference, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_attention(patch, KeyboardInterrupt(), bool)
        backend.score(GRID)
    assert logprobs(backend, GRID) == plain_logprobs(reference, GRID)


def test_overflow_is_a_failure_and_not_a_score(copy):
    weights = load_file(copy / "model.safetensors")
    weights["model.norm.weight"][0] = torch.nan
    save_file(weights, copy / "model.safetensors")
    backend = open_backend(copy)
    replies = [*backend.score(GRID), *backend.generate([GenerateRequest(PROMPT, draft=" up no")])]
    assert all(isinstance(reply, Failure) for reply in replies)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_stays_close(llama_folder, backend, dtype):
    half = open_backend(llama_folder, dtype=dtype)
    assert logprobs(half, GRID) == pytest.approx(logprobs(backend, GRID), abs=0.5)
    assert half.identity() != backend.identity()


def test_only_a_request_needs_the_weights(copy, capfd):
    before = open_backend(copy).identity()
    assert open_backend(copy, batch_tokens=3).identity() == before
    open_backend(copy).score(GRID)
    assert capfd.readouterr() == ("", "")
    (copy / "model.safetensors").write_bytes(b"cut short")
    backend = open_backend(copy)
    assert backend.identity() != before
    assert backend.count_tokens(CHAT) > 0
    assert backend.score([]) == []
    with pytest.raises(InputError, match="Cannot load the model"):
        backend.score(GRID)


def test_missing_weights_are_not_made_up(copy):
    edit_json(copy / "config.json", num_hidden_layers=3)
    with pytest.raises(InputError, match="lacks weights"):
        open_backend(copy).score(GRID)


def test_what_cannot_be_opened_gets_one_line(copy, tmp_path, llama_folder):
    edit_json(copy / "config.json", model_type="bert")
    bare = tmp_path / "bare"
    bare.mkdir()
    shutil.copy(llama_folder / "config.json", bare)
    for name, options, words in [
        (tmp_path / "absent", {}, "no model folder"),
        (tmp_path, {}, "no config.json"),
        ("not a name", {}, "Cannot load"),
        (copy, {}, "does not write text"),
        (bare, {}, "tokenizer"),
        (llama_folder, {"device": "tpu"}, "no device"),
        (llama_folder, {"native_infill": True}, "native_infill"),
    ]:
        with pytest.raises(InputError, match=words) as caught:
            open_backend(name, **options)
        assert "\n" not in str(caught.value)


def test_an_adapter_is_never_left_out(copy, monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    (copy / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    with pytest.raises(InputError, match="pip install peft"):
        open_backend(copy)
    (copy / "config.json").unlink()
    with pytest.raises(InputError, match=r"adapter.*merge_and_unload"):
        open_backend(copy)


@pytest.mark.parametrize("method", ["fp8", "awq", "gptq", "bitsandbytes"])
def test_a_quantised_checkpoint_names_the_package_that_it_needs(copy, method):
    settings = {"quant_method": method, "bits": 4, "load_in_4bit": True}
    edit_json(copy / "config.json", quantization_config=settings)
    with pytest.raises(InputError, match="is quantised, and needs a package"):
        open_backend(copy).score(GRID)


def test_a_gpu_that_cannot_start_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type != "cuda"


def test_attention_never_goes_through_cudnn(backend, monkeypatch):
    fail_attention(monkeypatch, AssertionError(), lambda _: torch.backends.cuda.cudnn_sdp_enabled())
    backend.score(GRID)
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_an_encoder_decoder_fills_a_gap_at_its_sentinel(tmp_path):
    folder = save_tiny_model(tmp_path / "t5", "t5")
    reference = Reference(folder)
    start = torch.tensor([[0, 3]])
    expected = reference.greedy("the<extra_id_0> sat", 4, decoder_input_ids=start)
    assert (
        open_backend(folder).infill([InfillRequest("the", " sat", max_tokens=4)])[0].text
        == expected
    )
    assert not open_backend(folder.rename(tmp_path / "flan-t5")).supports("native_infill")


@pytest.mark.parametrize("on_system", ["{{ raise_exception('No system role') }}", ""])
def test_a_model_with_no_system_role_gets_the_text_before_the_input(copy, on_system):
    (copy / "chat_template.jinja").write_text(
        "{% for m in messages %}{% if m.role == 'system' %}"
        + on_system
        + "{% else %}[{{ m.role }}]{{ m.content }}{% endif %}{% endfor %}"
    )
    chat = GenerateRequest([{"role": "system", "content": "Do."}, {"role": "user", "content": "x"}])
    assert open_backend(copy).render([chat.prompt]) == ["[user]Do.\n\nx"]
