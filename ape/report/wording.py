"""Sentences about a result, which the terminal and the report share."""

from collections.abc import Iterator, Mapping

from ape.programs.base import Fault
from ape.report.changes import beyond_the_text
from ape.results.findings import Ending, Findings, HeldOutTest

_FAULTS: dict[Fault, str] = {
    "rejected": "rejected as too long or malformed",
    "refused": "refused",
    "endless_thinking": "never done thinking (model_options.reasoning_tokens)",
    "no_answer": "with no clear answer",
    "cut_off": "cut off at the token limit (call.max_tokens)",
    "crashed": "on which the program raised or hung",
}
_ENDINGS: dict[Ending, str] = {
    "budget_spent": "The search ended because its budget was spent. A larger cap takes it further.",
    "perfect": "The search ended because a prompt got every selection example right.",
    "no_more_gains": "The search ended because gains had dried up.",
    "rounds_done": "The search ended after its set rounds.",
}
_REFERENCES = {
    "commonest_answer": "the commonest answer",
    "random_demos": "random demos alone",
    "best_static": "the best prompt without retrieval",
}


def describe_faults(faults: Mapping[Fault, int]) -> str:
    return ", ".join(f"{count:,} {_FAULTS[fault]}" for fault, count in sorted(faults.items()))


def verdict_remarks(findings: Findings) -> Iterator[str]:
    test = findings.test
    if remark := beyond_the_text(findings):
        yield remark
    if test.objective != "mean":
        yield f"Scores are {test.objective}."
    if test.form_gain and test.gain:
        yield (
            f"Of the mean score's gain, {test.form_gain:+.3f} is from form (replies that hold a "
            f"clear answer) and {test.content_gain:+.3f} from content."
        )
    lengths = test.baseline_reply_length, test.reply_length
    is_open = findings.metric == "judge" or not any(o.example.output for o in findings.outcomes)
    if is_open and lengths[0] and lengths[1] is not None:
        yield (
            f"Replies went from {lengths[0]:,.0f} to {lengths[1]:,.0f} characters on average "
            f"({lengths[1] / lengths[0] - 1:+z.0%})."
        )
    if findings.metric == "judge" and findings.changes:
        yield (
            f"The verdict is that of a second judge, {findings.verdict_judge}."
            if findings.verdict_judge
            else "The judge that guided the search also gave the verdict. Set verdict_judge for "
            "a second opinion."
        )
    if test.references:
        scores = (f"{_REFERENCES[name]} {score:.3f}" for name, score in test.references.items())
        yield f"For comparison: {', '.join(scores)}."
    for side, faults in (("winner", test.faults), ("baseline", test.baseline_faults)):
        if faults:
            yield f"Of the {side}'s {test.n:,} held-out examples: {describe_faults(faults)}."
    if test.look > 1:
        yield f"This is look {test.look} at these examples, so the interval is wider."
    if findings.status == "budget_exhausted":
        yield "The budget ran out early, so this is the best prompt so far."
    else:
        yield _ENDINGS[findings.ending]


def label_rows(test: HeldOutTest, most: int) -> list[tuple[str, str, str, str]]:
    """A label, its examples, and its precision and recall before and after. Of many labels, those
    whose recall moved most."""

    def moved(before: float | None, after: float | None) -> str:
        return " to ".join("-" if share is None else f"{share:.2f}" for share in (before, after))

    pairs = [(label, test.baseline_labels[label], new) for label, new in test.labels.items()]
    pairs.sort(key=lambda p: -abs(p[2].recall - p[1].recall) * p[2].n * (len(test.labels) > most))
    return [
        (label, str(new.n), moved(old.precision, new.precision), moved(old.recall, new.recall))
        for label, old, new in pairs[:most]
    ]
