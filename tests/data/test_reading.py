import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ape import Example, InputError
from ape.data import limits
from ape.data.reading import read_examples

PAIRS = [
    ("Where is it, please?", "007"),
    ("Café; deux", "1.10"),
    ('She said "no"', "NA"),
    ("one\ntwo {braces}", "None"),
]
RECORDS = [{"input": text, "output": answer} for text, answer in PAIRS]
EXAMPLES = [Example(*pair) for pair in PAIRS]


def read(name, content, **columns):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(name, **columns)


def delimited(rows=PAIRS, header=("input", "output"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def pairs(dataset):
    return [(example.input, example.output) for example in dataset.examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", delimited()),
        ("a.CSV", "\ufeff" + delimited(delimiter=";")),
        ("a.csv", delimited(lineterminator="\n").replace("\n", "\r\n")),
        ("a.csv", delimited([(), PAIRS[0], ("", ""), *PAIRS[1:]], (" Input", "OUTPUT "))),
        ("a.csv", delimited([pair[::-1] for pair in PAIRS], ("label", "text"))),
        ("a.tsv", delimited(header=("question", "answer"), delimiter="\t")),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"version": 1, "examples": RECORDS})),
        ("a.json", json.dumps(PAIRS)),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_every_spelling_of_a_file_gives_the_same_examples_and_no_notes(name, content):
    dataset = read(name, content)
    assert (dataset.examples, dataset.notes) == (EXAMPLES, [])


@pytest.mark.parametrize("title", ["Tickets\n\n", "Tickets, March 2026\n", "sep=;\n"])
def test_a_title_above_the_header_is_skipped_and_reported(title):
    dataset = read("a.csv", title + delimited(delimiter=";"))
    assert dataset.examples == EXAMPLES
    assert dataset.notes == ["a.csv: skipped line 1, above the header."]


