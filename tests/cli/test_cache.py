import json
from contextlib import closing

from typer.testing import CliRunner

from ape.backends.store import ReplyStore, shared_store_path
from ape.cli.main import app


def cache(*arguments):
    return CliRunner().invoke(app, ["cache", *arguments])


def test_an_absent_cache_is_shown_as_empty_and_not_created():
    assert "0 replies" in cache().stdout
    assert not shared_store_path().exists()


def test_show_and_clear():
    with closing(ReplyStore(shared_store_path())) as store:
        for key, model in enumerate(["openai:a", "openai:a", "hf:b"]):
            store.put(bytes([key]), model, '"private text"')
    assert json.loads(cache("--json").stdout)["replies"] == {"hf:b": 1, "openai:a": 2}
    misspelt = cache("--clear", "--model", "openai:b")
    assert (misspelt.exit_code, 'Did you mean "openai:a"' in misspelt.stderr) == (2, True)
    assert "Removed 2" in cache("--clear", "--model", "openai:a").stdout
    assert "1  hf:b" in cache().stdout
    assert json.loads(cache("--clear", "--json").stdout)["removed"] == 1
    assert all(b"private" not in path.read_bytes() for path in shared_store_path().parent.iterdir())
