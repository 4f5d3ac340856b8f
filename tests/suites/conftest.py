import json
import os

import pytest

from ape.suites import instruction_induction

WORDS = [f"{a}{b}{c}t" for a in "bcdfg" for b in "aeiou" for c in "lmnrs"]


@pytest.fixture
def real_data():
    if not os.environ.get("APE_DATA_DIR"):
        pytest.skip("set APE_DATA_DIR to a folder of the benchmark data")


@pytest.fixture
def toy_data(tmp_path, monkeypatch):
    """A data folder in which every Instruction Induction file asks for a word's first letter."""

    def write(name, value):
        path = tmp_path / "data" / "instruction_induction" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value))

    for task in instruction_induction.TASKS:
        for split, words in (("induce", WORDS[:80]), ("execute", WORDS[80:])):
            pairs = {at: {"input": task[:2] + w, "output": task[0]} for at, w in enumerate(words)}
            if task == "first_word_letter":
                pairs = {at: {"input": word, "output": word[0]} for at, word in enumerate(words)}
            write(f"raw/{split}/{task}.json", {"examples": pairs})
        write(f"annotations/{task}.json", {"annotations": ["write the first letter", "a letter"]})
    monkeypatch.setenv("APE_DATA_DIR", str(tmp_path / "data"))
