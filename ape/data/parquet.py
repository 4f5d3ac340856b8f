"""Parquet files."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ape.core.errors import InputError
from ape.data.columns import Wanted
from ape.data.limits import check_rows, check_size
from ape.data.tables import SourceTable, from_items


def read_parquet(path: Path, wanted: Wanted) -> SourceTable:
    if not find_spec("pyarrow"):
        raise InputError(f"Reading {path.name} needs pyarrow. Run: pip install pyarrow")
    return from_items(path.name, "row", enumerate(_records(path), 1), wanted)


def _records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_rows(path.name, file.metadata.num_rows)
            # pandas stores its index as a column, which would hide that a file has just two.
            columns = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            size = 0
            # The stated sizes leave out repeated values, so count the bytes as they unpack.
            for batch in file.iter_batches(batch_size=256, columns=columns):
                size += batch.nbytes
                check_size(path.name, size)
                yield from batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot read {path.name} as Parquet: {error}") from None
