"""Words for the differences between a user's prompt and a candidate."""

import difflib
import re
from collections.abc import Iterable, Iterator

from ape.core.prompts import Prompt
from ape.core.text import printable
from ape.results.findings import Change, Findings, Source

_VERBS = {"remove": "Removed", "replace": "Changed", "add": "Added", "demos": "Added"}


def describe_change(change: Change) -> str:
    if change.kind == "begin":
        return f"The reply is begun, {change.reason}."
    if change.kind == "demos" and not change.after:
        return f"Added to the call: {change.reason}."
    prompt = change.prompt and f" in {change.prompt}"
    section = change.section and f" under “{change.section}”"
    approval = " Needs your approval." * change.needs_approval
    return f"{_VERBS[change.kind]}{prompt}{section}: {change.reason}.{approval}"


def describe_evidence(change: Change) -> str:
    """Cuts for length are tested only together, and have none of their own."""
    if not change.fixed and not change.broke:
        return ""
    return (
        f"Of {change.checked:,} training examples checked, it fixed {len(change.fixed):,} "
        f"and broke {len(change.broke):,}."
    )


def beyond_the_text(findings: Findings) -> str:
    """What the verdict rests on that an edited prompt file cannot hold."""
    layout, parts = findings.best.layout, []
    for change in findings.changes:
        if change.kind == "begin":
            parts.append(f"begins the reply with “{layout.reply_start}”")
        elif change.kind == "demos" and not change.after:
            parts.append("has demos outside your text")
    if layout.nearest:
        parts.append(f"shows each input its {layout.nearest} nearest examples")
    if not parts:
        return ""
    whole = "retrieve.py" if layout.nearest else "request.json"
    return f"The winning call also {' and '.join(parts)}. The export's {whole} has all of it."


def difference(prompt: Prompt, own: Prompt) -> str:
    """The lines that one has and the other lacks, and what else differs."""
    old, new = (dict.fromkeys(filter(str.strip, p.instruction.splitlines())) for p in (own, prompt))
    rows = [f"- {row.strip()}" for row in old if row not in new]
    rows += [f"+ {row.strip()}" for row in new if row not in old]
    rows += ["+ a begun reply"] * (prompt.layout.reply_start != own.layout.reply_start)
    if prompt.demos and prompt.layout.demo_form != "written":
        rows.append("+ retrieved demos" if prompt.layout.nearest else "+ demos")
    return "\n".join(rows) or "(your prompt)"


def untouched(findings: Findings) -> str:
    """Those of a program's prompts that come back as they were."""
    changed = {change.prompt for change in findings.changes}
    names = [name for name in findings.sources if name and name not in changed]
    return f"Unchanged: {', '.join(names)}." * bool(names and changed)


def patch(sources: Iterable[Source], remark: str) -> str:
    """For `git apply` or `patch -p1`. Both skip the remark."""
    rows = (row for source in sources for row in _diff(source))
    return f"# {' '.join(remark.split())}\n" * bool(remark) + "".join(rows)


def _diff(source: Source) -> Iterator[str]:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (source.before, source.after))
    name = " ".join(printable(source.name).splitlines())
    end = "\t" * (" " in name)
    for row in difflib.unified_diff(old, new, f"a/{name}{end}", f"b/{name}{end}"):
        yield row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n"
