"""A search from a user's prompt makes small edits, and each has to earn its place."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ape
from ape.core.requests import as_text
from ape.runs import storable
from benchmarks.editing.simulated import outcome, simulate
from tests.backends.remote.searching import outcome as stored_outcome
from tests.house_rules import (
    INERT,
    PLANTED,
    TOPICS,
    Router,
    house_prompt,
    rule,
    rule_writer,
    team_for,
    tickets,
)
from tests.simulation import Scripted, Simulated, questions, skill_of, steady


def search(rows=300, **changes):
    defaults = {"model": Router(0), "proposer": rule_writer(), "prompt": house_prompt()}
    return ape.search(tickets(rows), **defaults | {"cache": False, "demos": {"max": 0}} | changes)


def says(reply):
    return Scripted(lambda text, seed: reply)


def test_missing_rules_are_found_a_harmful_one_goes_and_the_rest_stay():
    runs = [list(outcome(simulate(seed)).values()) for seed in range(4)]
    survived, found, mended, useless, _, calls = zip(*runs, strict=True)
    assert (all(survived), sum(found) >= 44, sum(mended) >= 3) == (True, True, True)
    assert (max(useless) <= 2, max(calls) <= 8000) == (True, True)


def test_the_result_is_the_users_text_plus_the_listed_lines():
    write = rule_writer().write
    proposer = Scripted(lambda text, seed: "" if "stand for" in text else write(text, seed))
    result = search(prompt=house_prompt(PLANTED), proposer=proposer)
    removal, *additions = result.changes
    assert (removal.kind, removal.before, removal.section) == ("remove", PLANTED, "Rules")
    assert {change.after for change in additions} <= set(map(rule, TOPICS))
    text = result.best.instruction
    for change in additions:
        topic = change.after.split()[2]
        assert (change.section, len(change.fixed) >= 2, change.broke) == ("Rules", True, ())
        assert all(topic in ticket for ticket in change.fixed)
        text = text.replace(f"- {change.after}\n", "")
    assert (text, len(additions) > 5) == (house_prompt(PLANTED).replace(f"- {PLANTED}\n", ""), True)
    assert ape.SearchResult.load(result.folder) == result


def test_an_edit_is_not_credited_with_the_examples_that_suggested_it():
    class Memorising(Router):
        def reply(self, text):
            number = re.findall(r"Ticket (\d+)", text)[-1]
            return dict(re.findall(r"(\d+)=(\w+)", text)).get(number) or super().reply(text)

    def write(text, seed):
        shown = re.findall(r"Ticket (\d+) about \w+\nCorrect output: (\w+)", text)
        return f"Remember {' '.join(map('='.join, shown))}."

    assert not search(model=Memorising(0), proposer=Scripted(write)).changes


@pytest.mark.parametrize("reply", ["REMOVE 3", "REPLACE 3: Be brief.", "REMOVE 2\nREMOVE 9"])
def test_luck_changes_no_line_of_the_users(reply):
    for seed in range(3):
        result = search(model=Router(0.4, seed), proposer=says(reply), seed=seed)
        assert all(line in result.best.instruction for line in INERT)


def test_a_strong_proposer_may_make_several_edits_and_name_their_sections():
    def write(text, seed):
        harmful = re.search(rf"\[(\d+)\] {PLANTED}", text)
        mended = f"REPLACE {harmful[1]}: Be polite about the weather.\n" if harmful else ""
        added = f"1. ADD [Conduct]: {rule('refund')}\n- **ADD:** {rule('warranty')}"
        return f"Here are my edits:\n{mended}{added}"

    result = search(900, prompt=house_prompt(PLANTED), proposer=Scripted(write))
    assert result.changes[0].before == PLANTED
    sections = {change.after: change.section for change in result.changes}
    assert (sections[rule("refund")], sections[rule("warranty")]) == ("Conduct", "Rules")
    assert sections["Be polite about the weather."] == "Rules"


def test_kept_text_stays_even_if_it_harms_and_its_markers_are_not_sent():
    seen = []

    class Watched(Router):
        def reply(self, text):
            seen.append(text)
            return super().reply(text)

    own = house_prompt(f"<!-- keep -->{PLANTED}<!-- /keep -->")
    result = search(prompt=own, model=Watched(0))
    assert all(f"- {PLANTED}\n" in text and "<!--" not in text for text in seen)
    assert f"<!-- keep -->{PLANTED}<!-- /keep -->" in ape.export(result, "edited")
    with pytest.raises(ape.InputError, match="cannot keep"):
        search(prompt=own, preset="paper")


def test_a_rejected_line_is_not_tried_again():
    events, proposer = [], says("Think of the customer.")
    search(proposer=proposer, budget={"calls": 5000}, on_event=events.append)
    asked = [text for text in proposer.texts if "mistakes of one kind" in text]
    assert "did not help:\n- Think of the customer." in asked[-1]
    later = [e for e in events if e.kind == "start" and re.match(r"Edit [2-9]: \d+ prompt", e.text)]
    assert (len(later) > 0, sum(event.total for event in later)) == (True, 0)


@pytest.mark.parametrize(
    "tail", ["Mind {{tier}}.", "Mind {input}.", "<!-- keep -->", "Ticket 1 2 3 4 5 6"]
)
def test_a_line_with_a_variable_a_marker_or_pasted_data_never_runs(tail):
    def write(text, seed):
        shown = re.findall(r"Input: (Ticket \d+ about (\w+))", text)
        pasted = tail.replace("Ticket 1 2 3 4 5 6", "See 1234567.")
        return f"{rule(shown[0][1])} {pasted}" if shown else ""

    rows = [(f"{text} ref 1234567", team) for text, team in tickets(200)]
    result = ape.search(rows, model=Router(0), proposer=Scripted(write), prompt=house_prompt())
    assert not any("go to" in candidate.instruction for candidate in result.candidates)


def test_a_proposal_that_was_cut_off_never_runs():
    class CutOff(Scripted):
        def generate(self, requests, on_result=None):
            return [
                ape.Generation(f"ADD: {rule('refund')}\nADD: Never", "length") for _ in requests
            ]

    assert not search(proposer=CutOff(None)).changes


def test_a_small_proposer_names_the_subject_and_code_writes_the_rule():
    class Small(Scripted):
        def supports(self, feature):
            return feature == "prefill"

    class Reader(Router):
        def reply(self, text):
            framed = re.findall(
                r"input (?:is about|mentions) (\w+), the answer must be (\w+)", text
            )
            return super().reply("".join(f"Tickets about {a} go to {b}." for a, b in framed) + text)

    def write(text, seed):
        return " " + re.findall(r"Ticket \d+ about (\w+)", text)[0].title() + ': and so on"'

    result = search(model=Reader(0), proposer=Small(write))
    lines = [change.after for change in result.changes]
    assert len(lines) > 8
    assert all(
        re.fullmatch(r"If the input [a-z ]+, the answer must be team_\w\.", x) for x in lines
    )


def test_examples_that_must_stay_right_veto_an_edit():
    exception = [("Ticket 9000 about refund", "team_g")]
    proposer = says(rule("refund"))
    assert search(900, proposer=Scripted(rule_writer(0).write)).best.instruction.count(
        rule("refund")
    )
    result = search(900, proposer=rule_writer(0), must_pass=exception)
    assert (rule("refund") in result.best.instruction, len(result.changes) > 5) == (False, True)
    hopeless = search(proposer=proposer, must_pass=[("Ticket 9000 about loan", "team_a")])
    assert any("1 of the must_pass examples wrong" in note for note in hopeless.notes)
    with pytest.raises(ape.InputError, match="Give --prompt"):
        search(prompt="", must_pass=exception)


def test_an_induced_instruction_replaces_only_the_sentence_that_is_in_its_way():
    own = "Use skill 300. Never quote a card."
    result = ape.search(questions(300), model=Simulated(), proposer=steady(800), prompt=own)
    assert skill_of(result.best.instruction) == 0.8
    assert "Never quote a card." in result.best.instruction
    assert [change.before for change in result.changes if change.before] == ["Use skill 300."]


class Talker(Router):
    """Answers only if `needs` is in its prompt, and otherwise chats."""

    def __init__(self, needs):
        super().__init__(0, needs)
        self.needs, self.prompts = needs, []

    def supports(self, feature):
        return feature == "prefill"

    def generate(self, requests, on_result=None):
        self.prompts += [request.prompt for request in requests]
        return [ape.Generation(self.answer(request.prompt)) for request in requests]

    def answer(self, chat):
        roles = " ".join(message.role for message in chat)
        is_told = re.search(self.needs, f"{roles}|{as_text(chat)}")
        return self.reply(as_text(chat)) if is_told else "Happy to help."


@pytest.mark.parametrize(
    ("needs", "kind", "in_text"),
    [
        ("exactly one of these", "add", True),
        (r"assistant\|", "begin", False),
        ("What the labels mean:\n- team_", "add", True),
        ("Examples:\n\nInput: Ticket", "demos", True),
        ("user assistant user", "demos", False),
    ],
)
def test_gains_that_need_no_clever_proposer(needs, kind, in_text):
    model = Talker(needs)
    result = search(model=model, proposer=says("Tickets of some sort."), demos={"max": 4})
    [change] = [change for change in result.changes if not change.before]
    assert (change.kind, bool(change.after), result.test.verdict) == (kind, in_text, "better")
    assert ape.export(result, "patch").startswith("# The winning call also") != in_text
    if in_text:  # The edited file is all of it.
        again = ape.evaluate(ape.export(result, "edited"), tickets(1), model=model)
        assert [m._asdict() for m in model.prompts[-1]] == result.best.messages(
            again.examples[0].input
        )
    for chat in model.prompts:
        *shown, asked = re.findall(r"Ticket \d+ ", as_text(chat))
        assert asked not in shown


def test_mistakes_in_json_are_grouped_by_field():
    rows = [
        (text, json.dumps({"team": team, "id": text.split()[1]})) for text, team in tickets(400)
    ]

    def model(prompt):
        return json.dumps({"team": Router(0).reply(prompt), "id": prompt.split()[-3]})

    result = ape.search(
        rows, model=model, proposer=rule_writer(0), prompt=house_prompt(), demos={"max": 0}
    )
    assert sum(change.reason.startswith('team should hold "team_') for change in result.changes) > 5


@settings(max_examples=12)
@given(st.integers(200, 2500), st.sampled_from([{}, {"shorten": True}, {"demos": {"nearest": 2}}]))
def test_no_cap_is_passed_and_the_test_gets_its_due(calls, extra):
    result = search(model=Router(), budget={"calls": calls}, **extra)
    assert (result.usage.calls <= calls, result.test.n >= 10) == (True, True)


@pytest.mark.parametrize("calls", [90, 150, 220])
def test_a_small_cap_still_finds_a_rule_that_decides_most_examples(calls):
    topics = ["refund", "refund", "refund", "nothing"] * 50
    rows = [(f"Ticket {n} about {topic}", team_for(topic, n)) for n, topic in enumerate(topics)]
    given = {"model": Router(0), "proposer": rule_writer(0), "prompt": house_prompt()}
    result = ape.search(rows, **given, budget={"calls": calls})
    assert [change.after for change in result.changes] == [rule("refund")]
    assert result.usage.calls <= calls


def test_a_larger_cap_adds_to_the_edits_and_an_interruption_changes_nothing():
    class Interrupted(Router):
        calls = 0

        def generate(self, requests, on_result=None):
            self.calls += len(requests)
            if self.calls > 700:
                raise KeyboardInterrupt
            return super().generate(requests, on_result)

    first = search(600, budget={"calls": 1000}, out="whole")
    whole = search(600, budget={"calls": 5000}, out="whole")
    assert {change.after for change in first.changes} < {change.after for change in whole.changes}
    search(600, budget={"calls": 1000}, out="run")
    with pytest.raises(KeyboardInterrupt):
        search(600, budget={"calls": 5000}, out="run", model=Interrupted(0))
    resumed = search(600, budget={"calls": 5000}, out="run")
    assert stored_outcome(storable(resumed)) == stored_outcome(storable(whole))


def test_the_dry_run_brackets_the_search():
    for extra in ({}, {"shorten": True}):
        given = {"model": Router(0), "proposer": rule_writer(), "prompt": house_prompt(), **extra}
        given["cache"] = False
        estimate, result = ape.estimate(tickets(400), **given), ape.search(tickets(400), **given)
        assert estimate.low.calls <= result.usage.calls <= estimate.high.calls


class Copier(Router):
    """Gives the answer of the last demo on the same topic."""

    def reply(self, text):
        topic = re.findall(r"about (\w+)", text)[-1]
        shown = re.findall(rf"about {topic}\nOutput: (\w+)", text)
        return shown[-1] if shown and topic in TOPICS else super().reply(text)


@pytest.mark.parametrize("own", [house_prompt(), ""], ids=["edited", "induced"])
def test_retrieved_demos_are_served_as_they_were_tested(own):
    result = search(
        prompt=own, model=Copier(0), proposer=says("Route it."), demos={"nearest": 6, "max": 2}
    )
    assert result.test.score > 0.9 > 0.7 > result.test.references["best_static"]
    assert (result.static.layout.nearest, len(result.best.demos)) == (0, 195)
    assert not {demo.input for demo in result.best.demos} & {
        o.example.input for o in result.outcomes
    }
    served = {}
    ape.write_exports(result, "export")
    exec(Path("export/retrieve.py").read_text(), served)
    for text in ("Ticket 7777 about loan", "{input} \\ ''' é", ""):
        assert served["messages"](text) == result.best.messages(text) or not (text or own)
    assert result.best.render("Ticket 7777 about loan").count("about loan") == 7
    assert "{nearest_demos}" in ape.export(result)
    assert "nearest_demos" not in Path("export/static-request.json").read_text()


def test_retrieval_that_gains_nothing_is_left_out():
    result = search(demos={"nearest": 4, "max": 0})
    assert (result.static, result.best.demos, result.test.references) == (None, (), {})


PADDED = (
    f"{house_prompt(INERT[0], *map(rule, TOPICS))}\n"
    "<!-- keep -->\nNever quote a card.\n<!-- /keep -->\n"
    "\n# Examples\n\nInput: hello\nOutput: team_a\n"
)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_shortening_keeps_what_the_examples_need_and_lists_the_rules_that_it_drops(noise):
    result = search(900, prompt=PADDED, model=Router(noise), shorten=True)
    test, text = result.test, result.best.instruction
    assert (test.verdict, test.ci[0] >= -0.05, len(text) < len(PADDED) / 2) == (
        "as_good",
        True,
        True,
    )
    assert all(line in text for line in (*map(rule, TOPICS), "Never quote a card."))
    assert "Examples" not in text
    to_approve = {change.before for change in result.changes if change.needs_approval}
    assert to_approve >= {line for line in INERT if line not in text}
    assert {c.reason for c in result.changes if not c.needs_approval} == {
        "a repetition",
        "its section is empty",
    }


def test_a_needed_rule_is_tightened_only_with_its_numbers_and_negation():
    wordy = (
        f"It is really very important that you never forget, for all 12 desks, that {rule('loan')}"
    )
    own = f"{wordy}\n"
    for reply, is_taken in ((f"Never forget, for 12: {rule('loan')}", True), (rule("loan"), False)):
        result = search(900, prompt=own, proposer=says(reply), shorten=True)
        assert result.best.instruction == (f"{reply}\n" if is_taken else own)


def test_a_shorter_prompt_is_not_called_as_good_on_too_few_examples():
    result = search(90, prompt=PADDED, shorten=True)
    assert result.test.verdict == "no_clear_difference"
    assert any("too few to show" in note for note in result.notes)


@pytest.mark.parametrize(
    ("reply", "sent"),
    [
        ("Use skill 900 on <doc>{input}</doc>.", "<doc>q1</doc>"),
        ("Use skill 900 on {{topic}}.", None),
    ],
)
def test_an_induced_instruction_may_place_a_variable_but_invent_none(reply, sent):
    proposer = Scripted(lambda text, seed: reply if seed % 2 else "Use skill 500.")
    result = ape.search(questions(100), model=Simulated(), proposer=proposer, demos={"max": 0})
    assert skill_of(result.best.instruction) == (0.9 if sent else 0.5)
    assert not sent or sent in result.best.render("q1")


@pytest.mark.parametrize(
    "tail",
    [
        "Examples:\nInput: a\nOutput: b\n\nNever quote a card.",
        "**Never quote a card.**\nThank you for that.",
        "## Refunds\nYou must Never quote a card.\n## Deletions\nYou must Never quote a card.",
    ],
)
def test_a_rule_in_any_disguise_stays_or_needs_approval(tail):
    result = search(prompt=f"Route it.\n\n{tail}", shorten=True)
    listed = [change.before for change in result.changes if change.needs_approval]
    assert "".join([result.best.instruction, *listed]).count("quote a card") == tail.count(
        "quote a"
    )


def test_a_harmful_rule_takes_no_neighbour_along():
    result = search(prompt=f"Route it.\n```\nNever quote a card.\n{PLANTED}\n```\n")
    assert "Never quote a card." in result.best.instruction


def test_a_label_that_is_only_held_out_reaches_no_prompt():
    test = [(f"Ticket {n} about nothing", "team_secret") for n in range(900, 920)]
    result = search(model=Talker("exactly one of these"), test=test)
    assert "team_a" in result.best.instruction.rpartition("exactly one")[2]
    assert not any("team_secret" in candidate.instruction for candidate in result.candidates)


def test_a_larger_cap_tests_the_cuts_again_on_more_examples():
    small, large = (
        search(600, prompt=PADDED, shorten=True, budget={"calls": cap}, out="run")
        for cap in (700, 6000)
    )
    assert (small.best.n < 100, large.best.n, large.test.verdict) == (True, 390, "as_good")


def test_a_required_example_that_cannot_be_checked_stops_the_run():
    class Down(Router):
        def generate(self, requests, on_result=None):
            pairs = zip(requests, super().generate(requests), strict=True)
            return [ape.Failure("Down.") if "9000" in as_text(a.prompt) else b for a, b in pairs]

    with pytest.raises(ape.RunError, match="'Ticket 9000 about loan' could not be checked: Down"):
        search(model=Down(0), must_pass=[("Ticket 9000 about loan", "team_g")])


def test_a_proposer_with_nothing_to_say_does_not_end_the_search():
    result = search(prompt="Route it.", model=Talker("exactly one of these"), proposer=says(""))
    assert result.test.verdict == "better"
    assert any("no usable instruction" in note for note in result.notes)
