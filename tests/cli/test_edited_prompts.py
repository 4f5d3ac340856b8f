"""From a prompt file to a patch, and from a run to a check on new data."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import ape
from ape.cli.main import app
from ape.config.prompts import read_prompt_file
from ape.report.terminal import print_findings
from tests.house_rules import PLANTED, Router, house_prompt, rule_writer, tickets

OWN = house_prompt(PLANTED)
CHAT = [{"role": "system", "content": OWN}, {"role": "user", "content": "{input}"}]
BLOCK = "".join(f"    {row}\n" if row else "\n" for row in OWN.splitlines())
FILES = {
    "plain.txt": OWN,
    "no end.md": OWN.rstrip(),
    "windows.txt": "\ufeff" + OWN.replace("\n", "\r\n"),
    "tabs.json": json.dumps(CHAT, indent="\t"),
    "block.yaml": f"# Ours.\n- role: system\n  content: |\n{BLOCK}\n"
    "- {role: user, content: '{input}'}  # Last.\n",
    "quoted.yaml": yaml.safe_dump(CHAT),
}


class Priced(Router):
    def generate(self, requests, on_result=None):
        replies = super().generate(requests)
        sizes = (sum(len(message.content) for message in r.prompt) for r in requests)
        usages = (ape.Usage(1, size, 2, self.cost_usd(size, 2)) for size in sizes)
        return [ape.Generation(r.text, usage=u) for r, u in zip(replies, usages, strict=True)]

    def cost_usd(self, input_tokens, output_tokens):
        return (input_tokens + output_tokens) / 1e7


def search(**changes):
    return ape.search(
        tickets(200), model=Priced(0), proposer=rule_writer(), demos={"max": 0}, **changes
    )


def run(*arguments):
    return CliRunner().invoke(app, list(arguments))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("name", FILES)
def test_the_patch_turns_the_users_file_into_the_winner(name):
    path = Path("prompts", name)
    path.parent.mkdir()
    path.write_bytes(FILES[name].encode())
    result = search(prompt_file=path.absolute(), out="run")
    assert run("export", "run").exit_code == 0
    subprocess.run(["git", "apply", "run/export/prompt.patch"], check=True, capture_output=True)
    assert path.read_bytes() == Path("run/export/edited", name).read_bytes() != FILES[name].encode()
    patched = read_prompt_file(path)
    sent = result.best.messages("x")[0]["content"]
    assert (patched if isinstance(patched, str) else patched[0].content) == sent
    rows = Path("run/export/prompt.patch").read_bytes().split(b"\n")
    assert name == "quoted.yaml" or sum(row.startswith(b"-") for row in rows[1:]) == 1


def test_a_yaml_file_keeps_its_comments_when_a_turn_goes():
    turns = "- role: user\n  content: Late!\n- role: assistant\n  content: |\n    team_a\n"
    first = "# Owned by legal.\n- role: system\n  content: {}\n    Route it.{}\n"
    last = "# The input.\n- role: user\n  content: '{input}'\n"
    Path("p.yaml").write_text(first.format(">", "\n    Be kind.") + turns + last)
    assert search(prompt_file="p.yaml", shorten=True).source.after == first.format("|", "") + last


def test_the_terminal_leads_with_the_changed_lines_and_their_price(capsys):
    result = search(prompt=OWN)
    print_findings(result, None)
    rows = capsys.readouterr().out.splitlines()
    assert rows[:2] == ["Changes to your prompt", f"- {PLANTED}"]
    assert f"fixed {len(result.changes[0].fixed)} and broke 0" in rows[2]
    assert rows[3] == f"    fixed: {result.changes[0].fixed[0]}"
    assert not any("secret number" in row for row in rows)
    before = (
        1000 * (len(OWN) + 2)
        + 1000 * sum(len(o.example.input) for o in result.outcomes) / result.test.n
    )
    assert any(
        f"{round(before):,} tokens before" in row and f"${before / 1e7:.4f} before" in row
        for row in rows
    )


def write_pairs(name, words):
    Path(name).write_text("word,flipped\n" + "".join(f"{word},{word[::-1]}\n" for word in words))


def test_a_saved_winner_is_scored_on_new_data_as_it_was_called():
    write_pairs("old.csv", [f"word{n}x" for n in range(60)])
    write_pairs("new.csv", [f"new{n}y" for n in range(20)])
    flags = "--model", "fake:", "--input", "word", "--output", "flipped"
    for out, more in (
        ("run", ()),
        ("other", ("--seed", "1")),
        ("warm", ("--set", "call.top_k=1", "--set", "call.temperature=1")),
    ):
        assert (
            run("search", "old.csv", *flags, "--prompt", "Do it.", "--out", out, *more).exit_code
            == 0
        )
    gate = run("eval", "new.csv", "--run", "run", "--run", "other", "--fail-under", "0.9", "--json")
    assert (gate.exit_code, [row["label"] for row in json.loads(gate.stdout)["rows"]]) == (
        0,
        ["run", "other"],
    )
    assert (
        run(
            "eval", "new.csv", "--prompt", "Do it.", "--run", "run", "--fail-under", "0.9"
        ).exit_code
        == 1
    )
    assert ape.evaluate(examples="new.csv", runs="warm").rows[0].call["temperature"] == 1
    assert "differ in call" in run("eval", "new.csv", "--run", "run", "--run", "warm").stderr
    assert run("eval", "new.csv", "--run", "nowhere").exit_code == 2


def test_columns_that_were_inferred_are_the_runs_too():
    write_pairs("old.csv", [f"word{n}x" for n in range(60)])
    ape.search("old.csv", model="fake:", out="run")
    Path("new.csv").write_text("flipped,word\ncba,abc\n")
    assert ape.evaluate(examples="new.csv", runs="run").examples[0].input == "abc"
    assert ape.evaluate(examples=[("abc", "cba")], runs="run").examples[0].input == "abc"


def test_a_run_folder_does_not_choose_the_server():
    shutil.copytree(Path(__file__).parents[1] / "stored" / "v1" / "run", "run")
    assert ape.evaluate(examples=[("ab", "ba")], runs=["run"]).rows[0].n == 1
    config = json.loads(Path("run/config.json").read_text())
    config |= {"model": "openai:m", "model_options": {"base_url": "http://example.invalid/v1"}}
    Path("run/config.json").write_text(json.dumps(config))
    with pytest.raises(ape.InputError, match="Name it again"):
        ape.evaluate(examples=[("ab", "ba")], runs=["run"])
