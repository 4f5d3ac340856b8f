import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.data.splits import SplitOptions, split_examples


def split(examples, test=None, stratify=False, seed=0):
    return split_examples(examples, test, SplitOptions(), random.Random(seed), stratify=stratify)


def numbered(count, label=str):
    return [Example(f"q{n}", label(n)) for n in range(count)]


@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abc"))), st.booleans(), st.integers()
)
def test_equal_inputs_never_straddle_parts(rows, stratify, seed):
    examples = numbered(6) + [Example(f"Q{n} ", label) for n, label in rows]
    parts = split(examples, stratify=stratify, seed=seed)
    inputs = [
        {e.input.lower().strip() for e in p} for p in (parts.pool, parts.selection, parts.test)
    ]
    assert all(len(part) >= 2 for part in inputs)
    assert sum(map(len, inputs)) == len(set.union(*inputs))
    assert {*parts.pool, *parts.selection, *parts.test} == set(examples)


def test_empty_inputs_are_shared_out():
    parts = split([Example("", "hi")] * 10)
    assert (len(parts.pool), len(parts.selection), len(parts.test)) == (2, 4, 4)


def test_sizes_are_capped():
    parts = split(numbered(20_000))
    assert (len(parts.pool), len(parts.selection), len(parts.test)) == (100, 10_000, 1000)


def test_labels_are_stratified_and_all_in_the_pool():
    examples = numbered(200, lambda n: "rare" if n == 0 else "few" if n < 41 else "many")
    parts = split(examples, stratify=True)
    assert {e.output for e in parts.pool} >= {"few", "many"}
    assert Counter(e.output for e in parts.test)["few"] in (13, 14, 15)
    assert Counter(e.output for e in parts.selection[:10])["few"] in (1, 2, 3)


def test_an_own_test_set_is_kept_out_of_the_search():
    parts = split(numbered(20), test=numbered(5))
    assert set(parts.test) == set(numbered(5))
    assert not set(parts.test) & {*parts.pool, *parts.selection}
    assert "5 examples" in parts.notes[0]


def test_too_few_examples():
    with pytest.raises(InputError, match="found 3 distinct inputs"):
        split(numbered(3) * 5)
