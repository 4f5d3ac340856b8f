import json
from dataclasses import replace

import pytest

import ape

PAIRS = [(f"word{n}", f"word{n}"[::-1]) for n in range(30)]


@pytest.mark.parametrize("scorer", ["accuracy", "logprob"])
def test_a_result_loads_back_equal(scorer):
    result = ape.search(PAIRS, model="fake:", scorer=scorer)
    assert ape.SearchResult.load(result.folder) == result
    assert "Score against spend" in ape.write_report(result.folder).read_text(encoding="utf-8")


def test_a_result_shows_itself_and_becomes_a_dataframe():
    result = ape.search(PAIRS, model="fake:")
    assert list(result.to_dataframe().score) == [c.score for c in result.candidates]
    assert result.to_dataframe("examples").score.mean() == pytest.approx(result.test.score)
    marked = replace(result, best=replace(result.best, instruction="<img>"))
    assert "&lt;img&gt;" in marked._repr_html_()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", {"version": 99}, "this version of APE"),
        ("run.json", {"kind": "eval"}, "not the folder of an `ape search`"),
        ("result.json", {"best": None}, "damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_is_explained(name, change, message):
    path = ape.search(PAIRS, model="fake:").folder / name
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(ape.InputError, match=message):
        ape.SearchResult.load(path.parent)
