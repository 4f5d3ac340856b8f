"""Reading a `result.json` of an earlier format."""

import re
from typing import Any

from ape.core.templates import escape
from ape.programs.task import ASK_FOR_ANSWER

_V1_SLOT = re.compile(r"\{\{([^\W\d][\w -]*)\}\}|\{([^\W\d][\w -]*)\}")


def migrate(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no version key. Its prompts render as they did then."""
    if "version" in stored:
        return stored
    stop = stored["call"].get("stop", [])

    def prompt(old: dict[str, Any]) -> dict[str, Any]:
        layout = old["layout"]
        template = layout["template"].removesuffix(ASK_FOR_ANSWER)
        changes = {
            "template": migrated_template(template),
            "ending": layout["template"][len(template) :],
            "demo": migrated_template(layout["demo"]),
            "system": escape(layout["system"]),
            "stop": stop,
        }
        return {**old, "layout": layout | changes}

    return stored | {
        "ending": "budget_spent" if stored["status"] == "budget_exhausted" else "rounds_done",
        "call": {"temperature": 0, **stored["call"]},
        "form": "messages" if stored["best"]["layout"]["chat"] else "text",
        "best": prompt(stored["best"]),
        "baseline": prompt(stored["baseline"]),
        "candidates": list(map(prompt, stored["candidates"])),
    }


def migrated_template(old: str) -> str:
    """`{{name}}` stood for the text `{name}`, and a backslash was always itself."""
    new, text, end = "", "", 0
    for found in _V1_SLOT.finditer(old):
        text, end = text + old[end : found.start()], found.end()
        if found[1]:
            text += f"{{{found[1]}}}"
        else:
            backslashes = len(text) - len(text.rstrip("\\"))
            new, text = new + escape(text) + "\\" * backslashes + found[0], ""
    return new + escape(text + old[end:])
