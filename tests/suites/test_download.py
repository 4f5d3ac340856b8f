import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ape import InputError, RunError
from ape.suites import download

NAME = "bbii/tense/task.json"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves one file on loopback in place of the pinned source."""
    served = tmp_path / "tense" / "task.json"
    served.parent.mkdir()
    served.write_bytes(b'{"a": 1}')
    hits = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            hits.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        digest = hashlib.sha256(served.read_bytes()).hexdigest()
        monkeypatch.delenv("APE_DATA_DIR", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            download, "SOURCES", {"bbii/": f"http://127.0.0.1:{httpd.server_port}/"}
        )
        monkeypatch.setattr(download, "checksums", lambda: {NAME: digest})
        yield served, hits
        httpd.shutdown()


def test_a_file_downloads_once_and_again_if_damaged(server):
    _, hits = server
    assert download.read_json(NAME) == download.read_json(NAME) == {"a": 1}
    assert hits == ["/tense/task.json"]
    download.data_file(NAME).write_text("damaged")
    assert download.read_json(NAME) == {"a": 1}


def test_a_changed_file_is_refused_and_not_kept(server):
    served, _ = server
    served.write_text("something else")
    with pytest.raises(RunError, match="SHA256"):
        download.data_file(NAME)
    assert not list(download.shared_store_path().parent.rglob("task.json"))


def test_a_missing_file_names_the_way_round(server):
    server[0].unlink()
    with pytest.raises(RunError, match=r"404.*APE_DATA_DIR"):
        download.data_file(NAME)


def test_the_data_folder_replaces_downloads(server, tmp_path, monkeypatch):
    monkeypatch.setenv("APE_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match="is missing"):
        download.data_file(NAME)
    assert not server[1]


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        (NAME, "7ec7/data/bigbench-ii/tense/task.json"),
        ("truthfulqa/TruthfulQA.csv", "7ec7/experiments/data/TruthfulQA/TruthfulQA.csv"),
        ("cot/AQuA/test.json", "c33c/dataset/AQuA/test.json"),
        ("cot/logs/gsm8k_zero_shot_cot.log", "c33c/log/gsm8k_zero_shot_cot.log"),
    ],
)
def test_urls_name_the_pinned_commit(name, ending):
    assert download.source_url(name).endswith(ending)


def test_the_checksums_match_the_data(real_data):
    for name, digest in download.checksums().items():
        assert hashlib.sha256(download.data_file(name).read_bytes()).hexdigest() == digest, name
