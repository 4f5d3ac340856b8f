"""transformers' own answers, one sequence at a time, to hold the engine to."""

import os

import torch
from transformers import AutoConfig, AutoTokenizer

from ape.backends.hf.checkpoint import quiet_transformers
from ape.backends.loading import load_backend
from tests.backends.hf.tiny import model_class

DEVICE = os.environ.get("APE_TEST_DEVICE", "cpu")
"""Of the engine. The reference stays on the CPU."""


def open_backend(name, **options):
    return load_backend(f"hf:{name}", **{"dtype": "float32", "device": DEVICE, **options})


class Reference:
    def __init__(self, name):
        config = AutoConfig.from_pretrained(name)
        self.has_encoder, kind = config.is_encoder_decoder, model_class(config.model_type)
        with quiet_transformers():
            self.model = kind.from_pretrained(
                name, dtype=torch.float32, attn_implementation="eager"
            ).requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)

    def ids(self, text):
        return self.tokenizer(text).input_ids

    def logits(self, ids):
        return self.model(torch.tensor([ids])).logits[0]

    def score(self, prompt, continuation):
        if self.has_encoder:
            ids = self.tokenizer(continuation.removeprefix(" "), add_special_tokens=False).input_ids
            output = self.model(torch.tensor([self.ids(prompt)]), labels=torch.tensor([ids]))
            return -output.loss.item() * len(ids)
        ids = self.ids(prompt + continuation)
        start = next(n for n in range(len(ids)) if self._length(ids[: n + 1]) > len(prompt))
        logprobs = self.logits(ids).log_softmax(-1)
        return sum(logprobs[at - 1, ids[at]].item() for at in range(start, len(ids)))

    def greedy(self, prompt, max_tokens, **settings):
        ids = torch.tensor([self.ids(prompt)])
        with quiet_transformers():
            output = self.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=max_tokens,
                do_sample=False,
                **settings,
            )
        new = output[0] if self.has_encoder else output[0, ids.shape[1] :]
        return self.tokenizer.decode(new, skip_special_tokens=True)

    def _length(self, ids):
        return len(self.tokenizer.decode(ids))
