"""A simulated model whose every prompt has a known true score. Benchmarks use it too."""

import re
from zlib import crc32

import ape
from ape.core.requests import as_text

_SKILL = re.compile(r"skill (\d+)")
_QUESTION = re.compile(r"q\d+")


def questions(count):
    return [(f"q{number}", f"a{number}") for number in range(count)]


def luck(*parts):
    return crc32(repr(parts).encode()) * 2654435761 % 2**32 / 2**32


def skill_of(text):
    """An instruction with "skill 620" is right on 62% of all questions."""
    found = _SKILL.search(text)
    return int(found[1]) / 1000 if found else 0.0


class Simulated(ape.Backend):
    """Answers by its instruction's skill, directly or after reasoning, and judges answers.

    On a share `own_luck` of the questions each prompt draws by itself, and on the others all
    prompts meet the same difficulty.
    """

    name = "simulated"

    def __init__(self, own_luck=0.1, world=0):
        self.own_luck, self.world, self.calls, self.asked = own_luck, world, 0, []

    def identity(self):
        return f"simulated {self.own_luck} {self.world}"

    def generate(self, requests, on_result=None):
        self.calls += len(requests)
        return [ape.Generation(self.reply(as_text(request.prompt))) for request in requests]

    def reply(self, text):
        if text.startswith("Grade an answer"):
            reference, answer = re.findall(r'^(?:Reference|Answer): "(.*)"', text, re.MULTILINE)
            return f"Grade: {5 if answer == reference else 1}"
        if "step by step" in text and "Therefore" not in text:
            return "Let me see."
        *_, last = _QUESTION.finditer(text)
        question, prompt = last[0], text[: last.start()]
        self.asked.append((prompt, question))
        return f"a{question[1:]}" if self.is_right(prompt, question) else "pass"

    def is_right(self, prompt, question):
        is_own = luck(self.world, "own", prompt, question) < self.own_luck
        return luck(self.world, prompt * is_own, question) < skill_of(prompt)


class Scripted(ape.Backend):
    """A proposer that writes `write(the request's text, its seed)`."""

    name = "scripted"

    def __init__(self, write):
        self.write, self.calls, self.texts = write, 0, []

    def identity(self):
        return "scripted"

    def generate(self, requests, on_result=None):
        self.calls += len(requests)
        self.texts += [as_text(request.prompt) for request in requests]
        return [ape.Generation(self.write(as_text(r.prompt), r.seed)) for r in requests]


def improving(step=40, start=300):
    """Each reflection is up to `step` thousandths better than the instruction that it was shown."""

    def write(text, seed):
        shown = re.search(r"given this instruction:\n.*?skill (\d+)", text)
        skill = int(shown[1]) + seed % step if shown else start - seed % step
        return f"Use skill {min(skill, 990)} by method {seed}."

    return Scripted(write)


def steady(skill=600):
    return Scripted(lambda text, seed: f"Use skill {skill} by method {seed}.")
