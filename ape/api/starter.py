"""The files that a new project starts from."""

import json
import os
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from ape.config.search import search_schema
from ape.core.writing import write_new_files

CONFIG_NAME = "ape.yaml"
_NAMES = (CONFIG_NAME, "examples.csv")
_API_MODEL = "openai:gpt-6-luna"
_LOCAL_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"


def init(folder: str | os.PathLike[str] = ".", *, model: str | None = None) -> list[Path]:
    """Write a config, its JSON Schema and sample data. No existing file is changed."""
    source = files("ape") / "starter"
    texts = {name: (source / name).read_text(encoding="utf-8") for name in _NAMES}
    texts["ape.schema.json"] = json.dumps(search_schema(), indent=1) + "\n"
    free = find_spec("torch") and find_spec("transformers")
    chosen = model or (_LOCAL_MODEL if free else _API_MODEL)
    quoted = json.dumps(chosen, ensure_ascii=False)
    texts[CONFIG_NAME] = texts[CONFIG_NAME].replace("$MODEL", quoted)
    return write_new_files(Path(folder), texts)
