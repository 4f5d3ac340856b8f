"""Weights that are held in fewer bits than the arithmetic has."""

import json

import pytest
import torch

import ape
from ape.backends.hf import backend as backend_module
from ape.backends.hf import projections
from ape.backends.hf.hardware import has_fbgemm
from ape.backends.hf.projections import HalfStoredProjection, Projector
from ape.core.errors import InputError
from tests.backends.hf.reference import Reference, open_backend
from tests.backends.hf.test_hf_backend import GRID, PROMPT, edit_json, logprobs, plain_logprobs
from tests.backends.hf.tiny import save_tiny_model

pytestmark = [
    pytest.mark.skipif(not has_fbgemm(torch.device("cpu")), reason="needs an x86 CPU"),
    pytest.mark.filterwarnings("ignore:torch.quantize_per_tensor"),
]


def layer(inputs=256, outputs=96):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return torch.nn.Linear(inputs, outputs).requires_grad_(False), torch.randn(5, inputs)


@pytest.mark.parametrize("family", ["llama", "smollm3", "gemma", "gpt2"])
def test_a_bfloat16_checkpoint_gives_float32s_answers(family, tmp_path, monkeypatch):
    monkeypatch.setattr(projections, "_MOST_CONVERTED", 4000)
    heads = {"num_key_value_heads": None, "head_dim": None} if family == "gpt2" else {}
    folder = save_tiny_model(tmp_path, family, torch.bfloat16, **heads)
    backend, reference = open_backend(folder), Reference(folder)
    assert logprobs(backend, GRID) == plain_logprobs(reference, GRID)
    [reply] = backend.generate([ape.GenerateRequest(PROMPT, max_tokens=9)])
    assert reply.text == reference.greedy(PROMPT, 9)


def test_weights_are_not_rounded_because_the_config_says_bfloat16(tmp_path, reference):
    edit_json(save_tiny_model(tmp_path) / "config.json", dtype="bfloat16")
    assert logprobs(open_backend(tmp_path), GRID) == plain_logprobs(reference, GRID)


def test_only_weights_that_lose_nothing_are_held_in_16_bits():
    weight, kind = layer()[0].weight, Projector(torch.float32).kind
    assert kind(weight.bfloat16()) is kind(weight.bfloat16().float()) is HalfStoredProjection
    for unfit in (weight, weight.bfloat16() * 2**-20, weight.bfloat16() * 2**30):
        assert kind(unfit) is not HalfStoredProjection


def test_small_weights_are_held_in_16_bits_too():
    plain, rows = layer()
    plain.weight.copy_((plain.weight / 32).bfloat16())
    held = Projector(torch.float32)(plain)
    assert isinstance(held, HalfStoredProjection)
    assert torch.allclose(held(rows), plain(rows), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("inputs", [256, 72, 33])
def test_int8_rounds_each_row_by_itself(inputs):
    plain, rows = layer(inputs)
    rows[0] *= 1e4
    rows[1] = 0
    rounded = Projector(torch.float32, int8=True)(plain)
    assert ((rounded(rows) - plain(rows)).norm(dim=1) <= 0.03 * plain(rows).norm(dim=1)).all()
    assert torch.allclose(rounded(rows[2:3]), rounded(rows)[2:3], atol=1e-6)


def test_in_int8_a_huge_channel_does_not_drown_the_others():
    plain, rows = layer()
    rows[:, 7], plain.weight[:, 7] = 100, 0
    error = Projector(torch.float32, int8=True)(plain)(rows) - plain(rows)
    assert error.norm() < 0.15 * plain(rows).norm()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_int8_stays_close_and_has_a_cache_of_its_own(llama_folder, backend, dtype):
    rounded = open_backend(llama_folder, int8=True, dtype=dtype)
    assert logprobs(rounded, GRID) == pytest.approx(logprobs(backend, GRID), abs=0.8)
    assert rounded.identity() != open_backend(llama_folder, dtype=dtype).identity()


def test_int8_is_refused_where_it_cannot_run(tmp_path):
    folder = save_tiny_model(tmp_path, "t5")
    with pytest.raises(InputError, match="Leave int8 unset"):
        open_backend(folder, int8=True)
    assert open_backend(folder, int8="auto").identity() == open_backend(folder).identity()


def test_only_a_proposer_of_its_own_is_int8_by_default(llama_folder, tmp_path, monkeypatch):
    other, opened = save_tiny_model(tmp_path / "other"), []
    identity = backend_module.HFBackend.identity
    monkeypatch.setattr(backend_module, "int8_pays", bool)
    monkeypatch.setattr(
        backend_module.HFBackend, "identity", lambda self: opened.append(self) or identity(self)
    )

    def rounded(**settings):
        opened.clear()
        rows = [(f"in {n}", f"out {n}") for n in range(40)]
        ape.estimate(rows, model=f"hf:{llama_folder}", **settings)
        return {one.name for one in opened if "int8" in json.loads(identity(one))}

    assert rounded(proposer=f"hf:{other}") == {f"hf:{other}"}
    assert rounded() == rounded(proposer=f"hf:{llama_folder}") == set()
    assert rounded(proposer=f"hf:{other}", proposer_options={"int8": False}) == set()
    assert rounded(proposer=f"hf:{other}", judge=f"hf:{other}", rubric="Good?") == set()
