"""Starting and stopping real servers on loopback. Each yields its base URL, and serves `smol`."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

VLLM_SETTINGS = dict.fromkeys(("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE"), "1") | {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
# The template that Ollama picks by itself closes a begun reply.
_MODELFILE = """FROM {gguf}
PARAMETER num_thread 2
PARAMETER stop <|im_end|>
SYSTEM You are a helpful AI assistant named SmolLM, trained by Hugging Face
TEMPLATE \"""{template}\"""
"""
_TEMPLATE = (
    "{{- range $i, $m := .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    "{{ if lt 1 (len (slice $.Messages $i)) }}<|im_end|>\n"
    '{{ else if ne .Role "assistant" }}<|im_end|>\n<|im_start|>assistant\n{{ end }}{{ end }}'
)


@contextmanager
def llama_server(gguf):
    port = _free_port()
    command = ["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", port]
    with _serving([*command, "-c", 16384, "-np", 8, "-t", 2, "--cache-ram", 0], port) as url:
        yield url


@contextmanager
def ollama_server(gguf, *, continues=True):
    port = _free_port()
    with TemporaryDirectory() as folder:
        settings = {
            "OLLAMA_HOST": f"127.0.0.1:{port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_MODELS": folder,
        }
        recipe = Path(folder, "Modelfile")
        recipe.write_text(
            _MODELFILE.format(gguf=gguf, template=_TEMPLATE) if continues else f"FROM {gguf}"
        )
        with _serving(["ollama", "serve"], port, "/", settings) as url:
            create = ["ollama", "create", "smol", "-f", recipe]
            subprocess.run(create, env=os.environ | settings, check=True, capture_output=True)
            yield url


@contextmanager
def vllm_server(model):
    port = _free_port()
    command = ["vllm", "serve", model, "--served-model-name", "smol", "--host", "127.0.0.1"]
    command += ["--port", port, "--dtype", "float32", "--max-model-len", 4096, "--enforce-eager"]
    # On a CPU it dies if the prompt of a seeded request is read in chunks.
    command += ["--no-enable-chunked-prefill", "--max-num-batched-tokens", 4096]
    with _serving(
        [*command, "--distributed-executor-backend", "uni"], port, "/health", VLLM_SETTINGS
    ) as url:
        yield url


def _free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def _serving(command, port, health="/health", settings=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment, address = os.environ | (settings or {}), f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        list(map(str, command)), env=environment, start_new_session=True, **quiet
    ) as process:
        try:
            deadline = time.monotonic() + 300
            while not _is_ready(address + health):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"This did not start: {' '.join(process.args)}")
                time.sleep(0.1)
            yield f"{address}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _is_ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url).is_success
    return False
