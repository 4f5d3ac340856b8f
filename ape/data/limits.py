"""The largest data that APE accepts."""

from ape.core.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_SHEET_CELLS = 20_000_000
MAX_CELL_CHARS = 100_000
MAX_NESTING = 32


def check_size(name: str, size: int) -> None:
    """Refuse a file of `size` bytes; a compressed one is measured unpacked."""
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} holds more than the limit of {MAX_FILE_BYTES >> 20} MiB. "
            "Use a sample: a search needs a few hundred rows."
        )


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{name} has more than the limit of {MAX_ROWS:,} rows. "
            "Use a sample: a search needs a few hundred."
        )
