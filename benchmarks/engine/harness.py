"""lm-eval, which is handed the text that the engine's chat template gave."""

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from ape.core.requests import GenerateRequest


class Harness:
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
