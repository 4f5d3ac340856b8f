"""The SQLite file that holds cached replies. Several processes can use it at once."""

import json
import os
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import TypeAdapter

from ape.core.errors import ApeError, InputError, RunError
from ape.core.paths import user_path

STORE_NAME = "replies-v1.sqlite"
"""The format's version is in the name, so that two versions of APE can share a folder."""


def shared_store_path() -> Path:
    return user_path(os.environ.get("APE_CACHE_DIR") or user_cache_path("ape")) / STORE_NAME


class ReplyStore:
    """JSON texts under hashed keys. Each write is committed at once, so it survives a kill."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite does not wait for its own lock when it switches a new file to WAL.
            with FileLock(path.with_suffix(".lock")):
                path.touch(mode=0o600)  # Replies can quote private data.
                self._db = sqlite3.connect(
                    path, timeout=60, isolation_level=None, check_same_thread=False
                )
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS replies"
                    " (key BLOB PRIMARY KEY, model TEXT NOT NULL, value TEXT NOT NULL)"
                )
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(InputError, error) from None

    def get[ValueT](self, key: bytes, kind: TypeAdapter[ValueT]) -> ValueT | None:
        """The stored value. A damaged one is removed, so that it is asked for again."""
        rows = self._execute("SELECT CAST(value AS BLOB) FROM replies WHERE key = ?", (key,))
        try:
            return kind.validate_python(json.loads(rows[0][0])) if rows else None
        except (ValueError, RecursionError):
            self.remove(key)
            return None

    def remove(self, key: bytes) -> None:
        self._execute("DELETE FROM replies WHERE key = ?", (key,))

    def put(self, key: bytes, model: str, value: str) -> None:
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", (key, model, value))

    def counts(self) -> dict[str, int]:
        """How many replies each model has stored."""
        return dict(self._execute("SELECT model, count(*) FROM replies GROUP BY 1 ORDER BY 1"))

    def clear(self, model: str | None = None) -> None:
        """Remove one model's replies, or all, and give the space back."""
        self._execute("DELETE FROM replies WHERE model = coalesce(?, model)", (model,))
        self._execute("VACUUM")
        self._execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _execute(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(RunError, error) from None

    def _unusable(self, kind: type[ApeError], error: Exception) -> ApeError:
        return kind(
            f"The cache at {self.path} cannot be used ({error}). Set APE_CACHE_DIR to a writable "
            "folder on a local disk with free space, or delete the file if it is damaged."
        )


def store_files(path: Path) -> list[Path]:
    """The store's file and those that SQLite and the lock keep beside it."""
    return list(path.parent.glob(f"{path.stem}.*"))
