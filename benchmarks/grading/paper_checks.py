"""Checks of the suites' data and metrics that need no model.

python -m benchmarks.grading.paper_checks
"""

from statistics import fmean

from ape.score.answers import extract_answer
from ape.score.text_metrics import TEXT_METRICS
from ape.suites import arithmetic, bbii, instruction_induction
from benchmarks.grading import transcripts

REPLIES = {"gold": lambda e: e.output, "empty": lambda e: "", "echo": lambda e: e.input}


def print_floors() -> None:
    print("| task | metric | test examples | gold | empty | echo |\n|---|---|--:|--:|--:|--:|")
    for suite in (instruction_induction, bbii, arithmetic):
        for task in map(suite.load_task, suite.TASKS):
            score = TEXT_METRICS[task.metric].score
            means = (
                fmean(score(extract_answer(reply(e), multiline=False), e) for e in task.test)
                for reply in REPLIES.values()
            )
            figures = " | ".join(f"{mean:.2f}" for mean in means)
            print(f"| {task.name} | {task.metric} | {len(task.test)} | {figures} |")


def print_transcripts() -> None:
    for log in transcripts.LOGS:
        graded = transcripts.regrade(log)
        theirs, ours = sum(r.theirs for r in graded), sum(r.ours for r in graded)
        print(
            f"\n{log}: of {len(graded)} replies, the original scorer passes {theirs} "
            f"({theirs / len(graded):.1%}) and ours {ours} ({ours / len(graded):.1%})."
        )
        for record in graded:
            if record.ours != record.theirs:
                verdict = "passes" if record.ours else "fails"
                print(f"- Ours {verdict} `{record.reply[:120]!r}` against `{record.gold}`.")


if __name__ == "__main__":
    print_floors()
    print_transcripts()
