"""The engine for every other model: padded batches through transformers' own cache."""

import inspect
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from ape.backends.hf.engine import Engine, without_cudnn_attention
from ape.backends.hf.jobs import Job

_BATCH_SCALE = 2
"""Rows here bring their whole prompt, so a batch of useful height holds more tokens."""


class PaddedEngine(Engine):
    """Shares nothing between rows but an encoder's work. Finished rows leave the batch."""

    def __init__(self, model: Any, batch_tokens: int | None) -> None:
        super().__init__(model.device, batch_tokens)
        self.batch_tokens *= 1 if batch_tokens else _BATCH_SCALE
        self._model = model
        # `forward` ignores a keyword that it does not know, so its signature has to be asked.
        self._accepted = set(inspect.signature(model.forward).parameters)
        self._can_pad = "position_ids" in self._accepted and not model.config.is_encoder_decoder

    def _run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        while jobs:
            waiting = deque(sorted(jobs, key=lambda j: (len(j.tokens), len(j.source), j.source)))
            while waiting:
                yield from self._run_batch(self._take_batch(waiting))
            jobs = [job for job in jobs if job.reply is None]

    def _take_batch(self, waiting: deque[Job]) -> list[Job]:
        batch = [waiting.popleft()]
        longest_source = len(batch[0].source)
        while waiting and (self._can_pad or len(waiting[0].tokens) == len(batch[0].tokens)):
            longest_source = max(longest_source, len(waiting[0].source))
            if (len(batch) + 1) * (len(waiting[0].tokens) + longest_source) > self.batch_tokens:
                break
            batch.append(waiting.popleft())
        return batch

    def _run_batch(self, batch: list[Job]) -> Iterator[Job]:
        """Run jobs in lockstep. One that leaves its draft drops out: a state cannot be rewound."""
        tokens, mask = self._pad([job.tokens for job in batch], "left")
        state = self._encode(batch) if self._model.config.is_encoder_decoder else {}
        cache = None
        while True:
            lengths = [len(job.tokens) for job in batch]
            kept = max(len(job.tokens) - job.cursor for job in batch)
            logits, cache = self._forward(tokens, mask, cache, kept, state)
            reads = [
                (job, position, (row + 1) * kept - len(job.tokens) + position)
                for row, job in enumerate(batch)
                for position in range(job.cursor, len(job.tokens))
            ]
            yield from self._deliver(logits, reads)
            rows = [r for r, j in enumerate(batch) if j.reply is None and j.cursor == lengths[r]]
            if not rows or cache is None:
                return
            if len(rows) < len(batch):
                index = torch.tensor(rows, device=self.device)
                with torch.inference_mode():
                    cache.reorder_cache(index)
                batch, mask = [batch[row] for row in rows], mask[index]
                state = {name: value[index] for name, value in state.items()}
            tokens = torch.tensor([[job.tokens[-1]] for job in batch], device=self.device)
            mask = pad(mask, (0, 1), value=1)

    @torch.inference_mode()
    def _encode(self, batch: list[Job]) -> dict[str, Tensor]:
        distinct = {tuple(job.source): None for job in batch}
        places = {source: place for place, source in enumerate(distinct)}
        tokens, mask = self._pad(list(places), "right")
        with without_cudnn_attention():
            hidden = self._model.get_encoder()(
                input_ids=tokens, attention_mask=mask
            ).last_hidden_state
        self.tokens_run += tokens.numel()
        rows = [places[tuple(job.source)] for job in batch]
        return {"hidden": hidden[rows], "mask": mask[rows]}

    @torch.inference_mode()
    def _forward(
        self, tokens: Tensor, mask: Tensor, cache: Any, kept: int, encoded: dict[str, Tensor]
    ) -> tuple[Tensor, Any]:
        """The logits of each row's last `kept` positions, flattened, and the new cache."""
        inputs: dict[str, Any] = {"cache": cache, "use_cache": True, "logits_to_keep": kept}
        if encoded:
            inputs["encoder_outputs"] = BaseModelOutput(last_hidden_state=encoded["hidden"])
            inputs |= {"decoder_input_ids": tokens, "attention_mask": encoded["mask"]}
        elif not self._can_pad:
            inputs["input_ids"] = tokens
        else:
            positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            inputs |= {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        with without_cudnn_attention():
            output = self._model(**{k: v for k, v in inputs.items() if k in self._accepted})
        self.tokens_run += tokens.numel()
        self.logits_run += len(tokens) * output.logits.shape[1]
        return output.logits[:, -kept:].flatten(0, 1), output.get("cache")

    def _pad(self, rows: Sequence[Sequence[int]], side: str) -> tuple[Tensor, Tensor]:
        tensors = [torch.tensor(list(row)) for row in rows]
        tokens = pad_sequence(tensors, True, -1, side).to(self.device)
        return tokens.clamp(min=0), (tokens >= 0).long()
