"""Many samples of one prompt, and a probe of 1,000 answers, against plain transformers.

`python -m benchmarks.engine.shared_prefix`. Both sides use the same weights, dtype and threads.
"""

import argparse
import math
import tempfile
from functools import partial

import ape
from ape.backends.hf import HFBackend, HFOptions  # Before torch, whose threads it configures.
from ape.core.requests import as_prompt

# isort: split
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.engine.timing import interleave

SAMPLES = 25
PLAIN_BATCH = 32
QUESTION = "A baker has {} trays of 12 rolls and sells 19 of the rolls. How many are left?"
WORKED = " The trays hold {0} * 12 = {1} rolls, and {1} - 19 = {2}. The answer is {2}.\n\n"
FOUR_DEMOS = "".join(
    QUESTION.format(n) + WORKED.format(n, 12 * n, 12 * n - 19) for n in range(3, 7)
)
WORKLOADS = {
    "short reply": (QUESTION.format(8), 8),
    "reasoning": (QUESTION.format(8), 48),
    "four demos, reasoning": (FOUR_DEMOS + QUESTION.format(8), 48),
}
PROBE = "Give me a random integer between 1 and 1000, inclusive. Reply with only the number."


def as_chat(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


class Sides:
    def __init__(self, name: str, dtype: str) -> None:
        self.backend = HFBackend(name, HFOptions(dtype=dtype, device="cpu"))
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype)).eval()

    def our_samples(self, prompt: str, tokens: int) -> int:
        """The number of tokens written."""
        self.backend.engine.forget()
        requests = [
            ape.GenerateRequest(as_chat(prompt), max_tokens=tokens, temperature=0.7, seed=seed)
            for seed in range(SAMPLES)
        ]
        return sum(reply.usage.output_tokens for reply in self.backend.generate(requests))

    def plain_samples(self, prompt: str, tokens: int) -> int:
        torch.manual_seed(0)
        inputs = self.tokenizer.apply_chat_template(
            as_chat(prompt), add_generation_prompt=True, return_tensors="pt"
        )
        rows = self.model.generate(
            **inputs,
            do_sample=True,
            temperature=0.7,
            top_k=0,
            max_new_tokens=tokens,
            num_return_sequences=SAMPLES,
        )
        return int((rows[:, inputs["input_ids"].shape[1] :] != self.tokenizer.eos_token_id).sum())

    def our_probe(self, count: int) -> list[float]:
        """The whole of `ape.probe`, with its run folder and ledger."""
        self.backend.engine.forget()
        with tempfile.TemporaryDirectory() as folder:
            result = ape.probe(PROBE, f"1..{count}", model=self.backend, cache=False, out=folder)
        return list(result.probabilities.values())

    @torch.inference_mode()
    def plain_probe(self, count: int) -> list[float]:
        """Batches of answers of one length, so no padding, with logits at the answers only."""
        chat = as_chat(PROBE)
        prompt = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        texts = [str(number) for number in range(1, count + 1)]
        end = self.tokenizer.eos_token_id
        answers = [[*ids, end] for ids in self.tokenizer(texts, add_special_tokens=False).input_ids]
        found = {}
        for length in {len(answer) for answer in answers}:
            alike = [at for at, answer in enumerate(answers) if len(answer) == length]
            for start in range(0, len(alike), PLAIN_BATCH):
                batch = alike[start : start + PLAIN_BATCH]
                ids = torch.tensor([prompt + answers[at] for at in batch])
                logits = self.model(ids[:, :-1], logits_to_keep=length, use_cache=False).logits
                logprobs = logits.float().log_softmax(-1).gather(2, ids[:, -length:, None])
                found.update(zip(batch, logprobs.sum((1, 2)).exp().tolist(), strict=True))
        return [found[at] for at in range(count)]


def check_probe(name: str) -> float:
    """The largest gap in log-probability between the two sides, in float32."""
    sides = Sides(name, "float32")
    pairs = zip(sides.our_probe(12), sides.plain_probe(12), strict=True)
    gap = max(abs(math.log(ours / plain)) for ours, plain in pairs)
    if gap > 1e-3:
        raise SystemExit(f"The probe differs from plain forward passes by {gap}.")
    return gap


def print_row(title: str, seconds: dict[str, float], remark: str) -> None:
    ours, plain = seconds["ours"], seconds["plain"]
    print(f"| {title} | {ours:.2f} | {plain:.2f} | {plain / ours:.1f}x | {remark} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"float32: log-probabilities agree to {check_probe(arguments.model):.0e}\n")
    sides = Sides(arguments.model, arguments.dtype)
    sides.our_samples(QUESTION, 2)
    sides.plain_samples(QUESTION, 2)
    print("| work | APE, s | transformers, s | speed-up | tokens written |\n" + "|---" * 5 + "|")
    for title, (prompt, tokens) in WORKLOADS.items():
        works = {"ours": sides.our_samples, "plain": sides.plain_samples}
        seconds, written = interleave(
            {side: partial(work, prompt, tokens) for side, work in works.items()}, arguments.repeats
        )
        if not 0.8 < written["ours"] / max(written["plain"], 1) < 1.25:
            raise SystemExit(f"The two sides did unequal work on {title}: {written} tokens.")
        size = f"{sides.backend.count_tokens(as_prompt(as_chat(prompt)))} + {tokens} tokens"
        print_row(
            f"{SAMPLES} samples, {title} ({size})", seconds, "{ours} / {plain}".format(**written)
        )
    probes = {"ours": partial(sides.our_probe, 1000), "plain": partial(sides.plain_probe, 1000)}
    print_row("probe of 1,000 answers", interleave(probes, arguments.repeats)[0], "")


if __name__ == "__main__":
    main()
