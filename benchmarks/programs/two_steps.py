"""A search on a program of two steps, on SmolLM3-3B: a request's domain, and then its intent.

APE_DATA_DIR=... python -m benchmarks.programs.two_steps
"""

import json
import os
from functools import cache
from pathlib import Path

import ape
from ape.report.terminal import print_findings
from benchmarks.editing.on_a_model import SETTINGS, show


def folder() -> Path:
    return Path(os.environ["APE_DATA_DIR"], "tasks", "clinc150")


@cache
def domains() -> dict[str, list[str]]:
    return json.loads((folder() / "domains.json").read_text())


def app(llm, example):
    domain = llm("domain", request=example.input).lower().strip(".")
    if domain not in domains():
        return "oos"
    return llm("intent", intents=", ".join(domains()[domain]), request=example.input)


def main() -> None:
    prompts = {
        "domain": "Name the domain of the request. Reply with one domain only, or oos if none "
        f"fits.\n\nDomains: {', '.join(domains())}\n",
        "intent": "Name the intent of the request. Reply with one intent only, or oos if none "
        "fits.\n\nIntents: {intents}\n",
    }
    result = ape.search(
        folder() / "train.jsonl",
        test=folder() / "test.jsonl",
        program=app,
        prompts=prompts,
        metric="choice",
        objective="mean",
        # Sized for two cores.
        model_options={"int8": True},
        reflect={"rounds": 0},
        split={"max_selection": 150, "max_test": 150},
        demos={"candidates": 2},
        on_event=show,
        **SETTINGS,
    )
    print_findings(result, result.folder)


if __name__ == "__main__":
    main()
