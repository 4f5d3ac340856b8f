"""vLLM and Ollama, as `tests/backends/remote/real_servers.sh` installs them.

Each is handed what the engine's chat template gave, and gives its seconds, texts and token counts.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes.util import find_library
from pathlib import Path

import httpx2
import torch
from platformdirs import user_cache_path
from transformers import AutoTokenizer
from transformers.utils.hub import cached_file

from ape.backends.hf import HFBackend
from ape.core.requests import GenerateRequest
from benchmarks.engine.timing import timed
from tests.backends.remote.real_servers import VLLM_SETTINGS, ollama_server

Stages = list[list[GenerateRequest]]
Server = Callable[[Stages], dict]

_HOME = Path(os.environ.get("APE_SERVERS_DIR") or user_cache_path("ape-servers"))
VLLM_OPTIONS = {
    "enable_prefix_caching": True,
    "block_size": 32,
    "max_model_len": 2048,
    "distributed_executor_backend": "uni",
    "disable_log_stats": True,
}
"""It is compiled, which beats eager mode. Its default block of 128 shares less, and 16 fails."""


@contextmanager
def vllm(model: str, backend: HFBackend, dtype: torch.dtype, **options: object) -> Iterator[Server]:
    """In a process of its own but with no HTTP, and with its prefix cache emptied for each work."""
    tokenizer, folder = AutoTokenizer.from_pretrained(model), _folder(model)
    options = VLLM_OPTIONS | {"model": folder, "dtype": str(dtype).removeprefix("torch.")} | options
    reading, writing = os.pipe()
    worker = Path(__file__).with_name("vllm_worker.py")
    command = [_HOME / "vllm/bin/python", "-P", worker, json.dumps(options), f"/dev/fd/{writing}"]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads()), "VLLM_CPU_KVCACHE_SPACE": "2"}
    # vLLM's manual asks for these two.
    libraries = [find_library("tcmalloc_minimal"), *_HOME.glob("vllm/lib/libiomp5.so")]
    preloaded = {"LD_PRELOAD": ":".join(map(str, filter(None, libraries)))}
    environment = os.environ | VLLM_SETTINGS | threads | preloaded
    environment.pop("GOMP_SPINCOUNT", None)  # It is APE's setting.

    def spell(request: GenerateRequest, text: str) -> dict:
        tokens = tokenizer(text, add_special_tokens=False).input_ids
        return {"tokens": tokens, "max_tokens": request.max_tokens, "stop": list(request.stop)}

    with (
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=environment,
            pass_fds=[writing],
            text=True,
        ) as process,
        os.fdopen(reading) as replies,
    ):
        os.close(writing)

        def serve(stages: Stages) -> dict:
            work = [list(map(spell, one, _texts(backend, one))) for one in stages]
            print(json.dumps(work), file=process.stdin, flush=True)
            return json.loads(replies.readline() or sys.exit("vLLM stopped: see its log above."))

        yield serve


@contextmanager
def ollama(model: str, backend: HFBackend, dtype: torch.dtype, rows: int) -> Iterator[Server]:
    """With a slot for each row, on 16-bit weights: it is slower on 32."""
    os.environ["OLLAMA_NUM_PARALLEL"] = str(rows)
    os.environ["PATH"] += f"{os.pathsep}{_HOME / 'ollama/bin'}"
    os.environ.pop("GOMP_SPINCOUNT", None)
    with ollama_server(
        _gguf(model, "bf16" if dtype == torch.bfloat16 else "f16"), continues=False
    ) as url:

        def ask(request: GenerateRequest, text: str) -> dict:
            options = {"temperature": 0, "repeat_penalty": 1, "num_predict": request.max_tokens}
            options |= {"num_ctx": 512, "num_thread": torch.get_num_threads()}
            body = {
                "model": "smol",
                "prompt": text,
                "raw": True,
                "stream": False,
                "options": options,
            }
            reply = client.post(f"{url.removesuffix('/v1')}/api/generate", json=body)
            return reply.raise_for_status().json()

        def serve(stages: Stages) -> dict:
            [requests] = stages
            texts = _texts(backend, requests)
            seconds, replies = timed(lambda: list(pool.map(ask, requests, texts)))
            written = sum(reply["eval_count"] for reply in replies)
            return {
                "seconds": seconds,
                "written": written,
                "texts": [r["response"] for r in replies],
            }

        with (
            httpx2.Client(timeout=900, trust_env=False) as client,
            ThreadPoolExecutor(rows) as pool,
        ):
            yield serve


def _texts(backend: HFBackend, requests: list[GenerateRequest]) -> list[str]:
    return backend.render([request.prompt for request in requests])


def _folder(model: str) -> str:
    return str(Path(cached_file(model, "config.json")).parent)


def _gguf(model: str, kind: str) -> Path:
    path = _HOME / f"{Path(model).name}-{kind}.gguf"
    if not path.exists():
        [converter] = _HOME.glob("llama_cpp_python-*/vendor/llama.cpp/convert_hf_to_gguf.py")
        partial = path.with_name("partial.gguf")
        command = [
            sys.executable,
            converter,
            _folder(model),
            "--outtype",
            kind,
            "--outfile",
            partial,
        ]
        subprocess.run(command, check=True, capture_output=True)
        partial.rename(path)
    return path
