"""A packed step's way through the model: token rows in, chosen rows' logits out."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import rms_norm

from ape.backends.hf.attention import IMPLEMENTATION, TreeAttention
from ape.backends.hf.hardware import has_fbgemm
from ape.backends.hf.projections import Projector

FUSED_FAMILIES = frozenset({"llama", "mistral", "qwen2", "qwen3", "smollm3"})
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
    "starcoder2",
}
"""Families in which tokens meet only in attention, and which hand it their window and soft cap.

The tests hold each one to transformers' own answers.
"""
_MOST_PACKERS = 2


class Network(Protocol):
    def __call__(
        self, tokens: Tensor, positions: Tensor, wanted: Tensor, attention: TreeAttention
    ) -> Tensor: ...


def can_fuse(config: Any) -> bool:
    """Then the weights may come in any number format, and are converted a layer at a time."""
    return config.model_type in FUSED_FAMILIES and config.hidden_act == "silu"


def make_network(model: Any, project: Projector) -> Network:
    """Take `model` over. It cannot run by itself afterwards."""
    # An adapter or a quantiser puts in layers that are more than their `weight`.
    kind = FusedNetwork if project.is_plain and can_fuse(model.config) else TransformersNetwork
    return kind(model, project)


class TransformersNetwork:
    """The model's own forward pass, with our attention and projections plugged in."""

    def __init__(self, model: Any, project: Projector) -> None:
        model.set_attn_implementation(IMPLEMENTATION)
        project.replace_layers(model)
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

    def __init__(self, model: Any, project: Projector) -> None:
        body, self._dtype = model.model, project.dtype
        self._embed, self._rotary = body.embed_tokens, body.rotary_emb
        self._norm, self._head = _Norm(body.norm, project.dtype), project(model.lm_head)
        del model.lm_head

        def fuse(index: int) -> _FusedLayer:
            layer, body.layers[index] = body.layers[index], None  # So no weight is held twice.
            return _FusedLayer(layer, model.config, project)

        # FBGEMM packs on one thread. Each more holds a layer in float32 for a moment.
        count = min(torch.get_num_threads(), _MOST_PACKERS) if has_fbgemm(model.device) else 1
        with ThreadPoolExecutor(count) as packers:
            self._layers = list(packers.map(fuse, range(len(body.layers))))

    def __call__(
        self, tokens: Tensor, positions: Tensor, wanted: Tensor, attention: TreeAttention
    ) -> Tensor:
        hidden = self._embed(tokens).to(self._dtype)
        cos, sin = (part[0, :, None] for part in self._rotary(hidden, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()
        for layer in self._layers:
            mixed = layer.attend(hidden, cos, sin, attention)
            if layer is self._layers[-1]:  # The other rows were needed for their keys alone.
                hidden, mixed = hidden[wanted], mixed[wanted]
            hidden = layer.feed_forward(hidden, mixed)
        return self._head.forward(self._norm(hidden))


class _Norm:
    def __init__(self, module: Any, dtype: torch.dtype) -> None:
        self._weight, self._epsilon = module.weight.data.to(dtype), module.variance_epsilon
        self._scaled = self._weight.float() * len(self._weight) ** 0.5
        self._floor = torch.tensor((self._epsilon * len(self._weight)) ** 0.5)

    def __call__(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dtype != torch.float32:
            return rms_norm(x, self._weight.shape, self._weight, self._epsilon)
        # The same in fewer operations, where torch has no fused kernel.
        return x.div(vector_norm(x, dim=-1, keepdim=True).hypot_(self._floor)).mul_(self._scaled)


class _FusedLayer:
    def __init__(self, layer: Any, config: Any, project: Projector) -> None:
        attention, mlp, dtype = layer.self_attn, layer.mlp, project.dtype
        self._index, self._dim = attention.layer_idx, attention.head_dim
        self._scale = attention.scaling
        self._query_heads, self._key_heads = config.num_attention_heads, config.num_key_value_heads
        # Qwen sets a window layer by layer, Mistral for all, and Llama has none.
        shared_window = config.sliding_window if config.model_type == "mistral" else None
        self._window = getattr(attention, "sliding_window", shared_window)
        self._rotates = getattr(attention, "use_rope", True)
        self._head_norms = None
        if hasattr(attention, "q_norm"):
            self._head_norms = _Norm(attention.q_norm, dtype), _Norm(attention.k_norm, dtype)
        self._attention_norm = _Norm(layer.input_layernorm, dtype)
        self._mlp_norm = _Norm(layer.post_attention_layernorm, dtype)
        self._qkv = project(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out = project(attention.o_proj)
        self._gated = project.gated(mlp.gate_proj, mlp.up_proj)
        self._down = project(mlp.down_proj)

    def attend(self, hidden: Tensor, cos: Tensor, sin: Tensor, attention: TreeAttention) -> Tensor:
        """`sin` has its first half negated, which turns the rotation into a roll."""
        qkv = self._qkv.forward(self._attention_norm(hidden)).view(len(hidden), -1, self._dim)
        heads = self._query_heads
        query, rotated = qkv[:, :heads], qkv[:, : heads + self._key_heads]
        if self._head_norms:
            for norm, part in zip(self._head_norms, (query, rotated[:, heads:]), strict=True):
                part.copy_(norm(part))
        if self._rotates:
            swapped = rotated.roll(self._dim // 2, -1)
            rotated.mul_(cos).addcmul_(swapped, sin)
        mixed = attention.attend(self._index, query, qkv[:, heads:], self._scale, self._window)
        return mixed.flatten(1)

    def feed_forward(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = self._out.plus(mixed, hidden)
        return self._down.plus(self._gated(self._mlp_norm(hidden)), hidden)
