"""Starting and stopping a real llama.cpp server on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2


@contextmanager
def llama_server(gguf):
    """Yields the base URL of `llama-server`, serving the model file `gguf`."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = ["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", port]
    # One thread: several spin against each other when the machine is busy.
    command += ["-c", 16384, "-np", 8, "-t", 1, "--cache-ram", 0]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"This did not start: {' '.join(process.args)}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_ready(port):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    return False
