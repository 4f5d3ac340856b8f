"""The other sides. Each is handed the text that the engine's chat template gave."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from ape.core.requests import GenerateRequest


class Harness:
    """lm-eval's model, which also lends its weights to plain `model.generate`."""

    def __init__(self, name: str, dtype: torch.dtype) -> None:
        self._lm = HFLM(name, device="cpu", dtype=dtype)
        self.config = self._lm.model.config
        self.tokens_run = 0
        self._lm.model.get_input_embeddings().register_forward_hook(self._count)

    def _count(self, module: object, inputs: tuple[torch.Tensor], output: object) -> None:
        self.tokens_run += inputs[0].numel()

    def loglikelihood(self, pairs: list[tuple[str, str]], batch_size: int) -> list[float]:
        self._lm.batch_size_per_gpu, self.tokens_run = batch_size, 0
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        return [logprob for logprob, _ in self._lm.loglikelihood(requests, disable_tqdm=True)]

    def generate_until(self, texts: list[str], batch_size: int, like: GenerateRequest) -> list[str]:
        self._lm.batch_size_per_gpu, self.tokens_run = batch_size, 0
        settings = {"until": list(like.stop), "max_gen_toks": like.max_tokens}
        requests = [Instance("generate_until", {}, (text, settings), 0) for text in texts]
        return self._lm.generate_until(requests, disable_tqdm=True)

    def generate(self, texts: list[str], batch_size: int, like: GenerateRequest) -> int:
        """Batched `model.generate`, longest prompts first. Returns the tokens written."""
        tokenizer = self._lm.tokenizer
        settings = {"max_new_tokens": like.max_tokens, "do_sample": bool(like.temperature)}
        if like.temperature:
            settings |= {"temperature": like.temperature, "top_p": like.top_p, "top_k": 0}
        if like.stop:
            settings |= {"stop_strings": list(like.stop), "tokenizer": tokenizer}
        torch.manual_seed(0)
        texts = sorted(texts, key=len, reverse=True)
        written = self.tokens_run = 0
        for at in range(0, len(texts), batch_size):
            batch = texts[at : at + batch_size]
            inputs = tokenizer(batch, return_tensors="pt", padding=True, padding_side="left")
            with torch.inference_mode():
                output = self._lm.model.generate(**inputs, **settings)
            written += int((output[:, inputs.input_ids.shape[1] :] != tokenizer.pad_token_id).sum())
        return written


@contextmanager
def llama_server(
    program: str, gguf: str, slots: int
) -> Iterator[Callable[[list[str], GenerateRequest], int]]:
    """Starts a server of our own, and gives a function that generates and counts tokens written."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    opener = build_opener(ProxyHandler({}))

    def call(path: str, body: dict | None = None) -> dict:
        data = body and json.dumps(body).encode()
        request = Request(f"http://127.0.0.1:{port}/{path}", data)
        with opener.open(request, timeout=600) as reply:
            return json.load(reply)

    def generate(texts: list[str], like: GenerateRequest) -> int:
        settings = {
            "n_predict": like.max_tokens,
            "stop": list(like.stop),
            "temperature": like.temperature or 0,
            "top_p": like.top_p,
            "top_k": 0,
            "min_p": 0,
        }
        bodies = [{"prompt": text, "seed": at, **settings} for at, text in enumerate(texts)]
        with ThreadPoolExecutor(slots) as pool:
            replies = list(pool.map(lambda body: call("completion", body), bodies))
        return sum(r["tokens_predicted"] - (r["stop_type"] == "eos") for r in replies)

    sizes = ["-np", slots, "-c", 256 * slots, "-t", torch.get_num_threads(), "--port", port]
    command = [program, "-m", gguf, "--host", "127.0.0.1", *map(str, sizes)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                try:
                    call("health")
                    break
                except OSError:
                    if server.poll() is not None:
                        raise SystemExit(f"This failed to start: {' '.join(command)}") from None
                    time.sleep(0.1)
            yield generate
        finally:
            server.terminate()
