import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from ape.backends.hf.jobs import NOT_A_NUMBER, Sampler, Shape
from ape.backends.hf.sampling import draw, likeliest, penalise, reshape
from ape.core.requests import Decoding


def random_logits(seed, rows, size, spread=2.0):
    return spread * torch.randn(rows, size, generator=torch.Generator().manual_seed(seed))


@given(
    st.integers(0, 99),
    st.sampled_from([0.3, 1.0, 4.0]),
    st.sampled_from([0.05, 0.5, 0.9, 1.0]),
    st.sampled_from([0, 1, 7, 5000]),
)
def test_reshaping_matches_transformers(seed, temperature, top_p, top_k):
    logits = random_logits(seed, 3, 2000)
    expected = TemperatureLogitsWarper(temperature)(None, logits)
    expected = TopKLogitsWarper(top_k or 2000)(None, expected)
    expected = TopPLogitsWarper(top_p)(None, expected)
    ours = reshape(logits, Shape(temperature, top_p, top_k))
    assert torch.allclose(ours.softmax(-1), expected.softmax(-1), atol=1e-5)


@pytest.mark.parametrize(
    "shape", [Shape(), Shape(0.5), Shape(top_p=0.3), Shape(top_k=5), Shape(1.5, 0.8, 20)]
)
def test_draws_follow_the_reshaped_distribution(shape):
    logits, count = random_logits(0, 1, 600), 8000
    rngs = [np.random.default_rng(seed) for seed in range(count)]
    counts = np.bincount(draw(logits.repeat(count, 1), shape, rngs), minlength=600)
    expected = reshape(logits, shape).softmax(-1)[0].numpy() * count
    assert not counts[expected == 0].any()
    # Rare tokens are pooled, since their single counts are far from normal.
    common = expected >= 10
    counts, expected = (np.append(x[common], x[~common].sum()) for x in (counts, expected))
    assert (abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_a_tiny_temperature_is_greedy():
    logits = random_logits(0, 1, 300)
    assert draw(logits, Shape(1e-300, 0.9), [np.random.default_rng(0)]) == likeliest(logits)


def test_penalties_count_the_right_tokens():
    logits = torch.tensor([4.0, -4.0, 4.0, 4.0])
    settings = Decoding(repetition_penalty=2, frequency_penalty=0.25, presence_penalty=1)
    penalise(logits, Sampler(settings, None, tokens=[0, 1, 2, 2], reply_start=2))
    assert logits.tolist() == [2.0, -8.0, 2.0 - 2 * 0.25 - 1, 4.0]


def test_a_nan_chooses_no_token():
    logits = torch.tensor([[0.0, torch.nan, 1.0], [0.0, 0.0, 90.0]])
    rngs = [np.random.default_rng(0)] * 2
    assert likeliest(logits) == draw(logits, Shape(top_p=0.9), rngs) == [NOT_A_NUMBER, 2]
