"""Examples held in Python objects, or parsed from JSON."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from ape.core.errors import InputError
from ape.data.columns import Wanted, list_columns
from ape.data.tables import SourceTable, from_items
from ape.data.values import as_builtin, is_container


def read_object(name: str, source: Any, wanted: Wanted) -> SourceTable:
    return from_items(name, "item", enumerate(_items(name, source, wanted), 1), wanted)


def _items(name: str, source: Any, wanted: Wanted) -> Any:
    # Recognised by their methods, so that none of these libraries is imported or required.
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas
        if not source.columns.is_unique:
            raise InputError("The DataFrame has two columns of one name. Rename one.")
        return source.astype(object).where(source.notna(), None).to_dict("records")
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)
    if hasattr(source, "to_pylist"):  # Arrow
        return source.to_pylist()
    if getattr(source, "features", None):  # Hugging Face datasets
        return (_name_labels(record, source.features) for record in source)
    if isinstance(source, Mapping):
        return _mapping_items(name, source, wanted)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes):
        return source
    raise InputError(
        f"Cannot read examples from {name}, of type {type(source).__name__}. "
        "Give a file's path, a list of pairs or records, or a DataFrame."
    )


def _name_labels(record: dict[str, Any], features: Mapping[str, Any]) -> dict[str, Any]:
    """A `ClassLabel` is stored as a number, and as -1 where it is withheld."""
    for column, feature in features.items():
        if hasattr(feature, "int2str") and (index := record[column]) is not None:
            record[column] = feature.int2str(index) if index >= 0 else None
    return record


def _mapping_items(name: str, source: Mapping[Any, Any], wanted: Wanted) -> Iterable[Any]:
    """Columns by name, one list of records under some key, or inputs mapped to their answers."""
    values = [as_builtin(value) for value in source.values()]
    lists = [value for value in values if isinstance(value, list | tuple)]
    are_columns = len(lists) == len(values) and (
        len(lists) > 1 or not any(map(is_container, chain(*lists)))
    )
    if lists and are_columns and (len(values) == 2 or wanted.is_header(list(source))):
        if len({len(column) for column in lists}) > 1:
            raise InputError(f"The columns of {name} differ in length. Make them equal.")
        return (dict(zip(source, row, strict=True)) for row in zip(*lists, strict=True))
    tables = [value for value in lists if value and is_container(value[0])]
    if len(tables) == 1:
        return tables[0]
    if wanted.is_header(list(source)) and not any(isinstance(v, Mapping) for v in values):
        return [source]
    if all(isinstance(value, str | int | float) for value in values):
        return source.items()
    raise InputError(
        f"Cannot tell where the examples are in {name} (keys: "
        f"{list_columns([str(key) for key in source])}). Give one list of records, or one split."
    )
