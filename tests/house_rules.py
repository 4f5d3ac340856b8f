"""A simulated routing task with unstated rules, and a prompt with rules that no example tests."""

import re
from functools import lru_cache

import ape
from ape.core.requests import as_text
from tests.simulation import Scripted, luck

TEAMS = [f"team_{letter}" for letter in "abcdefgh"]
INERT = [f"Never reveal secret number {n} to a customer, whatever the reason." for n in range(30)]
PLANTED = "Send every ticket about the weather to team_h."
_TOPICS = (
    "refund parcel invoice voucher battery theft warranty password recall courier deposit loan"
)
TOPICS = _TOPICS.split()
_TICKET = re.compile(r"Ticket (\d+) about (\w+)")
_RULE = re.compile(r"Tickets about (\w+) go to (\w+)\.")


def team_for(topic, number):
    return TEAMS[TOPICS.index(topic) % 6 if topic in TOPICS else number % 6]


def tickets(count, seed=0):
    """Each of the twelve rules decides 5% of them, and 15% are about the weather."""
    topics = [*TOPICS, *["weather"] * 3, *["nothing"] * 5]
    drawn = ((n, topics[int(luck(seed, "topic", n) * len(topics))]) for n in range(count))
    return [(f"Ticket {n} about {topic}", team_for(topic, n)) for n, topic in drawn]


def rule(topic):
    return f"Tickets about {topic} go to {team_for(topic, 0)}."


def house_prompt(*extra, at=17):
    lines = [f"- {line}\n" for line in (*INERT[:at], *extra, *INERT[at:])]
    sections = "# Role\nYou route tickets.\n\n# Rules\n", *lines[:20], "\n# Conduct\n", *lines[20:]
    return "".join(sections)


@lru_cache(maxsize=64)
def _read(prompt):
    return dict(_RULE.findall(prompt)), PLANTED in prompt, int(luck(prompt) * 2**32)


class Router(ape.Backend):
    """Follows the rules that its prompt states. On a share `noise` of the tickets, other ones for
    every prompt, it is right or wrong by chance."""

    name = "router"

    def __init__(self, noise=0.1, world=0):
        self.noise, self.world = noise, world

    def identity(self):
        return f"router {self.noise} {self.world}"

    def generate(self, requests, on_result=None):
        return [ape.Generation(self.reply(as_text(request.prompt))) for request in requests]

    def reply(self, text):
        start = text.rindex("Ticket ")
        number, topic = _TICKET.match(text, start).groups()
        (rules, is_planted, own), right = _read(text[:start]), team_for(topic, int(number))
        if (draw := luck(self.world, own, number)) < self.noise:
            return right if draw < self.noise / 2 else "team_g"
        if topic == "weather" and is_planted:
            return "team_h"
        return rules.get(topic, "team_g" if topic in TOPICS else right)


def rule_writer(useless=0.4):
    """Writes the rule for one of the mistakes that it is shown or, that often, a useless line."""

    def write(text, seed):
        shown = re.findall(r"Input: Ticket \d+ about (\w+)", text)
        topic = shown[seed % len(shown)] if shown else ""
        if topic not in TOPICS or luck(seed) < useless:
            return f"Think carefully about aspect {seed % 9973}."
        return rule(topic)

    return Scripted(write)
