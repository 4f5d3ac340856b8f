from dataclasses import replace

import pytest

import ape
from ape.core.examples import Example

HOSTILE = (
    '</pre></svg><script>window.hacked=1</script><img src=x onerror="window.hacked=1"> '
    "{input} {{ 7*7 }} {{ env.HOME }} {% if %} {# #} \x1b[31m $& \\ é日本"
)


@pytest.fixture
def result():
    """A label task, searched on the fake model."""
    pairs = [(f"{first}{n}x", first) for first in "abc" for n in range(20)]
    return ape.search(
        pairs, model="fake:", prompt="Write the last letter of the input.", preset="paper"
    )


@pytest.fixture
def hostile(result):
    """The same result with markup and template syntax in every text."""
    labels = (HOSTILE, "file://answer.txt")
    examples = [Example(text, labels[0], choices=labels) for text in (HOSTILE, "", "=1+1")]
    examples.append(Example("file://input.txt", labels[1], choices=labels))
    best = replace(result.best, instruction=HOSTILE, origin=HOSTILE, demos=(examples[0],))
    outcomes = [
        replace(old, example=new, output=HOSTILE, baseline_output=HOSTILE, baseline_score=0.5)
        for old, new in zip(result.outcomes, examples, strict=False)
    ]
    return replace(
        result,
        best=best,
        candidates=(best, *result.candidates[1:]),
        baseline=replace(result.baseline, instruction=f"<b>{HOSTILE}"),
        outcomes=tuple(outcomes),
        stages=tuple(replace(stage, name=HOSTILE) for stage in result.stages),
        notes=(HOSTILE,),
        proposer=HOSTILE,
    )
