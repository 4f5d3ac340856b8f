"""A winner that retrieves its demos, as a Python file that needs nothing installed."""

import inspect
import pprint

from ape.core import retrieval
from ape.report.placeholders import DEMOS, call_settings, open_winner
from ape.results.findings import Findings

_SERVING = '''

_INDEX = Index([text for text, _ in EXAMPLES])


def messages(input: str | dict[str, str]) -> list[dict[str, str]]:
    """The call for a new input, as OpenAI messages. Several variables come as a dict."""
    if isinstance(input, str):
        input = {"input": input}
    named = "\\n".join(f"{name}: {value}" for name, value in input.items())
    text = next(iter(input.values())) if len(input) == 1 else named
    demos = "\\n\\n".join(EXAMPLES[at][1] for at in reversed(_INDEX.nearest(text, NEAREST)))
    values = {"input": text, **input, DEMOS: demos}
    return [
        {"role": role, "content": "".join(values[p] if n % 2 else p for n, p in enumerate(pieces))}
        for role, pieces in TURNS
    ]
'''


def retrieving_module(findings: Findings) -> str:
    best = findings.best
    data = {
        "CALL": call_settings(findings),
        "NEAREST": best.layout.nearest,
        "DEMOS": DEMOS,
        "TURNS": open_winner(findings).turns,
        "EXAMPLES": [(demo.input, best.layout.format_demos([demo])) for demo in best.demos],
    }
    title = '"""The prompt that APE found: send `messages(input)` with the settings in `CALL`."""'
    code = inspect.getsource(retrieval).split('"""', 2)[2]
    constants = (f"{name} = {pprint.pformat(value, width=100)}" for name, value in data.items())
    return f"{title}{code}\n\n" + "\n".join(constants) + f"\n{_SERVING}"
