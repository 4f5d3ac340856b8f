import pytest

import ape
from ape.backends.remote.access import Access
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.providers import PROVIDERS
from tests.backends.remote.searching import MODELS, environment, examples
from tests.backends.remote.server import Server, error

KEY, OTHER = "sk-test-0123456789abcdef", "other-0123456789"


@pytest.fixture
def home(server, monkeypatch):
    """The server that the environment names, with all that it holds for that server."""
    private = {"OPENAI_ORG_ID": KEY, "OPENAI_PROJECT_ID": KEY, "ANTHROPIC_AUTH_TOKEN": KEY}
    private |= {
        f"{name}_CUSTOM_HEADERS": f"X-Team: {KEY}\nauthorization: Bearer {KEY}"
        for name in ("OPENAI", "ANTHROPIC")
    }
    for name, value in (environment(server, KEY) | private | {"OPENAI_ADMIN_KEY": KEY}).items():
        monkeypatch.setenv(name, value)
    return server


def evaluate(model, notes=None, **options):
    tell = (notes if notes is not None else []).append
    return ape.evaluate(
        "Go.",
        examples(count=3),
        model=model,
        model_options=options,
        on_event=lambda e: tell(e.text),
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_key_goes_to_the_address_in_its_own_variable_and_to_no_other(home, model, monkeypatch):
    notes, variable = [], PROVIDERS[model.partition(":")[0]].key_env
    evaluate(model, notes)
    assert home.keys == {f"Bearer {KEY}"}
    assert (
        f"{model} gets your examples at 127.0.0.1:{home.server_port}, with the key in {variable}."
        in notes
    )
    with Server() as other:
        evaluate(model, notes, base_url=other.url)
        assert other.calls == 3 and KEY not in str(other.headers)
        assert f"{model} gets your examples at 127.0.0.1:{other.server_port}, with no key." in notes
        monkeypatch.setenv("MINE", OTHER)
        evaluate(model, base_url=other.url, api_key_env="MINE", revision="2")
        assert other.headers[-1]["authorization"] == f"Bearer {OTHER}"
        assert KEY not in str(other.headers)


def test_one_providers_headers_do_not_reach_another(home, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", OTHER)
    evaluate("gemini:gemini-3.5-flash")
    assert home.keys == {f"Bearer {OTHER}"} and KEY not in str(home.headers)


@pytest.mark.parametrize(
    ("kind", "url", "is_home"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example/v1", False),
        ("openai", "https://api.anthropic.com/v1", False),
        ("anthropic", "https://api.anthropic.com", True),
        ("azure", "https://someone-else.openai.azure.com", False),
    ],
)
def test_only_a_providers_own_hosts_are_its_home(home, kind, url, is_home):
    assert bool(Access.find(kind, RemoteOptions(base_url=url)).key) == is_home  # Sends nothing.


@pytest.mark.parametrize("proposer", ["openai:other", "anthropic:claude-haiku-5-5"])
def test_a_proposer_on_another_server_gets_neither_key_nor_headers(home, proposer):
    with Server() as other:
        result = ape.search(
            examples(count=30),
            model=MODELS[0],
            model_options={"api_key": OTHER, "headers": {"X-Gateway": OTHER}},
            proposer=proposer,
            proposer_options={"base_url": other.url},
            propose={"candidates": 4},
        )
    assert other.calls and KEY not in str(other.headers) and OTHER not in str(other.headers)
    assert home.headers[0]["x-gateway"] == OTHER
    assert not any(OTHER.encode() in path.read_bytes() for path in result.folder.iterdir())


def test_a_refusal_says_how_to_name_a_key(home):
    with (
        Server(lambda body: error(401)) as other,
        pytest.raises(ape.InputError, match="api_key_env"),
    ):
        evaluate(MODELS[0], base_url=other.url)


@pytest.mark.parametrize("key", [KEY, "AIzaSyA1b2C3d4E5f6G7h8", "0A1B2C3D4E5F60718293A4B5C6D7E8F9"])
def test_a_key_that_is_pasted_as_a_variables_name_reaches_no_file(home, key):
    with pytest.raises(ape.InputError, match="not the key") as caught:
        evaluate(MODELS[0], api_key_env=key)
    result = ape.evaluate(
        "Go.", examples(count=3), model="fake:", judge_options={"api_key_env": key}
    )
    assert key not in str(caught.value) + (result.folder / "config.json").read_text()
