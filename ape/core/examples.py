"""One input with its accepted answers."""

from dataclasses import dataclass, field

from ape.core.requests import Message


@dataclass(frozen=True, slots=True)
class Example:
    input: str
    output: str
    """The answer shown in demos and scored by log-probability; empty if the data has none."""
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
    tools: str = ""
    """Its own tool definitions, as JSON."""
    others: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """The row's other columns, for the user's own functions."""

    def column(self, name: str) -> str:
        """The text of an input column or of an unused one, in any letter case."""
        cells = (*self.fields, *self.others)
        for column, text in sorted(cells, key=lambda cell: cell[0] != name):
            if column.casefold() == name.casefold():
                return text
        raise KeyError(f"{name} (there is example.input, and: {', '.join(dict(cells))})")

    @property
    def answers(self) -> tuple[str, ...]:
        return self.accepted or (self.output,)
