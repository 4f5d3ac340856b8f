"""Data and backends that several test modules use."""

import random
import string

from ape.backends.fake import FakeBackend, FakeOptions
from ape.core.replies import Failure
from ape.core.requests import as_text


def reversed_words(count=200):
    """A task that the fake model can do when the instruction says "backwards"."""
    rng = random.Random(0)
    words = dict.fromkeys("".join(rng.sample(string.ascii_lowercase, 7)) for _ in range(count))
    return [(word, word[::-1]) for word in words]


class Spy(FakeBackend):
    """The fake model, uncached. It records its requests, and `script` may override a reply."""

    def __init__(self, script=lambda request: None, **options):
        super().__init__(FakeOptions(**options))
        self.script, self.requests = script, []

    def identity(self):
        return None

    @property
    def prompts(self):
        return [as_text(request.prompt) for request in self.requests]

    def generate(self, requests, on_result=None):
        self.requests += requests
        replies = [
            self.script(request) or reply
            for request, reply in zip(requests, super().generate(requests), strict=True)
        ]
        for position, reply in enumerate(replies if on_result else ()):
            on_result(position, reply)
        return replies


def failing_on(text):
    return lambda request: Failure("Down.") if text in as_text(request.prompt) else None
