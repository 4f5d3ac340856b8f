"""Files as people keep them: read right, or refused with the cause."""

import json
import random
from pathlib import Path

import pytest

import ape
from ape.core.examples import Example
from ape.data.reading import read_examples
from ape.data.splits import SplitOptions, split_examples
from ape.score.profile import profile_answers
from tests.helpers import Spy

FILES = Path(__file__).with_name("files")
PARCEL = ("Where is my parcel?", "shipping")


@pytest.mark.parametrize(
    ("name", "settings", "first"),
    [
        ("chat-only.jsonl", {}, PARCEL),
        ("chat-with-tools.jsonl", {}, PARCEL),
        ("conversations.json", {}, PARCEL),
        ("messages-as-input.jsonl", {}, PARCEL),
        ("output-and-expected.csv", {}, PARCEL),
        ("wrapped-values.jsonl", {"input": ["inputs.ticket"], "output": "outputs.team"}, PARCEL),
        ("label-first.csv", {"output": "team"}, PARCEL),
        ("instruction-column.jsonl", {"input": ["input"]}, ("3", "21")),
        (
            "several-labels.jsonl",
            {"metric": "set"},
            (f"{PARCEL[0]} I was charged twice.", "shipping, billing"),
        ),
    ],
)
def test_the_first_example(name, settings, first):
    example = read_examples(FILES / name, **settings).examples[0]
    assert (example.input, *example.answers) == first


@pytest.mark.parametrize("name", ["plain-quotes.tsv", "plain-quotes-merged.tsv", "no-header.tsv"])
def test_no_row_is_lost(name):
    assert len(read_examples(FILES / name, header=name != "no-header.tsv").examples) == 9


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("instruction-column.jsonl", "--input input --input instruction"),
        ("option-columns.csv", "--input question --input A --input B"),
        ("wrapped-values.jsonl", "inputs.ticket, outputs.team"),
        ("nested-questions.json", "is nested.*a row of its own"),
        ("assertions.csv", "assertions"),
        ("several-labels.jsonl", "--metric set"),
        ("no-header.tsv", "header=false"),
        ("label-first.csv", 'input "team" and the answer "ticket" look swapped'),
    ],
)
def test_a_doubtful_guess_stops_the_run(name, cause):
    with pytest.raises(ape.InputError, match=cause):
        read_examples(FILES / name)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("worked-solutions.jsonl", "number"),
        ("one-odd-number.csv", "number"),
        ("decimal-commas.csv", "number"),
        ("many-letter-options.csv", "choice"),
        ("sort-with-lead-in.csv", "edits"),
    ],
)
def test_the_inferred_metric(name, metric):
    assert profile_answers(read_examples(FILES / name).examples).metric == metric


def chat(*texts, system="Route {it}."):
    turns = [
        {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)
    ]
    return [{"role": "system", "content": system}, *turns]


def test_turns_reach_the_model_as_turns_under_the_shared_system_message():
    rows = [{"messages": chat("Hi", "Hello", f"w{n}", "ab"[n % 2])} for n in range(40)]
    model = Spy()
    result = ape.search(rows, model=model, demos={"max": 0})
    sent = [[m._asdict() for m in request.prompt] for request in model.requests]
    asked = chat("Hi", "Hello", result.outcomes[0].example.turns[-1].content)
    assert result.baseline.messages(asked[1:]) == asked
    assert asked in sent
    assert ape.SearchResult.load(result.folder) == result


def test_system_messages_that_differ_stay_with_their_rows():
    model = Spy()
    ape.evaluate("Be brief.", [{"messages": chat("q", "a", system=s)} for s in "xy"], model=model)
    assert [request.prompt[0].content for request in model.requests] == [
        "Be brief.\n\nx",
        "Be brief.\n\ny",
    ]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "content": [{"type": "image_url", "image_url": {}}]}, "no images"),
        ({"role": "tool", "content": "42"}, "a tool's call"),
    ],
)
def test_what_cannot_be_sent_is_refused(message, cause):
    Path("c.jsonl").write_text(json.dumps({"messages": [message, *chat("q", "a")[1:]]}))
    with pytest.raises(ape.InputError, match=f"line 1: .*{cause}"):
        read_examples("c.jsonl")


def parts(examples):
    splits = split_examples(examples, None, SplitOptions(), random.Random(0), stratify=False)
    return splits.pool, splits.selection, splits.test, splits.notes


def test_near_duplicates_and_groups_stay_in_one_part():
    tickets = [
        Example(f"Order {n}: my {'xy' * (n % 10)}z has not come yet.", "late") for n in range(300)
    ]
    rows = [{"text": f"t{n}", "label": "a", "customer": n % 10} for n in range(300)]
    for examples in (tickets, read_examples(rows, group="customer").examples):
        kinds = [{examples.index(e) % 10 for e in part} for part in parts(examples)[:3]]
        assert sum(map(len, kinds)) == 10


def test_sums_are_no_duplicates_and_too_few_groups_are_parted_with_a_word():
    assert not parts([Example(f"What is the sum of {n} and 1?", "7") for n in range(50)])[3]
    *_, test, notes = parts(
        [Example(f"Order {n}: it has not come yet.", "late") for n in range(50)]
    )
    assert (len(test), "too few" in notes[0]) == (18, True)


def test_a_template_whose_numbers_decide_the_answer_makes_no_duplicates():
    assert not parts([Example(f"Is the number {n} an odd one?", "ny"[n % 2]) for n in range(60)])[3]


@pytest.mark.parametrize(
    ("row", "settings", "read"),
    [
        ({"input": "t", "output": [{"role": "CEO"}]}, {}, ("t", '[{"role": "CEO"}]')),
        ({"question": "t", "history": chat("q", "a"), "answer": "x"}, {}, ("t", "x")),
        ({"prompt": chat("q")[1:], "completion": chat("q", "a")[2:]}, {}, ("q", "a")),
        ({"messages": chat("q", "a")[1:], "team": "x"}, {"output": "messages"}, ("q", "a")),
        (
            {"messages": chat("q", "a")[1:], "team": "x"},
            {"output": "team"},
            ("user: q\nassistant: a", "x"),
        ),
        ({"question": "q", "answer": "a", "expected": True}, {}, ("q", "a")),
        ({"email": "q", "fields": {"a": 1}}, {}, ("q", '{"a": 1}')),
    ],
)
def test_other_columns_keep_their_meaning(row, settings, read):
    [example] = read_examples([row], **settings).examples
    assert (example.input, example.output) == read
