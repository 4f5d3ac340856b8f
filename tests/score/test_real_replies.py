"""Replies as models write them, graded as a search grades them."""

import json
import os
from pathlib import Path

import pytest

import ape
from ape.core.examples import Example

CASES = Path(__file__).with_name("grading.jsonl").read_text(encoding="utf-8").splitlines()
REPLIES = sorted(Path(os.environ.get("APE_DATA_DIR", "none"), "replies").glob("*.json"))


def graded(rows, reply, **settings):
    """The row of a model that gives `reply(input, answer)`."""
    pairs = [row if isinstance(row, tuple) else (row.input, row.output) for row in rows]
    replies = {text: reply(text, answer) for text, answer in pairs}
    result = ape.evaluate("", rows, model=replies.__getitem__, cache=False, **settings)
    return result.metric, result.rows[0]


@pytest.mark.parametrize("case", [*map(json.loads, CASES)], ids=lambda case: case["kind"])
def test_cases(case):
    example = Example(case.get("input", "q"), case["gold"], choices=tuple(case.get("labels", ())))
    _, row = graded([example], lambda *_: case["reply"], metric=case["metric"])
    assert (row.score == 1) == case["right"]


@pytest.mark.parametrize("path", REPLIES, ids=lambda path: path.stem)
def test_published_chains_of_thought(path):
    rows = {row["input"]: row for row in json.loads(path.read_bytes())["examples"]}
    _, row = graded([(x, r["output"]) for x, r in rows.items()], lambda x, _: rows[x]["reply"])
    assert row.score == pytest.approx(sum(r["right"] for r in rows.values()) / len(rows), abs=0.01)


TAGS = ["billing, shipping", "billing", "shipping, returns", "returns, billing", "returns"] * 4
SPELLING = [
    (f"我们今天早上{n}点一起去学效上课了", f"我们今天早上{n}点一起去学校上课了") for n in range(10)
]
THAI = [(f"q{n}", f"พรุ่งนี้ฝนจะตกหนักที่กรุงเทพและภาคกลาง {n}") for n in range(10)]
NULLS = [(f"q{n}", json.dumps({"a": f"v{n}", "b": None, "c": None, "d": ""})) for n in range(10)]
FORM = [(f"q{n}", f"Dear customer, we have sent your order to town{n} today.") for n in range(10)]
AMOUNTS = [(f"q{n}", f"${n},200.50" if n % 2 else f"{n} kg") for n in range(1, 11)]


def numbered(answers):
    return [(f"q{n}", answer) for n, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("rows", "reply", "metric", "score"),
    [
        (numbered(TAGS), lambda _, a: ", ".join(a.split(", ")[::-1]), "set", 1),
        (numbered(TAGS), lambda _, a: f"{a}, legal, spam", "set", 0),
        (SPELLING, lambda text, _: text, "edits", 0),
        (SPELLING, lambda _, answer: answer, "edits", 1),
        (NULLS, lambda *_: '{"a": null, "b": null, "c": null, "d": ""}', "json", 0),
        (FORM, lambda *_: "Dear customer, we have sent your order today.", "exact_match", 0),
        (AMOUNTS, lambda _, a: a.strip("$").replace(",", "").replace(" ", ""), "number", 1),
        (numbered(["1,5", "2,5", "7", "8", "n/a"]), lambda _, answer: answer, "number", 1),
        (
            [(f"Sort: c{n} a b", f"a b c{n}") for n in range(9)],
            lambda x, _: x[6:],
            "exact_match",
            0,
        ),
        ([(f"Sort: d{n} c a b", f"a b c d{n}") for n in range(9)], lambda x, _: x[6:], "edits", 0),
        (
            numbered(f"So {n} + 1 = {n + 1}.\n#### {n + 1}" for n in range(9)),
            lambda x, _: str(int(x[1:]) + 1),
            "number",
            1,
        ),
        (numbered(f"({letter})" for letter in "ABCDEFGHIJKLM"), lambda _, a: a[1], "choice", 1),
    ],
)
def test_the_inferred_metric_rewards_work_and_nothing_else(rows, reply, metric, score):
    name, row = graded(rows, reply)
    assert (name, row.score) == (metric, score)


def test_unrelated_text_without_spaces_shares_almost_nothing():
    assert graded(THAI, lambda *_: "ฉันชอบกินข้าวผัดกับน้ำส้มตอนเที่ยง", metric="f1")[1].score < 0.05


def test_a_wholly_right_empty_answer_scores_one():
    assert graded([("q", '{"a": null}')], lambda _, answer: answer)[1].score == 1


def test_hedges_are_counted_apart_from_wrong_answers():
    _, row = graded(
        numbered(["left", "right"] * 5), lambda _, a: "left or right" if a == "left" else "left"
    )
    assert (row.score, row.faults) == (0, {"no_answer": 5})
