"""A packed step's way through the model: token rows in, chosen rows' logits out."""

from typing import Any, Protocol

from torch import Tensor, nn
from torch.nn.functional import rms_norm

from ape.backends.hf.attention import IMPLEMENTATION, TreeAttention
from ape.backends.hf.projections import project, replace_linear_layers

FUSED_FAMILIES = frozenset({"llama", "mistral", "qwen2", "qwen3"})
PACKED_FAMILIES = FUSED_FAMILIES | {
    "cohere",
    "cohere2",
    "gemma",
    "gemma2",
    "gemma3",
    "gemma3_text",
    "glm4",
    "gpt2",
    "gpt_neox",
    "granite",
    "granitemoe",
    "mixtral",
    "olmo",
    "olmo2",
    "olmo3",
    "olmoe",
    "phi",
    "phi3",
    "qwen3_moe",
    "smollm3",
    "starcoder2",
}
"""Families in which tokens meet only in attention, and which hand it their window and soft cap.

The tests hold each one to transformers' own answers.
"""


class Network(Protocol):
    def __call__(
        self, tokens: Tensor, positions: Tensor, wanted: Tensor, attention: TreeAttention
    ) -> Tensor: ...


def make_network(model: Any) -> Network:
    """Take `model` over. It cannot run by itself afterwards."""
    # An adapter or a quantiser puts in layers that are more than their `weight`.
    plain = all(type(m) is nn.Linear for name, m in model.named_modules() if name.endswith("_proj"))
    if plain and model.config.model_type in FUSED_FAMILIES and model.config.hidden_act == "silu":
        return FusedNetwork(model)
    return TransformersNetwork(model)


class TransformersNetwork:
    """The model's own forward pass, with our attention and projections plugged in."""

    def __init__(self, model: Any) -> None:
        model.set_attn_implementation(IMPLEMENTATION)
        replace_linear_layers(model)
        self._model = model

    def __call__(
        self, tokens: Tensor, positions: Tensor, wanted: Tensor, attention: TreeAttention
    ) -> Tensor:
        output = self._model(
            input_ids=tokens[None],
            position_ids=positions[None],
            logits_to_keep=wanted,
            use_cache=False,
            tree_attention=attention,
        )
        logits: Tensor = output.logits[0]
        return logits


class FusedNetwork:
    """Llama's layers in a third of the operations, which is what a small model's time goes on."""

    def __init__(self, model: Any) -> None:
        body = model.model
        self._embed, self._rotary, self._norm = body.embed_tokens, body.rotary_emb, _Norm(body.norm)
        self._layers = []
        while body.layers:  # One at a time, so that the weights are never held twice.
            self._layers.append(_FusedLayer(body.layers.pop(0), model.config))
        self._head = project(model.lm_head)

    def __call__(
        self, tokens: Tensor, positions: Tensor, wanted: Tensor, attention: TreeAttention
    ) -> Tensor:
        hidden = self._embed(tokens)
        cos, sin = (part[0, :, None] for part in self._rotary(hidden, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()
        for layer in self._layers:
            mixed = layer.attend(hidden, cos, sin, attention)
            if layer is self._layers[-1]:  # The other rows were needed for their keys alone.
                hidden, mixed = hidden[wanted], mixed[wanted]
            hidden = layer.feed_forward(hidden, mixed)
        return self._head.forward(self._norm(hidden))


class _Norm:
    def __init__(self, module: Any) -> None:
        self._weight, self._epsilon = module.weight.data.clone(), module.variance_epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return rms_norm(x, self._weight.shape, self._weight, self._epsilon)


class _FusedLayer:
    def __init__(self, layer: Any, config: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._index, self._dim = attention.layer_idx, attention.head_dim
        self._scale = attention.scaling
        self._query_heads, self._key_heads = config.num_attention_heads, config.num_key_value_heads
        # Qwen sets a window layer by layer, Mistral for all, and Llama has none.
        shared_window = config.sliding_window if config.model_type == "mistral" else None
        self._window = getattr(attention, "sliding_window", shared_window)
        self._head_norms = None
        if hasattr(attention, "q_norm"):
            self._head_norms = _Norm(attention.q_norm), _Norm(attention.k_norm)
        self._attention_norm = _Norm(layer.input_layernorm)
        self._mlp_norm = _Norm(layer.post_attention_layernorm)
        self._qkv = project(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out = project(attention.o_proj)
        self._gate, self._up = project(mlp.gate_proj), project(mlp.up_proj)
        self._down = project(mlp.down_proj)

    def attend(self, hidden: Tensor, cos: Tensor, sin: Tensor, attention: TreeAttention) -> Tensor:
        """`sin` has its first half negated, which turns the rotation into a roll."""
        qkv = self._qkv.forward(self._attention_norm(hidden)).view(len(hidden), -1, self._dim)
        heads = self._query_heads
        query, rotated = qkv[:, :heads], qkv[:, : heads + self._key_heads]
        if self._head_norms:
            for norm, part in zip(self._head_norms, (query, rotated[:, heads:]), strict=True):
                part.copy_(norm(part))
        swapped = rotated.roll(self._dim // 2, -1)
        rotated.mul_(cos).addcmul_(swapped, sin)
        mixed = attention.attend(self._index, query, qkv[:, heads:], self._scale, self._window)
        return mixed.flatten(1)

    def feed_forward(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = self._out.plus(mixed, hidden)
        normed = self._mlp_norm(hidden)
        return self._down.plus(self._up.times(normed, self._gate.silu(normed)), hidden)
