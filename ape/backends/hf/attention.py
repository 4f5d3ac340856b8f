"""Attention over the pool of keys and values, for one packed step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from ape.backends.hf.blocks import Blocks
from ape.backends.hf.projections import uses_onednn

IMPLEMENTATION = "ape_tree"
"""Under this name transformers calls `TreeAttention.attend`, and builds no mask of its own."""


class TreeAttention:
    """Writes a step's keys and values to the pool, and lets each row attend to its ancestors."""

    def __init__(self, pool: Tensor, slots: Sequence[int], plan: Sequence[Blocks]) -> None:
        """`pool` is [layer, key heads then value heads, slot, dim]."""
        self._pool, self._plan, self._rows = pool, plan, len(slots)
        self._head_starts = torch.arange(pool.shape[1], device=pool.device) * pool.shape[2]
        self._written = torch.tensor(slots, device=pool.device)[:, None] + self._head_starts
        self._read = [self._entries(blocks) for blocks in plan]
        self._masks: dict[int | None, list[Tensor]] = {}
        self._by_onednn = pool.dtype == torch.bfloat16 and uses_onednn(pool.device, pool.dtype)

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
        heads, dim = key_value.shape[1] // 2, key_value.shape[2]
        group = query.shape[1] // heads
        entries = self._pool[layer].view(-1, dim)
        entries[self._written] = key_value[: self._rows]
        if window not in self._masks:
            self._masks[window] = [self._mask(blocks, window, group) for blocks in self._plan]
        output = query.new_empty(query.shape)
        if self._rows < len(output):
            output[self._rows :] = 0
        for blocks, read, mask in zip(self._plan, self._read, self._masks[window], strict=True):
            count, height, width = blocks.distances.shape
            keys, values = entries.index_select(0, read).view(2, count, heads, width, dim).unbind()
            # Query heads that share a key head become extra rows, which makes larger products.
            by_head = (count, height, heads, group, dim)
            queries = query[blocks.rows].view(by_head).transpose(1, 2).flatten(2, 3)
            mixed = self._mix(queries, keys, values, mask, scale or dim**-0.5, softcap)
            mixed = mixed.reshape(count, heads, height, group, dim)
            output[blocks.rows].view(by_head).copy_(mixed.transpose(1, 2))
        return output

    def _mix(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        mask: Tensor,
        scale: float,
        softcap: float | None,
    ) -> Tensor:
        if softcap is None and not self._by_onednn:
            return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        scores = queries @ keys.mT
        if softcap is not None:
            scores, scale = scores.mul_(scale / softcap).tanh_(), softcap
        torch.add(mask, scores, alpha=scale, out=scores)
        if self._by_onednn:  # On blocks this small it is over twice as fast as torch's kernels.
            return scores.to_mkldnn().softmax(-1).to_dense() @ values
        return scores.softmax(-1) @ values

    def _entries(self, blocks: Blocks) -> Tensor:
        """Where a layer keeps the blocks' keys and values, as [2, block, head, key] flattened."""
        slots = torch.from_numpy(blocks.slots).to(self._pool.device)
        return (self._head_starts.view(2, 1, -1, 1) + slots[:, None]).flatten()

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
