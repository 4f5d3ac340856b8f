"""Whole searches against the scripted server, shared by the tests and the benchmarks."""

import json
import os
import random
import string
import subprocess
import sys

from ape.backends.fake import SKILLS
from ape.backends.remote.providers import PROVIDERS

MODELS = (
    "openai:gpt-6-luna",
    "openai:gpt-5.5-pro",
    "anthropic:claude-haiku-5-5",
    "gemini:gemini-3.5-flash",
    "azure:gpt-6-luna",
)
"""One for each provider and protocol."""


def examples(skill="backwards", count=100):
    rng = random.Random(skill)
    words = (
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9))) for _ in range(count)
    )
    return [(word, SKILLS[skill](word)) for word in words]


def outcome(result):
    """The parts of a search's `result.json` that faults and restarts must not change."""
    return {key: result[key] for key in ("status", "best", "candidates", "test", "outcomes")}


def environment(server, key=""):
    """Every provider's variables, pointing at the server."""
    urls = {
        provider.url_env: server.url.removesuffix("/v1" * bool(provider.path))
        for provider in PROVIDERS.values()
    }
    return urls | {provider.key_env: key for provider in PROVIDERS.values()}


def start_search(folder, server, *arguments, rows=100, key=""):
    """Start `ape search --json` in `folder`, with a cache of that folder's own."""
    folder.mkdir(exist_ok=True)
    lines = (json.dumps({"input": a, "output": b}) for a, b in examples(count=rows))
    (folder / "data.jsonl").write_text("\n".join(lines))
    settings = {"APE_CACHE_DIR": "cache", **environment(server, key)}
    command = ["search", "data.jsonl", "--model", MODELS[0], "--json", *arguments]
    return subprocess.Popen(
        [sys.executable, "-c", "from ape.cli.main import main; main()", *command],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def signalled_search(folder, server, after_calls, signal, *arguments, **settings):
    """Run a search until the server has counted `after_calls` more calls, then signal it."""
    last = server.calls + after_calls
    process = start_search(folder, server, *arguments, **settings)
    server.script = lambda body: process.send_signal(signal) if server.calls == last else None
    process.communicate()
    server.script = None
    return process.returncode
