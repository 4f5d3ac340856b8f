"""The device and the number format that suit this machine."""

import ctypes
import platform
import sys

import torch

from ape.core.errors import InputError

_NARROWEST_FOR_INT8 = 2048


def choose_device(name: str) -> torch.device:
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():  # The count alone includes GPUs whose driver is too old.
        present[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name != "auto" and name not in present:
        raise InputError(f'There is no device "{name}" here. Choose from: {", ".join(present)}.')
    return torch.device(present[0] if name == "auto" else name)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """The checkpoint's own dtype plays no part: emulated bfloat16 is slower than float32."""
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    elif device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    else:
        native = True
    return torch.bfloat16 if native else torch.float32


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32


def has_fbgemm(device: torch.device) -> bool:
    """Whether torch has its kernels for narrow weights here, as on x86 processors with AVX2."""
    is_x86 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx2")
    return bool(is_x86) and torch.backends.quantized.engine in ("x86", "fbgemm")


def int8_pays(width: int) -> bool:
    """In a narrow model, rounding the inputs takes as long as it saves. FBGEMM does not use AMX."""
    return width >= _NARROWEST_FOR_INT8 and not torch.cpu.get_capabilities().get("amx_bf16")


def release_freed_memory() -> None:
    """glibc keeps freed blocks of up to 32 MiB, which after repacking a model add up to a GiB."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
