"""Attention over the pool of keys and values, for one packed step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from ape.backends.hf.blocks import Blocks

IMPLEMENTATION = "ape_tree"
"""Under this name transformers calls `TreeAttention.attend`, and builds no mask of its own."""


class TreeAttention:
    """Writes a step's keys and values to the pool, and lets each row attend to its ancestors."""

    def __init__(self, pool: Tensor, slots: Sequence[int], plan: Sequence[Blocks]) -> None:
        """`pool` is [layer, slot, key heads then value heads, dim]."""
        self._pool = pool
        self._slots = torch.tensor(slots, device=pool.device)
        self._plan = plan
        self._keys = [torch.from_numpy(b.slots).to(pool.device).flatten() for b in plan]
        self._masks: dict[int | None, list[Tensor]] = {}

    def attend(
        self,
        layer: int,
        query: Tensor,
        key_value: Tensor,
        scale: float | None,
        window: int | None = None,
        softcap: float | None = None,
    ) -> Tensor:
        """Tensors are [row, head, dim]. Rows beyond the step's own are padding, and get zeros."""
        pool, rows = self._pool[layer], len(self._slots)
        pool[self._slots] = key_value[:rows]
        heads, dim = pool.shape[1] // 2, pool.shape[2]
        group = query.shape[1] // heads
        if window not in self._masks:
            self._masks[window] = [self._mask(blocks, window, group) for blocks in self._plan]
        output = torch.empty_like(query, memory_format=torch.contiguous_format)
        if rows < len(output):
            output[rows:] = 0
        for blocks, slots, mask in zip(self._plan, self._keys, self._masks[window], strict=True):
            count, height, width = blocks.distances.shape
            keys, values = (
                pool.index_select(0, slots).view(count, width, 2, heads, dim).permute(2, 0, 3, 1, 4)
            )
            # Query heads that share a key head become extra rows, which makes larger products.
            by_head = (count, height, heads, group, dim)
            queries = query[blocks.rows].view(by_head).transpose(1, 2).flatten(2, 3)
            if softcap is None:
                mixed = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
            else:
                scores = queries @ keys.mT * ((scale or dim**-0.5) / softcap)
                weights = (scores.tanh() * softcap + mask).softmax(-1, dtype=torch.float32)
                mixed = weights.to(values.dtype) @ values
            output[blocks.rows].view(by_head).transpose(1, 2).copy_(mixed.unflatten(2, (-1, group)))
        return output

    def _mask(self, blocks: Blocks, window: int | None, group: int) -> Tensor:
        distances = torch.from_numpy(blocks.distances).to(self._pool.device)
        hidden = distances < 0 if window is None else (distances < 0) | (distances >= window)
        mask = self._pool.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        return mask.repeat_interleave(group, dim=1).unsqueeze(1)


def _transformers_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    tree_attention: TreeAttention,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    key_value = torch.cat((key[0].transpose(0, 1), value[0].transpose(0, 1)), dim=1)
    output = tree_attention.attend(
        module.layer_idx, query[0].transpose(0, 1), key_value, scaling, sliding_window, softcap
    )
    return output.unsqueeze(0), None


AttentionInterface.register(IMPLEMENTATION, _transformers_attention)
