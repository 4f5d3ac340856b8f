"""Merging a YAML file with flags or keywords into one validated config."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from ape.core.errors import InputError
from ape.core.options import Options
from ape.core.paths import user_path
from ape.core.requests import STRUCTURE
from ape.core.scalars import JSON_SCALAR, Unquoted

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000
"""Counted with aliases expanded."""

_FILE_KEYS = ("data", "test", "must_pass", "prompt_file", "prompt_files", "runs")

_NOT_SETTINGS = {"config", "on_event", "examples"}
"""Parameters of the library's functions, which a setting must not collide with."""
_YAML_VALUE = re.compile(r'\[.*\]|".*"|\{["\w. ]+: .*\}', re.DOTALL)


ConfigSource = str | PathLike[str] | Mapping[str, Any] | Options | None


def load_config[ConfigT: Options](
    cls: type[ConfigT], config: ConfigSource, overrides: Mapping[str, Any]
) -> ConfigT:
    """`overrides` win over `config`. Their keys may be dotted, and None leaves a value alone."""
    source = "settings"
    values: dict[str, Any] = {}
    if isinstance(config, Options):
        values = config.model_dump(exclude_unset=True)
    elif isinstance(config, Mapping):
        values = merge({}, config)
    elif config is not None:
        values, source = _read_file(Path(config)), f"settings ({config})"
    given = {key: value for key, value in overrides.items() if value is not None}
    return cls.parse(merge(values, given), source)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        head, dot, rest = str(key).partition(".")
        change = {rest: value} if dot else value
        if isinstance(change, Mapping) and head == "prompts" and not dot:
            named = merged.get(head)  # Their names may hold dots.
            change = {**(named if isinstance(named, Mapping) else {}), **change}
        elif isinstance(change, Mapping) and head != "json_schema":
            present = merged.get(head)
            if head == "prompts" and isinstance(present, Mapping):  # Their short form.
                present = {
                    k: v if isinstance(v, Mapping | Options) else {"prompt": v}
                    for k, v in present.items()
                }
            if isinstance(present, Options):
                present = present.model_dump(exclude_unset=True)
            elif isinstance(present, str) and head == "strategy":  # Its short form.
                present = {"name": present}
            change = merge(present if isinstance(present, Mapping) else {}, change)
        merged[head] = change
    return merged


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` flags. A value stays text unless it is a YAML list, mapping or quoted string."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError("--set takes KEY=VALUE, such as --set propose.candidates=20.")
        if key.strip() in _NOT_SETTINGS:
            raise InputError(f'--set has no key "{key.strip()}". See ape --help for the flags.')
        is_yaml = _YAML_VALUE.fullmatch(value)
        values[key.strip()] = parse_yaml(value, f"--set {key}") if is_yaml else value
    return values


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes. Keep examples in a data file.")
    values = parse_yaml(content, str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f'{path} must hold "key: value" lines, such as "model: hf:NAME".')
    values = merge({}, values)
    _find_files(values, path.parent)
    return values


def _find_files(values: object, folder: Path) -> None:
    """A config file gives paths relative to itself."""
    if isinstance(values, list):
        for item in values:
            _find_files(item, folder)
    if not isinstance(values, dict):
        return
    for key, value in values.items():
        if key in (*_FILE_KEYS, *STRUCTURE) and isinstance(value, str):
            values[key] = folder / user_path(value)
        elif key in _FILE_KEYS and isinstance(value, list):
            values[key] = [folder / user_path(str(name)) for name in value]
        elif key in ("call", "calls"):
            _find_files(value, folder)
        elif key == "prompts":
            for named in value if isinstance(value, list) else [value]:
                _find_files([*named.values()] if isinstance(named, dict) else None, folder)


class _Loader(yaml.SafeLoader):
    """Leaves words such as `no` and `007` as text: the config's own types decide what they are."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f'the key "{key.value}" is given twice'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map", "null"):
            problem = f"the tag {node.tag} is not supported"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        is_bare = isinstance(node, yaml.ScalarNode) and not node.style
        value = super().construct_object(node, deep)
        return Unquoted(value) if is_bare and JSON_SCALAR.fullmatch(node.value) else value


def parse_yaml(content: str | bytes, source: str) -> Any:
    try:
        _check_size(content, source)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around text that holds a colon or braces."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not YAML text. Save it as UTF-8.") from None


def _check_size(content: str | bytes, source: str) -> None:
    """Measure the document from its events, before any alias is expanded."""
    total, sizes = 0, dict[str | None, int]()
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = total - start
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH or total > MAX_VALUES:
            raise InputError(
                f"{source} nests deeper than {MAX_DEPTH} levels or, with its aliases expanded, "
                f"holds more than {MAX_VALUES:,} values. Simplify it."
            )
