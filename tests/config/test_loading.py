from pathlib import Path

import pytest

from ape.config.loading import load_config, parse_assignments
from ape.config.search import SearchConfig
from ape.core.errors import InputError


def load(text, **overrides):
    path = Path("folder/config.yaml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(SearchConfig, path, overrides)


def test_overrides_merge_into_the_file():
    config = load("seed: 3\nrace: {keep: 0.5, finalists: 2}\ndata: a.csv", **{"race.keep": 0.25})
    assert (config.seed, config.race.keep, config.race.finalists) == (3, 0.25, 2)
    assert config.data == Path("folder/a.csv")


def test_text_stays_text():
    config = load("\ufeffprompt: no\r\ndescription: 007\r\ncache: false\r\n")
    assert (config.prompt, config.description, config.cache) == ("no", "007", False)


def test_assignments():
    flags = ["prompt=a: b = {c}", 'call.stop=["\\n"]', "layout.template={instruction} {input}"]
    config = load_config(SearchConfig, None, parse_assignments([*flags, "seed=4"]))
    assert (config.prompt, config.call.stop, config.seed) == ("a: b = {c}", ("\n",), 4)
    assert config.layout.template == "{instruction} {input}"


def test_assignments_that_only_look_like_yaml_stay_text():
    flags = ["layout.template={instruction} Q: {input}", "description=[urgent] tickets"]
    assert list(parse_assignments(flags).values()) == [flag.partition("=")[2] for flag in flags]


def test_a_strategy_in_short_form_takes_further_settings():
    strategy = load("strategy: self_consistency:7", **{"strategy.temperature": 1}).strategy
    assert (strategy.name, strategy.n, strategy.temperature) == ("self_consistency", 7, 1)


def test_the_paper_preset_yields_to_explicit_settings():
    config = load("preset: paper\npropose: {candidates: 9}")
    assert (config.propose.candidates, config.reflect.rounds, config.demos.max) == (9, 0, 0)
    assert [meta.name for meta in config.propose.meta_prompts] == ["friend"]


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: fake:x", 'unknown key "modle". Did you mean "model"'),
        ("race: {kep: 1}", 'race: unknown key "kep". Did you mean "keep"'),
        ("race: {keep: 2}", "race.keep"),
        ("seed: 1\nseed: 2", "line 2.*given twice"),
        ("a: b: c", "line 1"),
        ("- a", "key: value"),
        ("seed: !!int abc", "tag .* is not supported"),
        (b"prompt: \xff", "UTF-8"),
        ("propose: {templates: ['No demos here.']}", r"needs the slot \{demos\}"),
        ("propose: {templates: [freind]}", 'Did you mean "friend"'),
        ("propose: {mode: reverse, templates: ['{demos} So?']}", "marks its gap"),
        pytest.param(BOMB, "aliases", id="aliases"),
        ("a: &a [*a]", "aliases"),
        pytest.param("a: " + "[" * 5000, "nests deeper", id="deep"),
        pytest.param("#" * 1_000_001, "over 1,000,000 bytes", id="large"),
    ],
)
def test_bad_configs_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["antonyms", "reverse", "logprob", "iterative", "openai", "paper"])
def test_shipped_configs_load(name):
    assert load_config(SearchConfig, ROOT / f"configs/{name}.yaml", {}).data.is_file()
