"""The settings of `ape probe`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from ape.config.common import Texts
from ape.config.models import ModelsConfig

MAX_ANSWERS = 10_000
MAX_SAMPLES = 100_000

_RANGE = re.compile(r"(-?[0-9]{1,18}) *\.\. *(-?[0-9]{1,18})")


class ProbeConfig(ModelsConfig):
    """A distribution for every model and prompt."""

    prompts: Texts = Field(default=(), max_length=100)
    """Each is sent as it is, as the user's message."""
    answers: tuple[str, ...] = ()
    """A list, or one string such as "1..30" or "heads,tails"."""
    target: tuple[Annotated[float, Field(ge=0, le=1e15)], ...] | None = None
    """The weights that the answers should have, in their order."""
    prefill: str = ""
    """Begins the reply; on a base model "Answer:" by default."""
    system: str = ""
    """A fixed system message."""
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=0)
    samples: int | None = Field(None, ge=1, le=MAX_SAMPLES)
    """Also draw this many replies. A model that cannot score text gets 300 by default."""
    max_tokens: int | None = Field(None, ge=1)
    """The token limit of a sampled reply; by default just above the longest answer."""

    @field_validator("answers", mode="before")
    @classmethod
    def _expand_answers(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = _read_answers(value)
        if not isinstance(value, Iterator | range | list | tuple):
            return value
        answers = list(islice(value, MAX_ANSWERS + 1))
        if len(answers) > MAX_ANSWERS:
            raise ValueError(f"there are more than {MAX_ANSWERS:,}. Probe them in parts.")
        return [answer.strip() if isinstance(answer, str) else answer for answer in answers]

    @field_validator("target", mode="before")
    @classmethod
    def _split_target(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_question(self) -> Self:
        if not self.prompts or not all(map(str.strip, self.prompts)):
            raise ValueError("a prompt is missing or empty. Add --prompt TEXT (in YAML: prompts).")
        if not self.answers:
            raise ValueError("no answers were given. Add --answers 1..30, or --answers yes,no.")
        if len(set(self.answers)) < len(self.answers):
            raise ValueError("an answer is listed twice. List each once.")
        if any(len(answer.splitlines()) != 1 for answer in self.answers):
            raise ValueError("an answer is empty or spans lines. Give each as one line of text.")
        if self.target is not None and (
            len(self.target) != len(self.answers) or not any(self.target)
        ):
            raise ValueError(f"target needs {len(self.answers)} weights, not all of them zero.")
        return self


def _read_answers(text: str) -> Iterator[str]:
    for part in map(str.strip, text.split(",")):
        if not (ends := _RANGE.fullmatch(part)):
            yield part
        elif int(ends[1]) > int(ends[2]):
            raise ValueError("a range runs backwards. Write the smaller end first, as in 1..30.")
        else:
            yield from map(str, range(int(ends[1]), int(ends[2]) + 1))
