import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "ape", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ape")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's cache, key, endpoint and working folder."""
    monkeypatch.setenv("APE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
