"""The folder that one run owns."""

import itertools
import json
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ape.core.errors import InputError, RunError
from ape.core.paths import user_path
from ape.core.requests import Message

RUNS_ROOT = Path("ape-runs")
FORMAT_VERSION = 1

_MANIFEST = "run.json"
_LOCK = ".lock"


@dataclass(frozen=True)
class Manifest:
    """The content of `run.json`."""

    kind: str
    fingerprint: str
    finished: bool = False
    replies_kept: bool = True
    """Whether another start can replay the replies so far without paying for them again."""
    version: int = FORMAT_VERSION


class RunFolder:
    """A locked folder whose files are replaced atomically. Get one from `claim_folder`."""

    def __init__(self, path: Path, lock: FileLock, manifest: Manifest, created: Path | None):
        self.path, self._lock, self._created = path, lock, created
        self.earlier = _read_manifest(path)
        """How an earlier start of the same run left the folder, if there was one."""
        self._manifest = manifest
        self._written: set[Path] = set()

    def mark(self, **changes: Any) -> None:
        """Change fields of the manifest, and write it."""
        self._manifest = replace(self._manifest, **changes)
        self.write_json(_MANIFEST, asdict(self._manifest))

    def write_json(self, name: str, value: object, indent: int | None = 1) -> None:
        self.write_text(name, json.dumps(storable(value), indent=indent, ensure_ascii=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        target = self.path / name
        partial = _partial(target)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            # A lone surrogate from a model becomes its JSON escape instead of an error.
            partial.write_bytes(text.encode(errors="backslashreplace"))
            partial.replace(target)
        except OSError as error:
            raise RunError(
                f"Cannot write {target} ({error.strerror}). Fix that and run the same command "
                "again: it goes on from the replies it has."
            ) from None
        self._written.add(self.path / Path(name).parts[0])

    def release(self) -> None:
        self._lock.release()

    def discard(self, *others: Path) -> None:
        """Remove what this start wrote, `others`, and the folder if it is new and then empty."""
        for path in (*self._written, *others):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        self.release()
        (self.path / _LOCK).unlink(missing_ok=True)
        for folder in (self.path, *self.path.parents):
            if not self._created or not folder.is_relative_to(self._created):
                break
            if not any(folder.iterdir()):
                folder.rmdir()


def claim_folder(kind: str, fingerprint: str, out: Path | None) -> RunFolder:
    """Lock `out`, or else a folder under `ape-runs/`: this run's unfinished one, or a new one."""
    manifest = Manifest(kind, fingerprint)
    try:
        if out is not None:
            return _claim(user_path(out).absolute(), manifest)
        stem = f"{kind}-{fingerprint[:8]}"
        for number in itertools.count(1):
            path = RUNS_ROOT.absolute() / (stem if number == 1 else f"{stem}-{number}")
            try:
                folder = _claim(path, manifest)
            except InputError:
                continue
            earlier = folder.earlier
            if earlier is None or (not earlier.finished and earlier.replies_kept):
                break
            folder.release()
    except OSError as error:
        raise InputError(
            f"Cannot use {out or RUNS_ROOT} for the run's files ({error.strerror}). "
            "Name a writable folder with --out."
        ) from None
    return folder


def _claim(path: Path, manifest: Manifest) -> RunFolder:
    _check_owner(path, manifest)  # Before the lock's file lands in someone else's folder.
    created = next((p for p in reversed((path, *path.parents)) if not p.exists()), None)
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is working in {path}. Wait for it, or name another folder with --out."
        ) from None
    try:
        _check_owner(path, manifest)
        return RunFolder(path, lock, manifest, created)
    except BaseException:
        lock.release()
        raise


def _check_owner(path: Path, manifest: Manifest) -> None:
    earlier = _read_manifest(path)
    if earlier is None:
        ours = {path / _LOCK, _partial(path / _MANIFEST)}
        if path.exists() and set(path.iterdir()) - ours:
            raise InputError(
                f"{path} holds files that are not a run of this version of APE. "
                "Name a new or empty folder with --out."
            )
    elif earlier.fingerprint != manifest.fingerprint:
        raise InputError(
            f"{path} holds another run (other data, settings, server or version of APE), "
            "which APE will not overwrite. Name another folder with --out; cached replies are "
            "still reused."
        )


def holds_file(folder: Path, name: str) -> bool:
    return (user_path(folder) / name).exists()


def read_stored(path: Path, kind: str, name: str) -> Any:
    """The JSON file `name` that a run of `kind` left in the folder `path`."""
    manifest = _read_manifest(path) if path.is_dir() else None
    if manifest is None or manifest.kind != kind:
        raise InputError(
            f"{path} is not the folder of an `ape {kind}` run of this version of APE. "
            f"Give the folder that the command printed, such as {RUNS_ROOT}/{kind}-1a2b3c4d."
        )
    try:
        return json.loads((path / name).read_bytes())
    except OSError, ValueError, RecursionError:
        raise InputError(
            f"{path} has no readable {name}. Run the same `ape {kind}` again to finish it."
        ) from None


def _read_manifest(path: Path) -> Manifest | None:
    try:
        manifest = Manifest(**json.loads((path / _MANIFEST).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return None
    return manifest if manifest.version == FORMAT_VERSION else None


def _partial(target: Path) -> Path:
    return target.with_name(f".{target.name}.partial")


def storable(value: Any) -> Any:
    """`value` as strict JSON holds it. Infinities and NaN become the strings that `float` reads."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Message):
        return value._asdict()
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, Mapping | BaseModel):
        return {str(key): storable(item) for key, item in dict(value).items()}
    if isinstance(value, set | frozenset):
        return sorted(map(storable, value), key=repr)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: storable(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Path):
        return str(value)
    # A user's function or object is known by its name; its repr may hold an address or a key.
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"