@given(
    st.lists(st.tuples(*[st.text('ab ,;"\t\n|é', max_size=8).map(str.strip)] * 2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_table_survives_a_round_trip(rows, separator):
    rows = [(text, f"={answer}") for text, answer in rows]
    text = delimited(rows, delimiter=separator)
    lines = [line for line in text.split("\n") if line.strip()]
    # With one tab on each line, the same bytes are a longer table written with no quoting.
    is_ambiguous = len(lines) > len(rows) + 1 and all(line.count("\t") == 1 for line in lines)
    assume(not is_ambiguous)
    assert pairs(read("a.csv", text)) == rows


@given(st.text('ab,;"\t\n\r{}[]:1', max_size=40), st.sampled_from(["csv", "json", "jsonl"]))
def test_any_text_gives_examples_or_an_explanation(text, suffix):
    try:
        assert read(f"a.{suffix}", text).examples
    except InputError as error:
        assert f"a.{suffix}" in str(error)


def test_a_workbook_is_read_as_it_is_shown():
    values = [7, 1.1, 0.25, 1.234, 3.0, True, datetime.datetime(2026, 3, 1), "007", "#N/A"]
    book = workbook([["Export"], [], ["Input", "Output"], *enumerate(values)])
    for row, form in enumerate(["000", "0.00", "0%", "0.0"], 4):
        book.active.cell(row, 2).number_format = form
    book.create_sheet("Cover", 0).append(["About", "this file"])
    book.save("a.xlsx")
    dataset = read_examples("a.xlsx")
    shown = ["007", "1.10", "25%", "1.234", "3", "TRUE", "2026-03-01", "007"]
    assert [example.output for example in dataset.examples] == shown
    assert 'a.xlsx: read only the sheet "Sheet", of 2.' in dataset.notes
    assert "a.xlsx: left out row 12, with no answer." in dataset.notes


def test_parquet_leaves_out_the_index_that_pandas_stores():
    pandas.DataFrame(PAIRS, columns=["a", "b"], index=[9, 4, 7, 1]).to_parquet("a.parquet")
    assert read_examples("a.parquet").examples == EXAMPLES


@pytest.mark.parametrize(
    "source",
    [
        PAIRS,
        iter(PAIRS),
        RECORDS,
        EXAMPLES,
        dict(PAIRS),
        pandas.DataFrame(RECORDS).to_dict("list"),
        pandas.DataFrame(RECORDS),
        pandas.DataFrame(PAIRS).to_numpy(),
        pyarrow.Table.from_pylist(RECORDS),
    ],
)
def test_python_objects(source):
    assert read_examples(source).examples == EXAMPLES


def test_a_dataframes_missing_values_are_not_the_text_nan():
    frame = pandas.DataFrame({"input": ["a", "b"], "output": pandas.array([1, None], "Int64")})
    assert pairs(read_examples(frame)) == [("a", "1")]


def test_a_hugging_face_label_is_read_by_name():
    datasets = pytest.importorskip("datasets")
    source = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [1, 0]})
    source = source.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    assert pairs(read_examples(source)) == [("a", "yes"), ("b", "no")]
    with pytest.raises(InputError, match="one split"):
        read_examples(datasets.DatasetDict(train=source, test=source))


def test_json_values_keep_their_spelling():
    lines = ['{"input": 1e3, "output": 1.10}', '{"input": true, "output": {"é": [1, null]}}']
    assert pairs(read("a.jsonl", "\n".join(lines))) == [
        ("1e3", "1.10"),
        ("true", '{"é": [1, null]}'),
    ]


def test_a_list_is_several_accepted_answers_unless_the_lists_are_json():
    assert read_examples([("big", ["large", "huge"])]).examples[0].answers == ("large", "huge")
    assert pairs(read_examples([("a", ["x"]), ("b", [])])) == [("a", '["x"]'), ("b", "[]")]


def test_several_input_columns_become_fields():
    content = "id,Subject,body,team\n1,Hi,Help,sales\n"
    (example,) = read("a.csv", content, input=["subject", "body"], output="team").examples
    fields = (("subject", "Hi"), ("body", "Help"))
    assert example == Example("subject: Hi\nbody: Help", "sales", fields=fields)


def test_all_that_is_odd_or_left_out_is_reported():
    content = "id,input,output\n1,a,x\n2,a,x\n3,b,x\n4,b,y\n5,c,\n6,,z\nid,input,output\n"
    dataset = read("a.csv", content)
    assert len(dataset.examples) == 5
    assert [note.removeprefix("a.csv: ") for note in dataset.notes] == [
        'the input is "input" and the answer "output"; not used: id.',
        "skipped the repeated header in line 8.",
        "left out line 6, with no answer.",
        "the input is empty in line 7.",
        "duplicates of earlier rows in line 3.",
        "conflicting answers to the same input in lines 4, 5.",
    ]


def test_two_columns_of_any_name_need_no_flags():
    dataset = read("a.csv", delimited(header=("ticket", "team")))
    assert dataset.examples == EXAMPLES
    assert "a.csv: took line 1 as the header, not an example." in dataset.notes


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.csv", "a,b,c\n1,2,3\n", {}, r"found: a, b, c\). Name the input with --input"),
        ("a.csv", "text,label\n1,2\n", {"output": "team"}, 'no column "team" .found: text, label'),
        ("a.csv", "a,b\n1,2\n", {"input": ["a"], "output": "A"}, "both --input and --output"),
        ("a.csv", "input,output,output\n1,2,3\n", {}, '2 columns named "output"'),
        ("a.csv", "input,output\na,b\nyes, please,c\n", {}, "line 3: 3 cells"),
        ("a.csv", 'input,output\n"a,b\nc,d\n', {}, "line 2: .*double quote"),
        ("a.csv", "late,shipping\nlost,shipping\n", {}, "no header"),
        ("a.csv", "input,output\né,b\n".encode("cp1252"), {}, "not UTF-8"),
        ("a.csv", "input,output\n".encode("utf-16-le"), {}, "NUL character in line 1"),
        ("a.csv", "input,output\n", {}, "no row with an answer"),
        ("a.csv", "", {}, "is empty"),
        ("a.csv", "input,output\n" + "x" * 100_001 + ",b", {}, "line 2: .*100,000 characters"),
        ("a.jsonl", '["a", "b"]\n["c", ]\n', {}, "line 2, column"),
        ("a.jsonl", '["a", "\\ud800"]', {}, "surrogate"),
        ("a.json", '[["a", ' + "[" * 40 + "]" * 42, {}, "32 levels"),
        ("a.json", "[" * 100_000, {}, "nested deeper"),
        ("a.xlsx", "input,output", {}, "as an Excel workbook"),
        ("a.parquet", "input,output", {}, "as Parquet"),
        ("a.docx", "", {}, "Cannot tell the format"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, columns, message):
    with pytest.raises(InputError, match=message):
        read(name, content, **columns)


def test_size_limits_count_what_a_file_unpacks_to(monkeypatch):
    rows = [{"input": "x" * 10_000, "output": str(number)} for number in range(300)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "a.parquet")
    workbook([["input", "output"], *[[f"{n}" * 4000, "b"] for n in range(300)]]).save("a.xlsx")
    Path("a.json").write_text(json.dumps(rows))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    for name in ("a.parquet", "a.xlsx", "a.json"):
        with pytest.raises(InputError, match="limit of 1 MiB"):
            read_examples(name)
