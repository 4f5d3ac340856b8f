import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ape
from ape.report.diff import diff_words
from ape.results.findings import HeldOutTest
from tests.house_rules import PLANTED, Router, house_prompt, rule_writer, tickets
from tests.report.conftest import HOSTILE


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no chromium or google-chrome on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """Opens a result's report offline. It must ask for no other file and log no error."""
    context = browser.new_context(offline=True)
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(result):
        page.goto(ape.write_report(result).as_uri())
        return page

    yield open_report
    context.close()
    assert (len(requests), errors) == (1, [])


def test_the_page_shows_what_the_search_found(show, result):
    page = show(result)
    assert page.inner_text("#verdict h2") == "Better than the baseline"
    assert page.inner_text("#verdict dd >> nth=0") == f"{result.test.score:.2f}"
    assert page.inner_text("#instruction") == result.best.instruction
    assert "last" in "".join(page.locator("#difference del").all_inner_texts())
    assert page.locator("#race circle").count() == sum(len(s.scores) for s in result.stages)
    assert page.locator("#spend circle").count() == len(result.stages)
    fixed = sum(o.score > o.baseline_score for o in result.outcomes)
    assert page.locator("#fixed tbody tr").count() == fixed > 0
    right = sum(map(int, page.locator("#confusion td.right").all_inner_texts()))
    total = sum(map(int, page.locator("#confusion td").all_inner_texts()))
    assert (right, total) == (sum(o.score for o in result.outcomes), result.test.n)


def test_the_leaderboard_sorts_by_number_both_ways(show, result):
    page = show(result)
    for descending in (True, False):
        page.click("#leaderboard button:text('Examples')")
        column = list(map(int, page.locator("#leaderboard td:nth-child(5)").all_inner_texts()))
        assert column == sorted((c.n for c in result.candidates), reverse=descending)


def test_markup_in_any_text_stays_text(show, hostile):
    page = show(hostile)
    assert page.evaluate("window.hacked") is None
    assert (page.locator("script").count(), page.locator("img, b").count()) == (1, 0)
    assert page.text_content("#instruction") == hostile.best.instruction
    assert hostile.outcomes[0].output in page.text_content("#examples")


def test_the_page_fits_a_phone(show, hostile):
    page = show(hostile)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_run_that_ran_out_of_budget_says_so(show, result):
    test = HeldOutTest(0, None, None, None, (-1, 1), "no_clear_difference", "Raise the budget.")
    page = show(replace(result, status="budget_exhausted", test=test, outcomes=(), stages=()))
    assert "budget ran out" in page.inner_text("#verdict")


@given(st.text("ab ,\n"), st.text("ab ,\n"))
def test_a_difference_holds_both_texts(before, after):
    changes = diff_words(before, after)
    assert "".join(text for kind, text in changes if kind != "added") == before
    assert "".join(text for kind, text in changes if kind != "removed") == after


def test_a_report_replaces_a_report_but_no_file_of_the_users(result):
    assert ape.write_report(result, "index.html") == ape.write_report(result, "index.html")
    Path("index.html").write_text("<h1>Mine</h1>")
    with pytest.raises(ape.InputError, match="will not overwrite"):
        ape.write_report(result, "index.html")
    assert Path("index.html").read_text() == "<h1>Mine</h1>"


def test_a_long_prompt_is_shown_once_and_its_changes_lead(show):
    own = house_prompt(PLANTED, HOSTILE.replace("{", "(")) * 4
    result = ape.search(tickets(300), model=Router(0), proposer=rule_writer(), prompt=own)
    first = replace(result.changes[0], before=HOSTILE, reason=HOSTILE, fixed=(HOSTILE,))
    page = show(replace(result, changes=(first, *result.changes[1:])))
    assert page.locator("section").nth(1).get_attribute("id") == "changes"
    assert page.locator("#changes ins").all_text_contents() == [
        c.after for c in result.changes if c.after
    ]
    assert HOSTILE in page.text_content("#changes li")
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)
    assert page.text_content("body").count("You route tickets.") == 4
    assert page.locator("#prompt").bounding_box()["width"] > 1000
    for chart in ("#race", "#spend"):
        boxes = [tick.bounding_box() for tick in page.locator(f"{chart} .axis.x text").all()]
        boxes = sorted((box["x"], box["x"] + box["width"]) for box in boxes if box)
        assert len(boxes) > 1
        assert all(left[1] < right[0] for left, right in pairwise(boxes))
