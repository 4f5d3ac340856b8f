"""The engine for models whose tokens meet only in attention: packed steps over a prefix tree."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ape.backends.hf.attention import TreeAttention
from ape.backends.hf.blocks import BlockSizing, plan_blocks
from ape.backends.hf.engine import Engine, without_cudnn_attention
from ape.backends.hf.guessing import Odds
from ape.backends.hf.hardware import release_freed_memory
from ape.backends.hf.jobs import Job
from ape.backends.hf.networks import make_network
from ape.backends.hf.projections import OneDnnProjection, Projector, padded_rows
from ape.backends.hf.scheduler import Scheduler, Step
from ape.backends.hf.tree import PrefixTree
from ape.core.errors import InputError

_MIB = 1 << 20
_DEFAULT_SLOTS = 16_384
_DEFAULT_POOL_BYTES = 4096 * _MIB
_MOST_SLOTS = 1 << 20
"""The tree costs a few hundred bytes a slot, which for a tiny model is more than the pool does."""
_CPU_CALL_BYTES = 4 * _MIB
_GPU_CALL_BYTES = 256 * _MIB
"""For the keys that one attention call gathers, and again for its scores."""
_CPU_FETCH_COST = 64
_GPU_FETCH_COST = 256
_CPU_STEP_COST, _CPU_BFLOAT16_STEP_COST, _GPU_STEP_COST = 8, 24, 128
"""In the time that it takes to read the weights once, so many rows are multiplied."""


class PackedEngine(Engine):
    def __init__(
        self, model: Any, project: Projector, batch_tokens: int | None, memory_mb: int | None
    ) -> None:
        super().__init__(model.device, batch_tokens)
        config = model.config.get_text_config()
        heads = config.num_attention_heads
        key_heads = getattr(config, "num_key_value_heads", None) or heads
        dim = getattr(config, "head_dim", None) or config.hidden_size // heads
        self._dtype, self._layers = project.dtype, config.num_hidden_layers
        self._key_heads, self._dim = key_heads, dim
        entry_bytes = 2 * key_heads * dim * self._dtype.itemsize
        self._slot_bytes = entry_bytes * self._layers
        on_cpu = self.device.type == "cpu"
        call_bytes = _CPU_CALL_BYTES if on_cpu else _GPU_CALL_BYTES
        self._sizing = BlockSizing(
            fetch_cost=(_CPU_FETCH_COST if on_cpu else _GPU_FETCH_COST) * key_heads / heads,
            most_keys=call_bytes // entry_bytes,
            most_pairs=call_bytes // (heads * self._dtype.itemsize),
            longest_with_trunks=on_cpu * (getattr(config, "sliding_window", None) or _MOST_SLOTS),
        )
        cpu_cost = _CPU_BFLOAT16_STEP_COST if self._dtype == torch.bfloat16 else _CPU_STEP_COST
        self._step_cost, self._odds = cpu_cost if on_cpu else _GPU_STEP_COST, Odds()
        self._pads_rows = project.kind(model.get_output_embeddings().weight) is OneDnnProjection
        self._network = make_network(model, project)
        release_freed_memory()
        self._memory_mb = memory_mb
        self._slots = min(self._pool_bytes() // self._slot_bytes, _MOST_SLOTS)
        self._pool: Tensor | None = None
        self._tree: PrefixTree | None = None

    def forget(self) -> None:
        self._tree, self._odds = None, Odds()

    def _pool_bytes(self) -> int:
        if self._memory_mb:
            return self._memory_mb * _MIB
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
            return torch.cuda.mem_get_info(self.device)[0] // 2
        return int(min(_DEFAULT_POOL_BYTES, _DEFAULT_SLOTS * self._slot_bytes))

    def _run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        pool = self._pool_for(max(job.limit for job in jobs))
        tree = self._tree or PrefixTree(pool.shape[2])
        # Borrowed until the end: a step that fails leaves nodes with no keys, and a callback
        # that starts another run must not write over ours.
        self._pool = self._tree = None
        scheduler = Scheduler(tree, jobs, self.batch_tokens, self._odds, self._step_cost)
        while step := scheduler.next_step():
            yield from self._deliver(self._forward(step, pool), step.reads)
        self._pool, self._tree = pool, tree

    def _pool_for(self, longest: int) -> Tensor:
        if self._memory_mb and longest * self._slot_bytes > self._memory_mb * _MIB:
            raise InputError(
                f"memory_mb={self._memory_mb} cannot hold a request of {longest:,} tokens. "
                f"Raise it to {-(-longest * self._slot_bytes // _MIB)} or more."
            )
        if self._pool is None or self._pool.shape[2] < longest:
            self._pool = self._tree = None
            shape = (self._layers, 2 * self._key_heads, max(self._slots, longest), self._dim)
            self._pool = torch.empty(shape, dtype=self._dtype, device=self.device)
        return self._pool

    def _shrink(self) -> bool:
        self._pool = self._tree = None
        self._slots = self._slots * 3 // 4
        return super()._shrink()

    @torch.inference_mode()
    def _forward(self, step: Step, pool: Tensor) -> Tensor:
        plan = plan_blocks(step, self._sizing)
        inputs = map(self._rows, (step.tokens, step.positions, list(step.logit_rows) or [0]))
        tokens, positions, wanted = inputs
        with without_cudnn_attention():
            logits = self._network(tokens, positions, wanted, TreeAttention(pool, step.slots, plan))
        self.tokens_run += len(step.tokens)
        self.logits_run += len(step.logit_rows)
        return logits

    def _rows(self, values: list[int]) -> Tensor:
        padding = padded_rows(len(values)) - len(values) if self._pads_rows else 0
        return torch.tensor(values + [0] * padding, device=self.device)
