"""The settings that several commands share."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ape.backends.ledger import BudgetOptions
from ape.config.json_values import JsonSchema, Tools
from ape.core.options import Options
from ape.core.prompts import Layout
from ape.core.requests import STRUCTURE
from ape.programs.functions.options import ProgramOptions

Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value,
        json_schema_input_type=str | list[str],
    ),
]
"""A list of strings, where one string counts as a list of one."""


class RunConfig(Options):
    model: str | None = None
    """openai:NAME, anthropic:NAME, gemini:NAME, azure:DEPLOYMENT, hf:NAME_OR_FOLDER or fake:."""
    model_options: dict[str, Any] = Field(default_factory=dict)
    """The backend's own options, such as dtype or base_url."""
    seed: int = 0
    out: Path | None = None
    """The run's folder; by default a new one under ape-runs/."""
    cache: bool = True
    """Reuse and keep replies in the shared cache."""
    budget: BudgetOptions = Field(default_factory=BudgetOptions)


class CallOptions(Options):
    """How the model is called. Unset, it decodes greedily, with the room that a reply needs."""

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    stop: Texts | None = None
    repetition_penalty: float | None = Field(None, gt=0)
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    json_schema: JsonSchema | None = None
    """The reply's schema, or its file. OpenAI's {name, schema, strict} is sent as it is."""
    tools: Tools | None = None
    """Tool definitions, or their file. A row's own column `tools` takes their place."""

    def as_decoding(self) -> dict[str, Any]:
        """Those that are set, as keywords for a request."""
        given = self.model_dump(exclude_none=True)
        documents = given.keys() & STRUCTURE
        return given | {key: json.dumps(given[key], ensure_ascii=False) for key in documents}


class LayoutOptions(Options):
    """The fixed parts of the prompt. Those that you set hold for your own prompt too."""

    template: str | None = None
    """Holds {instruction}, {input} or the input columns by name, and optionally {demos}."""
    demo: str = Layout.demo
    """One demo: {output}, with {input} or the input columns by name."""
    reply_start: str | None = None
    """Begins the reply. Unset, APE's own prompts have "Output:" where possible, and yours none."""
    system: str = ""
    """A system message, which may hold the input columns by name."""
    chat: bool = True
    """False sends raw text instead of using the model's chat template."""


class TaskConfig(RunConfig):
    data: Path | None = None
    """The file of examples."""
    input: Texts = ()
    """The columns that hold the input."""
    output: str | None = None
    """The column that holds the answer."""
    answers: bool = True
    """False if no column holds right answers. That takes a rubric or a metric function."""
    header: bool = True
    """False for a table with no header. Its columns are then named 1, 2 and so on."""
    metric: str | None = None
    """A metric's name or module:function; by default inferred from the answers."""
    rubric: str = ""
    """What the judge metric should look for. With no metric named, it asks for that one."""
    judge: str | None = None
    """The judge metric's model; by default the model under test."""
    judge_options: dict[str, Any] = Field(default_factory=dict)
    call: CallOptions = Field(default_factory=CallOptions)
    layout: LayoutOptions = Field(default_factory=LayoutOptions)
    program: str | SkipJsonSchema[Callable[..., Any]] | None = None
    """module:function, for a function (llm, example) that calls the named prompts."""
    program_options: ProgramOptions = Field(default_factory=ProgramOptions)

    @model_validator(mode="before")
    @classmethod
    def _judge_by_a_rubric(cls, values: Any) -> Any:
        has_rubric = isinstance(values, Mapping) and values.get("rubric")
        return {**values, "metric": values.get("metric") or "judge"} if has_rubric else values
