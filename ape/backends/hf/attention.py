"""Attention over the pool of keys and values, for one packed step."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from ape.backends.hf.blocks import Blocks, Plan
from ape.backends.hf.hardware import uses_onednn
from ape.backends.hf.tree import Indices

IMPLEMENTATION = "ape_tree"
"""Under this name transformers calls `TreeAttention.attend`, and builds no mask of its own."""
_flash_with_totals: Callable[..., tuple[Tensor, ...]] = (
    torch._scaled_dot_product_flash_attention_for_cpu
)


class TreeAttention:
    """Writes a step's keys and values to the pool, and lets each row attend to its ancestors."""

    def __init__(self, pool: Tensor, slots: Sequence[int], plan: Plan) -> None:
        """`pool` is [layer, key heads then value heads, slot, dim]."""
        self._pool, self._plan, self._rows = pool, plan, len(slots)
        self._entries = pool.flatten(1, 2).unbind()
        self._head_starts = torch.arange(pool.shape[1], device=pool.device) * pool.shape[2]
        self._written = torch.tensor(slots, device=pool.device)[:, None] + self._head_starts
        self._read = [self._places(blocks.slots) for blocks in plan.blocks]
        self._trunks = [(trunk.rows, self._places(trunk.slots[None])) for trunk in plan.trunks]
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
        entries, scale = self._entries[layer], scale or dim**-0.5
        entries[self._written] = key_value[: self._rows]
        if window not in self._masks:
            group = query.shape[1] // heads
            self._masks[window] = [self._mask(one, window, group) for one in self._plan.blocks]

        def mix(rows: slice, count: int, read: Tensor, mask: Tensor | None) -> list[Tensor]:
            keys, values = entries.index_select(0, read).view(2, count, heads, -1, dim).unbind()
            # Query heads that share a key head become extra rows, which makes larger products.
            height = (rows.stop - rows.start) // count
            queries = query[rows].view(count, height, heads, -1, dim).transpose(1, 2)
            results = self._mix(
                queries.reshape(count, heads, -1, dim), keys, values, mask, scale, softcap
            )
            return [
                one.reshape(count, heads, height, -1)
                .transpose(1, 2)
                .reshape(count * height, query.shape[1], -1)
                for one in results
            ]

        parts = [
            mix(blocks.rows, len(blocks.slots), read, mask)
            for blocks, read, mask in zip(
                self._plan.blocks, self._read, self._masks[window], strict=True
            )
        ]
        output, *totals = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
        for rows, read in self._trunks:
            mixed, total = mix(rows, 1, read, None)
            output[rows].lerp_(mixed, (total - totals[0][rows]).sigmoid_().to(mixed.dtype))
        padding = len(query) - self._rows
        return pad(output, (0, 0, 0, 0, 0, padding)) if padding else output

    def _mix(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        mask: Tensor | None,
        scale: float,
        softcap: float | None,
    ) -> tuple[Tensor, ...]:
        """The mixed values. With trunks, also the log of the softmax's total, to merge by."""
        if softcap is None and not self._by_onednn:
            if self._trunks:
                return _flash_with_totals(queries, keys, values, attn_mask=mask, scale=scale)
            return (scaled_dot_product_attention(queries, keys, values, mask, scale=scale),)
        scores = queries @ keys.mT
        if softcap is not None:
            scores, scale = scores.mul_(scale / softcap).tanh_(), softcap
        scores = (
            scores.mul_(scale) if mask is None else torch.add(mask, scores, alpha=scale, out=scores)
        )
        # On blocks this small, oneDNN's is over twice as fast as torch's kernels.
        weights = (
            scores.to_mkldnn().softmax(-1).to_dense() if self._by_onednn else scores.softmax(-1)
        )
        if self._trunks:
            return weights @ values, scores.amax(-1).float() - weights.amax(-1).float().log_()
        return (weights @ values,)

    def _places(self, slots: Indices) -> Tensor:
        """Where a layer keeps these keys and their values, as [2, block, head, key] flattened."""
        by_block = torch.from_numpy(slots).to(self._pool.device)[:, None]
        return (self._head_starts.view(2, 1, -1, 1) + by_block).flatten()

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
