"""Every family gives transformers' own answers, in float32."""

import pytest

from ape.backends.hf import blocks
from ape.backends.hf.blocks import Trunk
from ape.backends.hf.networks import PACKED_FAMILIES
from ape.backends.hf.packed import PackedEngine
from ape.core.requests import GenerateRequest, ScoreRequest
from tests.backends.hf.reference import Reference, open_backend
from tests.backends.hf.tiny import SIZES, save_tiny_model

WINDOW = {"sliding_window": 5}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
PLAIN_HEADS = {"num_key_value_heads": None, "head_dim": None}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}

PACKED = {
    "llama": {"attention_bias": True, "mlp_bias": True},
    "llama-gelu": {"hidden_act": "gelu", "tie_word_embeddings": True},
    "llama-yarn": {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4}},
    "mistral": WINDOW,
    "qwen2": {**MIXED, "use_sliding_window": True},
    "qwen3": {"head_dim": 16},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "cohere": {"logit_scale": 0.5},
    "cohere2": {**MIXED, "logit_scale": 0.5, "head_dim": None},
    "gemma": {},
    "gemma2": {
        **MIXED,
        "attn_logit_softcapping": 0.5,
        "final_logit_softcapping": 3.0,
        "query_pre_attn_scalar": 4,
    },
    "gemma3_text": MIXED,
    "gemma3": {
        **dict.fromkeys(SIZES),
        "text_config": {**SIZES, **MIXED, "vocab_size": 360},
        "vision_config": {**VISION, "num_attention_heads": 1, "image_size": 32},
        "mm_tokens_per_image": 4,
    },
    "glm4": {},
    "gpt2": {**PLAIN_HEADS, "scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": PLAIN_HEADS,
    "granite": {"logits_scaling": 2.0, "attention_multiplier": 0.2, "residual_multiplier": 0.5},
    "granitemoe": EXPERTS,
    "mixtral": {**EXPERTS, **WINDOW},
    "olmo": {"clip_qkv": 1.0},
    "olmo2": {},
    "olmo3": MIXED,
    "olmoe": {"num_experts": 4, "num_experts_per_tok": 2},
    "phi": {},
    "phi3": WINDOW,
    "smollm3": {"no_rope_layer_interval": 2},
    "starcoder2": WINDOW,
}
PADDED = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "head_dim": 32,
    },
    "mistral3": {
        **dict.fromkeys(SIZES),
        "text_config": {**SIZES, "vocab_size": 360, "model_type": "mistral"},
        "vision_config": {**VISION, "num_attention_heads": 1, "head_dim": 8},
    },
    "qwen3_vl": {
        **dict.fromkeys(SIZES),
        "text_config": {
            **SIZES,
            "vocab_size": 360,
            "rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]},
        },
        "vision_config": {"depth": 1, "hidden_size": 8, "num_heads": 1, "out_hidden_size": 32},
    },
    "mamba": {"state_size": 4},
    "bloom": PLAIN_HEADS,
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.25},
    "t5": {},
}

INSTRUCTIONS = ["Write the opposite of the given word.", "Write the word.", "Be brief"]
PROMPTS = [
    f"Instruction: {instruction}\n\nInput: {word}\nOutput:"
    for instruction in INSTRUCTIONS
    for word in ("hot", "the cat")
] + ["Answer: ", "up"]


GUESSES = [
    lambda text: {},
    lambda text: {"draft": text},
    lambda text: {"draft": text[:2] + " the cat"},
    lambda text: {"hints": (text,)},
    lambda text: {"draft": "the mat sat", "scores_draft": False, "hints": (" cold cold",)},
    lambda text: {"draft": "no", "hints": (f"{text[:2]} up{text[3:]}",)},
]
"""From the true reply: drafts and hints that are right, wrong and partly right."""


def test_every_packed_family_is_tested():
    assert {name.partition("-")[0] for name in PACKED} == PACKED_FAMILIES


@pytest.mark.parametrize("name", [*PACKED, *PADDED])
def test_scores_and_greedy_text_match_transformers(name, tmp_path):
    folder = save_tiny_model(tmp_path, name.partition("-")[0], **(PACKED | PADDED)[name])
    reference = Reference(folder)
    backend = open_backend(folder, batch_tokens=24 if name in PACKED else 200)

    pairs = [(prompt, answer) for prompt in PROMPTS for answer in (" cold", "yes, the mat")]
    scores = backend.score([ScoreRequest(*pair) for pair in pairs])
    expected = [reference.score(*pair) for pair in pairs]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=1e-3)

    lengths = {prompt: 3 + at % 5 * 2 for at, prompt in enumerate(PROMPTS)}
    texts = [reference.greedy(prompt, length) for prompt, length in lengths.items()]
    for guess in GUESSES:
        requests = [
            GenerateRequest(prompt, max_tokens=lengths[prompt], **guess(text))
            for prompt, text in zip(PROMPTS, texts, strict=True)
        ]
        replies = [*backend.generate(requests[:-2]), *backend.generate(requests[-2:])]
        assert [reply.text for reply in replies] == texts
    assert isinstance(backend.engine, PackedEngine) == (name in PACKED)


@pytest.mark.parametrize(
    "name", ["llama", "gpt2", "gemma2", "gemma2-unbounded", "mistral", "smollm3"]
)
def test_rows_under_a_long_prompt_match_transformers(name, tmp_path, monkeypatch):
    settings = PACKED.get(name) or {**PACKED["gemma2"], "sliding_window": 999}
    folder = save_tiny_model(tmp_path, name.partition("-")[0], **settings)
    reference, backend, trunks = Reference(folder), open_backend(folder), []
    monkeypatch.setattr(blocks, "Trunk", lambda *parts: trunks.append(Trunk(*parts)) or trunks[-1])
    prompts = [
        f"{INSTRUCTIONS[0] * 40}{ending * 9} {n} {'the cat ' * 9}"
        for ending in INSTRUCTIONS[1:]
        for n in range(12)
    ]
    backend.score([ScoreRequest(prompts[0], " cold")])
    replies = backend.generate([GenerateRequest(p, max_tokens=3, draft="no") for p in prompts])
    assert [reply.text for reply in replies] == [reference.greedy(p, 3) for p in prompts]
    scores = backend.score([ScoreRequest(f"{prompt}up", " cold") for prompt in prompts])
    expected = [reference.score(f"{prompt}up", " cold") for prompt in prompts]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=1e-3)
    assert bool(trunks) == (settings.get("sliding_window") != WINDOW["sliding_window"])
