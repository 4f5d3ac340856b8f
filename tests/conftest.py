import pytest
from hypothesis import HealthCheck, settings

from ape.backends.remote.providers import PROVIDERS

settings.register_profile(
    "ape", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ape")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's cache, key, endpoint and working folder."""
    monkeypatch.setenv("APE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.url_env, "http://127.0.0.1:9/v1")
        monkeypatch.delenv(provider.key_env, raising=False)
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
