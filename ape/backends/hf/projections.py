"""Linear layers by the fastest route that the hardware has."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu
from transformers.pytorch_utils import Conv1D

from ape.backends.hf.hardware import has_fbgemm, release_freed_memory, uses_onednn

_TYPICAL_ROWS = 256
_MOST_CONVERTED = 3 << 23
_MIXED_CHANNELS = 64
_INPUT_LEVELS = 63
"""Seven bits: without VNNI, two products of eight-bit numbers overflow the sum that holds them."""
_FLOAT32_ROUNDING = 2.0**-24

Layer = nn.Linear | Conv1D


class Projection(nn.Module):
    """A linear layer, with the step that often follows one."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    def plus(self, x: Tensor, term: Tensor) -> Tensor:
        return self.forward(x).add_(term)


class OneDnnProjection(Projection):
    """Keeps its weight in oneDNN's own layout, which torch would rebuild on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
        super().__init__(packed, bias)
        self._unary = torch.ops.mkldnn._linear_pointwise.default
        self._binary = torch.ops.mkldnn._linear_pointwise.binary

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self._unary(x, self.weight, self.bias, "none", [], "")
        return output

    def plus(self, x: Tensor, term: Tensor) -> Tensor:
        output: Tensor = self._binary(x, term, self.weight, self.bias, "add")
        return output

    def gated_by(self, gate: "OneDnnProjection", x: Tensor) -> Tensor:
        factor = self._unary(x, gate.weight, gate.bias, "swish", [], "")
        output: Tensor = self._binary(x, factor, self.weight, self.bias, "mul")
        return output


class HalfStoredProjection(Projection):
    """Float32 arithmetic on weights that fit in 16 bits: half the memory to hold and to read."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        scale = _float16_scale(weight)
        if scale != 1:
            weight, bias = weight * scale, None if bias is None else bias * scale
        super().__init__(torch.ops.quantized.linear_prepack_fp16(weight, bias), None)
        self._scale = scale
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.default

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self._multiply(x, self.weight)
        return output if self._scale == 1 else output.div_(self._scale)


class Int8Projection(Projection):
    """Rounds weights and inputs to integers, with a scale for each row of either.

    A few input channels are far larger than the rest, and would take all of the range. A Hadamard
    rotation of both sides spreads them out first (after QuaRot, Ashkboos et al., 2024).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        rotation = _hadamard(math.gcd(weight.shape[1], _MIXED_CHANNELS))
        weight = _rotated(weight, rotation)
        scales = _largest(weight)[:, 0].double() / 127
        zeros = torch.zeros(len(scales), dtype=torch.long)
        weight = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
        super().__init__(torch.ops.quantized.linear_prepack(weight, None), bias)
        self._rotation = rotation
        self._multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default

    def forward(self, x: Tensor) -> Tensor:
        rotated = _rotated(x.float(), self._rotation)
        scales = _largest(rotated)
        output: Tensor = self._multiply(
            rotated.div_(scales), 1 / _INPUT_LEVELS, _INPUT_LEVELS + 1, self.weight
        ).mul_(scales)
        return (output if self.bias is None else output.add_(self.bias)).to(x.dtype)


class SlicedProjection(Projection):
    """A weight so large that converting it whole would add much to the peak of memory."""

    def __init__(self, slices: list[Projection], bias: Tensor | None) -> None:
        super().__init__(torch.empty(0), bias)
        self._slices = slices

    def forward(self, x: Tensor) -> Tensor:
        output = torch.cat([one.forward(x) for one in self._slices], -1)
        return output if self.bias is None else output.add_(self.bias)


@dataclass(frozen=True)
class Projector:
    """Makes the projections of one model."""

    dtype: torch.dtype
    int8: bool = False
    is_plain: bool = True
    """False where other code, such as an adapter's, reads a layer's `weight`."""

    def __call__(self, *layers: Layer) -> Projection:
        """One projection that gives the outputs of `layers`, side by side."""
        release_freed_memory()
        weights = [x.weight.data.T if isinstance(x, Conv1D) else x.weight.data for x in layers]
        weight = torch.cat(weights) if len(weights) > 1 else weights[0]
        biases = [x.bias.data.to(self.dtype) for x in layers if x.bias is not None]
        bias = torch.cat(biases) if biases else None
        kind, dtype = self.kind(weight), torch.float32 if self.int8 else self.dtype
        if dtype == weight.dtype or weight.numel() <= _MOST_CONVERTED:
            return kind(weight.to(dtype), bias)
        slices = weight.split(_MOST_CONVERTED // weight.shape[1])
        return SlicedProjection([kind(one.to(dtype), None) for one in slices], bias)

    def gated(self, gate: Layer, up: Layer) -> Callable[[Tensor], Tensor]:
        """silu(gate(x)) * up(x)"""
        is_small = 2 * gate.weight.numel() <= _MOST_CONVERTED
        if is_small and self.kind(gate.weight) is not OneDnnProjection:
            both = self(gate, up)
            return lambda x: _gate(*both.forward(x).chunk(2, -1))
        first, second = self(gate), self(up)
        if isinstance(first, OneDnnProjection) and isinstance(second, OneDnnProjection):
            return lambda x: second.gated_by(first, x)
        return lambda x: _gate(first.forward(x), second.forward(x))

    def replace_layers(self, module: nn.Module) -> None:
        for name in list(module._modules):  # By name, so that each is freed as it is replaced.
            child = getattr(module, name)
            if type(child) is nn.Linear or type(child) is Conv1D:
                setattr(module, name, self(child))
            elif child is not None:
                self.replace_layers(child)

    def kind(self, weight: Tensor) -> type[Projection]:
        if self.int8:
            return Int8Projection
        can_narrow = self.is_plain and self.dtype == torch.float32 and has_fbgemm(weight.device)
        if can_narrow and _fits_float16(weight):
            return HalfStoredProjection
        return OneDnnProjection if uses_onednn(weight.device, self.dtype) else Projection


def padded_rows(rows: int) -> int:
    """`rows`, rounded up to one of a few sizes: oneDNN compiles a kernel for each that it meets."""
    multiple = 1 if rows <= 2 else max(4, min(32, 1 << max(rows.bit_length() - 4, 0)))
    return -(-rows // multiple) * multiple


def _gate(factor: Tensor, value: Tensor) -> Tensor:
    return silu(factor, inplace=True).mul_(value)


def _fits_float16(weight: Tensor) -> bool:
    """Whether float16 loses less of it than float32 does of any sum. Checkpoints in bfloat16 fit:
    they lose only the last bits of their tiniest weights."""
    scale, lost, whole = _float16_scale(weight), 0.0, 0.0
    for part in weight.data.split(_TYPICAL_ROWS):
        exact = part.float() if scale == 1 else part.float() * scale
        lost = math.hypot(lost, (exact - exact.half()).norm().item())
        whole = math.hypot(whole, exact.norm().item())
    return lost <= _FLOAT32_ROUNDING * whole


def _float16_scale(weight: Tensor) -> int:
    """A power of two that lifts small weights clear of the bottom of float16's range."""
    return 256 if weight.data[::16].abs().float().mean() < 0.01 else 1


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))


def _rotated(x: Tensor, rotation: Tensor) -> Tensor:
    return (x.reshape(-1, len(rotation)) @ rotation).view(x.shape)


def _largest(x: Tensor) -> Tensor:
    return x.abs().amax(-1, keepdim=True).clamp_(min=1e-20)


# FBGEMM's int8 weights can be made in no other way, and torch's other int8 kernels are slower.
warnings.filterwarnings("ignore", "torch.quantize_per_tensor, ", UserWarning, __name__)
