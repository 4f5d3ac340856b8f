"""Do the tests fail when the search is broken? Each fault is put into a copy of the code.

python -m tests.mutations [NAME]...
"""

# ruff: noqa: E501

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
TESTS = [
    "tests/optimize",
    *(
        f"tests/api/test_{name}.py"
        for name in ("searching", "failures", "choosing", "anytime", "own_call", "editing")
    ),
    "tests/backends/remote/test_search.py",
]
# fmt: off
FAULTS = {
    "threshold ignored": ("optimize/racing.py", "options.threshold is None", "True"),
    "clear losers stay": ("optimize/racing.py", "gain_over(runner)[1] > 0", "gain_over(runner)[1] > 9"),
    "easy examples first": ("optimize/racing.py", "key=easy.__contains__", "key=easy.__contains__, reverse=True"),
    "an early lead wins": ("optimize/racing.py", "_clearly_behind(defender, standings[0])", "True"),
    "ties by length": ("table.py", "derive_seed(self._seed, repr(standing.key))", "-len(repr(standing.key))"),
    "log-probability unused": ("table.py", "round(logprob, _DIGITS), luck", "0, luck"),
    "an outage is a zero": ("table.py", "owned = result.prompt_at_fault", "owned = True"),
    "an overflow is dropped": ("table.py", "owned = result.prompt_at_fault", "owned = False"),
    "a refusal may score": ("table.py", "replace(result, score=lowest, answer", "replace(result, answer"),
    "no feedback": ("propose/reflection.py", "rollout.feedback", '""'),
    "reflection on right answers": ("propose/reflection.py", "if row[at].score < 1]", "if row[at].score >= 1]"),
    "reflection on cut replies": ("propose/reflection.py", "again.rows[prompt].get(at, row[at])", "row[at]"),
    "no second reflection": ("optimize/schedule.py", "USUAL_REFLECTIONS = 2", "USUAL_REFLECTIONS = 1"),
    "no demos round": ("optimize/schedule.py", "demos if owes_demos else None", "None"),
    "gains never dry up": ("optimize/schedule.py", "_PATIENCE = 12", "_PATIENCE = 300"),
    "turns ignore gains": ("optimize/schedule.py", "0 if gained else self._fruitless", "self._fruitless"),
    "instructions face demos": ("optimize/rewriting.py", "state.plain_leader or leader", "leader"),
    "one order for all rounds": ("optimize/rewriting.py", "race.run(entrants, order,", "race.run(entrants, sorted(order),"),
    "no more data": ("optimize/loop.py", "if size == state.size:", "if True:"),
    "the dearer prompt wins": ("optimize/state.py", "_SIMPLER = 0.8", "_SIMPLER = 0"),
    "the simpler prompt always wins": ("optimize/state.py", "and not self.is_ahead(self.leader, prompt, 1)", "or not table.missing(prompt, seen)"),
    "nothing kept for the test": ("optimize/spending.py", "test + self._last_request + self.kept_back,", "NOTHING,"),
    "no pilot": ("optimize/loop.py", "self.spending.pilot()", "pass"),
    "repeats counted as spend": ("backends/cache.py", "if key not in self._counted:", "if True:"),
    "a new look is free": ("api/searching.py", "earlier.test.look + (not is_same)", "1"),
    "racing on the test": ("api/preparing.py", "ScoreTable[Prompt](splits.selection,", "ScoreTable[Prompt]([*splits.test, *splits.selection],"),
    "demos from the selection": ("propose/demos.py", "task, splits, splits.pool", "task, splits, splits.selection"),
    "cut replies are final": ("programs/task.py", 'if "max_tokens" in self.call:', "if True:"),
    "the baseline is wrapped": ("api/task.py", "as_written(written, dataset.columns, layout)", "as_written(written, dataset.columns, task.layout)"),
    "a line changes on luck": ("optimize/trials.py", "z = self._next_strict_bar()", "z = -1"),
    "edits are judged on what suggested them": ("optimize/trials.py", "for edit in edits for at in edit.shown}", "for edit in edits for at in ()}"),
    "required examples may break": ("optimize/trials.py", "return not effect.broke", "return True"),
    "nothing is pruned": ("optimize/moves/pruning.py", "if effect.is_ahead(AHEAD) or", "if True or"),
    "kept text is edited": ("edits/outline.py", " and not line.is_kept", ""),
    "any cut is as good": ("optimize/shortening.py", "_LOSS_IN_TRAINING = 0.25", "_LOSS_IN_TRAINING = 25"),
}
# fmt: on


def is_caught(file: str, right: str, wrong: str) -> bool:
    with TemporaryDirectory() as folder:
        for name in ("ape", "tests", "benchmarks", "configs"):
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, "ape", file)
        source = path.read_text()
        if right not in source:
            raise SystemExit(f"{file} no longer holds {right!r}. Renew that fault.")
        path.write_text(source.replace(right, wrong))
        command = [sys.executable, "-m", "pytest", "-xq", *TESTS]
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 1


def main() -> None:
    if is_caught("table.py", "import re", "import re"):
        raise SystemExit("The tests fail on the unbroken code.")
    for name in sys.argv[1:] or FAULTS:
        print(f"{name}: {'caught' if is_caught(*FAULTS[name]) else 'MISSED'}", flush=True)


if __name__ == "__main__":
    main()
