"""The manual's examples work.

A page's Python blocks run in order, in a folder with the sample files, with the fake in place of
every model. A comment above a block can say `not run` or `needs MODULE`.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from ape.api import run
from ape.backends import loading
from ape.backends.fake import FakeBackend
from ape.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(mark, code) for mark, kind, code in found if kind in languages and mark != "not run"]


def commands(page):
    text = "".join(code for _, code in blocks(page, "sh", "bash", "shell", "console", ""))
    return re.findall(r"^(?:\$ )?(?:\w+=\S* )*ape (.*)", text.replace("\\\n", " "), re.MULTILINE)


def pages_with(content):
    return pytest.mark.parametrize("page", [*filter(content, PAGES)], ids=lambda page: page.name)


@pages_with(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, monkeypatch):
    shutil.copytree(ROOT / "configs", "configs")
    shutil.copytree(ROOT / "configs/data", ".", dirs_exist_ok=True)
    for home in (loading, run):
        monkeypatch.setattr(home, "load_backend", lambda spec, **options: FakeBackend())
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    names = {}
    for mark, code in blocks(page, "python"):
        if mark.startswith("needs "):
            pytest.importorskip(mark.removeprefix("needs "))
        exec(compile(code, page.name, "exec"), names)


@pages_with(commands)
def test_the_commands_parse(page):
    for line in commands(page):
        name, *arguments = shlex.split(re.split(r" [|>] | && ", line)[0], comments=True)
        if "--help" not in (name, *arguments):
            get_command(app).commands[name].make_context(name, arguments)
        for path in re.findall(r"\bconfigs/[\w/.-]+", line):
            assert (ROOT / path).exists(), line
