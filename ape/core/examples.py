"""One input with its accepted answers."""

from dataclasses import dataclass

from ape.core.requests import Message


@dataclass(frozen=True, slots=True)
class Example:
    input: str
    output: str
    """The answer shown in demos and scored by log-probability."""
    accepted: tuple[str, ...] = ()
    """Every answer that counts as right, where that is not just `output`."""
    choices: tuple[str, ...] = ()
    """The closed set that the answer comes from, if there is one."""
    fields: tuple[tuple[str, str], ...] = ()
    """The named parts of the input, for templates with several variables."""
    turns: tuple[Message, ...] = ()
    """A conversation that ends with the user's message. `input` is then its transcript."""
    group: str = ""
    """Examples that share one stay in one part of a split."""

    @property
    def answers(self) -> tuple[str, ...]:
        return self.accepted or (self.output,)
