"""The manual's examples work, its links lead somewhere, and it leaves nothing public out.

A page's Python and shell blocks run in order, in a folder with the files that the manual assumes,
and with a stand-in for every model. A comment above a block can say `not run`, `needs MODULE`,
`needs APE_DATA_DIR`, or `file NAME` for one that the reader is to save.
"""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from typer.testing import CliRunner

import ape
from ape.api import run
from ape.backends import loading
from ape.backends.fake import FakeBackend
from ape.cli.main import app
from ape.core.requests import as_text
from tests.simulation import luck

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TICKETS = dict(csv.reader((ROOT / "configs/data/tickets.csv").read_text("utf-8").splitlines()[1:]))
DATA = os.environ.get("APE_DATA_DIR")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class StandIn(FakeBackend):
    """Routes most tickets, and all of them once it is told the form of the answer."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def _generate(self, request):
        reply, text = super()._generate(request), as_text(request.prompt)
        if "Grade: " in text:
            return replace(reply, text="Grade: 4")
        ticket = max(TICKETS, key=text.rfind)
        if request.temperature or ticket not in text:
            return reply
        is_right = "exactly one of these" in text or luck(ticket) < 0.6
        return replace(reply, text=TICKETS[ticket] if is_right else "unsure", finish_reason="end")


@pytest.fixture
def readers_folder(monkeypatch):
    shutil.copytree(ROOT / "configs", "configs")
    shutil.copytree(ROOT / "configs/data", ".", dirs_exist_ok=True)
    shutil.copy("tickets.csv", "checks.csv")
    Path("prompt.md").write_text("Route this support ticket.\n")
    Path("problems.csv").write_text(
        "question,answer\n" + "".join(f"{n}+7,{n + 7}\n" for n in range(40))
    )
    mail = "".join(f"Hello,{text!r},{team}\n" for text, team in TICKETS.items() if "," not in text)
    Path("mail.csv").write_text(f"subject,body,team\n{mail}")
    for home in (loading, run):
        monkeypatch.setattr(home, "load_backend", lambda spec, **options: StandIn(spec))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("APE_DATA_DIR", DATA or "absent")  # So that nothing is downloaded.
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for path in Path().glob("*.py"):
        sys.modules.pop(path.stem, None)


def run_command(line):
    """`ape` runs in this process, where it has the stand-in."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "ape":
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, f"{line}\n{outcome.output}"
    else:
        subprocess.run(line, shell=True, check=True)


@each_page
@pytest.mark.usefixtures("readers_folder")
def test_the_examples_run(page):
    names = {}
    for mark, language, code in BLOCK.findall(page.read_text("utf-8")):
        verb, _, what = mark.partition(" ")
        if what == "APE_DATA_DIR" and not DATA:
            pytest.skip("set APE_DATA_DIR to a folder of the benchmark data")
        if verb == "needs" and what != "APE_DATA_DIR":
            pytest.importorskip(what)
        if verb == "file":
            Path(what).write_text(code)
        elif language == "python" and mark != "not run":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh" and mark != "not run":
            for line in filter(None, code.splitlines()):
                run_command(line)


@each_page
def test_links_and_named_files_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for path in re.findall(r"\b(?:configs|benchmarks|tests|scripts)/[\w/.-]*\w", text):
        assert (ROOT / path).exists(), path


def test_the_benchmarks_are_those_that_the_manual_cites():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    scripts = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__main__")
        for path in ROOT.glob("benchmarks/*/*.py")
        if '"__main__"' in path.read_text("utf-8") and path.stem != "vllm_worker"
    }
    assert set(re.findall(r"python -m (benchmarks[\w.]*\w)", text)) == scripts


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in ape.__all__ if not re.search(rf"`{name}[`(]", reference)] == []


def test_every_type_that_a_result_holds_is_public():
    public = {getattr(ape, name) for name in ape.__all__}

    def types_in(hint):
        return [hint, *(inner for part in get_args(hint) for inner in types_in(part))]

    held = {
        kind
        for result in filter(is_dataclass, public)
        for field in fields(result)
        for kind in types_in(get_type_hints(result)[field.name])
        if is_dataclass(kind)
    }
    assert ape.Candidate in held
    assert held <= public
