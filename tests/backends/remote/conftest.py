import pytest

from ape.backends.ledger import BudgetOptions, Ledger
from ape.backends.loading import load_backend
from ape.backends.metering import RunServices
from tests.backends.remote.searching import environment
from tests.backends.remote.server import Server


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        for name, value in environment(server).items():
            monkeypatch.setenv(name, value)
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
        backend = load_backend(
            model if ":" in model else f"openai:{model}", **{"backoff": 0.001, **options}
        )
        return backend.metered(RunServices(ledger, on_event=lambda e: notes.append(e.text)))

    return connect
