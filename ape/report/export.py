"""A search's result in the forms that other programs read."""

import json
import os
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from ape.backends.remote.routes import ROUTES
from ape.core.errors import InputError, suggest
from ape.core.requests import as_messages, as_text
from ape.core.writing import write_new_files
from ape.report.changes import beyond_the_text, patch
from ape.report.placeholders import call_settings, model_name, open_winner
from ape.report.promptfoo import promptfoo_config
from ape.report.serving import retrieving_module
from ape.report.spreadsheet import to_csv
from ape.results.search import RunSource, SearchResult, as_result

FILE_NAMES = {
    "text": "prompt.txt",
    "messages": "messages.json",
    "request": "request.json",
    "promptfoo": "promptfooconfig.yaml",
    "candidates": "candidates.csv",
    "examples": "examples.csv",
    "edited": "edited/",
    "patch": "prompt.patch",
    "python": "retrieve.py",
    "calls": "calls.json",
}
_OF_A_PROGRAM = ("calls", "patch", "candidates", "examples")


def export(run: RunSource, format: str = "text") -> str:
    """The winning prompt as `text`, `messages`, `request` or `promptfoo`, or a table as CSV.

    Your own prompt also comes `edited` and as a `patch`, and one that retrieves as `python`.
    A program's prompts come as a `patch`, with their settings as `calls`.
    """
    result = as_result(run)
    if result.best.named and format == "text":
        return result.best.instruction
    if format in FILE_NAMES and format not in _formats(result):
        raise InputError(
            f"This winner has no {format} export. Choose from: {', '.join(_formats(result))}."
        )
    match format:
        case "calls":
            return json.dumps(result.call, indent=2, ensure_ascii=False)
        case "text":
            return as_text(open_winner(result).write())
        case "messages":
            return json.dumps(describe_winner(result)["messages"], indent=2, ensure_ascii=False)
        case "request":
            winner = describe_winner(result)
            key, form = ("prompt", "text") if result.form == "text" else ("messages", "messages")
            body = {"model": model_name(result), key: winner[form], **winner["call"]}
            return json.dumps(ROUTES[result.protocol].write(body), indent=2, ensure_ascii=False)
        case "promptfoo":
            return promptfoo_config(result)
        case "edited" if result.source:
            return result.source.after
        case "patch":
            return patch(result.sources.values(), beyond_the_text(result))
        case "python":
            return retrieving_module(result)
        case "candidates" | "examples":
            records = result.records(format)
            return to_csv(list(records[0]) if records else [], [list(r.values()) for r in records])
    raise InputError(f'Unknown format "{format}". {suggest(format, FILE_NAMES)}')


def _formats(result: SearchResult) -> list[str]:
    if result.best.named:
        return list(_OF_A_PROGRAM)
    own = {"edited": result.source, "patch": result.source, "python": result.best.layout.nearest}
    return [format for format in FILE_NAMES if format != "calls" and own.get(format, True)]


def write_exports(run: RunSource, out: str | os.PathLike[str] | None = None) -> list[Path]:
    """Write every format into the folder `out`; by default into the run's `export`."""
    result = as_result(run)
    formats = [format for format in _formats(result) if format != "edited"]
    texts = {FILE_NAMES[format]: export(result, format) for format in formats}
    for name, source in result.sources.items():
        path = PurePath(source.name)
        texts[FILE_NAMES["edited"] + (name + path.suffix if name else path.name)] = source.after
    if all(source.before == source.after for source in result.sources.values()):
        texts.pop(FILE_NAMES["patch"], None)  # git refuses a patch that changes nothing.
    if result.static:
        texts["static-request.json"] = export(replace(result, best=result.static), "request")
    for name in texts:
        if name.endswith(".csv"):
            texts[name] = f"\ufeff{texts[name]}"  # Or Excel would not read it as UTF-8.
    return write_new_files(Path(out) if out else Path(result.folder or ".") / "export", texts)


def describe_winner(result: SearchResult) -> dict[str, Any]:
    """All that is needed to call the winning prompt as it was evaluated."""
    if result.best.named:
        return {
            "prompts": result.best.prompts,
            "verdict": result.test.verdict,
            "calls": result.call,
        }
    winner = open_winner(result)
    turns = winner.write()
    return {
        "text": as_text(turns),
        "messages": as_messages(turns),
        "placeholders": winner.placeholders,
        "verdict": result.test.verdict,
        "model": result.model,
        "strategy": result.strategy,
        "call": call_settings(result),
    }
