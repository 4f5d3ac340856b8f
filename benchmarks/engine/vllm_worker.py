"""Runs in vLLM's own environment: reads lines of work, and writes a line of replies for each."""

import json
import sys
import time
from pathlib import Path

from vllm import LLM, SamplingParams


def run(llm: LLM, stages: list[list[dict]]) -> dict:
    llm.reset_prefix_cache()
    outputs, started = [], time.perf_counter()
    for requests in stages:
        settings = [
            SamplingParams(temperature=0, max_tokens=one["max_tokens"], stop=one["stop"])
            for one in requests
        ]
        prompts = [{"prompt_token_ids": one["tokens"]} for one in requests]
        outputs += llm.generate(prompts, settings, use_tqdm=False)
    seconds = time.perf_counter() - started
    written = sum(len(one.outputs[0].token_ids) for one in outputs)
    read = sum(len(one.prompt_token_ids) - one.num_cached_tokens for one in outputs)
    texts = [one.outputs[0].text for one in outputs]
    return {
        "seconds": seconds,
        "written": written,
        "run": read + written - len(outputs),
        "texts": texts,
    }


if __name__ == "__main__":
    engine = LLM(**json.loads(sys.argv[1]))
    with Path(sys.argv[2]).open("w", buffering=1) as replies:
        for line in sys.stdin:
            print(json.dumps(run(engine, json.loads(line))), file=replies)
