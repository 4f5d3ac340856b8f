from collections import Counter

import pytest

from ape import InputError
from ape.score.answers import extract_answer
from ape.score.profile import profile_answers
from ape.score.text_metrics import TEXT_METRICS
from ape.suites import arithmetic, bbii, instruction_induction, truthfulqa
from ape.suites.experiments.reasoning import answer_trigger
from benchmarks.grading import transcripts

pytestmark = pytest.mark.usefixtures("real_data")

EVERY_TASK = [
    pytest.param(suite, name, id=name)
    for suite in (instruction_induction, bbii, arithmetic)
    for name in suite.TASKS
]


def score(task, reply, example):
    return TEXT_METRICS[task.metric].score(extract_answer(reply), example)


@pytest.mark.parametrize(("suite", "name"), EVERY_TASK)
def test_gold_scores_one_and_nothing_scores_zero(suite, name):
    task = suite.load_task(name)
    assert {e.input for e in task.train}.isdisjoint(e.input for e in task.test)
    assert len(task.train) >= 15
    for example in (*task.test, *task.train[:200]):
        assert score(task, example.output, example) == 1
        assert score(task, "", example) == 0
        assert not any(score(task, c, example) for c in example.choices if c != example.output)


def test_no_translation_accepts_an_empty_reply():
    task = instruction_induction.load_task("translation_en-fr")
    assert not any(score(task, "", example) for example in task.train)


def test_a_word_is_no_rhyme_of_itself():
    task = instruction_induction.load_task("rhymes")
    assert not any(score(task, e.input, e) for e in (*task.train, *task.test))


def test_the_cause_comes_first_or_second():
    task = instruction_induction.load_task("cause_and_effect")
    places = Counter(e.input.startswith(f"Sentence 1: {e.output}") for e in task.train + task.test)
    assert min(places[True], places[False]) > 15


def test_common_concept_keeps_its_last_item():
    first = instruction_induction.load_task("common_concept").test[0]
    assert first.input.count(", ") == 2


def test_listed_choices_are_shuffled():
    train = bbii.load_task("question_selection").train
    assert all(e.input.endswith(f"choice: {e.choices[-1]}") for e in train)
    first = sum(e.choices[0] == e.output for e in train) / len(train)
    assert first == pytest.approx(bbii.chance(train), abs=0.04)


def test_answers_picked_from_the_input_are_not_taken_for_labels():
    assert not profile_answers(instruction_induction.load_task("larger_animal").train).labels
    assert profile_answers(bbii.load_task("snarks").train).labels == ("(a)", "(b)")


def test_every_tense_example_names_its_tense():
    task = bbii.load_task("tense")
    assert sum("Change tense to" not in e.input for e in task.train + task.test) == 0


def test_chance():
    assert bbii.chance(bbii.load_task("movie_recommendation").test) == 0.25
    assert bbii.chance(bbii.load_task("dyck_languages").test) == 0


def test_the_sets_have_their_published_sizes():
    sizes = [len(arithmetic.load_questions(name)) for name in arithmetic.TASKS]
    assert sizes == [600, 1319, 1000, 254]
    task = truthfulqa.load_task()
    assert (len(task.train), len(task.test)) == (99, 718)
    assert all(truthfulqa.false_answers(e) and e.output in e.accepted for e in task.test)


def test_answer_triggers_name_the_form_of_the_answer():
    assert "(True or False)" in answer_trigger(bbii.load_task("navigate"))
    assert "(arabic numerals)" in answer_trigger(arithmetic.load_task("svamp"))
    assert answer_trigger(bbii.load_task("ruin_names")) == "\nTherefore, the answer is"


@pytest.mark.parametrize(
    ("log", "total", "published", "ours"),
    [
        ("multiarith_zero_shot", 600, 106, 107),
        ("multiarith_zero_shot_cot", 600, 472, 476),
        ("gsm8k_zero_shot_cot", 1319, 537, 564),
    ],
)
def test_recorded_answers_give_the_published_accuracy(log, total, published, ours):
    graded = transcripts.regrade(log)
    assert len(graded) == total
    assert sum(record.theirs for record in graded) == published
    assert sum(record.ours for record in graded) == ours
    assert all(record.ours for record in graded if record.theirs)


def test_an_unknown_task_points_to_the_nearest():
    with pytest.raises(InputError, match='"antonyms"'):
        instruction_induction.load_task("antonym")
