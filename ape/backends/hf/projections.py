"""Linear layers by the fastest route that the hardware has."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 256


class Projection(nn.Module):
    """A linear layer, with the steps that often follow one."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    def silu(self, x: Tensor) -> Tensor:
        return silu(self.forward(x), inplace=True)

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return self.forward(x).mul_(factor)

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

    def silu(self, x: Tensor) -> Tensor:
        output: Tensor = self._unary(x, self.weight, self.bias, "swish", [], "")
        return output

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        output: Tensor = self._binary(x, factor, self.weight, self.bias, "mul")
        return output

    def plus(self, x: Tensor, term: Tensor) -> Tensor:
        output: Tensor = self._binary(x, term, self.weight, self.bias, "add")
        return output


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32


def project(*layers: nn.Linear | Conv1D) -> Projection:
    """One projection that gives the outputs of `layers`, side by side."""
    weights = [x.weight.data.T if isinstance(x, Conv1D) else x.weight.data for x in layers]
    weight = torch.cat(weights) if len(weights) > 1 else weights[0]
    bias = None if layers[0].bias is None else torch.cat([x.bias.data for x in layers])
    kind = OneDnnProjection if uses_onednn(weight.device, weight.dtype) else Projection
    return kind(weight, bias)


def replace_linear_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear or type(child) is Conv1D:
            setattr(module, name, project(child))
        else:
            replace_linear_layers(child)


def padded_rows(rows: int) -> int:
    """`rows`, rounded up to one of a few sizes: oneDNN compiles a kernel for each that it meets."""
    multiple = 1 if rows <= 2 else max(4, min(32, 1 << max(rows.bit_length() - 4, 0)))
    return -(-rows // multiple) * multiple
