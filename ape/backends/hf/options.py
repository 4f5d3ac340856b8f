"""The settings of a local model."""

from typing import Literal

from pydantic import Field

from ape.core.options import Options


class HFOptions(Options):
    device: str = "auto"
    """cpu, cuda, cuda:N or mps. auto takes the first of CUDA, MPS and the CPU that is there."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """auto is bfloat16 where the hardware multiplies it natively, and float32 elsewhere."""
    int8: bool | Literal["auto"] = False
    """Whether linear layers are rounded to 8 bits, on an x86 CPU: faster, and a little off. auto
    does so where it pays, and is the default for a proposer that is not also the target."""
    revision: str | None = None
    """A branch, tag or commit of the model's repository."""
    memory_mb: int | None = Field(None, gt=0)
    """The most memory for kept keys and values, in MiB. Unset, it suits the model and device."""
    batch_tokens: int | None = Field(None, gt=0)
    """The most tokens in one pass through the model. Unset, it suits the device."""
    native_infill: bool | None = None
    """Whether an encoder-decoder fills gaps at its sentinel tokens. Unset, its name decides."""
