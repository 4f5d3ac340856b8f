"""Writing into a folder that may hold a user's own files."""

from collections.abc import Mapping
from pathlib import Path

from ape.core.errors import InputError


def write_new_files(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    """Write each text under its name, or none of them if that would change an existing file."""
    contents = {folder / name: text.encode(errors="replace") for name, text in texts.items()}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(
                    f"{path} exists with other content, which APE will not overwrite. "
                    "Remove it, or name another folder with --out."
                )
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). Name another folder with --out."
        ) from None
    return list(contents)
