"""What the packed and the padded engine share: the loop that survives a lack of memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ape.backends.hf.jobs import Job
from ape.backends.hf.readout import Read, answer_reads
from ape.core.errors import RunError

_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 4096

without_cudnn_attention = partial(
    sdpa_kernel, [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
)
"""Newer GPUs prefer cuDNN, which builds a graph for each shape. A search makes hundreds."""


class Engine(ABC):
    def __init__(self, device: torch.device, batch_tokens: int | None) -> None:
        self.device = device
        default = _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS
        self.batch_tokens = batch_tokens or default
        self.tokens_run = 0
        """Tokens that went through the model."""
        self.logits_run = 0
        """Positions that went through its output head."""

    def run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield each job as it gets its reply. Out of memory, go on with smaller batches."""
        while pending := [job for job in jobs if job.reply is None]:
            try:
                yield from self._run(pending)
            except RuntimeError as error:
                if not _is_out_of_memory(error):
                    raise
                if not self._shrink():
                    raise RunError(
                        f"The {self.device.type} device ran out of memory even on the smallest "
                        "batch. Use a smaller model, dtype=bfloat16 or a lower memory_mb."
                    ) from None

    def forget(self) -> None:  # noqa: B027 (only some engines keep anything)
        """Drop whatever was kept from earlier calls."""

    @abstractmethod
    def _run(self, jobs: Sequence[Job]) -> Iterator[Job]: ...

    def _shrink(self) -> bool:
        """Use less memory from now on, if that is possible."""
        if self.batch_tokens == 1:
            return False
        self.batch_tokens //= 2
        return True

    @torch.inference_mode()
    def _deliver(self, logits: Tensor, reads: Sequence[Read]) -> list[Job]:
        """Hand jobs their answers, and return those that this finished."""
        finished = []
        for (job, _, _), answer in zip(reads, answer_reads(logits, reads), strict=True):
            job.observe(*answer)
            if job.reply is not None:
                finished.append(job)
        return finished


def _is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception for it. MPS and the CPU allocator say so in words.
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(w in str(error) for w in words)
