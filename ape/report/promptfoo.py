"""The winning prompt as a promptfoo config, with held-out examples as its tests.

promptfoo reads prompts, variables and assertions as Nunjucks templates, which can reach the
environment, and runs what a value starting `file://` or `package:` names. So all are escaped.
"""

import json
import re
from typing import Any

import yaml

from ape.backends.remote.routes import ROUTES
from ape.core.examples import Example
from ape.core.requests import Message, as_messages, as_text
from ape.report.placeholders import DEMOS, call_settings, model_name, open_prompt, open_winner
from ape.results.findings import Findings

_MOST_TESTS = 200
_TEMPLATE_SYNTAX = re.compile(r"\{(?=[{%#]|\Z)|(?<=#)\}")
_LIVE_SPOT = re.compile(r"(?<=\{)(?=[{%#])|(?<=^file)(?=://)|(?<=^package)(?=:)")
_PROVIDER_SETTINGS = ("max_tokens", "temperature", "top_p", "stop")
_ASSERTIONS = {
    "exact_match": "equals",
    "choice": "equals",
    "number": "equals",
    "contains": "icontains",
    "f1": "rouge-n",
}


def promptfoo_config(findings: Findings) -> str:
    winner = open_winner(findings)
    names = _identifiers(list(winner.placeholders))
    examples = [outcome.example for outcome in findings.outcomes[:_MOST_TESTS]]
    tests = [_test(example, names, findings) for example in examples]
    split = {key for test in tests for key, v in test["vars"].items() if isinstance(v, dict)}

    def variable(name: str) -> str:
        key = names[name]
        joined = f"{key}.pieces | join if {key}.pieces else " if key in split else ""
        return f"{{{{ {joined}{key} }}}}"

    turns = winner.write(variable, _escape)
    if list(names) == ["input"] and not all(example.input for example in examples):
        bare = open_prompt(findings, ()).write(fixed=_escape)  # It lacks a paragraph.
        turns = tuple(
            Message(role, f"{{% if input %}}{text}{{% else %}}{other}{{% endif %}}")
            for (role, text), (_, other) in zip(turns, bare, strict=True)
        )
    chat = findings.form != "text"
    # A prompt of one line could be taken for a file's name, and raw text for JSON.
    prompt = (
        json.dumps(as_messages(turns), indent=2, ensure_ascii=False)
        if chat
        else "{% if false %}\n{% endif %}" + as_text(turns)
    )
    config = {
        "description": "The prompt that APE found",
        "prompts": [prompt],
        "providers": [_provider(findings, chat)],
        "tests": tests,
    }
    return yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _identifiers(variables: list[str]) -> dict[str, str]:
    return {
        name: name if name.isascii() and name.isidentifier() else f"column_{number}"
        for number, name in enumerate(variables, 1)
    }


def _escape(text: str) -> str:
    return _TEMPLATE_SYNTAX.sub(lambda found: f"{{{{ '{found[0]}' }}}}", text)


def _test(example: Example, names: dict[str, str], findings: Findings) -> dict[str, Any]:
    values, best = {"input": example.input, **dict(example.fields)}, findings.best
    if best.layout.nearest:
        values[DEMOS] = best.layout.format_demos(best.demos_for(example))
    metric = findings.metric
    test: dict[str, Any] = {"vars": {key: _inert(values[name]) for name, key in names.items()}}
    if metric == "json":
        test["assert"] = [{"type": "contains-json"}]
    elif metric in _ASSERTIONS:
        checks = [{"type": _ASSERTIONS[metric], "value": _expected(a)} for a in example.answers]
        any_of = {"type": "assert-set", "threshold": 1 / len(checks), "assert": checks}
        test["assert"] = checks if len(checks) == 1 else [any_of]
    return test


def _inert(value: str) -> str | dict[str, list[str]]:
    """A value that promptfoo would act on goes in pieces, which the prompt joins again."""
    pieces = _LIVE_SPOT.split(value)
    return value if len(pieces) == 1 else {"pieces": pieces}


def _expected(answer: str) -> str:
    return ("{{ '' }}" if answer.startswith(("file://", "package:")) else "") + _escape(answer)


def _provider(findings: Findings, chat: bool) -> dict[str, Any]:
    name, call = model_name(findings), call_settings(findings)
    config = {k: v for k, v in call.items() if k in _PROVIDER_SETTINGS}
    if findings.protocol == "messages":  # It would not translate OpenAI's other fields.
        sent = ROUTES["messages"].write({"messages": [], **call})
        del sent["messages"]
        return {"id": f"anthropic:messages:{name}", "config": sent}
    if findings.protocol == "responses":
        sent = ROUTES["responses"].write({"messages": [], **call})
        del sent["input"]
        return {"id": f"openai:responses:{name}", "config": {"passthrough": sent}}
    if rest := {k: v for k, v in call.items() if k not in _PROVIDER_SETTINGS}:
        config["passthrough"] = rest
    return {"id": f"openai:{'chat' if chat else 'completion'}:{name}", "config": config}


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Always quoted: promptfoo reads YAML 1.2, where 1e3 and 09 are numbers, and PyYAML's 1.1.
        is_word = text.isidentifier() and text.isascii()
        style = None if is_word else "|" if "\n" in text.strip() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
