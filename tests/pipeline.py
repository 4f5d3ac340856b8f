"""A simulated program of three steps, of which one has a prompt that lacks rules."""

import re

import ape
from ape.core.requests import as_text
from tests.house_rules import TOPICS, rule, team_for
from tests.simulation import luck

STAGES = ("read", "check", "send")
LACKING = TOPICS[:4]
_TICKET = re.compile(r"Ticket (\d+) about (\w+)")


def prompts():
    return {name: f"# Stage {name}\n\n- Be exact.\n- Be brief.\n" for name in STAGES}


def app(llm, example):
    note = example.input
    for name in STAGES:
        note = llm(name, note=note)
    number, topic = _TICKET.match(note).groups()
    return "team_g" if note.endswith("spoilt") else team_for(topic, int(number))


class Stages(ape.Backend):
    """Each stage passes a note on, or spoils it: by chance, other tickets for every prompt, and
    in the faulty stage for each topic whose rule it lacks. Notes are free text, so that no output
    tells which stage is at fault."""

    name = "stages"

    def __init__(self, faulty="check", noise=0.03, world=0):
        self.faulty, self.noise, self.world, self.asked = faulty, noise, world, []

    def identity(self):
        return f"stages {self.faulty} {self.noise} {self.world}"

    def generate(self, requests, on_result=None):
        self.asked += [request.prompt for request in requests]
        return [ape.Generation(self.reply(*map(as_text, zip(r.prompt)))) for r in requests]

    def reply(self, prompt, note):
        number, topic = _TICKET.match(note).groups()
        lacks_rule = f"# Stage {self.faulty}" in prompt and topic in LACKING
        is_spoilt = note.endswith("spoilt") or luck(self.world, prompt, number) < self.noise
        is_spoilt |= lacks_rule and rule(topic) not in prompt
        return f"Ticket {number} about {topic}: {'spoilt' if is_spoilt else 'fine'}"


def mended(result, faulty):
    """How many of its missing rules the faulty prompt got, and whether the others are untouched."""
    best, own = result.best.prompts, prompts()
    are_alone = all(best[name] == own[name] for name in STAGES if name != faulty)
    return sum(rule(topic) in best[faulty] for topic in LACKING), are_alone
