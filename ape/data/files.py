"""From a file's name to the reader of its format."""

import json
from pathlib import Path

from ape.core.errors import InputError
from ape.data.columns import Wanted
from ape.data.delimited import read_delimited
from ape.data.limits import MAX_NESTING, check_size
from ape.data.objects import read_object
from ape.data.parquet import read_parquet
from ape.data.tables import SourceTable, from_items
from ape.data.values import WrittenNumber

_JSON = json.JSONDecoder(parse_float=WrittenNumber)


def read_file(path: Path, wanted: Wanted) -> SourceTable:
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path of the data.")
        check_size(path.name, path.stat().st_size)
        return _read_format(path, wanted)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _read_format(path: Path, wanted: Wanted) -> SourceTable:
    name = path.name
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_delimited(name, _text(path), wanted)
        case ".json":
            return read_object(name, _parse_json(name, _text(path), 1), wanted)
        case ".jsonl" | ".ndjson":
            lines = enumerate(_text(path).split("\n"), 1)
            items = ((at, _parse_json(name, line, at)) for at, line in lines if line.strip())
            return from_items(name, "line", items, wanted)
        case ".xlsx" | ".xlsm":
            from ape.data.workbook import read_workbook

            return read_workbook(path, wanted)
        case ".parquet":
            return read_parquet(path, wanted)
    raise InputError(
        f"Cannot tell the format of {name}. Use .csv, .tsv, .json, .jsonl, .xlsx or .parquet."
    )


def _text(path: Path) -> str:
    advice = 'Save it as UTF-8 text (in Excel: "CSV UTF-8").'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8. {advice}") from None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(f"{path.name} has a NUL character in line {line}. {advice}")
    return text


def _parse_json(name: str, text: str, first_line: int) -> object:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: bad JSON "
            f"({error.msg}). A .json file holds one list; a .jsonl file, one record a line."
        ) from None
    except RecursionError:
        raise InputError(f"{name} is nested deeper than the limit of {MAX_NESTING}.") from None
    except ValueError:
        raise InputError(f"{name} holds a number that is too long. Put it in quotes.") from None
