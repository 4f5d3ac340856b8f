import pytest

from ape.backends.ledger import BudgetOptions, Ledger
from ape.backends.loading import load_backend
from ape.backends.metering import RunServices
from tests.backends.remote.server import Server


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture
def ledger():
    return Ledger(BudgetOptions())


@pytest.fixture
def notes():
    return []


@pytest.fixture
def connect(server, ledger, notes):
    """Opens a model on `server` that charges `ledger` and hardly waits between attempts."""

    def connect(model="small", **options):
        backend = load_backend(f"openai:{model}", **{"backoff": 0.001, **options})
        return backend.metered(RunServices(ledger, on_event=lambda e: notes.append(e.text)))

    return connect
