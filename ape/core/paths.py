"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expands `~`. Unlike `Path.expanduser`, it lets a name such as `~$book.xlsx` stand."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
