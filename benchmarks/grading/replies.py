"""Replies of SmolLM3-3B to bare prompts, each with its grade, to be read and checked.

APE_DATA_DIR=... python -m benchmarks.grading.replies [--skip N] > replies.jsonl
"""

import argparse
import json
import os
from pathlib import Path

import ape
from ape.api.task import with_labels
from ape.data.reading import read_examples
from ape.score.profile import profile_answers

SAMPLES, EACH = Path(__file__).parents[2] / "configs" / "data", 40
ROUTE = "Which team should handle this message: billing, delivery, workshop, accounts or safety?"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--skip", type=int, default=0)
    skip, data = parser.parse_args().skip, Path(os.environ["APE_DATA_DIR"])
    tasks = {
        SAMPLES / "bike_shop.csv": ROUTE,
        SAMPLES / "antonyms.jsonl": "Give the opposite of the word.",
        data / "replies" / "navigate.json": "Answer the question.",
        data / "replies" / "reasoning_about_colored_objects.json": "Answer the question.",
        data / "replies" / "object_counting.json": "Answer the question.",
    }
    for path, prompt in tasks.items():
        examples = read_examples(path).examples
        profile = profile_answers(examples)
        chosen = with_labels(examples, profile)[skip : skip + EACH]
        settings = {"metric": profile.metric, "call": {"max_tokens": 300}}
        result = ape.evaluate(prompt, chosen, model="hf:HuggingFaceTB/SmolLM3-3B", **settings)
        [row] = result.rows
        for example, reply, score in zip(chosen, row.outputs, row.scores, strict=True):
            record = {"task": path.stem, "gold": example.answers, "reply": reply, "score": score}
            print(json.dumps(record, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
